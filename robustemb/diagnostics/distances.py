"""The words that a diagnosis studies, and how close their synonyms are before and after."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from robustemb.embeddings import Embeddings, Floats, Ints, rows_by_lower_case, zipf
from robustemb.embeddings.geometry import (
    FUSED_WITHIN,
    distances,
    groups_of,
    nearest,
    random_pairs,
    typical_distance,
    unit,
)
from robustemb.errors import RobustembError, warn
from robustemb.synonyms.table import SynonymSet, edges, mean_over_partners, non_synonyms, undirected, words_of
from robustemb.text.strings import lower_case

T = TypeVar("T")

COMMON_WORDS = 20_000  # Neighbours are sought among this many words, so that the time does not grow with the file.
BINS = np.linspace(0, 1.5, 31)  # The first bin holds the fused pairs, and the last also all that are further still.
ROWS_SHOWN = 15  # Each ranking in the result has at most this many entries.

_ANCHORS = 1000  # This many of the commonest words are paired with their nearest non-synonym.
_NEIGHBORS_SEARCHED = 40  # That non-synonym is sought among this many neighbours.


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

    def fused_pairs(self, pairs: Ints) -> Ints:
        """Return those of the pairs that are fused."""
        return pairs[self.distances(pairs) < FUSED_WITHIN]

    def groups(self, synonyms: Ints) -> Ints:
        """Return each word's group. Words share one if their vectors are equal, or fused synonyms chain them."""
        first_row: dict[bytes, int] = {}
        equal = [(first_row.setdefault(vector.tobytes(), row), row) for row, vector in enumerate(self.vectors)]
        return groups_of(np.concatenate([equal, self.fused_pairs(undirected(synonyms))]), len(self.vectors))

    def neighbors(self, rows: Ints, count: int) -> Ints:
        """Return each row's nearest other common words by cosine, shaped [rows, count] and padded with -1."""
        _, neighbors = nearest(unit(self.vectors[:COMMON_WORDS]), unit(self.vectors[rows]), count + 1)
        itself_last = np.argsort(neighbors == rows[:, None], axis=1, kind="stable")
        return np.take_along_axis(neighbors, itself_last, axis=1)[:, :count]


@dataclass(frozen=True)
class Comparison:
    """The words that are compared, in lower case and commonest first, with their vectors before and after.

    Attributes:
        frequency: Each word's share of running text, by Zipf's law.
    """

    index: dict[str, int]
    words: list[str]
    frequency: np.ndarray
    after: VectorSpace
    before: VectorSpace | None

    @classmethod
    def of(cls, after: Embeddings, before: Embeddings | None, wanted: set[str]) -> "Comparison":
        """Compare the commonest words and the `wanted` ones, as far as both files have them."""
        rows = rows_by_lower_case(after.words, wanted.union(map(lower_case, after.words[: 2 * COMMON_WORDS])))
        shared = sorted(row for row in rows.values() if before is None or after.words[row] in before)
        if len(shared) < 2:
            raise RobustembError("There must be two or more words to compare, and with `before=`, in both files.")
        if len(shared) < 0.9 * len(rows):
            warn(f"`before=` lacks {1 - len(shared) / len(rows):.0%} of the words studied, and those are left out.")
        spellings = [after.words[row] for row in shared]

        def space_of(embeddings: Embeddings) -> VectorSpace:
            scale = typical_distance(embeddings.vectors)
            if not scale:
                raise RobustembError("All the vectors are equal, so there is nothing to measure.")
            return VectorSpace(embeddings.vectors[[embeddings.index[word] for word in spellings]], scale)

        words = list(map(lower_case, spellings))
        frequency = zipf(shared) / zipf(range(len(after))).sum()
        index = {word: row for row, word in enumerate(words)}
        return cls(index, words, frequency, space_of(after), space_of(before) if before else None)

    def compare(self, measure: Callable[[VectorSpace], T]) -> tuple[T | None, T]:
        """Return a measure of the original vectors, or None if there are none, and of those that are studied."""
        return measure(self.before) if self.before else None, measure(self.after)

    @property
    def original(self) -> VectorSpace:
        """The original vectors, or those that are studied if there are no others."""
        return self.before or self.after


@dataclass(frozen=True)
class DistanceStats:
    """The distances of some pairs: plain, and weighted by the frequency of each pair's first word."""

    distance: float
    weighted_distance: float
    fused: float
    weighted_fused: float
    histogram: list[float]


