"""The words and look-alike characters that a normalizer knows, and the indexes that find them."""

import json
import lzma
import re
from collections import defaultdict
from dataclasses import dataclass, fields
from functools import cache, cached_property
from importlib import resources
from itertools import accumulate
from typing import Annotated, Self

import msgspec
from rapidfuzz import process
from rapidfuzz.distance import OSA

from robustemb._utils.stored import Json

LONGEST_JOIN = 20  # letters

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
        margin: How much likelier than usual a correction must be. It is higher where texts hold many new words.
    """

    costs: dict[_NotEmpty, float]
    sensitive: dict[_NotEmpty, float]
    rare: frozenset[str]
    looks: dict[str, _NotEmpty]
    margin: float = 0.0

    @classmethod
    @cache
    def english(cls) -> Self:
        """Return the shipped lexicon, which `scripts/build_lexicon.py` writes."""
        packed = (resources.files("robustemb.normalizer") / "data" / "english.json.xz").read_bytes()
        return cls.from_dict(json.loads(lzma.decompress(packed)))

    def to_dict(self) -> Json:
        return self.__getstate__() | {"rare": " ".join(sorted(self.rare))}

    @classmethod
    def from_dict(cls, stored: Json) -> Self:
        return msgspec.convert(stored | {"rare": str.split(stored["rare"])}, cls)

    def __getstate__(self) -> Json:
        """The indexes are left out of a pickle."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __contains__(self, word: str) -> bool:
        return word in self.costs or word in self.rare

    @cached_property
    def targets(self) -> dict[str, float]:
        """The cost of each word as the source of a disguise."""
        return self.costs | self.sensitive

    @cached_property
    def prefixes(self) -> set[str]:
        """How the words begin that can be joined from pieces, or split from others."""
        return {prefix for word in self.targets if len(word) <= LONGEST_JOIN for prefix in accumulate(word)}

    @cached_property
    def infixes(self) -> set[str]:
        """Every part of those words. Only a certificate needs them."""
        return {prefix[start:] for prefix in self.prefixes for start in range(len(prefix))}

    def sounding_like(self, letters: str) -> list[str]:
        """Return the words with the same consonant sounds, the cheapest first."""
        return self._by_sound.get(_sound(letters), [])

    def one_edit_from(self, letters: str) -> list[str]:
        """Return the words of three or more letters that one insertion, deletion, replacement or swap gives."""
        starts, ends = self._by_ends
        words: list[str] = []
        for length in range(len(letters) - 1, len(letters) + 2):
            kept = _kept_by_an_edit(length)
            words += starts.get((letters[:kept], length), ())
            words += ends.get((letters[-kept:], length), ())
        return [word for word, _, _ in process.extract(letters, words, scorer=OSA.distance, score_cutoff=1, limit=None)]

    def is_inner_typo(self, letters: str) -> bool:
        """Return whether one edit that keeps the first and last letter makes this of any known word."""
        lengths = range(len(letters) - 1, len(letters) + 2)
        words = [word for length in lengths for word in self._by_outline.get((letters[0], letters[-1], length), ())]
        return process.extractOne(letters, words, scorer=OSA.distance, score_cutoff=1) is not None

    def matching(self, pattern: str) -> list[str]:
        """Return the words that fit a pattern in which `*` is any letter."""
        return re.findall(" (" + re.escape(pattern).replace(r"\*", r"\w") + ")", self._by_length.get(len(pattern), ""))

    @cached_property
    def _by_sound(self) -> dict[bytes, list[str]]:
        words = sorted(self.targets, key=self.targets.__getitem__)
        index = defaultdict(list)
        for sound, word in zip(_sound("\n".join(words)).split(b"\n"), words, strict=False):
            index[sound].append(word)
        return index

    @cached_property
    def _by_ends(self) -> tuple[dict[tuple[str, int], list[str]], ...]:
        starts, ends = defaultdict(list), defaultdict(list)
        for length, words in self._by_length.items():
            if kept := _kept_by_an_edit(length):
                for word in words.split():
                    starts[word[:kept], length].append(word)
                    ends[word[-kept:], length].append(word)
        return starts, ends

    @cached_property
    def _by_outline(self) -> dict[tuple[str, str, int], list[str]]:
        index = defaultdict(list)
        for word in (*self.costs, *self.rare):
            index[word[0], word[-1], len(word)].append(word)
        return index

    @cached_property
    def _by_length(self) -> dict[int, str]:
        index = defaultdict(list)
        for word in self.targets:
            index[len(word)].append(word)
        return {length: " " + " ".join(words) for length, words in index.items()}


def _sound(letters: str) -> bytes:
    return _DOUBLED.sub(b"", letters.encode(errors="replace").translate(_SOUNDS, b"aeiouyv"))


def _kept_by_an_edit(length: int) -> int:
    """One edit of a word this long leaves at least so many letters at one of its ends."""
    return min(3, (length - 1) // 2)
