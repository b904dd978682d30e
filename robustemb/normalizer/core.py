"""The normalizer itself, without scikit-learn, and how it learns the words of a user's texts."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec

from robustemb._utils.files import atomic_write, check_output
from robustemb._utils.versions import Json, StoredFormat
from robustemb.errors import RobustembError
from robustemb.normalizer.disguises import WORD, Disguises
from robustemb.normalizer.lexicon import Lexicon
from robustemb.normalizer.spelling import Speller, new_word_cost
from robustemb.normalizer.symbols import search
from robustemb.normalizer.units import read_unit
from robustemb.text import Edit, Text, body_of, learnable_words, match_case, splice, tokenize

FORMAT = StoredFormat("robustemb-normalizer", 1)

_SWITCHES = "disguises", "typos", "boundaries"
_NO_WORDS = Lexicon({}, {}, frozenset(), {})

_SAMPLE = 500_000  # characters from which the margin and the telling words are estimated
_PRIOR_WORDS = 50_000  # general English weighs as much as so many of the user's words, and at least half
_FALSE_ALARMS = 0.0015  # the share of the user's words that corrections may change
_EAGER_MARGIN, _VERY_SENSITIVE = -8.0, 8.5
_TELLING_WORDS, _TELLING_Z = 200, 4.0
_DISGUISE_RATIO, _SHORT_WORD_COUNT = 20, 20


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
            lexicon = adapt(Lexicon.english(), texts, labels, known, eager=eager or not typos)
        return cls(lexicon, groups, disguises, typos, boundaries)

    @cached_property
    def finder(self) -> Disguises:
        return Disguises(self.lexicon, typos=self.typos, boundaries=self.boundaries and self.disguises)

    def normalize(self, text: str) -> str:
        """Return one string as it is read."""
        changes = self.changes(text)
        return splice(text, changes) if changes else text

    def transform(self, texts: Iterable[Text]) -> list[Text]:
        """Normalize each text, and both sentences of a pair."""
        read = self.normalize
        return [read(text) if isinstance(text, str) else (read(text[0]), read(text[1])) for text in texts]

    def changes(self, text: str) -> list[Edit]:
        """Return each span of the text that is rewritten, in order, with its replacement."""
        undone = self.finder.edits(text) if self.disguises else []
        if not self.groups:
            return undone
        changes, done = [], 0
        for start, end, new in undone:
            changes += self._swaps(text, done, start)
            changes.append(Edit(start, end, splice(new, self._swaps(new, 0, len(new)))))
            done = end
        return changes + self._swaps(text, done, len(text))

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
        check_output(path, signature=FORMAT.name.encode())
        with atomic_write(path) as new:
            new.write_text(json.dumps(self.to_dict(), separators=(",", ":")), encoding="ascii")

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
        """The cache is left out of a pickle, since it holds the words of private texts."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def _swaps(self, text: str, start: int, end: int) -> list[Edit]:
        swaps = []
        for found in WORD.finditer(text, start, end):
            word = found[0]
            lower = word.lower()
            if lower in self.groups and word in (lower, lower.capitalize(), lower.upper()):
                swaps.append(Edit(found.start(), found.end(), match_case(self.groups[lower], word)))
        return swaps


def sensitive_cost(cost: float) -> float:
    """Return the cost of a word that people have a reason to disguise. Its frequency matters far less."""
    return round(min(cost, 4.5 + cost / 4), 1)


def adapt(
    lexicon: Lexicon, texts: Sequence[Text], labels: Sequence[object] | None, known: Set[str], *, eager: bool
) -> Lexicon:
    """Return a lexicon that also knows the `known` words and those that occur in several of the texts.

    With labels, the words that tell the classes apart count as sensitive, since those are the ones that get disguised.
    """
    counts = Counter({word: count for word, count in learnable_words(texts).items() if word[0].isalnum()})
    if not texts and not known:
        return lexicon
    speller, total = Speller(lexicon), counts.total()
    for word in [word for word in counts if word not in lexicon]:
        if counts[read_unit(word, speller)] >= _DISGUISE_RATIO * counts[word]:
            del counts[word]  # a disguise that came several times is still one

    # The two distributions are mixed by the larger probability, so that no English word gets dearer.
    costs = dict(lexicon.costs)
    for word, count in counts.items():
        if word.isalpha() and (len(word) > 3 or word in costs or eager or count >= _SHORT_WORD_COUNT):
            cost = round(math.log((2 * total + _PRIOR_WORDS) / count), 1)
            costs[word] = min(cost, costs.get(word, cost))
    step = 1 + sum(len(body_of(text)) for text in texts) // _SAMPLE
    sample = [tokenize(body_of(text)) for text in texts[::step]]
    telling = _telling_words(sample, labels[::step], costs.keys() & counts.keys()) if labels is not None else []
    sensitive = lexicon.sensitive | {
        word: sensitive_cost(costs[word]) for word in telling if word not in lexicon.sensitive
    }
    rare = lexicon.rare
    if labels is not None:  # a classifier has no use for a name that it never saw, such as Ratt
        rare = rare.difference(*(_slips(word) for word, cost in sensitive.items() if cost < _VERY_SENSITIVE))
    rare |= {word for word in counts.keys() | known if word.split() == [word] and word not in costs}
    adapted = lexicon.extended(costs=costs, sensitive=sensitive, rare=rare, has_labels=labels is not None)
    margin = _EAGER_MARGIN if eager else _margin(adapted, sample)
    return adapted.extended(margin=margin) if margin else adapted


def _slips(word: str) -> Iterator[str]:
    """Yield the word with each letter doubled, and with each inner vowel or doubled letter lost."""
    for place, letter in enumerate(word):
        yield word[:place] + letter + word[place:]
        if place and len(word) > 3 and letter in "aeiou" + word[place - 1]:
            yield word[:place] + word[place + 1 :]


def _telling_words(sample: list[list[str]], labels: Sequence[object], words: Set[str]) -> list[str]:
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
    return [word for word in ranked[:_TELLING_WORDS] if scores[word] > _TELLING_Z]


def _margin(lexicon: Lexicon, sample: list[list[str]]) -> float:
    """Words too rare to be learnt stand in for the new words of later texts. Few of them may be corrected."""
    words = [token for tokens in sample for token in tokens if token.isalpha()]
    unknown = [word for word in words if word.isascii() and word not in lexicon]
    allowed = int(_FALSE_ALARMS * len(words)) + 10  # a few texts say little
    if len(unknown) <= allowed:
        return 0.0
    speller = Speller(lexicon)
    gains = sorted(search(word, new_word_cost(word), speller)[0] for word in unknown)
    return round(gains[-1 - allowed], 1)
