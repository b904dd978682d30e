"""The words that a model knows, the word that it reads for any other token, and indexes of similar words."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, filterfalse
from typing import TypeVar

import regex
from rapidfuzz import process
from rapidfuzz.distance import OSA, DamerauLevenshtein, Hamming

from robustemb.text.shapes import is_mostly_digits, shape_of

MIN_RUN_LENGTH = 3  # Older models join a run of at least this many lone letters.

_MIN_LENGTH_FOR_OUTER_EDITS = 5  # A shorter string is one edit of its first or last letter from too many words.
_SAME_LOOK = dict(zip("01345789i", "oleastbgl", strict=True)) | {"_": ""}  # 1 and a capital I pass for both i and l.
_LETTER = r"[^\W_]\p{M}*+(?!\w|['’]\w)"
_RUN = regex.compile(rf"(?<!\w|\w['’]){_LETTER}( ?[-.,*/+|~·] ?| {{1,2}}){_LETTER}(?:\1{_LETTER})+")
_HINT_OF_RUN = re.compile(r"\W\w\W{1,3}\w\b", re.ASCII)  # Every ASCII run holds this, which is much faster to find.
_MAX_JOINED_LENGTH = 24  # A word that is joined from lone letters has at most this many.

# These are the costs, in nats, by which a run of letters is split into words.
_WORD_COST = 2.0
_NUMBER_COST = 8.0
_UNKNOWN_COST = 12.0

Key = TypeVar("Key")
Value = TypeVar("Value")
_WordsByEnds = dict[tuple[str, str, int], tuple[str, ...]]  # A key is a first letter, a last letter and a length.


@dataclass(frozen=True)
class Skeletons:
    """The ASCII letter that each character looks like, as an older model stored it.

    A token's *skeleton* (the term of Unicode's UTS 39) is the token with each character written as that letter.

    Attributes:
        small: The letter for each lower-case character.
        capital: The letter for a character whose capital looks like another. Greek nu is a v, and its capital an N.
    """

    small: dict[str, str]
    capital: dict[str, str]

    def of(self, token: str) -> list[str]:
        """Return a token's skeleton, and a second one if it would look otherwise in capitals."""
        return list(dict.fromkeys(map(token.translate, self._tables)))

    @cached_property
    def _tables(self) -> list[dict[int, str]]:
        tables = (_SAME_LOOK | table for table in (self.small, self.small | self.capital))
        return [{ord(character): _SAME_LOOK.get(look, look) for character, look in table.items()} for table in tables]


@dataclass(frozen=True, eq=False, repr=False)
class ModelLexicon:
    """The words that a model knows.

    Attributes:
        words: The words, the commonest first.
        skeletons: What each character looks like, in older models that have no normalizer in front.
        corrects: Whether an unknown word is read as the nearest known one.
        shapes: Whether an unknown token with digits is read as its shape.
        keys: Whether strings such as API keys have a shape of their own.
    """

    words: list[str]
    skeletons: Skeletons | None = None
    corrects: bool = False
    shapes: bool = False
    keys: bool = False

    def read(self, token: str) -> str:
        """Return the token if it is known; else a word that it looks like or is a typo of; else its shape."""
        if token in self._ranks:
            return token
        if word := self._lookalike(token):
            return word
        may_be_typo = self.corrects and not is_mostly_digits(token)
        if may_be_typo and (skeleton := self._corrector.correct(self._skeletons_of(token)[0])):
            return self._by_skeleton[skeleton][0]
        if self.shapes:
            return shape_of(token, self.keys) or token
        return token

    def typo_neighbors(self, token: str) -> list[str]:
        """Return every word that one inner typo of this token may be read as. "" stands for any unknown word."""
        skeletons = self._skeletons_of(token)
        neighbors = chain.from_iterable(map(self._corrector.typo_neighbors, skeletons))
        words = [word for neighbor in neighbors for word in self._by_skeleton[neighbor]]
        if skeletons[0] not in self._by_skeleton:
            words.append("")
            if token.endswith("'t"):  # A vocabulary reads any unknown word that ends in n't as n't.
                words.append("n't")
        return words

    def joined_words(self, text: str) -> list[str]:
        """Return what each run of s p a c e d or d.o.t.t.e.d letters spells, as older models read it."""
        if text.isascii() and not _HINT_OF_RUN.search(text):
            return []
        runs = (run[0].replace(run[1], "").lower() for run in _RUN.finditer(text))
        return [word for letters in runs for word in self._split_into_words(letters) if len(word) >= MIN_RUN_LENGTH]

    def _split_into_words(self, letters: str) -> list[str]:
        """Split letters into the likeliest words, by Viterbi's algorithm."""
        best = [(0.0, 0)]  # This holds the cost of each prefix, and where its last word starts.
        for end in range(1, len(letters) + 1):
            starts = range(max(0, end - _MAX_JOINED_LENGTH), end)
            best.append(min((best[start][0] + self._cost(letters[start:end]), start) for start in starts))
        words, end = [], len(letters)
        while end:
            words.append(letters[best[end][1] : end])
            end = best[end][1]
        return words[::-1]

    def _cost(self, word: str) -> float:
        """Return minus a word's log-probability, by Zipf's law if it is known."""
        rank = self._ranks.get(word, self._ranks.get(self._lookalike(word) or ""))
        if rank is not None:
            return _WORD_COST + math.log(rank + 10)
        if word.isdecimal():
            return _NUMBER_COST
        return _UNKNOWN_COST + 2 * len(word)

    def _lookalike(self, token: str) -> str | None:
        """Return the commonest word that has this token's skeleton, in a model that has skeletons."""
        if self.skeletons and not is_mostly_digits(token):
            for skeleton in self.skeletons.of(token):
                if skeleton in self._by_skeleton:
                    return self._by_skeleton[skeleton][0]
        return None

    def _skeletons_of(self, token: str) -> list[str]:
        return self.skeletons.of(token) if self.skeletons else [token]

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {word: rank for rank, word in enumerate(self.words)}

    @cached_property
    def _by_skeleton(self) -> dict[str, tuple[str, ...]]:
        words = filterfalse(is_mostly_digits, self.words)
        if not self.skeletons:  # Each word is its own skeleton, and not grouping them speeds up the first prediction.
            return {word: (word,) for word in words}
        return group_by_key((self.skeletons.of(word)[0], word) for word in words)

    @cached_property
    def _corrector(self) -> "TypoCorrector":
        return TypoCorrector(self._by_skeleton)


