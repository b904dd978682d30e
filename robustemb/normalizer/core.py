"""The normalizer itself, without scikit-learn, and how it learns the words of a user's texts."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec

from robustemb._utils.files import atomic_write, check_output
from robustemb._utils.versions import Json, StoredFormat
from robustemb.errors import RobustembError
from robustemb.normalizer.disguises import DisguiseFinder
from robustemb.normalizer.lexicon import Lexicon
from robustemb.normalizer.spelling import Speller, new_word_cost
from robustemb.normalizer.symbols import search
from robustemb.normalizer.units import read_unit
from robustemb.text import Edit, Text, body_of, learnable_words, match_case, splice, tokenize
from robustemb.text.tokenizer import WORD_AS_WRITTEN

FORMAT = StoredFormat("robustemb-normalizer", 1)

_SWITCHES = "disguises", "typos", "boundaries"
_NO_WORDS = Lexicon({}, {}, frozenset(), {})

_SAMPLE_LENGTH = 500_000  # The margin and the indicative words are estimated from about this many characters.
_PRIOR_WORDS = 50_000  # General English weighs as much as the user's texts and this many more words.
_MAX_FALSE_ALARMS = 0.0015  # Corrections may change this share of the user's words.
_EAGER_MARGIN = -8.0  # An eager normalizer has this margin, in nats.
_VERY_SENSITIVE = 8.5  # With labels, a rare name is read as a word that it resembles and that costs less than this.
_MAX_INDICATIVE_WORDS = 200
_MIN_Z_SCORE = 4.0  # An indicative word is this many standard deviations commoner in one class than by chance.
_DISGUISE_RATIO = 20  # A string is not learnt if the word that it is read as is this many times as common.
_SHORT_WORD_COUNT = 20  # A new word of up to three letters becomes a target only if it occurs this often.


@dataclass(frozen=True, eq=False, repr=False)
class TextNormalizer:
    """Rewrites disguised words as known ones, and then each synonym as its group's commonest word.

    Attributes:
        lexicon: The words that it knows.
        groups: The word that stands for each lower-case word.
        disguises: Whether disguises are undone at all.
        typos: Whether typos are corrected. If not, an inner typo of a known word is left for the model's own speller.
        boundaries: Whether words may be joined and split. If not, each token becomes exactly one token.
    """

    lexicon: Lexicon = _NO_WORDS
    groups: dict[str, str] = field(default_factory=dict)
    disguises: bool = True
    typos: bool = True
    boundaries: bool = True

    @classmethod
    def learn(
        cls,
        texts: Sequence[Text] = (),
        labels: Sequence[object] | None = None,
        *,
        known: Iterable[str] = (),
        groups: Mapping[str, str] | None = None,
        disguises: bool = True,
        typos: bool = True,
        boundaries: bool = True,
        eager: bool = False,
    ) -> Self:
        """Make a normalizer that knows English, the words of these texts, the `known` words and those of the groups.

        An `eager` one takes any reading over an unknown word, which suits a model that is trained behind it. One that
        leaves typos to the model is always eager.
        """
        groups = {word: head for word, head in (groups or {}).items() if word != head}
        lexicon = _NO_WORDS
        if disguises:
            known = {*known, *groups, *groups.values()}
            lexicon = _adapt(Lexicon.english(), texts, labels, known, eager=eager or not typos)
        return cls(lexicon, groups, disguises, typos, boundaries)

    @cached_property
    def finder(self) -> DisguiseFinder:
        """The object that finds disguises, with its cache."""
        return DisguiseFinder(self.lexicon, typos=self.typos, boundaries=self.boundaries and self.disguises)

    def normalize(self, text: str) -> str:
        """Return one string as it is read."""
        changes = self.changes(text)
        return splice(text, changes) if changes else text

    def transform(self, texts: Iterable[Text]) -> list[Text]:
        """Normalize each text, and both sentences of a pair."""
        return [
            self.normalize(text) if isinstance(text, str) else (self.normalize(text[0]), self.normalize(text[1]))
            for text in texts
        ]

    def changes(self, text: str) -> list[Edit]:
        """Return each span of the text that is rewritten, in order, with its replacement."""
        disguise_edits = self.finder.edits(text) if self.disguises else []
        if not self.groups:
            return disguise_edits
        changes, position = [], 0
        for start, end, new in disguise_edits:
            changes += self._group_edits(text, position, start)
            changes.append(Edit(start, end, splice(new, self._group_edits(new, 0, len(new)))))
            position = end
        return changes + self._group_edits(text, position, len(text))

    def to_dict(self) -> Json:
        """Return all that its answers depend on, as JSON data."""
        return FORMAT.header | self.__getstate__() | {"lexicon": self.lexicon.to_dict()}

    @classmethod
    def from_dict(cls, stored: Json) -> Self:
        """Rebuild a normalizer from `to_dict`. Damaged data raises KeyError, TypeError or ValueError."""
        FORMAT.version_in(stored, "The normalizer")
        lexicon, groups = Lexicon.from_dict(stored["lexicon"]), msgspec.convert(stored["groups"], dict[str, str])
        return cls(lexicon, groups, *(bool(stored[name]) for name in _SWITCHES))

    def save(self, path: Path) -> None:
        """Write one JSON file. Only another saved normalizer is replaced."""
        check_output(path, signature=FORMAT.name.encode())
        with atomic_write(path) as temporary:
            temporary.write_text(json.dumps(self.to_dict(), separators=(",", ":")), encoding="ascii")

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a saved file, or the one in a model's folder."""
        file = path / "normalizer.json" if path.is_dir() else path
        if path.is_dir() and not file.exists():
            raise RobustembError(f"{path} holds no normalizer. Only models that this version trained have one.")
        try:
            return cls.from_dict(json.loads(file.read_bytes()))
        except OSError as error:
            raise RobustembError(f"Cannot read {file}: {error.strerror}.") from error
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise RobustembError(f"{file} is no saved normalizer, or is damaged. Save it again.") from error

    def __getstate__(self) -> Json:
        """Return the fields for a pickle. The cache is left out, since it holds the words of private texts."""
        return {attribute.name: getattr(self, attribute.name) for attribute in fields(self)}

    def _group_edits(self, text: str, start: int, end: int) -> list[Edit]:
        """Return the edits that write each word of a span as its group's word. One in mixed case is left alone."""
        edits = []
        for match in WORD_AS_WRITTEN.finditer(text, start, end):
            word = match[0]
            lower = word.lower()
            if lower in self.groups and word in (lower, lower.capitalize(), lower.upper()):
                edits.append(Edit(match.start(), match.end(), match_case(self.groups[lower], word)))
        return edits


