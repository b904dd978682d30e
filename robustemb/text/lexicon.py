"""The words that a model knows, and which of them it takes any other token for."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse

import regex
from rapidfuzz import process
from rapidfuzz.distance import OSA, DamerauLevenshtein

from robustemb.text.shapes import is_mostly_digits, shape_of

MIN_RUN_LENGTH = 3  # lone letters that are joined

_MIN_LENGTH_FOR_OUTER_EDITS = 5  # shorter strings are one such edit from too many words
_SAME_LOOK = dict(zip("01345789i", "oleastbgl", strict=True)) | {"_": ""}  # 1 and a capital I pass for both i and l
_LETTER = r"[^\W_]\p{M}*+(?!\w|['’]\w)"
_RUN = regex.compile(rf"(?<!\w|\w['’]){_LETTER}( ?[-.,*/+|~·] ?| {{1,2}}){_LETTER}(?:\1{_LETTER})+")
_HINT_OF_RUN = re.compile(r"\W\w\W{1,3}\w\b", re.ASCII)  # many times as fast to look for
_MAX_JOINED_LENGTH = 24
_WORD_COST, _NUMBER_COST, _UNKNOWN_COST = 2.0, 8.0, 12.0

_Index = dict[tuple[str, str, int], list[str]]  # words by their first letter, last letter and length


@dataclass(frozen=True)
class Skeletons:
    """The ASCII letter that each lower-case character passes for, as an older model stored it."""

    small: dict[str, str]
    capital: dict[str, str]  # where the capital passes for another letter: Greek nu is a v, and its capital an N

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
        keys: Whether keys have a shape of their own.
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
        word = self._lookalike(token)
        if word is None and self.corrects and not is_mostly_digits(token):
            key = self._speller.correct(self._keys(token)[0])
            word = key and self._by_key[key][0]
        return word or (self.shapes and shape_of(token, self.keys)) or token

    def typo_neighbors(self, token: str) -> list[str]:
        """Return tokens that cover all that one inner typo of this word can be read as. "" is any unknown word."""
        keys = self._keys(token)
        found = [word for key in keys for other in self._speller.typo_neighbors(key) for word in self._by_key[other]]
        if keys[0] in self._by_key:
            return found
        return [*found, "", *["n't"] * token.endswith("'t")]  # a vocabulary reads any unknown -n't as that

    def joined_words(self, text: str) -> list[str]:
        """Return what each run of s p a c e d or d.o.t.t.e.d letters spells, as older models read it."""
        if text.isascii() and not _HINT_OF_RUN.search(text):
            return []
        runs = (run[0].replace(run[1], "").lower() for run in _RUN.finditer(text))
        return [word for letters in runs for word in self._likeliest_words(letters) if len(word) >= MIN_RUN_LENGTH]

    def _likeliest_words(self, letters: str) -> list[str]:
        """Split letters into words by Viterbi's algorithm."""
        best = [(0.0, 0)]  # for each prefix: its cost, and where its last word starts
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
        if self.skeletons is None or is_mostly_digits(token):
            return None
        return next((self._by_key[key][0] for key in self._keys(token) if key in self._by_key), None)

    def _keys(self, token: str) -> list[str]:
        return self.skeletons.of(token) if self.skeletons else [token]

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {word: n for n, word in enumerate(self.words)}

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        alike = defaultdict(list)
        for word in filterfalse(is_mostly_digits, self.words):
            alike[self._keys(word)[0]].append(word)
        return dict(alike)

    @cached_property
    def _speller(self) -> "TypoCorrector":
        return TypoCorrector(self._by_key)


class TypoCorrector:
    """Finds known words near a string. An edit inserts, deletes or replaces a letter, or swaps two neighbours."""

    def __init__(self, commonest_first: Iterable[str]) -> None:
        self.rank = {word: n for n, word in enumerate(commonest_first)}
        self._by_ends: _Index = defaultdict(list)
        for word in self.rank:
            if len(word) > 1:
                self._by_ends[word[0], word[-1], len(word)].append(word)
        self._firsts, self._lasts = {key[0] for key in self._by_ends}, {key[1] for key in self._by_ends}
        self._longest = max((length for *_, length in self._by_ends), default=0)

    def correct(self, unknown: str) -> str | None:
        """Return the commonest word one inner edit away, or failing that, one edit away at either end."""
        found = [word for word in self._inner(unknown, 1) if OSA.distance(word[1:-1], unknown[1:-1]) == 1]
        if not found and len(unknown) >= _MIN_LENGTH_FOR_OUTER_EDITS:
            found = list(filter(self.rank.__contains__, self._edited_at_an_end(unknown)))
        return min(found, key=self.rank.__getitem__, default=None)

    def typo_neighbors(self, word: str) -> list[str]:
        """Return every known word that an inner typo of this string is, or that `correct` can make of one."""
        if word not in self.rank:
            return list(dict.fromkeys(self._outer(word, 2)))
        # The word itself is one inner edit from its typo, so only a commoner one can be chosen over it.
        return [
            other
            for other in self._inner(word, 2)
            if self.rank[other] < self.rank[word] or OSA.distance(other, word) <= 1
        ]

    def _inner(self, word: str, edits: int) -> Iterator[str]:
        return _within(word, edits, self._by_ends, word[:1], word[-1:])

    def _outer(self, word: str, edits: int) -> Iterator[str]:
        yield from _within(word, edits, self._by_one_end, word[:1], "")
        yield from _within(word, edits, self._by_one_end, "", word[-1:])

    def _edited_at_an_end(self, word: str) -> list[str]:
        if len(word) > self._longest + 1:
            return []
        starts = [first + rest for rest in (word, word[1:]) for first in ("", *self._firsts)]
        ends = [rest + last for rest in (word, word[:-1]) for last in ("", *self._lasts)]
        return [*starts, *ends, word[1] + word[0] + word[2:], word[:-2] + word[-1] + word[-2]]

    @cached_property
    def _by_one_end(self) -> _Index:
        found: _Index = defaultdict(list)
        for word in self.rank:
            if len(word) > 1:
                found[word[0], "", len(word)].append(word)
                found["", word[-1], len(word)].append(word)
        return found


def _within(word: str, edits: int, index: _Index, first: str, last: str) -> Iterator[str]:
    for length in range(len(word) - edits, len(word) + edits + 1):
        if words := index.get((first, last, length)):
            # OSA is many times as fast, but counts as three a swap and then an insertion between the two letters.
            for other, distance, _ in process.extract_iter(
                word, words, scorer=OSA.distance, score_cutoff=2 * edits - 1
            ):
                if distance <= edits or DamerauLevenshtein.distance(word, other) <= edits:
                    yield other
