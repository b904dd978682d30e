"""FTML without a task: the triplet loss, summed over the vocabulary by frequency, minimised by full-batch Adam.

Every term of the loss is a list of pairs to pull or push. Adam keeps one variance for a whole row, so that a step
keeps the direction of the gradient, and the result does not depend on the axes of the space.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustemb._utils.progress import Advance
from robustemb.data.word_counts import WordCounts
from robustemb.embeddings import Floats, Ints, rows_by_lower_case, zipf
from robustemb.embeddings.subsets import VectorSubset
from robustemb.errors import RobustembError, preview
from robustemb.refinement.groups import pairs_in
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

if TYPE_CHECKING:
    from robustemb.refinement.cpu import CpuAdam
    from robustemb.refinement.cuda import CudaAdam

_MIN_WORDS = 1000  # A synonym set with fewer words is filled up with common words, which serve as negatives.
_ZIPF_EXPONENT = 1.2  # It is above Zipf's 1, so that of two words that compete for a synonym the commoner wins.
_PRIOR_SHARE = 0.1  # With a corpus, this share of the weight still goes by rank, for the words that it lacks.

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-12

_FIRST_STEP = 0.093  # The first step is this share of the distance between random words.
_SEARCH_EVERY = 34  # Hard negatives are sought again after this many steps, as the vectors move.
_ANCHORS = 4000  # Only this many of the most frequent words, which carry most of the weight, get hard negatives.
_EXTRA_NEIGHBORS = 32  # This many more neighbours are fetched than are wanted, since many are synonyms.
_HARD_CAP = 0.5  # Hard negatives are pushed to this share of alpha, so that they stay near without fusing.
_BASE_PULL = 0.2  # Every pair also gets this share of the mean weight, so that rare words stay with their synonyms.


def words_needed(sets: Sequence[SynonymSet], vocabulary: list[str]) -> set[str]:
    """Return the words that a refinement on these sets may read or change."""
    common = set(map(lower_case, vocabulary[:_MIN_WORDS]))
    return common.union(*(words_of(synonym_set.table) for synonym_set in sets))


@dataclass(frozen=True)
class TripletProblem:
    """The lower-case words to refine, and their pairs.

    The trainable words come first, then the protected ones, and last the words that have no synonym and serve only as
    negatives.

    Attributes:
        rows: Each word's row in the `VectorSubset`.
        ranks: Each word's row in the whole vocabulary.
        frequency: Each word's weight. It has a mean of 1 over the words that have a synonym, and is 0 for the others.
        synonyms: A word and one that may replace it, shaped [pairs, 2].
        mild: Whether only a mild set, such as `wordnet`, lists each of `synonyms`. Those fuse under a weak pull.
    """

    words: list[str]
    rows: Ints
    ranks: Ints
    vectors: Floats
    frequency: np.ndarray
    num_trainable: int
    synonyms: Ints
    antonyms: Ints
    mild: np.ndarray

    @property
    def num_paired(self) -> int:
        """The number of words that have a synonym, whether trainable or protected."""
        return int(np.count_nonzero(self.frequency))


def build_problem(
    subset: VectorSubset, sets: Sequence[SynonymSet], antonyms: Replacements, protected: set[str], counts: WordCounts
) -> TripletProblem:
    """Pick the words that the sets pair and the vectors know, and weigh them by `counts` or else by rank."""
    synonyms = union(sets)
    embeddings = subset.embeddings
    row_of = rows_by_lower_case(embeddings.words, words_needed(sets, embeddings.words))
    paired_rows = set(edges(synonyms, row_of).ravel().tolist())
    if not paired_rows:
        raise RobustembError(
            f"No pair of synonyms is in the vocabulary. The synonyms start {preview(synonyms)}, and the vectors "
            f"{preview(embeddings.words)}. Pass `synonyms=` in the language of the vectors."
        )
    by_rank = sorted(row_of, key=row_of.__getitem__)
    paired = [word for word in by_rank if row_of[word] in paired_rows]
    paired.sort(key=lambda word: word in protected)
    num_trainable = len(set(paired) - protected)
    if not num_trainable:
        raise RobustembError("Every word that has a synonym is protected, so there is nothing to refine.")
    negatives = [word for word in by_rank if row_of[word] not in paired_rows][: max(0, _MIN_WORDS - len(paired))]
    words = paired + negatives
    rows = np.array([row_of[word] for word in words])
    ranks = subset.ranks[rows]

    frequency = zipf(ranks[: len(paired)]) ** _ZIPF_EXPONENT
    totals = counts.totals(paired)
    if totals.any():
        frequency = _PRIOR_SHARE * frequency / frequency.sum() + (1 - _PRIOR_SHARE) * totals / totals.sum()

    index = {word: row for row, word in enumerate(words)}
    synonym_pairs = edges(synonyms, index)
    # A pair that is listed both as synonyms and as antonyms is not pushed apart.
    antonyms = {word: tuple(set(others) - set(synonyms.get(word, ()))) for word, others in antonyms.items()}
    strict = union([synonym_set for synonym_set in sets if not is_mild(synonym_set)] or sets)
    return TripletProblem(
        words,
        rows,
        ranks,
        embeddings.vectors[rows],
        np.pad(frequency / frequency.mean(), (0, len(negatives))),
        num_trainable,
        synonym_pairs,
        edges(antonyms, index),
        mild=~pairs_in(synonym_pairs, edges(strict, index)),
    )


class Pairs(NamedTuple):
    """A term of the loss, `sum(weight * min(distance(a, b), cap))`. A negative weight pushes a pair apart."""

    a: Ints
    b: Ints
    weight: Floats
    cap: Floats

    @classmethod
    def of(cls, rows: Ints, weight: np.ndarray, cap: float = np.inf) -> "Pairs":
        """Make the term for rows [pairs, 2]. A pair that is listed both ways gets the sum of its weights."""
        keys, inverse = np.unique(pair_keys(rows), return_inverse=True)
        summed = np.bincount(inverse, weight, len(keys)).astype(np.float32)
        return cls(keys >> 32, keys & 0xFFFFFFFF, summed, np.full(len(keys), cap, np.float32))


def random_negatives(weight: Floats, synonyms: Ints, count: int, cap: float, seed: int) -> Iterator[list[Pairs]]:
    """Yield, for each step, `count` negatives for each word (rounded up to even), which share the word's weight.

    A draw pairs every word with the one a random number of rows further on, wrapping round. Each word's partner is
    uniform over all others, as with independent draws, but memory is read in order and a pair serves both its words.
    """
    random = np.random.default_rng(seed)
    size = len(weight)
    rows = np.arange(size)
    caps = np.full(size, cap, np.float32)
    words, partners = np.concatenate([synonyms, synonyms[:, ::-1]]).T
    synonym_shifts = (partners - words) % size
    num_draws = (count + 1) // 2
    while True:
        terms = []
        for shift in random.integers(1, size, num_draws):
            others = np.roll(rows, -shift)
            push = -1 / (2 * num_draws) * (weight + weight[others])
            push[words[synonym_shifts == shift]] = 0
            terms.append(Pairs(rows, others, push, caps))
        yield terms


def minimize(problem: TripletProblem, settings: TrainSettings, scale: float, advance: Advance) -> Floats:
    """Return the problem's vectors after FTML. `scale` is the Euclidean distance between random words."""
    size, dim = problem.vectors.shape
    num_trainable = problem.num_trainable
    if not num_trainable:
        return problem.vectors
    frequency = problem.frequency
    alpha = settings.alpha or 0
    steps = settings.steps or 1

    pull = mean_over_partners(problem.synonyms, frequency) * np.where(problem.mild, settings.wordnet_weight, 1)
    push = settings.antonym_weight * mean_over_partners(problem.antonyms, frequency)
    # Each trainable word is pulled to a frozen copy of its original vector, which follows the problem's own rows.
    # The weight goes by the root of the frequency, since a rare word's meaning is worth keeping too.
    vectors = np.concatenate([problem.vectors, problem.vectors[:num_trainable]])
    to_original = np.arange(num_trainable)[:, None] + np.array([0, size])
    root = np.sqrt(frequency[:num_trainable])
    fixed_terms = [
        Pairs.of(problem.synonyms, pull + _BASE_PULL * pull.sum() / max(1, len(pull))),
        Pairs.of(problem.antonyms, -push, alpha),
        Pairs.of(to_original, settings.pull * root / root.mean()),
    ]
    negative_weight = (settings.negative_weight * frequency).astype(np.float32)
    random_terms = random_negatives(negative_weight, problem.synonyms, settings.negatives, alpha, settings.seed)
    anchors = np.sort(np.argsort(-frequency[:num_trainable], kind="stable")[:_ANCHORS])
    hard_terms: list[Pairs] = []

    optimizer = make_optimizer(vectors, num_trainable, settings.p, settings.device)
    rate = _FIRST_STEP * scale / math.sqrt(dim)
    for step in range(steps):
        if settings.hard_negatives and settings.hard_weight and step % _SEARCH_EVERY == 0:
            neighbors = optimizer.nearest(anchors, settings.hard_negatives + _EXTRA_NEIGHBORS)
            hard = non_synonyms(anchors, neighbors, problem.synonyms, settings.hard_negatives)
            push = settings.hard_weight * mean_over_partners(hard, frequency)
            hard_terms = [Pairs.of(hard, -push, _HARD_CAP * alpha)]
        columns = zip(*fixed_terms, *hard_terms, *next(random_terms), strict=True)
        optimizer.step(Pairs(*map(np.concatenate, columns)), bias_corrected(rate * (1 - step / steps), step + 1))
        advance(1)
    return optimizer.result()[:size]


def make_optimizer(vectors: Floats, num_trainable: int, p: float, device: str) -> "CpuAdam | CudaAdam":
    """Return the optimizer for a device. Only that device's libraries are imported."""
    if device == "cpu":
        from robustemb.refinement.cpu import CpuAdam

        return CpuAdam(vectors, num_trainable, p)
    from robustemb.refinement.cuda import CudaAdam

    return CudaAdam(vectors, num_trainable, p, device)


def bias_corrected(rate: float, step: int) -> float:
    """Return the learning rate with Adam's correction for both running means. The first step is number 1."""
    return rate * math.sqrt(1 - BETA2**step) / (1 - BETA1**step)
