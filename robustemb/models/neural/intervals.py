"""Interval arithmetic: what a layer can give, from the least and the most that it can be given."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from robustemb.models.neural.batch import Batch


class Interval(NamedTuple):
    low: Tensor
    high: Tensor

    def map(self, rising: Callable[[Tensor], Tensor]) -> "Interval":
        """Through a function that keeps order."""
        return Interval(rising(self.low), rising(self.high))

    def plus(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def times(self, gate: "Interval") -> "Interval":
        """For a `gate` that is never negative."""
        low, high = self
        return Interval(
            torch.minimum(low * gate.low, low * gate.high), torch.maximum(high * gate.low, high * gate.high)
        )

    def matmul(self, matrix: Tensor) -> "Interval":
        centre, radius = (self.high + self.low) / 2 @ matrix, (self.high - self.low) / 2 @ matrix.abs()
        return Interval(centre - radius, centre + radius)

    def around(self, clean: Tensor, width: float) -> "Interval":
        """Shrunk towards `clean`, to this share of its width."""
        return self.map(lambda end: clean.lerp(end, width))


def over_candidates(batch: Batch, values_of: Callable[[Tensor], Tensor]) -> tuple[Tensor, Interval]:
    """A function of rows at each of the batch's words [words, values], and its exact range over their candidates."""
    rows, candidates = batch.candidates.unique(return_inverse=True)
    values, distinct = values_of(rows).float(), batch.distinct
    clean, others = values.index_select(0, candidates[:, 0]), values.index_select(0, candidates[distinct])
    owners = distinct.nonzero()[:, :1].expand_as(others)
    unset = torch.full_like(clean, torch.nan)  # a number here that tied with the result would take half its gradient
    low, high = (unset.scatter_reduce(0, owners, others, end, include_self=False) for end in ("amin", "amax"))
    return clean, Interval(low, high)