def sensitive_cost(cost: float) -> float:
    """Return the cost of a word that people have a reason to disguise. Its frequency matters far less."""
    return round(min(cost, 4.5 + cost / 4), 1)


def _adapt(
    lexicon: Lexicon, texts: Sequence[Text], labels: Sequence[object] | None, known: Set[str], *, eager: bool
) -> Lexicon:
    """Return a lexicon that also knows the `known` words and those that occur in several of the texts.

    With labels, the words that tell the classes apart count as sensitive, since those are the ones that get disguised.
    """
    if not texts and not known:
        return lexicon
    counts = Counter({word: count for word, count in learnable_words(texts).items() if word[0].isalnum()})
    speller = Speller(lexicon)
    total = counts.total()
    for word in list(counts):
        if word not in lexicon and counts[read_unit(word, speller)] >= _DISGUISE_RATIO * counts[word]:
            del counts[word]  # A disguise that came several times is still a disguise.

    # Each word takes the larger of its two probabilities, so that no English word costs more than before.
    costs = dict(lexicon.costs)
    for word, count in counts.items():
        if word.isalpha() and (len(word) > 3 or word in costs or eager or count >= _SHORT_WORD_COUNT):
            cost = round(math.log((2 * total + _PRIOR_WORDS) / count), 1)
            costs[word] = min(cost, costs.get(word, cost))

    step = 1 + sum(len(body_of(text)) for text in texts) // _SAMPLE_LENGTH
    sample = [tokenize(body_of(text)) for text in texts[::step]]
    sensitive = dict(lexicon.sensitive)
    rare = lexicon.rare
    if labels is not None:
        for word in _indicative_words(sample, labels[::step], costs.keys() & counts.keys()):
            sensitive.setdefault(word, sensitive_cost(costs[word]))
        # A classifier has no use for a name that it never saw, so Ratt may as well be read as rat.
        rare = rare.difference(*(_light_typos(word) for word, cost in sensitive.items() if cost < _VERY_SENSITIVE))
    rare |= {word for word in counts.keys() | known if word.split() == [word] and word not in costs}
    lexicon = Lexicon(costs, sensitive, rare, lexicon.looks, has_labels=labels is not None)
    margin = _EAGER_MARGIN if eager else _calibrate_margin(lexicon, sample)
    return replace(lexicon, margin=margin) if margin else lexicon


def _light_typos(word: str) -> Iterator[str]:
    """Yield the word with each letter doubled, and with each inner vowel or doubled letter lost."""
    for index, letter in enumerate(word):
        yield word[:index] + letter + word[index:]
        if index and len(word) > 3 and letter in "aeiou" + word[index - 1]:
            yield word[:index] + word[index + 1 :]


def _indicative_words(sample: list[list[str]], labels: Sequence[object], words: Set[str]) -> list[str]:
    """Return the words whose counts in some class are the most standard deviations above chance."""
    by_label: dict[object, Counter[str]] = defaultdict(Counter)
    for tokens, label in zip(sample, labels, strict=True):
        by_label[label].update(word for word in words & set(tokens) if len(word) > 2)
    overall = sum(by_label.values(), Counter())
    scores: dict[str, float] = {}
    for counts in by_label.values():
        share = counts.total() / max(1, overall.total())
        for word, count in counts.items():
            expected = share * overall[word]
            scores[word] = max(scores.get(word, 0), (count - expected) / math.sqrt(expected + 1))
    ranked = sorted(scores, key=lambda word: (-scores[word], word))
    return [word for word in ranked[:_MAX_INDICATIVE_WORDS] if scores[word] > _MIN_Z_SCORE]


def _calibrate_margin(lexicon: Lexicon, sample: list[list[str]]) -> float:
    """Return the lowest margin at which corrections change few words of the sample.

    The words that were too rare to be learnt stand in for the new words of later texts.
    """
    words = [token for tokens in sample for token in tokens if token.isalpha()]
    unknown = [word for word in words if word.isascii() and word not in lexicon]
    allowed = int(_MAX_FALSE_ALARMS * len(words)) + 10  # Ten more are allowed, since a small sample says little.
    if len(unknown) <= allowed:
        return 0.0
    speller = Speller(lexicon)
    savings = sorted(search(word, new_word_cost(word), speller)[0] for word in unknown)
    return round(savings[-1 - allowed], 1)
