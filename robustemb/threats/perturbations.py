"""Everything that the threats can turn a text into, as a model reads it. Every certificate rests on this."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby, islice, product, zip_longest
from typing import NamedTuple

import regex

from robustemb.normalizer import Segment, Segmenter, TextNormalizer, Variant
from robustemb.text import Preprocessor, Text, body_of, is_word, tokenize
from robustemb.text.tokenizer import editable_words
from robustemb.threats.base import Threats
from robustemb.threats.typos import COMPOUND, Typos, editable_compounds, typos_of

Position = tuple[str | None, ...]

_MAX_VERSIONS = 20_000  # of one word, or of words that are tokenized together
_MAX_WORD_LENGTH = 200  # whose typos are listed
_CACHED = 1 << 16  # words or segments

# How a segment must end for the next one to be tokenized alone: by any tokenizer, by ours, and by ours in the plain
# form of Unicode, in which a symbol such as ™ is letters.
_SPACE_AT_END = regex.compile(r"(?r)(?<!<br)\s\Z")
_MARK_AT_END = regex.compile(r"(?r)(?<!<br ?)[^\w'’<]\Z|<br ?/?>\Z")
_ASCII_MARK_AT_END = regex.compile(r"(?r)(?<!<br ?)[\s!-&(-/:;=-@]\Z|<br ?/?>\Z")
_ACCENT = regex.compile(r"\p{M}")
_ACCENT_ON_MARK = regex.compile(r"\W\p{M}")
_CHUNK = regex.compile(r"(?:<br ?/?>|\S)+")
_LONE_LETTER = regex.compile(r"[^\W_]\p{M}*")


class PerturbationSet(NamedTuple):
    """Every attacked version of a text is read as one choice at each position.

    Attributes:
        premise: The words of a pair's first sentence, which is never attacked.
        positions: The words that can stand at each position, with the word as written first. None stands for no word
            at all, where an edit can change the number of words. An empty string is any unknown word.
        written: The token at each position, by which a certificate names its weak spots.
    """

    premise: list[str]
    positions: list[Position]
    written: Sequence[str] = ()


class EditBudget(NamedTuple):
    """What an attacker may do beyond choosing among a position's words.

    Attributes:
        edits: How many words may be replaced by anything, inserted or deleted.
        words_per_edit: The most words that one such edit can add to, or take from, what the model reads.
        adds_text: Whether any text may be added before and after.
    """

    edits: int = 0
    words_per_edit: int = 1
    adds_text: bool = False


class TooManyVersionsError(Exception):
    """A part of a text has more attacked versions than can be listed, so the text cannot be certified."""


class Perturbations:
    """Lists the readings of attacked texts behind a normalizer. It remembers a bounded number of words.

    Args:
        threats: Threats that are all provable.
        normalizer: The normalizer in front of the model, if any.
        boundary: Matches the end of a string after which the model's tokenizer starts afresh.
        lists_typos: If False, the last threat is typos, and each word of a reading stands for its typos too.
    """

    def __init__(
        self,
        threats: Threats,
        normalizer: TextNormalizer | None,
        boundary: regex.Pattern[str] = _SPACE_AT_END,
        lists_typos: bool = True,
    ) -> None:
        self.threats, self.lists_typos = threats, lists_typos
        self.normalizer = normalizer or TextNormalizer(disguises=False, typos=False, boundaries=False)
        self._listed = [t for t in threats if t.lists_replacements and (lists_typos or not isinstance(t, Typos))]
        self._has_typos = any(isinstance(threat, Typos) for threat in threats)
        self._versions = lru_cache(_CACHED)(self._list_versions)
        self._stands_alone = lru_cache(_CACHED)(lambda segment: all(map(boundary.search, segment.readings)))
        self._joined = lru_cache(_CACHED)(_joined)
        typos = self._typos if normalizer and not lists_typos else None
        self._segmenter = Segmenter(self.normalizer, self._options, typos, padded=threats.adds_text)

    def segments(self, text: str) -> list[Segment]:
        """Return parts of a text such that any attacked version is read as one reading of each, joined."""
        segments = self._segmenter.segments(text)
        if all(map(self._stands_alone, segments[:-1])) and (text.isascii() or not _ACCENT_ON_MARK.search(text)):
            return segments
        joined = segments[:1]
        for segment in segments[1:]:
            if self._stands_alone(joined[-1]) and not _ACCENT.match(segment.text):
                joined.append(segment)
            else:
                joined[-1] = self._joined(joined[-1], segment)
        return joined

    def _options(self, chunk: str) -> dict[tuple[int, int], list[str]]:
        words = _words(chunk)
        if self._has_typos:
            words = editable_compounds(chunk)
            if any(len(word[0]) > _MAX_WORD_LENGTH for word in words):
                raise TooManyVersionsError
        return {word.span(): others for word in words if (others := self._versions(word[0])[1:])}

    def _typos(self, chunk: str) -> dict[tuple[int, int], list[str]]:
        return {
            word.span(): _at_most(typo for version in self._versions(word[0]) for typo in typos_of(version))
            for word in editable_compounds(chunk)
        }

    def _list_versions(self, word: str) -> list[str]:
        """Return a word and all that it can become, where each threat acts on what those before it have left."""
        versions = [word]
        for threat in self._listed:
            find = editable_compounds if isinstance(threat, Typos) else _words
            versions = _at_most(new for old in versions for new in _rewrite(old, find(old), threat.replacements))
        return list(dict.fromkeys(versions))


class WordPerturbations(Perturbations):
    """Lists the words that a word-level model can find at each position, for its bounds."""

    def __init__(
        self,
        threats: Threats,
        normalizer: TextNormalizer | None,
        preprocessor: Preprocessor,
        word_key: Callable[[str], Hashable],
    ) -> None:
        listed = [threat for threat in threats if threat.lists_replacements]
        ends_in_typos = bool(listed) and isinstance(listed[-1], Typos)
        if ends_in_typos and preprocessor.corrects and not (normalizer and normalizer.typos):
            super().__init__(threats, normalizer, lists_typos=False)  # only a whole chunk shows what is an address
        else:
            super().__init__(threats, normalizer, _ASCII_MARK_AT_END if preprocessor.form == "plain" else _MARK_AT_END)
        self.preprocessor, self._word_key = preprocessor, word_key
        # Where lone letters are joined, a new one is a word itself and can complete another.
        self.budget = EditBudget(threats.free_edits, 1 + preprocessor.joins_letters, threats.adds_text)
        self.characters_read = 0
        self._positions = lru_cache(_CACHED)(self._list_positions)
        self._read = lru_cache(_CACHED)(self._read_token)
        self._with_typos = lru_cache(_CACHED)(self._list_with_typos)

    def perturbation_set(self, text: Text) -> PerturbationSet | None:
        """Return a text's perturbation set, or None if it is too large to list or can outgrow what the model reads."""
        try:
            found = self._perturbation_set(text)
        except TooManyVersionsError:
            return None
        return found if len(found.premise) + len(found.positions) <= self.preprocessor.max_tokens else None

    def _perturbation_set(self, text: Text) -> PerturbationSet:
        body, read = body_of(text), self.preprocessor.word
        self.characters_read += len(body)
        segments = self.segments(body)
        if self.threats.adds_text:
            # What added text can change counts as a part of it. That includes the halves of a <br /> tag.
            first = body.startswith((">", "/>"))
            last = len(segments) - ("<" in body[-6:] and not body.endswith(">"))
            segments = [segment for segment in segments[first:last] if not segment.at_edge]
        positions: list[Position] = []
        written: list[str] = []
        for words, tokens in map(self._positions, segments):
            positions += words
            written += tokens
        if self.preprocessor.joins_letters:
            joined = self.preprocessor.tokens(body).joined
            positions += [(read(word),) for word in joined]
            written += joined
        if isinstance(text, str):
            return PerturbationSet([], positions, written)
        return PerturbationSet(list(map(read, self._tokens(self.normalizer.normalize(text[0])))), positions, written)

    def may_change_joined_letters(self, text: Text) -> bool:
        """Return whether an edit could change the words that an older model makes of runs of lone letters."""
        letters = []  # for each word: whether it can be a lone letter, and whether it can change
        for compound in COMPOUND.findall(body_of(self.preprocessor.normalize_unicode(text))):
            slips = self._has_typos and not compound.isalnum()
            for token in filter(is_word, tokenize(compound)):
                versions = self._versions(token)
                is_lone = any(map(_LONE_LETTER.fullmatch, versions)) or (slips and len(token) == 2)
                letters.append((is_lone, any((slips, versions[1:], self.threats.free_edits, self.threats.adds_text))))
        runs = ([changes for _, changes in run] for is_lone, run in groupby(letters, lambda each: each[0]) if is_lone)
        return any(len(run) >= 3 and any(run) for run in runs)

    def _list_positions(self, segment: Segment) -> tuple[list[Position], list[str]]:
        """Return the words at each position of a segment, and the token that is there as it was written."""
        if not segment.complete:
            raise TooManyVersionsError
        read: list[list[Position]]
        if self.lists_typos:
            read = [[(token,) for token in self._tokens(reading)] for reading in segment.readings]
        else:
            chunks = map(_CHUNK.findall, segment.readings)
            read = [[position for chunk in each for position in self._with_typos(chunk)] for each in chunks]
        positions = list(map(self._distinct_words, zip_longest(*read, fillvalue=(None,))))
        written = [str(position[0]) for position in read[0]] or [""]
        return positions, (written + written[-1:] * len(positions))[: len(positions)]

    def _list_with_typos(self, chunk: str) -> list[Position]:
        """Return the tokens that can stand at each position of a string, with a typo in each of its words."""
        assert self.preprocessor.lexicon is not None
        tokens, words = self._tokens(chunk), editable_compounds(chunk)
        places = {word.span(): place for place, word in editable_words(chunk)}
        is_normalized = self.preprocessor.normalize_unicode(chunk) == chunk
        found: list[list[str | None]] = [[token] for token in tokens]
        for word in words:
            if is_normalized and word[0].isalpha() and word.span() in places:  # the speller has a quicker way
                found[places[word.span()]] += self.preprocessor.lexicon.typo_neighbors(word[0].lower())
                continue
            versions = list(map(self._tokens, _rewrite(chunk, [word], typos_of)))
            may_merge = self.preprocessor.form == "plain" and not is_normalized
            if may_merge or any(len(version) != len(tokens) for version in versions):  # the words are not independent
                versions = list(map(self._tokens, _at_most(_rewrite(chunk, words, typos_of))))
                return list(zip_longest(*versions))
            for position, column in zip(found, zip(*versions, strict=True), strict=True):
                position += column
        return [tuple(dict.fromkeys(position)) for position in found]

    def _tokens(self, reading: str) -> list[str]:
        if reading.isascii() and reading.rstrip(" ").isalpha():  # as nearly all are
            return reading.lower().split()
        return tokenize(body_of(self.preprocessor.normalize_unicode(reading)))

    def _distinct_words(self, column: Iterable[Position]) -> Position:
        """Return one word for each that the model can tell apart."""
        distinct: dict[Hashable, str | None] = {}
        for key, word in map(self._read, chain.from_iterable(column)):
            distinct.setdefault(key, word)
        return tuple(distinct.values())

    def _read_token(self, token: str | None) -> tuple[Hashable, str | None]:
        if token is None:
            return None, None
        word = self.preprocessor.word(token)
        return self._word_key(word), word