@dataclass(frozen=True)
class SynonymStats(DistanceStats):
    """Adds the shares of triplets in which a negative is closer to the word than its synonym is."""

    random_violations: float | None
    near_violations: float | None


@dataclass(frozen=True)
class WeakSpot:
    """A frequent word with a synonym that is still far away."""

    word: str
    synonym: str
    distance: float


@dataclass(frozen=True)
class SetDistances(BeforeAfter[SynonymStats | None]):
    """How close the pairs of one synonym set are, and how much of the vocabulary the set covers.

    Attributes:
        seen: Whether the vectors were refined on this set, or None if they have no record of a refinement.
    """

    name: str
    sha256: str
    seen: bool | None
    words: int
    pairs: int
    in_vocabulary: float
    text_share: float
    weak_spots: list[WeakSpot]


def contrast_pairs(comparison: Comparison, synonyms: Ints, antonyms: Ints) -> dict[str, Ints]:
    """Return the pairs that should stay apart. The near ones are frequent words with their nearest non-synonyms."""
    anchors = np.unique(synonyms[:, 0])[:_ANCHORS]
    near = non_synonyms(anchors, comparison.original.neighbors(anchors, _NEIGHBORS_SEARCHED), synonyms, 1)
    return {"antonyms": antonyms, "near": near, "random": random_pairs(min(len(comparison.words), COMMON_WORDS))}


def distance_stats(comparison: Comparison, pairs: Ints, space: VectorSpace) -> DistanceStats | None:
    """Return how far apart these pairs are in one space, or None if there are none."""
    if not len(pairs):
        return None
    gaps = space.distances(pairs)
    fused = gaps < FUSED_WITHIN
    weights = mean_over_partners(pairs, comparison.frequency)
    weights /= weights.sum()
    return DistanceStats(
        distance=float(gaps.mean()),
        weighted_distance=float(gaps @ weights),
        fused=float(fused.mean()),
        weighted_fused=float(np.average(fused, weights=weights)),
        histogram=np.histogram(gaps.clip(max=BINS[-1]), BINS, weights=weights)[0].tolist(),
    )


def set_distances(comparison: Comparison, synonyms: SynonymSet, near: Ints, seen: bool | None) -> SetDistances:
    """Measure one synonym set. `near` pairs frequent words with their nearest non-synonyms."""
    pairs = edges(synonyms.table, comparison.index)
    covered = np.unique(pairs[:, 0])
    size = len(comparison.words)
    shifts = np.random.default_rng(0).integers(1, size, len(covered))
    random = np.column_stack([covered, (covered + shifts) % size])

    def measure(space: VectorSpace) -> SynonymStats | None:
        stats = distance_stats(comparison, pairs, space)
        if stats is None:
            return None
        return SynonymStats(
            **vars(stats),
            random_violations=_violation_rate(space, pairs, random),
            near_violations=_violation_rate(space, pairs, near),
        )

    return SetDistances(
        *comparison.compare(measure),
        name=synonyms.name,
        sha256=synonyms.sha256,
        seen=seen,
        words=len(covered),
        pairs=len(pairs),
        in_vocabulary=len(np.unique(pairs)) / len(words_of(synonyms.table)),
        text_share=float(comparison.frequency[covered].sum()),
        weak_spots=_weak_spots(comparison, pairs),
    )


def _violation_rate(space: VectorSpace, pairs: Ints, negatives: Ints) -> float | None:
    """Return the share of the pairs whose first word is closer to its negative, among those that have one."""
    to_negative = np.full(len(space.vectors), np.nan)
    to_negative[negatives[:, 0]] = space.distances(negatives)
    margins = space.distances(pairs) - to_negative[pairs[:, 0]]
    tested = margins[~np.isnan(margins)]
    return float((tested > 1e-6).mean()) if len(tested) else None


def _weak_spots(comparison: Comparison, pairs: Ints) -> list[WeakSpot]:
    """Return the words for which frequency times the squared distance to the furthest synonym is largest."""
    gaps = comparison.after.distances(pairs)
    risk = np.where(gaps < FUSED_WITHIN, 0, comparison.frequency[pairs[:, 0]] * gaps**2)
    order = np.argsort(-risk, kind="stable")[: np.count_nonzero(risk)]
    first_of_each_word = np.sort(np.unique(pairs[order, 0], return_index=True)[1])
    worst = order[first_of_each_word[:ROWS_SHOWN]]
    return [
        WeakSpot(comparison.words[word], comparison.words[synonym], gap)
        for (word, synonym), gap in zip(pairs[worst], gaps[worst].tolist(), strict=True)
    ]
