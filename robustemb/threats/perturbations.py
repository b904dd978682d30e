"""Everything that the threats can turn a text into, as a model reads it. Every certificate rests on this."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice, product, zip_longest
from typing import NamedTuple, TypeVar

import regex

from robustemb.normalizer import Segment, TextNormalizer, Variant
from robustemb.text import Preprocessor, Text, body_of, is_word, tokenize
from robustemb.text.tokenizer import editable_words
from robustemb.threats.combination import Threats
from robustemb.threats.typos import COMPOUND, JOINERS, Typos, typos_of

T = TypeVar("T")
Position = tuple[str | None, ...]

_MOST_VERSIONS = 20_000  # of one word, or of the words between two cuts
_LONGEST_WORD = 200  # whose typos are listed
_CACHED, _LONGEST_CACHED = 1 << 15, 64

# Where a text can be cut so that its parts are tokenized alone as they are together: before a space, and before a
# letter if the character in front cannot bind to it.
_BEFORE_SPACE = r"(?<!br)(?=\s)"
_CUT = regex.compile(rf"{_BEFORE_SPACE}|(?<=[^\w'’<])(?=[\p{{L}}\p{{N}}])")
_CUT_OUTSIDE_COMPOUNDS = regex.compile(rf"{_BEFORE_SPACE}|(?<=[^\w'’<-]|\W-)(?=[\p{{L}}\p{{N}}])")
_CUT_IN_PLAIN_FORM = regex.compile(rf"{_BEFORE_SPACE}|(?<=[\s!-&(-,./:;>-@])(?=[\p{{L}}\p{{N}}])")  # there, ™ is TM
_CUT_AT_SPACE = regex.compile(rf"{_BEFORE_SPACE}|(?<=\s)(?=[^/>])")  # for any tokenizer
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
    """Lists the readings of attacked texts behind a normalizer. It remembers a bounded number of words."""

    def __init__(self, threats: Threats, normalizer: TextNormalizer | None) -> None:
        self.threats, self.normalizer = threats, normalizer or TextNormalizer(disguises=False)
        self.listed = [threat for threat in threats if threat.lists_replacements]
        self.cut = _CUT_AT_SPACE
        self.typos: Callable[[str], Iterable[str]] | None = None  # those that are left to the model's own speller
        self.versions = _cached(self._versions)

    def segments(self, text: str) -> list[Segment]:
        """Return parts of a text such that any attacked version is read as one reading of each, joined."""
        words = [word for _, word in editable_words(text)]
        if any(isinstance(threat, Typos) for threat in self.threats):
            starts = {word.start() for word in words}
            compounds = [compound for compound in COMPOUND.finditer(text) if compound.start() in starts]
            if any(len(compound[0]) > _LONGEST_WORD for compound in compounds):
                raise TooManyVersionsError
            if self.typos is None:
                words = compounds
        options = {word.span(): versions for word in words if (versions := self.versions(word[0]))}
        parts: list[list[Segment]] = []
        for segment in self.normalizer.segments(text, options, typos=self.typos, padded=self.threats.adds_text):
            if parts and not self._can_cut(parts[-1][-1], segment):
                parts[-1].append(segment)
            else:
                parts.append([segment])
        return list(map(_joined, parts))

    def _can_cut(self, left: Segment, right: Segment) -> bool:
        ends, starts = {reading[-2:] for reading in left.readings}, {reading[:1] for reading in right.readings}
        return all(self.cut.match(end + start, len(end)) for end in ends for start in starts)

    def _versions(self, word: str) -> list[str]:
        """Return all that a word can become, where each threat acts on what those before it have left."""
        versions = [word]
        for threat in self.listed:
            if isinstance(threat, Typos):
                edited = (_rewrite(each, COMPOUND.finditer(each), typos_of) for each in versions)
            else:
                edited = (
                    _rewrite(each, (found for _, found in editable_words(each)), threat.replacements)
                    for each in versions
                )
            versions = _listed(version for each in edited for version in each)
        return list(dict.fromkeys(versions))[1:]


class WordPerturbations(Perturbations):
    """Lists the words that a word-level model can find at each position, for its bounds."""

    def __init__(
        self,
        threats: Threats,
        normalizer: TextNormalizer | None,
        preprocessor: Preprocessor,
        word_key: Callable[[str], Hashable],
    ) -> None:
        super().__init__(threats, normalizer)
        self.preprocessor, self.word_key = preprocessor, word_key
        self.cut = _CUT
        passes_typos = not (self.normalizer.disguises and self.normalizer.typos)
        if self.listed and isinstance(self.listed[-1], Typos) and preprocessor.corrects and passes_typos:
            self.listed.pop()
            self.typos, self.cut = typos_of, _CUT_OUTSIDE_COMPOUNDS
        if preprocessor.form == "plain":
            self.cut = _CUT_IN_PLAIN_FORM
        self.positions, self.with_typos = _cached(self._positions), _cached(self._with_typos)

    def perturbation_set(self, text: Text) -> PerturbationSet:
        """Return a text's perturbation set, or raise TooManyVersionsError."""
        body, read = body_of(text), self.preprocessor.word
        found = PerturbationSet([], [], written := [])
        editable = {word.start() for _, word in editable_words(body)} if self.typos else set()
        for start, end, readings, complete, at_edge in self.segments(body):
            may_join_tag = (start == 0 and body.startswith((">", "/>"))) or (end == len(body) and "<" in body[start:])
            if self.threats.adds_text and (at_edge or may_join_tag):
                continue  # it counts as a part of the added text
            if not complete:
                raise TooManyVersionsError
            positions, tokens = self.positions(*readings, typos=not editable.isdisjoint(range(start, end)))
            found.positions.extend(positions)
            written += tokens
        if not isinstance(text, str):
            found.premise.extend(map(read, self._tokens(self.normalizer.normalize(text[0]))))
        if self.preprocessor.joins_letters:
            joined = self.preprocessor.tokens(self.preprocessor.normalised(body)).joined
            found.positions.extend((read(word),) for word in joined)
            written += joined
        return found

    def may_change_joined_letters(self, text: Text) -> bool:
        """Return whether an edit could change the words that an older model makes of runs of lone letters."""
        if not self.preprocessor.joins_letters:
            return False
        anywhere = self.threats.free_edits or self.threats.adds_text
        letters = []  # for each word: whether it can be a lone letter, and whether it can change
        for compound in COMPOUND.findall(body_of(self.preprocessor.normalised(text))):
            slips = bool(self.typos) and any(joiner in compound for joiner in JOINERS)
            for token in filter(is_word, tokenize(compound)):
                versions = [token, *self.versions(token)]
                is_lone = any(map(_LONE_LETTER.fullmatch, versions)) or (slips and len(token) == 2)
                letters.append((is_lone, bool(anywhere or slips or versions[1:])))
        runs = ([changes for _, changes in run] for is_lone, run in groupby(letters, lambda each: each[0]) if is_lone)
        return any(len(run) >= 3 and any(run) for run in runs)

    def _positions(self, *readings: str, typos: bool) -> tuple[list[Position], list[str]]:
        if typos:
            parts = map(self.cut.split, readings)
            read = [[position for part in each for position in self.with_typos(part)] for each in parts]
        else:
            read = [[(token,) for token in self._tokens(reading)] for reading in readings]
        positions = [self._distinct(column) for column in zip_longest(*read, fillvalue=(None,))]
        written = [str(position[0]) for position in read[0]]
        return positions, written + written[-1:] * (len(positions) - len(written))

    def _with_typos(self, part: str) -> list[Position]:
        """Return the tokens that can stand at each position of a part, with a typo in its word."""
        tokens = self._tokens(part)
        words = [word for word in COMPOUND.findall(part) if word != "br" and any(map(str.isalpha, word))]
        if self.preprocessor.normalised(part) == part and all(w.isalpha() and w.lower() in tokens for w in words):
            return [(token, *self._known_after_typo(token)) for token in tokens]
        exact = map(self._tokens, _listed(_rewrite(part, COMPOUND.finditer(part), typos_of)))
        return [tuple(dict.fromkeys(column)) for column in zip_longest(*exact)]

    def _known_after_typo(self, token: str) -> Sequence[str]:
        if self.preprocessor.lexicon and token.isalpha() and len(token) > 1:
            return self.preprocessor.lexicon.after_a_typo(token)
        return ()

    def _tokens(self, reading: str) -> list[str]:
        return tokenize(body_of(self.preprocessor.normalised(reading)))

    def _distinct(self, column: Iterable[Position]) -> Position:
        """Return one word for each that the model can tell apart."""
        distinct: dict[Hashable, str | None] = {}
        for token in dict.fromkeys(token for tokens in column for token in tokens):
            word = token and self.preprocessor.word(token)
            distinct.setdefault(None if word is None else self.word_key(word), word)
        return tuple(distinct.values())


