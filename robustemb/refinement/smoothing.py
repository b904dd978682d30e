"""Giving each group one vector, drawing together the groups that a swap still links, and rebalancing the result."""

import numpy as np
from scipy import sparse

from robustemb.embeddings import Floats, Ints
from robustemb.refinement.groups import open_swaps

_SWEEPS = 25
_MEAN_REMOVED = 0.7
_DAMPED_SHARE = 0.12  # This share of the dimensions is damped.
_GROUPS_PER_DIMENSION = 10  # With fewer, the shared directions are too poorly known to be damped in full.


def means(vectors: Floats, group: Ints, frequency: np.ndarray) -> Floats:
    """Return each group's mean vector, weighted by frequency."""
    share = frequency / np.bincount(group, frequency)[group]
    return sparse.csr_array((share.astype(np.float32), (group, np.arange(len(group))))) @ vectors


def swap_adjacency(swaps: Ints, group: Ints, frequency: np.ndarray) -> sparse.csr_array:
    """Return, for every two groups, the frequency of the words in either that a swap can turn into the other."""
    words, reached = open_swaps(swaps, group)
    one_way = sparse.csr_array((frequency[words], (group[words], reached)), shape=(group.max() + 1,) * 2)
    return one_way + one_way.T


def laplacian_smooth(
    centers: Floats, mass: np.ndarray, adjacency: sparse.csr_array, free: np.ndarray | bool = True
) -> Floats:
    """Move the `free` centres, by Jacobi sweeps, towards the least `sum(mass * moved**2) + sum(stiffness * gap**2)`.

    FTML's unsquared distance is what fuses pairs, but it minds a long cut no more than two short ones. An attack
    looks for the long ones, and squares shorten those most.
    """
    share = free / (mass + adjacency.sum(axis=1))
    drawn = (sparse.diags_array(share) @ adjacency).astype(np.float32)
    held = centers * np.where(free, share * mass, 1).astype(np.float32)[:, None]
    for _ in range(_SWEEPS):
        centers = held + drawn @ centers
    return centers


def rebalance(centers: Floats, mass: np.ndarray, amount: float) -> Floats:
    """Damp the mean and the strongest directions.

    Fusing and drawing in average away what is particular to a word and leave what all words share, until every
    cosine is high. Damping that part brings no synonyms further apart, and restores most of the relatedness.
    """
    count, dim = centers.shape
    amount *= min(1, count / (_GROUPS_PER_DIMENSION * dim))
    spread = centers - centers.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh((spread.T * np.sqrt(mass)) @ spread)
    ceiling = variances[-max(1, round(_DAMPED_SHARE * dim))]
    kept = np.sqrt(np.divide(max(ceiling, 0), variances, out=np.ones(dim), where=variances > max(ceiling, 0)))
    shifted = centers - amount * _MEAN_REMOVED * np.average(centers, axis=0, weights=mass)
    return (shifted @ ((axes * (1 - amount + amount * kept)) @ axes.T)).astype(np.float32)