def _words(text: str) -> list[regex.Match[str]]:
    return [word for _, word in editable_words(text)]


def _rewrite(text: str, words: Iterable[regex.Match[str]], replace: Callable[[str], Sequence[str]]) -> Iterator[str]:
    """Yield the text with any of these words replaced, and first the text itself."""
    choices, done = [], 0
    for word in words:
        choices += [[text[done : word.start()]], [word[0], *replace(word[0])]]
        done = word.end()
    return map("".join, product(*choices, [text[done:]]))


def _at_most(versions: Iterable[str]) -> list[str]:
    found = list(islice(versions, _MAX_VERSIONS + 1))
    if len(found) > _MAX_VERSIONS:
        raise TooManyVersionsError
    return found


def _joined(left: Segment, right: Segment) -> Segment:
    """Return one segment for two in a row."""
    readings: dict[str, Variant] = {}
    complete = left.complete and right.complete and len(left.readings) * len(right.readings) <= _MAX_VERSIONS
    pairs = product(left.readings.items(), right.readings.items())
    for (start, first), (end, second) in islice(pairs, _MAX_VERSIONS if complete else 1):
        readings.setdefault(start + end, Variant(first.text + second.text, first.edits + second.edits))
    return Segment(left.text + right.text, readings, complete, left.at_edge or right.at_edge)
