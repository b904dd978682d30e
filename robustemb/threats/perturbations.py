"""Everything that the threats can turn a text into, as a model reads it. Every certificate rests on this.

Take "Big prize", where an attacker may swap big for large or huge, and the normalizer writes huge as big.

1. The threats give each word its *versions*. Each threat acts on what those before it have left, so with typos as a
   second threat, the versions of Big would hold those of Large and Huge too.
2. The `Segmenter` normalizes them, and returns *segments* with their readings: "Big " or "Large ", and then "prize".
   `Perturbations` merges the segments that a tokenizer would not read apart. A certificate for any model stops here,
   and runs the model on each combination of readings.
3. `WordPerturbations` tokenizes each reading, and lines up the words by *position*: (big, large), and then (prize,).
   This is the `PerturbationSet`, over which a word-level model bounds its logits.

A perturbation set may hold combinations that no attack gives, which can only cost a proof. It never lacks one.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, product, zip_longest
from typing import NamedTuple

import regex

from robustemb.normalizer import Segment, Segmenter, TextNormalizer
from robustemb.normalizer.segments import MAX_VARIANTS, concatenate_segments
from robustemb.text import Preprocessor, Text, body_of, is_word, tokenize
from robustemb.text.lexicon import MIN_RUN_LENGTH
from robustemb.text.tokenizer import editable_words
from robustemb.threats.base import Threats
from robustemb.threats.typos import COMPOUND, Typos, editable_compounds, typos_of

Position = tuple[str | None, ...]

_MAX_WORD_LENGTH = 200  # The typos of a word with more characters are not listed.
_CACHE_SIZE = 1 << 16  # Each cache holds this many words or segments.

# A tokenizer starts afresh after a string that ends in one of these ways. The first holds for any tokenizer, and the
# second for ours. The third holds for ours in the plain form of Unicode, where a symbol such as ™ becomes letters.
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
        self._listed_threats = [
            threat for threat in threats if threat.lists_replacements and (lists_typos or not isinstance(threat, Typos))
        ]
        self._has_typos = any(isinstance(threat, Typos) for threat in threats)
        self._versions = lru_cache(_CACHE_SIZE)(self._list_versions)
        self._ends_at_boundary = lru_cache(_CACHE_SIZE)(lambda segment: all(map(boundary.search, segment.readings)))
        self._concatenate = lru_cache(_CACHE_SIZE)(concatenate_segments)
        typos = self._typos_by_span if normalizer and not lists_typos else None
        self._segmenter = Segmenter(self.normalizer, self._replacements_by_span, typos, padded=threats.adds_text)

    def segments(self, text: str) -> list[Segment]:
        """Return parts of a text such that any attacked version is read as one reading of each, joined."""
        segments = self._segmenter.segments(text)
        # A segment is merged with the one before if a token can span the two, or if it starts with an accent.
        if all(map(self._ends_at_boundary, segments[:-1])) and (text.isascii() or not _ACCENT_ON_MARK.search(text)):
            return segments
        merged = segments[:1]
        for segment in segments[1:]:
            if self._ends_at_boundary(merged[-1]) and not _ACCENT.match(segment.text):
                merged.append(segment)
            else:
                merged[-1] = self._concatenate(merged[-1], segment)
        return merged

    def _replacements_by_span(self, chunk: str) -> dict[tuple[int, int], list[str]]:
        """Return the other versions of each editable word. With typos, a compound such as opt-out is one word."""
        words = editable_compounds(chunk) if self._has_typos else _editable_words(chunk)
        if self._has_typos and any(len(word[0]) > _MAX_WORD_LENGTH for word in words):
            raise TooManyVersionsError
        return {word.span(): replacements for word in words if (replacements := self._versions(word[0])[1:])}

    def _typos_by_span(self, chunk: str) -> dict[tuple[int, int], list[str]]:
        """Return the typos of every version of each editable word."""
        return {
            word.span(): _list_or_refuse(typo for version in self._versions(word[0]) for typo in typos_of(version))
            for word in editable_compounds(chunk)
        }

    def _list_versions(self, word: str) -> list[str]:
        """Return a word and all that it can become, where each threat acts on what those before it have left."""
        versions = [word]
        for threat in self._listed_threats:
            find_words = editable_compounds if isinstance(threat, Typos) else _editable_words
            versions = _list_or_refuse(
                new for old in versions for new in _rewrite(old, find_words(old), threat.replacements)
            )
        return list(dict.fromkeys(versions))


class WordPerturbations(Perturbations):
    """Lists the words that a word-level model can find at each position, for its bounds.

    Args:
        threats: Threats that are all provable.
        normalizer: The normalizer in front of the model, if any.
        preprocessor: The model's preprocessor.
        word_key: A function that is equal for the words that the model cannot tell apart.

    Attributes:
        budget: What the threats allow beyond the listed words.
        characters_read: The length of all texts so far, by which a caller knows when to drop the caches.
    """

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
            # The model's speller gives each word's typos. Segments end at spaces, so that no address is cut apart.
            super().__init__(threats, normalizer, lists_typos=False)
        else:
            super().__init__(threats, normalizer, _ASCII_MARK_AT_END if preprocessor.form == "plain" else _MARK_AT_END)
        self.preprocessor, self._word_key = preprocessor, word_key
        # Where lone letters are joined, a new one is a word itself and can complete another.
        self.budget = EditBudget(threats.free_edits, 1 + preprocessor.joins_letters, threats.adds_text)
        self.characters_read = 0
        self._positions = lru_cache(_CACHE_SIZE)(self._list_positions)
        self._key_and_word = lru_cache(_CACHE_SIZE)(self._find_key_and_word)
        self._typo_positions = lru_cache(_CACHE_SIZE)(self._list_typo_positions)

    def perturbation_set(self, text: Text) -> PerturbationSet | None:
        """Return a text's perturbation set, or None if it is too large to list or can outgrow what the model reads."""
        body = body_of(text)
        self.characters_read += len(body)
        positions: list[Position] = []
        written: list[str] = []
        try:
            for words, tokens in map(self._positions, self._inner_segments(body)):
                positions += words
                written += tokens
        except TooManyVersionsError:
            return None
        if self.preprocessor.joins_letters:
            for word in self.preprocessor.tokens(body).joined:
                positions.append((self.preprocessor.word(word),))
                written.append(word)
        premise = [] if isinstance(text, str) else self._tokens(self.normalizer.normalize(text[0]))
        if len(premise) + len(positions) > self.preprocessor.max_tokens:
            return None
        return PerturbationSet(list(map(self.preprocessor.word, premise)), positions, written)

    def _inner_segments(self, body: str) -> list[Segment]:
        """Return the segments, less those that added text can change, which thus count as added text themselves."""
        segments = self.segments(body)
        if not self.threats.adds_text:
            return segments
        # Added text can also complete half a <br /> tag at either end.
        if "<" in body[-6:] and not body.endswith(">"):
            segments = segments[:-1]
        if body.startswith((">", "/>")):
            segments = segments[1:]
        return [segment for segment in segments if not segment.at_edge]

    def may_change_joined_letters(self, text: Text) -> bool:
        """Return whether an edit could change the words that an older model makes of runs of lone letters."""
        may_add_words = self.threats.free_edits > 0 or self.threats.adds_text
        run_length, run_can_change = 0, False
        for compound in COMPOUND.findall(body_of(self.preprocessor.normalize_unicode(text))):
            has_typos = self._has_typos and not compound.isalnum()  # A typo of opt-in can leave the lone letter n.
            for token in filter(is_word, tokenize(compound)):
                versions = self._versions(token)
                if any(map(_LONE_LETTER.fullmatch, versions)) or (has_typos and len(token) == 2):
                    run_length += 1
                    run_can_change = run_can_change or has_typos or may_add_words or len(versions) > 1
                else:
                    run_length, run_can_change = 0, False
                if run_length >= MIN_RUN_LENGTH and run_can_change:
                    return True
        return False

    def _list_positions(self, segment: Segment) -> tuple[list[Position], list[str]]:
        """Return the words at each position of a segment, and the token that is there as it was written."""
        if not segment.complete:
            raise TooManyVersionsError
        readings = list(map(self._reading_positions, segment.readings))
        positions = list(map(self._distinct_words, zip_longest(*readings, fillvalue=(None,))))
        # Positions that only a longer reading has are named by the last token as written.
        written = [str(position[0]) for position in readings[0]] or [""]
        return positions, (written + written[-1:] * len(positions))[: len(positions)]

    def _reading_positions(self, reading: str) -> list[Position]:
        """Return the tokens at each position of one reading, with its typos if those were not listed."""
        if self.lists_typos:
            return [(token,) for token in self._tokens(reading)]
        return [position for chunk in _CHUNK.findall(reading) for position in self._typo_positions(chunk)]

    def _list_typo_positions(self, chunk: str) -> list[Position]:
        """Return the tokens that can stand at each position of a string, with a typo in each of its words."""
        assert self.preprocessor.lexicon is not None
        tokens = self._tokens(chunk)
        words = editable_compounds(chunk)
        token_indices = {word.span(): index for index, word in editable_words(chunk)}
        is_normalized = self.preprocessor.normalize_unicode(chunk) == chunk
        positions: list[list[str | None]] = [[token] for token in tokens]
        for word in words:
            if is_normalized and word[0].isalpha() and word.span() in token_indices:
                # The speller finds what a plain word's typos are read as, without listing them.
                positions[token_indices[word.span()]] += self.preprocessor.lexicon.typo_neighbors(word[0].lower())
                continue
            versions = list(map(self._tokens, _rewrite(chunk, [word], typos_of)))
            may_merge = self.preprocessor.form == "plain" and not is_normalized
            if may_merge or any(len(version) != len(tokens) for version in versions):
                # A typo can move the tokens after it, so every combination of typos is listed.
                versions = list(map(self._tokens, _list_or_refuse(_rewrite(chunk, words, typos_of))))
                return list(zip_longest(*versions))
            for position, column in zip(positions, zip(*versions, strict=True), strict=True):
                position += column
        return [tuple(dict.fromkeys(position)) for position in positions]

    def _tokens(self, reading: str) -> list[str]:
        if reading.isascii() and reading.rstrip(" ").isalpha():  # Most readings are one word, and need no tokenizer.
            return reading.lower().split()
        return tokenize(body_of(self.preprocessor.normalize_unicode(reading)))

    def _distinct_words(self, column: Iterable[Position]) -> Position:
        """Return one word for each that the model can tell apart."""
        distinct: dict[Hashable, str | None] = {}
        for key, word in map(self._key_and_word, chain.from_iterable(column)):
            distinct.setdefault(key, word)
        return tuple(distinct.values())

    def _find_key_and_word(self, token: str | None) -> tuple[Hashable, str | None]:
        if token is None:
            return None, None
        word = self.preprocessor.word(token)
        return self._word_key(word), word


def _editable_words(text: str) -> list[regex.Match[str]]:
    return [word for _, word in editable_words(text)]


def _rewrite(text: str, words: Iterable[regex.Match[str]], replace: Callable[[str], Sequence[str]]) -> Iterator[str]:
    """Yield the text with any of these words replaced, and first the text itself."""
    choices, position = [], 0
    for word in words:
        choices += [[text[position : word.start()]], [word[0], *replace(word[0])]]
        position = word.end()
    return map("".join, product(*choices, [text[position:]]))


def _list_or_refuse(versions: Iterable[str]) -> list[str]:
    """Return the versions as a list, or raise `TooManyVersionsError`."""
    listed = list(islice(versions, MAX_VARIANTS + 1))
    if len(listed) > MAX_VARIANTS:
        raise TooManyVersionsError
    return listed
