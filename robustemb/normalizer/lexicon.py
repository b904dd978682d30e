"""The words and look-alike characters that a normalizer knows, and the indexes that find them."""

import json
import lzma
import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from importlib import resources
from itertools import accumulate, chain
from typing import Annotated, Any, Self, TypeVar

import msgspec
from rapidfuzz import process
from rapidfuzz.distance import OSA, Hamming

from robustemb._utils.versions import Json

MAX_JOIN_LENGTH = 20  # letters
_MAX_SENSITIVE = 100

Key = TypeVar("Key")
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
        margin: How much likelier than usual a correction must be. It is higher where texts hold many new words,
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

    def extended(self, **changes: Any) -> Self:
        """Return a copy with more words. It starts from these prefixes, which take the longest to list."""
        other = replace(self, **changes)
        vars(other)["prefixes"] = self.prefixes.union(*map(accumulate, other.joinable.keys() - self.prefixes))
        return other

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
    def is_eager(self) -> bool:
        return self.margin < 0

    @cached_property
    def targets(self) -> dict[str, float]:
        """The cost of each word as the source of a disguise."""
        return self.costs | self.sensitive

    @cached_property
    def joinable(self) -> dict[str, str]:
        """The word that joined pieces spell. In the most sensitive words, a cut may take the place of a vowel."""
        likeliest_last = sorted(self.sensitive, key=self.sensitive.__getitem__)[:_MAX_SENSITIVE][::-1]
        short = {word[0] + re.sub("[aeiou]", "", word[1:], count=1): word for word in likeliest_last if len(word) > 3}
        return short | {word: word for word in self.targets if 2 < len(word) <= MAX_JOIN_LENGTH}

    @cached_property
    def prefixes(self) -> set[str]:
        """How the words begin that can be joined from pieces, or split from others."""
        return set(chain.from_iterable(map(accumulate, self.joinable)))

    @cached_property
    def infixes(self) -> set[str]:
        """Every part of those words. Only a certificate needs them."""
        return {prefix[start:] for prefix in self.prefixes for start in range(len(prefix))}

    def sounding_like(self, letters: str) -> tuple[str, ...]:
        """Return the words with the same consonant sounds."""
        return self._by_sound.get(_sound(letters), ())

    def one_edit_from(self, letters: str) -> tuple[str, ...]:
        """Return the likely words that one insertion, deletion, replacement or swap makes of a string."""
        half = len(letters) // 2
        words = self.matching(letters[: half - 1] + letters[half] + letters[half - 1] + letters[half + 1 :])
        for length in range(max(3, len(letters) - 1), len(letters) + 2):
            for key in _ends(letters, length):
                words += self._by_end.get(key, ())
        found = process.extract(letters, words, scorer=OSA.distance, score_cutoff=1, limit=None)
        return tuple([word for word, _, _ in found])

    def is_inner_typo(self, letters: str) -> bool:
        """Return whether one edit that keeps the first and last letter makes this of any known word."""
        lengths = range(len(letters) - 1, len(letters) + 2)
        words = [word for length in lengths for word in self._by_outline.get((letters[0], letters[-1], length), ())]
        return process.extractOne(letters, words, scorer=OSA.distance, score_cutoff=1) is not None

    def matching(self, pattern: str) -> list[str]:
        """Return the words that fit a pattern in which `*` is any letter. One end must be a letter."""
        if "*" not in pattern:
            return [pattern] if pattern in self.targets else []
        end = pattern[0] + "*" if pattern[0] != "*" else "*" + pattern[-1]
        words, stars = self._by_letter.get((end, len(pattern)), ()), pattern.count("*")
        found = process.extract_iter(pattern, words, scorer=Hamming.distance, score_cutoff=stars)
        return [word for word, _, _ in found]

    def continuations(self, prefix: str) -> set[str]:
        """Return every string that makes another prefix of this one."""
        prefixes = self._sorted_prefixes
        longer = prefixes[bisect_left(prefixes, prefix) : bisect_left(prefixes, prefix + chr(sys.maxunicode))]
        return {each[len(prefix) :] for each in longer}

    @cached_property
    def _sorted_prefixes(self) -> list[str]:
        return sorted(self.prefixes)

    @cached_property
    def _by_sound(self) -> dict[bytes, tuple[str, ...]]:
        return _index(zip(_sound("\n".join(self.targets)).split(b"\n"), self.targets, strict=False))

    @cached_property
    def _by_end(self) -> dict[tuple[int, str], tuple[str, ...]]:
        """A word that is rare for its length could never pay for an arbitrary typo, so it is left out."""
        likely = [word for word, cost in self.targets.items() if cost < 7.5 + len(word) or word in self.sensitive]
        return _index((key, word) for word in likely for key in _ends(word, len(word)))

    @cached_property
    def _by_outline(self) -> dict[tuple[str, str, int], tuple[str, ...]]:
        return _index(((word[0], word[-1], len(word)), word) for word in chain(self.costs, self.rare))

    @cached_property
    def _by_letter(self) -> dict[tuple[str, int], tuple[str, ...]]:
        return _index(((end, len(word)), word) for word in self.targets for end in (word[0] + "*", "*" + word[-1]))


def _index(entries: Iterable[tuple[Key, str]]) -> dict[Key, tuple[str, ...]]:
    """The garbage collector has no need to look through tuples of strings, as it has with lists."""
    index = defaultdict(list)
    for key, word in entries:
        index[key].append(word)
    return dict(zip(index, map(tuple, index.values()), strict=True))


def _sound(letters: str) -> bytes:
    return _DOUBLED.sub(b"", letters.encode(errors="replace").translate(_SOUNDS, b"aeiouyv"))


def _ends(letters: str, length: int) -> tuple[tuple[int, str], ...]:
    """One edit of a word of this length leaves one of these ends as it was, unless it swaps the middle letters."""
    kept = length // 2
    return (length, letters[:kept]), (-length, letters[-kept:])