class TypoCorrector:
    """Corrects one typo, and lists the words that a word's typos can be corrected to. Lone letters are ignored."""

    def __init__(self, commonest_first: Iterable[str]) -> None:
        self._ranks = {word: rank for rank, word in enumerate(commonest_first)}
        words = [word for word in self._ranks if len(word) > 1]
        self._index = WordIndex(words)
        self._first_letters = {word[0] for word in words}
        self._last_letters = {word[-1] for word in words}
        self._max_length = max(map(len, words), default=0)

    def correct(self, unknown: str) -> str | None:
        """Return the commonest word one inner edit away, or failing that, one edit away at either end."""
        if not 1 < len(unknown) <= self._max_length + 1:
            return None
        words = list(self._index.inner_neighbors(unknown, 1))
        if not words and len(unknown) >= _MIN_LENGTH_FOR_OUTER_EDITS:
            words = list(self._ranks.keys() & self._outer_edits(unknown))
        return min(words, key=self._ranks.__getitem__, default=None)

    def typo_neighbors(self, word: str) -> list[str]:
        """Return every known word that an inner typo of this string is, or that `correct` can make of one."""
        if word not in self._ranks:
            return list(dict.fromkeys(self._index.outer_neighbors(word, 2)))
        # The word itself is one inner edit from its typo, so only a commoner one can be chosen over it.
        return [
            neighbor
            for neighbor in self._index.inner_neighbors(word, 2)
            if self._ranks[neighbor] < self._ranks[word] or OSA.distance(neighbor, word) <= 1
        ]

    def _outer_edits(self, word: str) -> list[str]:
        """Return each edit of a word's first or last letter. To look these up is ten times as fast as a search."""
        at_start = [letter + rest for rest in (word, word[1:]) for letter in ("", *self._first_letters)]
        at_end = [rest + letter for rest in (word, word[:-1]) for letter in ("", *self._last_letters)]
        return [*at_start, *at_end, word[1] + word[0] + word[2:], word[:-2] + word[-1] + word[-2]]


class WordIndex:
    """Finds the words that are like a string, and compares it only with those of similar length that share an end.

    An edit inserts, deletes or replaces a letter, or swaps two adjacent ones. An *inner* edit keeps the first and last
    letter.
    """

    def __init__(self, words: Collection[str]) -> None:
        self._words = words

    def inner_neighbors(self, word: str, edits: int) -> Iterator[str]:
        """Yield the words within this many edits that have the same first and last letter."""
        return _neighbors(word, edits, self._by_both_ends, word[:1], word[-1:])

    def outer_neighbors(self, word: str, edits: int) -> Iterator[str]:
        """Yield the words within this many edits that have the same first letter, and then those with the same last."""
        yield from _neighbors(word, edits, self._by_one_end, word[:1], "")
        yield from _neighbors(word, edits, self._by_one_end, "", word[-1:])

    def matching(self, pattern: str) -> list[str]:
        """Return the words that fit a pattern in which `*` is any letter. One end must be a letter."""
        first, last = ("", pattern[-1]) if pattern[0] == "*" else (pattern[0], "")
        words = self._by_one_end.get((first, last, len(pattern)), ())
        matches = process.extract(pattern, words, scorer=Hamming.distance, score_cutoff=pattern.count("*"), limit=None)
        return [word for word, _, _ in matches]

    @cached_property
    def _by_both_ends(self) -> _WordsByEnds:
        return group_by_key(((word[0], word[-1], len(word)), word) for word in self._words)

    @cached_property
    def _by_one_end(self) -> _WordsByEnds:
        by_first = group_by_key(((word[0], "", len(word)), word) for word in self._words)
        return by_first | group_by_key((("", word[-1], len(word)), word) for word in self._words)


def group_by_key(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, tuple[Value, ...]]:
    """Return the values of each key. They come as tuples, since the garbage collector skips a tuple of strings."""
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return {key: tuple(values) for key, values in groups.items()}


def _neighbors(word: str, edits: int, index: _WordsByEnds, first: str, last: str) -> Iterator[str]:
    """Yield the words with these ends that are within this many edits of a string."""
    for length in range(len(word) - edits, len(word) + edits + 1):
        candidates = index.get((first, last, length))
        if not candidates:  # Many lengths have no words, and even a search of none takes time.
            continue
        # OSA is many times as fast as the true distance, but counts a swap with an insertion in between as three edits.
        matches = process.extract_iter(word, candidates, scorer=OSA.distance, score_cutoff=2 * edits - 1)
        for candidate, distance, _ in matches:
            if distance <= edits or DamerauLevenshtein.distance(word, candidate) <= edits:
                yield candidate
