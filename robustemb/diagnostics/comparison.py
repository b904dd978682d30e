"""The words that a diagnosis looks at, and their vectors now and before."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from robustemb.embeddings import Embeddings, Floats, Ints, rows_by_lower_case, zipf
from robustemb.embeddings.geometry import FUSED_WITHIN, distances, groups_of, nearest, typical_distance, unit
from robustemb.errors import RobustembError, warn
from robustemb.synonyms.table import undirected
from robustemb.text.normalising import lower_case

COMMON = 20_000  # words among which neighbours are sought, so that time does not grow with the file

T = TypeVar("T")


@dataclass(frozen=True)
class BeforeAfter(Generic[T]):
    """A figure in the original vectors, if there are any, and in those that are studied."""

    before: T | None
    after: T

    @property
    def views(self) -> dict[str, T]:
        """The figures that there are, under the names `before` and `after`."""
        return {name: view for name, view in [("before", self.before), ("after", self.after)] if view is not None}


@dataclass(frozen=True)
class VectorSpace:
    """One file's vectors for the words studied. Distances are shares of the file's typical one, so files compare."""

    vectors: Floats
    scale: float

    def distances(self, pairs: Ints) -> Floats:
        return distances(self.vectors, pairs) / self.scale

    def fused(self, pairs: Ints) -> np.ndarray:
        return self.distances(pairs) < FUSED_WITHIN

    def groups(self, synonyms: Ints) -> Ints:
        """Words are in one group if their vectors are equal, or a chain of fused synonyms joins them."""
        first: dict[bytes, int] = {}
        twins = [(first.setdefault(vector.tobytes(), row), row) for row, vector in enumerate(self.vectors)]
        pairs = undirected(synonyms)
        return groups_of(np.concatenate([twins, pairs[self.fused(pairs)]]), len(self.vectors))

    def neighbors(self, rows: Ints, count: int) -> Ints:
        """Return each row's nearest other common words by cosine, shaped [rows, count]. -1 fills up too few."""
        _, found = nearest(self._directions, unit(self.vectors[rows]), count + 1)
        itself_last = np.argsort(found == rows[:, None], axis=1, kind="stable")
        return np.take_along_axis(found, itself_last, axis=1)[:, :count]

    @cached_property
    def _directions(self) -> Floats:
        return unit(self.vectors[:COMMON])


@dataclass(frozen=True)
class Comparison:
    """The words that are compared, in lower case and commonest first, with their vectors before and after."""

    index: dict[str, int]
    words: list[str]
    frequency: np.ndarray  # as a share of running text, by Zipf's law
    after: VectorSpace
    before: VectorSpace | None

    @classmethod
    def of(cls, after: Embeddings, before: Embeddings | None, wanted: set[str]) -> "Comparison":
        rows = rows_by_lower_case(after.words, wanted | {lower_case(word) for word in after.words[: 2 * COMMON]})
        kept = sorted(row for row in rows.values() if before is None or after.words[row] in before)
        if len(kept) < 2:
            raise RobustembError("There must be two or more words to compare, and with `before=`, in both files.")
        if len(kept) < 0.9 * len(rows):
            warn(f"`before=` lacks {1 - len(kept) / len(rows):.0%} of the words studied, and those are left out.")
        spelled = [after.words[row] for row in kept]

        def space(embeddings: Embeddings) -> VectorSpace:
            return VectorSpace(embeddings.vectors[[embeddings.index[word] for word in spelled]], _scale(embeddings))

        words = [lower_case(word) for word in spelled]
        frequency = zipf(kept) / zipf(range(len(after))).sum()
        index = {word: n for n, word in enumerate(words)}
        return cls(index, words, frequency, space(after), None if before is None else space(before))

    def compare(self, measure: Callable[[VectorSpace], T]) -> BeforeAfter[T]:
        return BeforeAfter(None if self.before is None else measure(self.before), measure(self.after))

    @property
    def original(self) -> VectorSpace:
        return self.before or self.after


def _scale(embeddings: Embeddings) -> float:
    if not (scale := typical_distance(embeddings.vectors)):
        raise RobustembError("All the vectors are equal, so there is nothing to measure.")
    return scale
