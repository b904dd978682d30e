"""The words that a diagnosis studies, and how close their synonyms are before and after."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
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

COMMON = 20_000  # words among which neighbours are sought, so that time does not grow with the file

T = TypeVar("T")

BINS = np.linspace(0, 1.5, 31)  # the first holds the fused pairs, and the last all that is further still
ROWS_SHOWN = 15

_ANCHORS = 1000  # frequent words whose near non-synonyms are looked up
_DEPTH = 40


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
    """How close the pairs of one synonym set are, and how much of the vocabulary the set covers."""

    name: str
    sha256: str
    seen: bool | None  # in the refinement, if the vectors have a record of it
    words: int
    pairs: int
    in_vocabulary: float
    text_share: float
    weak_spots: list[WeakSpot]


def contrasts(comparison: Comparison, synonyms: Ints, antonyms: Ints) -> dict[str, Ints]:
    """Return the pairs that should stay apart. The near ones are frequent words with their nearest non-synonyms."""
    anchors = np.unique(synonyms[:, 0])[:_ANCHORS]
    near = non_synonyms(anchors, comparison.original.neighbors(anchors, _DEPTH), synonyms, 1)
    return {"antonyms": antonyms, "near": near, "random": random_pairs(min(len(comparison.words), COMMON))}


def distance_stats(comparison: Comparison, pairs: Ints, space: VectorSpace) -> DistanceStats | None:
    """Return how far apart these pairs are in one space, or None if there are none."""
    if not len(pairs):
        return None
    gaps, weights = space.distances(pairs), mean_over_partners(pairs, comparison.frequency)
    weights, fused = weights / weights.sum(), gaps < FUSED_WITHIN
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
    covered, size = np.unique(pairs[:, 0]), len(comparison.words)
    random_words = np.stack(
        [covered, (covered + np.random.default_rng(0).integers(1, size, len(covered))) % size], axis=1
    )

    def measure(space: VectorSpace) -> SynonymStats | None:
        if not (stats := distance_stats(comparison, pairs, space)):
            return None
        random, close = (_violations(space, pairs, negatives) for negatives in (random_words, near))
        return SynonymStats(**vars(stats), random_violations=random, near_violations=close)

    return SetDistances(
        **vars(comparison.compare(measure)),
        name=synonyms.name,
        sha256=synonyms.sha256,
        seen=seen,
        words=len(covered),
        pairs=len(pairs),
        in_vocabulary=len(np.unique(pairs)) / len(words_of(synonyms.table)),
        text_share=float(comparison.frequency[covered].sum()),
        weak_spots=_weak_spots(comparison, pairs),
    )


def _violations(space: VectorSpace, pairs: Ints, negatives: Ints) -> float | None:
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
    worst = order[np.sort(np.unique(pairs[order, 0], return_index=True)[1])[:ROWS_SHOWN]]
    return [WeakSpot(comparison.words[pairs[n, 0]], comparison.words[pairs[n, 1]], float(gaps[n])) for n in worst]
