"""FTML without a task: the triplet loss, summed over the vocabulary by frequency, minimised by full-batch Adam."""

import math

import numpy as np

from robustemb._utils.progress import Advance
from robustemb.embeddings import Floats
from robustemb.refinement.pairs import Kernel, Pairs, RandomNegatives
from robustemb.refinement.problem import Problem
from robustemb.refinement.settings import TrainSettings
from robustemb.synonyms.table import mean_over_partners, non_synonyms

_RATE = 0.093  # the length of the first step, as a share of the distance between random words
_SEARCHES = 3  # for hard negatives, as the vectors move
_ANCHORS = 4000  # the most frequent words, which carry most of the weight, get hard negatives
_SEARCH_DEPTH = 32  # neighbours fetched beyond the count wanted, since many are synonyms
_HARD_CAP = 0.5  # of alpha: near words are kept from fusing, and stay near
_COHESION = 0.2  # weight that every pair gets whatever its frequency, so that rare words are not torn from their kin


def minimise(problem: Problem, settings: TrainSettings, unit: float, advance: Advance) -> Floats:
    """The problem's vectors after refinement. `unit` is the Euclidean distance between random words."""
    size, moving, frequency, alpha = len(problem.words), problem.moving, problem.frequency, settings.alpha or 0
    # The originals, where a pull needs them, are rows that never move.
    vectors = np.concatenate([problem.vectors, problem.vectors[:moving]]) if settings.pull else problem.vectors
    kernel = make_kernel(vectors, moving, settings.p, settings.device)

    def put(*pairs: Pairs) -> list[Pairs]:
        return [Pairs(*map(kernel.put, each)) for each in pairs]

    pull = mean_over_partners(problem.synonyms, frequency) * np.where(problem.mild, settings.wordnet_weight, 1)
    steady = put(Pairs.of(problem.synonyms, pull + _COHESION * pull.mean()))
    if settings.antonym_weight:
        push = settings.antonym_weight * mean_over_partners(problem.antonyms, frequency)
        steady += put(Pairs.of(problem.antonyms, -push, alpha))
    if settings.pull:
        # By the root of the frequency: a rare word's meaning is worth keeping too.
        hold = np.sqrt(frequency[:moving])
        steady += put(Pairs.of(np.arange(moving)[:, None] + np.array([0, size]), settings.pull * hold / hold.mean()))
    random = RandomNegatives(kernel, settings.negative_weight * frequency, problem.synonyms, alpha, settings.seed)
    anchors = np.sort(np.argsort(-frequency[:moving], kind="stable")[:_ANCHORS])

    hard: list[Pairs] = []
    rate = _RATE * unit / math.sqrt(vectors.shape[1])
    for step in range(settings.steps):
        if settings.hard_negatives and settings.hard_weight and step % math.ceil(settings.steps / _SEARCHES) == 0:
            near = kernel.nearest(anchors, settings.hard_negatives + _SEARCH_DEPTH)
            rows = non_synonyms(anchors, near, problem.synonyms, settings.hard_negatives)
            hard = put(Pairs.of(rows, -settings.hard_weight * mean_over_partners(rows, frequency), _HARD_CAP * alpha))
        kernel.step(steady + hard + random.draw(settings.negatives), rate * (1 - step / settings.steps))
        advance(1)
    return kernel.result()[:size]


def make_kernel(vectors: Floats, moving: int, p: float, device: str) -> Kernel:
    if device == "cpu":
        from robustemb.refinement.cpu import CpuKernel

        return CpuKernel(vectors, moving, p)
    from robustemb.refinement.cuda import CudaKernel

    return CudaKernel(vectors, moving, p, device)
