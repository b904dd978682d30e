"""Every term of FTML's loss as a list of pairs to pull or push."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from robustemb.embeddings import Floats, Ints
from robustemb.synonyms.table import pair_keys

Array = Any  # a NumPy array or a torch tensor, whichever the kernel keeps


class Pairs(NamedTuple):
    """The loss `sum(weight * min(distance(a, b), cap))`. A push has a negative weight."""

    a: Array
    b: Array
    weight: Array
    cap: Array

    @classmethod
    def of(cls, rows: Ints, weight: np.ndarray, cap: float = np.inf) -> "Pairs":
        """From rows [pairs, 2]. A pair that is listed both ways becomes one, with the sum of its weights."""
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
        """`count` negatives for each word (an odd count is rounded up), which together weigh the word's weight."""
        shifts = self.random.integers(1, self.size, (count + 1) // 2).tolist()
        return [self._shifted(shift, share=1 / (2 * len(shifts))) for shift in shifts]

    def _shifted(self, shift: int, share: float) -> Pairs:
        others = (self.rows + shift) % self.size
        weight = -share * (self.weight + self.weight[others])
        weight[self.blocked[self.starts[shift] : self.starts[shift + 1]]] = 0
        return Pairs(self.rows, others, weight, self.cap)
