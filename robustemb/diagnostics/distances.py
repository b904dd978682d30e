"""How close each synonym set is, against what should stay far."""

from dataclasses import dataclass

import numpy as np

from robustemb.diagnostics.comparison import COMMON, BeforeAfter, Comparison, VectorSpace
from robustemb.embeddings import Ints
from robustemb.embeddings.geometry import FUSED_WITHIN, random_pairs
from robustemb.synonyms.table import SynonymSet, edges, mean_over_partners, non_synonyms, words_of

BINS = np.linspace(0, 1.5, 31)  # the first holds the fused pairs, and the last all that is further still
ROWS_SHOWN = 15

_ANCHORS = 1000  # frequent words whose near non-synonyms are looked up
_DEPTH = 40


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