def _rewrite(text: str, words: Iterable[regex.Match[str]], replace: Callable[[str], Sequence[str]]) -> Iterator[str]:
    """Yield the text with any of these words replaced, and first the text itself."""
    choices, done = [], 0
    for word in words:
        choices += [[text[done : word.start()]], [word[0], *replace(word[0])]]
        done = word.end()
    return map("".join, product(*choices, [text[done:]]))


def _listed(versions: Iterable[str]) -> list[str]:
    found = list(islice(versions, _MOST_VERSIONS + 1))
    if len(found) > _MOST_VERSIONS:
        raise TooManyVersionsError
    return found


def _joined(segments: list[Segment]) -> Segment:
    """Return one segment for several in a row."""
    if len(segments) == 1:
        return segments[0]
    readings: dict[str, Variant] = {}
    choices = product(*(segment.readings.items() for segment in segments))
    for choice in islice(choices, _MOST_VERSIONS):
        parts, variants = zip(*choice, strict=True)
        texts, edits = zip(*variants, strict=True)
        readings.setdefault("".join(parts), Variant("".join(texts), sum(edits)))
    complete = next(choices, None) is None and all(segment.complete for segment in segments)
    return Segment(segments[0].start, segments[-1].end, readings, complete, any(each.at_edge for each in segments))


def _cached(function: Callable[..., T]) -> Callable[..., T]:
    """Remember a function's results for short strings. Strangers write the texts, so memory must stay bounded."""
    remembered = lru_cache(_CACHED)(function)

    def call(text: str, *others: str, **options: bool) -> T:
        if len(text) > _LONGEST_CACHED:
            return function(text, *others, **options)
        return remembered(text, *others, **options)

    return call
