"""Estimating what share of some texts a model was trained on, without being able to say so of any one text."""

import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from robustemb.text import Text, full_text


@dataclass(frozen=True)
class SeenTexts:
    """A Bloom filter with one hash, of which half of the bits are set.

    A text that was never seen matches as often as a coin shows heads, so a match confirms nothing. Only the share of
    matches among many texts is informative.
    """

    bits: bytes

    @classmethod
    def of(cls, texts: Iterable[Text]) -> Self:
        """Build it from the training texts."""
        return cls.from_checksums(_checksums(texts))

    @classmethod
    def from_checksums(cls, checksums: Sequence[int]) -> Self:
        """Build it from each text's CRC-32, which is what version 2 of the classifier folder stored."""
        bits = np.zeros(8 * max(1, round(len(checksums) / math.log(2) / 8)), bool)
        bits[np.array(checksums) % len(bits)] = True
        missing = max(0, len(bits) // 2 - bits.sum())
        bits[np.random.default_rng(sum(checksums)).permutation((~bits).nonzero()[0])[:missing]] = True
        return cls(np.packbits(bits).tobytes())

    def share(self, texts: Iterable[Text]) -> tuple[float, float] | None:
        """Return the estimated share of the distinct texts that were seen, and its standard error if none was."""
        bits, hashes = np.unpackbits(np.frombuffer(self.bits, np.uint8)), np.array(_checksums(texts), np.int64)
        chance = bits.mean()
        if chance == 1 or not len(hashes):
            return None
        estimate = (bits[hashes % len(bits)].mean() - chance) / (1 - chance)
        return max(0.0, float(estimate)), math.sqrt(chance / (1 - chance) / len(hashes))


def _checksums(texts: Iterable[Text]) -> list[int]:
    """Return the distinct checksums of the texts, whatever their case and spacing."""
    return list({zlib.crc32(" ".join(full_text(text).lower().split()).encode(errors="replace")) for text in texts})
