"""The words and look-alike characters that a normalizer knows, and the indexes that find them."""

import json
import lzma
import re
import sys
from bisect import bisect_left
from dataclasses import dataclass, fields
from functools import cache, cached_property
from importlib import resources
from itertools import accumulate, chain
from typing import Annotated, Self

import msgspec
from rapidfuzz import process
from rapidfuzz.distance import OSA

from robustemb._utils.versions import Json
from robustemb.text.lexicon import WordIndex, group_by_key

MAX_JOIN_LENGTH = 20  # A word that is joined from pieces has at most this many letters.
_MOST_SENSITIVE = 100  # In this many of the likeliest sensitive words, a cut may take the place of a vowel.

_NotEmpty = Annotated[str, msgspec.Meta(min_length=1)]

_SOUNDS = bytes.maketrans(b"cqzx", b"kksk")
_DOUBLED = re.compile(rb"(.)(?=\1)")


@dataclass(frozen=True, eq=False, repr=False)
class Lexicon:
    """All the data that a normalizer's answers depend on. Words are in lower case, and costs are in nats.

    Attributes:
        costs: Minus the log-probability of each word that a disguise may be read as.
        sensitive: The lower costs of the words that people have a reason to disguise, such as insults.
        rare: Other words and names. They are left alone, but no typo is corrected to one.
        looks: The ASCII letters that each symbol, digit or foreign letter can pass for, the likeliest first.
        margin: The cost that a correction must save. It is higher where texts hold many new words,
            and negative where only a model reads the result, so that a changed name costs nothing.
        has_labels: Whether it was fitted for a classifier, which loses more by a disguise than by a changed name.
    """

    costs: dict[_NotEmpty, float]
    sensitive: dict[_NotEmpty, float]
    rare: frozenset[str]
    looks: dict[str, _NotEmpty]
    margin: float = 0.0
    has_labels: bool = False

    @classmethod
    @cache
    def english(cls) -> Self:
        """Return the shipped lexicon, which `scripts/build_lexicon.py` writes."""
        packed = (resources.files("robustemb.normalizer") / "data" / "english.json.xz").read_bytes()
        return cls.from_dict(json.loads(lzma.decompress(packed)))

    def to_dict(self) -> Json:
        """Return the lexicon as JSON data."""
        return self.__getstate__() | {"rare": " ".join(sorted(self.rare))}

    @classmethod
    def from_dict(cls, stored: Json) -> Self:
        """Rebuild a lexicon from `to_dict`."""
        return msgspec.convert(stored | {"rare": str.split(stored["rare"])}, cls)

    def __getstate__(self) -> Json:
        """Return the fields for a pickle, without the indexes."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __contains__(self, word: str) -> bool:
        return word in self.costs or word in self.rare

    @cached_property
    def is_eager(self) -> bool:
        """Whether any reading is preferred to an unknown word, because only a model sees the result."""
        return self.margin < 0

    @cached_property
    def targets(self) -> dict[str, float]:
        """The cost of each word that a disguise may be read as, which is lower for a sensitive word."""
        return self.costs | self.sensitive

    @cached_property
    def joinable(self) -> dict[str, str]:
        """The word for each string that joined pieces can spell, such as `cash` for both `cash` and `csh`."""
        # Where two words give the same string, the likelier comes later and wins.
        words = sorted(self.sensitive, key=self.sensitive.__getitem__)[:_MOST_SENSITIVE][::-1]
        without_vowel = {word[0] + re.sub("[aeiou]", "", word[1:], count=1): word for word in words if len(word) > 3}
        return without_vowel | {word: word for word in self.targets if 2 < len(word) <= MAX_JOIN_LENGTH}

    @cached_property
    def prefixes(self) -> set[str]:
        """Every prefix of the joinable strings. A search for joins or splits stops at any other string."""
        return set(chain.from_iterable(map(accumulate, self.joinable)))

    @cached_property
    def infixes(self) -> set[str]:
        """Every substring of the joinable strings. Only a certificate needs them."""
        return {prefix[start:] for prefix in self.prefixes for start in range(len(prefix))}

    def continuations(self, prefix: str) -> set[str]:
        """Return every string that makes one of `prefixes` when it is put after this one."""
        start = bisect_left(self._sorted_prefixes, prefix)
        stop = bisect_left(self._sorted_prefixes, prefix + chr(sys.maxunicode))
        return {longer.removeprefix(prefix) for longer in self._sorted_prefixes[start:stop]}

    @cached_property
    def _sorted_prefixes(self) -> list[str]:
        return sorted(self.prefixes)

    def sounding_like(self, letters: str) -> tuple[str, ...]:
        """Return the words with the same consonant sounds."""
        return self._by_sound.get(_consonant_sounds(letters), ())

    def one_edit_from(self, letters: str) -> tuple[str, ...]:
        """Return the likely words that one insertion, deletion, replacement or swap makes of a string."""
        half = len(letters) // 2
        # A swap of the middle letters changes both halves, so the index would miss it.
        words = self.matching(letters[: half - 1] + letters[half] + letters[half - 1] + letters[half + 1 :])
        for length in range(max(3, len(letters) - 1), len(letters) + 2):
            for key in _half_keys(letters, length):
                words += self._by_half.get(key, ())
        matches = process.extract(letters, words, scorer=OSA.distance, score_cutoff=1, limit=None)
        return tuple([word for word, _, _ in matches])

    def is_inner_typo(self, letters: str) -> bool:
        """Return whether one edit that keeps the first and last letter makes this of any known word."""
        return any(self._known_index.inner_neighbors(letters, 1))

    def matching(self, pattern: str) -> list[str]:
        """Return the words that fit a pattern in which `*` is any letter. One end must be a letter."""
        if "*" in pattern:
            return self._target_index.matching(pattern)
        return [pattern] if pattern in self.targets else []

    @cached_property
    def _by_sound(self) -> dict[bytes, tuple[str, ...]]:
        # One call for all the words is much faster than one for each.
        return group_by_key(zip(_consonant_sounds("\n".join(self.targets)).split(b"\n"), self.targets, strict=False))

    @cached_property
    def _by_half(self) -> dict[tuple[int, str], tuple[str, ...]]:
        """The words by each of their halves. A word that is rare for its length is left out.

        Such a word with an arbitrary typo costs more than a new word does, so there is no use in finding it.
        """
        likely = [word for word, cost in self.targets.items() if cost < 7.5 + len(word) or word in self.sensitive]
        return group_by_key((key, word) for word in likely for key in _half_keys(word, len(word)))

    @cached_property
    def _known_index(self) -> WordIndex:
        return WordIndex([*self.costs, *self.rare])

    @cached_property
    def _target_index(self) -> WordIndex:
        return WordIndex(self.targets)


def _consonant_sounds(letters: str) -> bytes:
    """Return the consonants, with one letter for those that sound alike, and doubled ones written once."""
    return _DOUBLED.sub(b"", letters.encode(errors="replace").translate(_SOUNDS, b"aeiouyv"))


def _half_keys(letters: str, length: int) -> tuple[tuple[int, str], ...]:
    """Return the keys for the first and the second half of a word of this length.

    One edit leaves one of the halves as it was, unless it swaps the two middle letters.
    """
    half = length // 2
    return (length, letters[:half]), (-length, letters[-half:])
