"""Laying new vectors over some words of a vocabulary, capitals included."""

import base64
import unicodedata
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from robustemb.embeddings import Embeddings, Floats, Ints
from robustemb.embeddings.geometry import cosines

# The least cosine between a word and its case variant, before any change, at which the variant follows the word.
CASE_RULES = {"close": 0.5, "all": -np.inf, "none": np.inf}

_CHUNK = 1024  # These rows fit in the processor's cache.
_LANDMARKS = 8
_TOLERANCE = 0.02  # of a landmark's length: room for rounding, and far below what parts two trainings


def replace_vectors(embeddings: Embeddings, rows: Mapping[str, int], new: Floats, rule: str) -> int:
    """Give the lower-case words at `rows` the vectors `new`, in place. Returns how many case variants followed them."""
    position, targets = {word: n for n, word in enumerate(rows)}, np.fromiter(rows.values(), np.int64)
    found = [
        (row, position[lower])
        for row, word in enumerate(embeddings.words)
        if (lower := unicodedata.normalize("NFC", word.lower())) in position and row != rows[lower]
    ]
    vectors = embeddings.vectors
    followed = 0
    for start in range(0, len(found), _CHUNK):
        variants, leaders = np.array(found[start : start + _CHUNK]).T
        follows = cosines(vectors[variants], vectors[targets[leaders]]) >= CASE_RULES[rule]
        vectors[variants[follows]] = new[leaders[follows]]
        followed += int(follows.sum())
    vectors[targets] = new
    return followed


@dataclass(frozen=True)
class Patch:
    """What it takes to lay refined vectors over another copy of the file that they came from."""

    landmarks: dict[str, Floats]  # the original vectors of a few common lower-case words
    rows: Ints  # those that were refined, case variants aside

    @classmethod
    def of(cls, original: Embeddings, rows: Ints) -> "Patch":
        """Return the patch for vectors, not yet changed, whose `rows` are to be refined."""
        words = islice((word for word in original.words if word.isalpha() and word == word.lower()), _LANDMARKS)
        return cls({word: original[word].copy() for word in words}, np.sort(rows))

    @classmethod
    def from_record(cls, entry: Mapping[str, Any], size: int) -> "Patch":
        """Return the patch in the record of vectors with `size` rows."""
        landmarks = {word: np.frombuffer(base64.b64decode(text), "<f4") for word, text in entry["landmarks"].items()}
        bits = zlib.decompressobj().decompress(base64.b64decode(entry["rows"]), size // 8 + 1)
        return cls(landmarks, np.unpackbits(np.frombuffer(bits, np.uint8))[:size].nonzero()[0])

    def to_record(self) -> dict[str, Any]:
        """Return the patch as JSON data."""

        def text(data: bytes) -> str:
            return base64.b64encode(data).decode()

        return {
            "landmarks": {word: text(vector.astype("<f4").tobytes()) for word, vector in self.landmarks.items()},
            "rows": text(zlib.compress(np.packbits(np.bincount(self.rows)).tobytes())),
        }

    def misfit(self, base: Embeddings) -> str | None:
        """Return why `base` is not a copy of the original vectors, if it is not."""
        shared = {word: vector for word, vector in self.landmarks.items() if word in base}
        if 2 * len(shared) <= len(self.landmarks):
            return f"it lacks common words such as {', '.join(self.landmarks)}"
        for word, vector in shared.items():
            if len(vector) != base.dim:
                return f"it has {base.dim} dimensions, not {len(vector)}"
            if np.linalg.norm(base[word] - vector) > _TOLERANCE * np.linalg.norm(vector):
                return f"its vector for {word!r} is another"
        return None


def provenance(embeddings: Embeddings) -> dict[str, Any]:
    """Return the record for quoting in another, without the patch, whose rows mean nothing there."""
    return {key: value for key, value in embeddings.record.items() if key != "patch"}
