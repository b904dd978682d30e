"""The CPU kernel: the gradient of a list of pairs and Adam's step, fused, on every core.

Each row gathers its own gradient in a fixed order, so the result does not depend on the number of threads.
"""

from collections.abc import Sequence

import numpy as np
from numba import prange

from robustemb._utils.kernels import kernel
from robustemb.embeddings import Floats, Ints, geometry
from robustemb.refinement.ftml import BETA1, BETA2, EPSILON, Pairs, corrected_rate

_LANES = 64  # Rows are dealt to threads in turn, since the first rows have the most pairs.
_PROBES = 3


class CpuKernel:
    """The first `moving` rows move. The rest only pull and push."""

    def __init__(self, vectors: Floats, moving: int, p: float) -> None:
        self.vectors, self.spare = vectors.copy(), vectors.copy()
        self.mean = np.zeros((moving, vectors.shape[1]), np.float32)
        self.variance = np.zeros(moving, np.float32)
        self.p, self.steps = np.float32(p), 0

    def put(self, array: np.ndarray) -> np.ndarray:
        return array

    def step(self, terms: Sequence[Pairs], rate: float) -> None:
        self.steps += 1
        a, b, weight, cap = (np.concatenate(column) for column in zip(*terms, strict=True))
        slopes = _slopes(self.vectors, a, b, weight, cap, self.p)
        by_row = _by_row(a, b, slopes, len(self.mean))
        _descend(self.vectors, *by_row, self.p, self.mean, self.variance, corrected_rate(rate, self.steps), self.spare)
        self.vectors, self.spare = self.spare, self.vectors

    def nearest(self, rows: Ints, k: int) -> Ints:
        moving = self.vectors[: len(self.mean)]
        return geometry.nearest(moving, moving[rows], k, probes=_PROBES)[1]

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


@kernel()
def _by_row(a: Ints, b: Ints, slopes: Floats, moving: int) -> tuple[Ints, Ints, Floats]:
    """Sort the pairs that have a slope by row, by counting: row r's partners are at `starts[r] : starts[r + 1]`."""
    counts = np.zeros(moving + 1, np.int64)
    for pair in range(len(a)):
        for row in (a[pair], b[pair]):
            if slopes[pair] != 0 and row < moving:
                counts[row + 1] += 1
    starts = np.cumsum(counts)
    free = starts.copy()
    partners, sorted_slopes = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.float32)
    for pair in range(len(a)):
        for row, partner in ((a[pair], b[pair]), (b[pair], a[pair])):
            if slopes[pair] != 0 and row < moving:
                partners[free[row]], sorted_slopes[free[row]] = partner, slopes[pair]
                free[row] += 1
    return starts, partners, sorted_slopes


@kernel(parallel=True, fastmath=True)
def _descend(
    vectors: Floats,
    starts: Ints,
    partners: Ints,
    slopes: Floats,
    p: np.float32,
    mean: Floats,
    variance: Floats,
    rate: float,
    out: Floats,
) -> None:
    dim = vectors.shape[1]
    for lane in prange(_LANES):
        gradient = np.empty(dim, np.float32)
        for row in range(lane, len(mean), _LANES):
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
            square = np.float32(0)
            for i in range(dim):
                square += gradient[i] * gradient[i]
            variance[row] += (1 - BETA2) * (square / dim - variance[row])
            size = np.float32(rate / (np.sqrt(variance[row]) + EPSILON))
            momentum, moved = mean[row], out[row]
            for i in range(dim):
                momentum[i] += np.float32(1 - BETA1) * (gradient[i] - momentum[i])
                moved[i] = x[i] - size * momentum[i]
