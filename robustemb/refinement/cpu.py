"""The optimizer on the CPU: numba kernels for the gradient and for Adam's step, on every core.

Each row sums its own gradient in a fixed order, so the result does not depend on the number of threads.
"""

import numpy as np
from numba import prange
from scipy import sparse

from robustemb._utils.kernels import kernel
from robustemb.embeddings import Floats, Ints, geometry
from robustemb.refinement.ftml import BETA1, BETA2, EPSILON, Pairs

_STRIDE = 64  # A thread takes every 64th row and not a block of rows, since the first rows have the most pairs.
_PROBES = 3  # The search for neighbours looks in this many cells of FAISS's inverted file.


class CpuAdam:
    """Optimizes the first `num_trainable` rows of `vectors`, with distances in the `p`-norm. The rest are frozen."""

    def __init__(self, vectors: Floats, num_trainable: int, p: float) -> None:
        self.vectors = vectors.copy()
        self.next_vectors = vectors.copy()
        self.momentum = np.zeros_like(vectors[:num_trainable])
        self.variance = np.zeros(num_trainable, np.float32)
        self.p = np.float32(p)

    def step(self, pairs: Pairs, rate: float) -> None:
        """Take one step on the loss of these pairs. The caller corrects `rate` for Adam's bias."""
        slopes = _slopes(self.vectors, *pairs, self.p)
        by_row = _group_by_row(pairs, slopes, len(self.vectors))
        _adam_step(self.vectors, *by_row, self.p, self.momentum, self.variance, rate, self.next_vectors)
        self.vectors, self.next_vectors = self.next_vectors, self.vectors

    def nearest(self, rows: Ints, k: int) -> Ints:
        """Return the `k` trainable rows that are nearest to each of `rows`."""
        trainable = self.vectors[: len(self.momentum)]
        return geometry.nearest(trainable, trainable[rows], k, probes=_PROBES)[1]

    def result(self) -> Floats:
        return self.vectors


@kernel(parallel=True, fastmath={"reassoc", "contract", "nsz"})
def _slopes(vectors: Floats, a: Ints, b: Ints, weight: Floats, cap: Floats, p: np.float32) -> Floats:
    """Return `weight / distance ** (p - 1)` for each pair that is closer than its cap, and 0 for the others."""
    slopes = np.zeros(len(a), np.float32)
    for pair in prange(len(a)):
        x, y = vectors[a[pair]], vectors[b[pair]]
        total = np.float32(0)
        if p == 2:
            for i in range(len(x)):
                total += (x[i] - y[i]) * (x[i] - y[i])
        elif p == 1:
            for i in range(len(x)):
                total += abs(x[i] - y[i])
        else:
            for i in range(len(x)):
                total += abs(x[i] - y[i]) ** p
        distance = np.sqrt(total) if p == 2 else total ** (1 / p)
        if 0 < distance < cap[pair]:
            slopes[pair] = weight[pair] * distance / total
    return slopes


def _group_by_row(pairs: Pairs, slopes: Floats, num_rows: int) -> tuple[Ints, Ints, Floats]:
    """Return `starts`, `partners` and `slopes`, in which row r's pairs are at `starts[r] : starts[r + 1]`."""
    active = np.flatnonzero(slopes)
    a, b = pairs.a[active], pairs.b[active]
    # Converting to CSR is a counting sort, which keeps the order of each row's pairs.
    rows = np.column_stack([a, b]).ravel()
    by_row = sparse.csr_array((slopes[active].repeat(2), (rows, np.arange(len(rows)))), (num_rows, len(rows)))
    return by_row.indptr, np.column_stack([b, a]).ravel()[by_row.indices], by_row.data


@kernel(parallel=True, fastmath=True)
def _adam_step(
    vectors: Floats,
    starts: Ints,
    partners: Ints,
    slopes: Floats,
    p: np.float32,
    momentum: Floats,
    variance: Floats,
    rate: float,
    out: Floats,
) -> None:
    """Sum each trainable row's gradient, update its `momentum` and `variance`, and write its new vector to `out`."""
    dim = vectors.shape[1]
    for first_row in prange(_STRIDE):
        gradient = np.empty(dim, np.float32)
        for row in range(first_row, len(momentum), _STRIDE):
            x = vectors[row]
            gradient[:] = 0
            for pair in range(starts[row], starts[row + 1]):
                y, slope = vectors[partners[pair]], slopes[pair]
                if p == 2:
                    for i in range(dim):
                        gradient[i] += slope * (x[i] - y[i])
                elif p == 1:
                    for i in range(dim):
                        gradient[i] += slope * np.sign(x[i] - y[i])
                else:
                    for i in range(dim):
                        gradient[i] += slope * np.sign(x[i] - y[i]) * abs(x[i] - y[i]) ** (p - np.float32(1))
            squared_norm = np.float32(0)
            for i in range(dim):
                squared_norm += gradient[i] * gradient[i]
            variance[row] += (1 - BETA2) * (squared_norm / dim - variance[row])
            step_size = np.float32(rate / (np.sqrt(variance[row]) + EPSILON))
            row_momentum, new_vector = momentum[row], out[row]
            for i in range(dim):
                row_momentum[i] += np.float32(1 - BETA1) * (gradient[i] - row_momentum[i])
                new_vector[i] = x[i] - step_size * row_momentum[i]
