"""The last step: merge the words that fused, draw in the pairs that were cut, and rebalance the result."""

import numpy as np
from scipy import sparse

from robustemb.embeddings import Floats, Ints
from robustemb.embeddings.geometry import distances, groups_of
from robustemb.refinement.problem import Problem
from robustemb.refinement.settings import TrainSettings

_MERGE_WITHIN = 0.04  # of the distance between random words
_SWEEPS = 25
_MOVE_KEPT = 0.4  # of the optimiser's: more keeps similarity (SimLex), and less keeps relatedness (MEN)
_DEFAULT_STRAIN = 0.6  # the stiffness of all springs over the mass of all words, about as for counter-fitted
_MEAN_REMOVED = 0.7
_DAMPED_SHARE = 0.12  # of the dimensions
_GROUPS_PER_DIMENSION = 10  # with fewer, the shared directions are too poorly known to be damped in full


def fused_pairs(problem: Problem, vectors: Floats, unit: float) -> np.ndarray:
    """Which of the problem's synonyms the optimiser brought together."""
    return distances(vectors, problem.synonyms) < _MERGE_WITHIN * unit


def smooth(
    problem: Problem, vectors: Floats, fused: Ints, parts: Ints | None, settings: TrainSettings, length: float
) -> Floats:
    """The final vectors of the words that move. Chains of `fused` pairs merge, or else the `parts` of such chains.

    Parts are given this `length`, as a share of what their words had.
    """
    related, pairs = problem.related, problem.synonyms
    vectors, original, frequency = vectors[:related], problem.vectors[:related], problem.frequency[:related]
    chains = groups_of(fused, related)
    stiffness = springs(pairs, chains, frequency)
    # A set with more cuts gets weaker springs, or it would collapse. One with fewer needs less rebalancing.
    strain = stiffness.sum() / np.bincount(chains, frequency).sum() / _DEFAULT_STRAIN
    if parts is None:
        group, centres = chains, means(vectors, chains, frequency)
    else:
        # The parts of a chain lie at one spot, so each starts from where its own words were.
        moved = vectors - means(original, chains, frequency)[chains]
        group, centres = parts, means(original + _MOVE_KEPT * moved, parts, np.sqrt(frequency))
        mild = min(1, settings.wordnet_weight)
        stiffness = mild * springs(pairs, parts, frequency) + (1 - mild) * springs(
            pairs[~problem.mild], parts, frequency
        )
    mass = np.bincount(group, frequency)
    # A group with a protected word sits on that word: the most frequent, if there are several.
    anchored, first = np.unique(group[problem.moving :], return_index=True)
    centres[anchored] = vectors[problem.moving + first]
    free = ~np.isin(np.arange(len(mass)), anchored)

    centres = laplacian_smooth(centres, mass, free, (settings.tension or 0) / max(1, strain) * stiffness)
    if free.any():
        centres[free] = rebalance(centres[free], mass[free], settings.balance * min(1, strain))
        if parts is not None:
            usual = np.average(np.linalg.norm(original, axis=1), weights=frequency)
            centres[free] = stretch(centres[free], mass[free], length * usual)
    return centres[group[: problem.moving]]


def means(vectors: Floats, group: Ints, frequency: np.ndarray) -> Floats:
    share = frequency / np.bincount(group, frequency)[group]
    return sparse.csr_array((share.astype(np.float32), (group, np.arange(len(group))))) @ vectors


def springs(pairs: Ints, group: Ints, frequency: np.ndarray) -> sparse.csr_array:
    """For every two groups, the frequency of the words in either that a swap can turn into the other."""
    size = group.max() + 1
    words, reached = np.divmod(np.unique(pairs[:, 0] * size + group[pairs[:, 1]]), size)
    cut = group[words] != reached
    one_way = sparse.csr_array((frequency[words[cut]], (group[words[cut]], reached[cut])), shape=(size, size))
    return one_way + one_way.T


def laplacian_smooth(centres: Floats, mass: np.ndarray, free: np.ndarray, stiffness: sparse.csr_array) -> Floats:
    """Jacobi sweeps towards the least `sum(mass * moved**2) + sum(stiffness * gap**2)`.

    FTML's unsquared distance is what fuses pairs, but it minds a long cut no more than two short ones. An attack
    looks for the long ones, and squares shorten those most.
    """
    share = free / (mass + stiffness.sum(axis=1))
    drawn = (sparse.diags_array(share) @ stiffness).astype(np.float32)
    held = centres * np.where(free, share * mass, 1).astype(np.float32)[:, None]
    for _ in range(_SWEEPS):
        centres = held + drawn @ centres
    return centres


def rebalance(centres: Floats, mass: np.ndarray, amount: float) -> Floats:
    """Damp the mean and the strongest directions.

    Fusing and drawing in average away what is particular to a word and leave what all words share, until every
    cosine is high. Damping that part brings no synonyms further apart, and restores most of the relatedness.
    """
    count, dim = centres.shape
    amount *= min(1, count / (_GROUPS_PER_DIMENSION * dim))
    spread = centres - centres.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh((spread.T * np.sqrt(mass)) @ spread)
    ceiling = variances[-max(1, round(_DAMPED_SHARE * dim))]
    kept = np.sqrt(np.divide(max(ceiling, 0), variances, out=np.ones(dim), where=variances > max(ceiling, 0)))
    shifted = centres - amount * _MEAN_REMOVED * np.average(centres, axis=0, weights=mass)
    return (shifted @ ((axes * (1 - amount + amount * kept)) @ axes.T)).astype(np.float32)


def stretch(centres: Floats, mass: np.ndarray, length: float) -> Floats:
    """To this mean length. Drawing in halves it, and a short training never learns differences that small."""
    now = np.average(np.linalg.norm(centres, axis=1), weights=mass)
    return centres * np.float32(length / now) if now else centres
