"""The layers of the cnn and of the pooled model, written once for numpy and torch.

Both models project each word on its own, and then pool the projections by sums and maxima. No feature falls when a
projection rises, so pooling the lowest and the highest projection of each position's candidates bounds the features.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import Any, ClassVar

Array = Any  # It is a numpy array or a torch tensor.

WIDTHS = 3, 4, 5  # A filter of the cnn has one tap for each of the words that it covers.
TAPS = sum(WIDTHS)
MARGIN = max(WIDTHS) - 1  # A window reaches this many positions beyond each end of a text.


class PoolingLayers(ABC):
    """The way from word vectors to features. `NumpyModel` and `PoolingModel` provide what depends on the library.

    Attributes:
        xp: The array library, numpy or torch.
        relu: That library's ReLU.
        weights: The model's parameters by name.
        margin: The number of blanks that `pool` needs on each side of a text.
    """

    xp: Any
    relu: Any
    weights: Any
    margin: ClassVar[int] = 0

    @abstractmethod
    def mask(self, values: Array, counts: Array, fill: float) -> Array:
        """Return the values [..., positions, units] with `fill` after each text's first `counts` positions."""

    @abstractmethod
    def project(self, vectors: Array) -> Array:
        """Return the projections [..., values] of word vectors [..., dim]."""

    @abstractmethod
    def pool(self, projections: Array, lengths: Array, start: int = 0) -> Array:
        """Return the features [..., features] of padded texts, or of one chunk of a long text.

        Args:
            projections: They are shaped [..., positions, values], and begin `margin` positions before `start`.
            lengths: The length of each whole text, shaped [..., 1], or a number for one text.
            start: The position at which the chunk starts.
        """

    def merge(self, first: Array, second: Array) -> Array:
        """Return the features of two chunks of one text together."""
        return self.xp.maximum(first, second)


class PooledLayers(PoolingLayers):
    """One layer reads each word alone, and the features are the maximum and the sum of each unit over the text."""

    def project(self, vectors: Array) -> Array:
        return self.relu(vectors @ self.weights["word.weight"].T + self.weights["word.bias"])

    def pool(self, projections: Array, lengths: Array, start: int = 0) -> Array:
        units = self.mask(projections, lengths - start, 0)
        # Dividing by the root of the length keeps the sum's spread the same in short and long texts.
        sums = units.sum(axis=-2) / self.xp.sqrt(lengths + (lengths == 0))  # An empty text divides by 1.
        return self.xp.concatenate([self.xp.amax(units, axis=-2), sums], axis=-1)

    def merge(self, first: Array, second: Array) -> Array:
        size = len(first) // 2
        return self.xp.concatenate([super().merge(first[:size], second[:size]), first[size:] + second[size:]])


class CnnLayers(PoolingLayers):
    """Kim's CNN, whose features are each filter's highest window after a bias and a ReLU.

    A word's projection is what it adds to each filter at each tap. The taps of all widths lie side by side.
    """

    margin = MARGIN

    def project(self, vectors: Array) -> Array:
        return vectors @ self.weights["taps"].reshape(-1, vectors.shape[-1]).T

    def pool(self, projections: Array, lengths: Array, start: int = 0) -> Array:
        taps = iter(self.xp.moveaxis(projections.reshape(*projections.shape[:-1], TAPS, -1), -2, 0))
        count, windows = projections.shape[-2] - MARGIN, []
        for width in WIDTHS:
            shifts = range(MARGIN + 1 - width, MARGIN + 1)
            windows.append(reduce(add, (next(taps)[..., shift : shift + count, :] for shift in shifts)))
        return self.pool_windows(windows, lengths - start)

    def pool_windows(self, windows: Iterable[Array], lengths: Array) -> Array:
        """Return the features, given each width's window that ends at each position [..., positions, filters]."""
        maxima = [
            self.xp.amax(self.mask(sums, lengths + width - 1, -math.inf), axis=-2)  # Padding alone is no window.
            for width, sums in zip(WIDTHS, windows, strict=True)
        ]
        return self.activate(self.xp.stack(maxima, axis=-2))

    def activate(self, maxima: Array) -> Array:
        """Return the features, given each filter's highest window [..., widths, filters]."""
        return self.relu(maxima + self.weights["bias"]).reshape(*maxima.shape[:-2], -1)
