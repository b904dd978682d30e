"""Averages the vectors of each group, smooths them over the swaps between groups, and rebalances the result."""

import numpy as np
from scipy import sparse

from robustemb.embeddings import Floats, Ints
from robustemb.refinement.groups import open_swaps

_JACOBI_ITERATIONS = 25
_MEAN_REMOVED = 0.7  # Rebalancing subtracts this share of the mean vector.
_DAMPED_SHARE = 0.12  # Rebalancing damps this share of the principal axes.
_GROUPS_PER_DIMENSION = 10  # With fewer groups, the principal axes are too poorly known to be damped in full.


def group_means(vectors: Floats, group: Ints, frequency: np.ndarray) -> Floats:
    """Return each group's mean vector, weighted by frequency."""
    share = frequency / np.bincount(group, frequency)[group]
    return sparse.csr_array((share.astype(np.float32), (group, np.arange(len(group))))) @ vectors


def swap_adjacency(swaps: Ints, group: Ints, frequency: np.ndarray) -> sparse.csr_array:
    """Return, for every two groups, the frequency of the words in either that a swap can turn into the other."""
    words, reached = open_swaps(swaps, group)
    one_way = sparse.csr_array((frequency[words], (group[words], reached)), shape=(group.max() + 1,) * 2)
    return one_way + one_way.T


def laplacian_smooth(
    centers: Floats, mass: np.ndarray, adjacency: sparse.csr_array, trainable: np.ndarray | bool = True
) -> Floats:
    """Move the `trainable` centres towards the least `sum(mass * shift**2) + sum(adjacency * distance**2)`.

    Each Jacobi iteration sets a centre to the weighted mean of its neighbours and of where it started. FTML's distances
    are not squared, so one long swap costs it no more than two short ones. An attack looks for the long ones, and
    squared distances shorten those most.
    """
    share = trainable / (mass + adjacency.sum(axis=1))
    neighbor_weights = (sparse.diags_array(share) @ adjacency).astype(np.float32)
    from_start = centers * np.where(trainable, share * mass, 1).astype(np.float32)[:, None]
    for _ in range(_JACOBI_ITERATIONS):
        centers = from_start + neighbor_weights @ centers
    return centers


def rebalance(centers: Floats, mass: np.ndarray, amount: float) -> Floats:
    """Damp the mean and the strongest principal axes, by an `amount` from 0 to 1.

    Fusing and smoothing average away what is particular to a word and leave what all words share, until every
    cosine is high. Damping that part brings no synonyms further apart, and restores most of the relatedness.
    """
    count, dim = centers.shape
    amount *= min(1, count / (_GROUPS_PER_DIMENSION * dim))
    centered = centers - centers.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh((centered.T * np.sqrt(mass)) @ centered)
    ceiling = max(variances[-max(1, round(_DAMPED_SHARE * dim))], 0)
    factors = np.sqrt(np.divide(ceiling, variances, out=np.ones(dim), where=variances > ceiling))
    shifted = centers - amount * _MEAN_REMOVED * np.average(centers, axis=0, weights=mass)
    return (shifted @ ((axes * (1 - amount + amount * factors)) @ axes.T)).astype(np.float32)
