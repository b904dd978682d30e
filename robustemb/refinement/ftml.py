"""FTML without a task: the triplet loss, summed over the vocabulary by frequency, minimised by full-batch Adam.

Every term of the loss is a list of pairs to pull or push. Adam keeps one variance for a whole row, so that a step
keeps the direction of the gradient, and the result does not depend on the axes of the space.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from robustemb._utils.progress import Advance
from robustemb.data.word_counts import WordCounts
from robustemb.embeddings import Floats, Ints, rows_by_lower_case, zipf
from robustemb.embeddings.subsets import VectorSubset
from robustemb.errors import RobustembError, preview
from robustemb.refinement.settings import TrainSettings
from robustemb.synonyms.sources import is_mild
from robustemb.synonyms.table import (
    Replacements,
    SynonymSet,
    edges,
    mean_over_partners,
    non_synonyms,
    pair_keys,
    union,
    words_of,
)
from robustemb.text.strings import lower_case

_MIN_WORDS = 1000  # A small synonym set borrows common words to be its negatives.
_STEEPNESS = 1.2  # This is above Zipf's 1, so that where a pair must be cut, the rarer word gives way.
_PRIOR_SHARE = 0.1  # This share of the weight stays with rank, for the words that a corpus lacks.

Array = Any  # A NumPy array or a torch tensor, whichever the kernel keeps.

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-12

_RATE = 0.093  # The length of the first step, as a share of the distance between random words.
_SEARCH_EVERY = 34  # Hard negatives are sought again after this many steps, as the vectors move.
_ANCHORS = 4000  # Only the most frequent words, which carry most of the weight, get hard negatives.
_SEARCH_DEPTH = 32  # This many more neighbours are fetched than are wanted, since many are synonyms.
_HARD_CAP = 0.5  # Hard negatives are pushed to this share of alpha, so that they stay near without fusing.
_COHESION = 0.2  # Every pair gets this weight whatever its frequency, so that rare words stay with their synonyms.


def words_needed(sets: Sequence[SynonymSet], vocabulary: list[str]) -> set[str]:
    """Return the words that a refinement on these sets may read or change."""
    return set(map(lower_case, vocabulary[:_MIN_WORDS])).union(*(words_of(each.table) for each in sets))


@dataclass(frozen=True)
class TripletProblem:
    """One row for each lower-case word: first those that move, then the protected ones, then mere negatives.

    Attributes:
        rows: Each word's row in the excerpt.
        ranks: Each word's row in the whole vocabulary.
        frequency: It has a mean of 1 over the words that have a synonym, and is 0 for the others.
        synonyms: Shaped [pairs, 2]: a word, and one that may replace it.
        mild: Which of `synonyms` are close already, and fuse under a weak pull.
    """

    words: list[str]
    rows: Ints
    ranks: Ints
    vectors: Floats
    frequency: np.ndarray
    moving: int
    synonyms: Ints
    antonyms: Ints
    mild: np.ndarray

    @property
    def related(self) -> int:
        """The number of words that have a synonym."""
        return int(np.count_nonzero(self.frequency))

    def after(self, refined: Floats) -> Floats:
        """Return all vectors, given the new ones of the words that move."""
        return np.concatenate([refined, self.vectors[self.moving :]])

    @classmethod
    def of(
        cls,
        source: VectorSubset,
        sets: Sequence[SynonymSet],
        antonyms: Replacements,
        protected: set[str],
        counts: WordCounts,
    ) -> "TripletProblem":
        """Pick the words that the sets pair and the vectors know, and weigh them by `counts` or else by rank."""
        synonyms, firm = union(sets), union([each for each in sets if not is_mild(each)] or sets)
        embeddings = source.embeddings
        rows = rows_by_lower_case(embeddings.words, words_needed(sets, embeddings.words))
        paired = set(edges(synonyms, rows).ravel().tolist())
        if not paired:
            raise RobustembError(
                f"No pair of synonyms is in the vocabulary. The synonyms start {preview(synonyms)}, and the vectors "
                f"{preview(embeddings.words)}. Pass `synonyms=` in the language of the vectors."
            )
        ranked = sorted(rows, key=rows.__getitem__)
        moving = [word for word in ranked if rows[word] in paired and word not in protected]
        if not moving:
            raise RobustembError("Every word that has a synonym is protected, so there is nothing to refine.")
        related = moving + [word for word in ranked if rows[word] in paired and word in protected]
        words = related + [word for word in ranked if rows[word] not in paired][: max(0, _MIN_WORDS - len(related))]

        frequency = zipf(source.ranks[rows[word]] for word in related) ** _STEEPNESS
        if (seen := counts.totals(related)).any():
            frequency = _PRIOR_SHARE * frequency / frequency.sum() + (1 - _PRIOR_SHARE) * seen / seen.sum()
        frequency = np.pad(frequency / frequency.mean(), (0, len(words) - len(related)))

        local, chosen = {word: n for n, word in enumerate(words)}, np.array([rows[word] for word in words])
        opposed = {word: tuple(set(others) - set(synonyms.get(word, ()))) for word, others in antonyms.items()}
        pairs = edges(synonyms, local), edges(opposed, local)
        mild = ~np.isin(pair_keys(pairs[0]), pair_keys(edges(firm, local)))
        return cls(
            words, chosen, source.ranks[chosen], embeddings.vectors[chosen], frequency, len(moving), *pairs, mild
        )


class Pairs(NamedTuple):
    """The loss `sum(weight * min(distance(a, b), cap))`. A push has a negative weight."""

    a: Array
    b: Array
    weight: Array
    cap: Array

    @classmethod
    def of(cls, rows: Ints, weight: np.ndarray, cap: float = np.inf) -> "Pairs":
        """Make the term for rows [pairs, 2]. A pair that is listed both ways gets the sum of its weights."""
        keys, inverse = np.unique(pair_keys(rows), return_inverse=True)
        summed = np.bincount(inverse, weight, len(keys)).astype(np.float32)
        return cls(keys >> 32, keys & 0xFFFFFFFF, summed, np.full(len(keys), cap, np.float32))


class Kernel(Protocol):
    """Vectors on one device, and Adam steps on them."""

    def put(self, array: np.ndarray) -> Array: ...

    def step(self, terms: Sequence[Pairs], rate: float) -> None: ...

    def nearest(self, rows: Ints, k: int) -> Ints: ...

    def result(self) -> Floats: ...


class RandomNegatives:
    """Pairs every word with the one a random number of rows further on, wrapping round.

    Each word's partner is uniform over all others, as with independent draws, but memory is read in order, a pair
    serves both of its words, and a draw needs nothing from the host but one number.
    """

    def __init__(self, kernel: Kernel, weight: np.ndarray, synonyms: Ints, cap: float, seed: int) -> None:
        self.size, self.random = len(weight), np.random.default_rng(seed)
        a, b = np.concatenate([synonyms, synonyms[:, ::-1]]).T
        shifts = (b - a) % self.size
        order = np.argsort(shifts)
        # blocked[starts[s] : starts[s + 1]] are the words that a shift of s would pair with a synonym.
        self.blocked, self.starts = kernel.put(a[order]), np.searchsorted(shifts[order], np.arange(self.size + 1))
        self.rows, self.weight = kernel.put(np.arange(self.size)), kernel.put(weight.astype(np.float32))
        self.cap = kernel.put(np.full(self.size, cap, np.float32))

    def draw(self, count: int) -> list[Pairs]:
        """Return `count` negatives for each word (rounded up to even), which together have the word's weight."""
        shifts = self.random.integers(1, self.size, (count + 1) // 2).tolist()
        return [self._shifted(shift, share=1 / (2 * len(shifts))) for shift in shifts]

    def _shifted(self, shift: int, share: float) -> Pairs:
        others = (self.rows + shift) % self.size
        weight = -share * (self.weight + self.weight[others])
        weight[self.blocked[self.starts[shift] : self.starts[shift + 1]]] = 0
        return Pairs(self.rows, others, weight, self.cap)


def minimize(problem: TripletProblem, settings: TrainSettings, unit: float, advance: Advance) -> Floats:
    """Return the problem's vectors after refinement. `unit` is the Euclidean distance between random words."""
    size, moving, frequency, alpha = len(problem.words), problem.moving, problem.frequency, settings.alpha or 0
    # The originals, where a pull needs them, are rows that never move.
    vectors = np.concatenate([problem.vectors, problem.vectors[:moving]]) if settings.pull else problem.vectors
    kernel = make_kernel(vectors, moving, settings.p, settings.device)

    def put(*pairs: Pairs) -> list[Pairs]:
        return [Pairs(*map(kernel.put, each)) for each in pairs]

    pull = mean_over_partners(problem.synonyms, frequency) * np.where(problem.mild, settings.wordnet_weight, 1)
    steady = put(Pairs.of(problem.synonyms, pull + _COHESION * pull.sum() / max(1, len(pull))))
    if settings.antonym_weight:
        push = settings.antonym_weight * mean_over_partners(problem.antonyms, frequency)
        steady += put(Pairs.of(problem.antonyms, -push, alpha))
    if settings.pull and moving:
        # By the root of the frequency: a rare word's meaning is worth keeping too.
        hold = np.sqrt(frequency[:moving])
        steady += put(Pairs.of(np.arange(moving)[:, None] + np.array([0, size]), settings.pull * hold / hold.mean()))
    random = RandomNegatives(kernel, settings.negative_weight * frequency, problem.synonyms, alpha, settings.seed)
    anchors = np.sort(np.argsort(-frequency[:moving], kind="stable")[:_ANCHORS])

    hard: list[Pairs] = []
    steps = settings.steps or 1
    rate = _RATE * unit / math.sqrt(vectors.shape[1])
    for step in range(steps):
        if settings.hard_negatives and settings.hard_weight and step % _SEARCH_EVERY == 0:
            near = kernel.nearest(anchors, settings.hard_negatives + _SEARCH_DEPTH)
            rows = non_synonyms(anchors, near, problem.synonyms, settings.hard_negatives)
            hard = put(Pairs.of(rows, -settings.hard_weight * mean_over_partners(rows, frequency), _HARD_CAP * alpha))
        kernel.step(steady + hard + random.draw(settings.negatives), rate * (1 - step / steps))
        advance(1)
    return kernel.result()[:size]


def make_kernel(vectors: Floats, moving: int, p: float, device: str) -> Kernel:
    """Return the kernel for a device. Only its own libraries are imported."""
    if device == "cpu":
        from robustemb.refinement.cpu import CpuKernel

        return CpuKernel(vectors, moving, p)
    from robustemb.refinement.cuda import CudaKernel

    return CudaKernel(vectors, moving, p, device)


def corrected_rate(rate: float, step: int) -> float:
    """Return the rate with the bias of both running means taken out."""
    return rate * math.sqrt(1 - BETA2**step) / (1 - BETA1**step)
