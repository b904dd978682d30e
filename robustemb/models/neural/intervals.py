"""Interval arithmetic: what a layer can give, from the least and the most that it can be given."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb.models.neural.batch import Batch

_RIVALS = 8  # the classes whose worst case is bounded tightly in training


class Interval(NamedTuple):
    """A lower and an upper bound on each entry of a tensor."""

    low: Tensor
    high: Tensor

    def map(self, rising: Callable[[Tensor], Tensor]) -> "Interval":
        """Return the bounds after a function that keeps order."""
        return Interval(rising(self.low), rising(self.high))

    def plus(self, other: "Interval") -> "Interval":
        """Return the bounds of the sum."""
        return Interval(self.low + other.low, self.high + other.high)

    def times(self, gate: "Interval") -> "Interval":
        """Return the bounds of the product with a `gate` that is never negative."""
        low, high = self
        return Interval(
            torch.minimum(low * gate.low, low * gate.high), torch.maximum(high * gate.low, high * gate.high)
        )

    def matmul(self, matrix: Tensor) -> "Interval":
        """Return the bounds of the product with a matrix."""
        center, radius = (self.high + self.low) / 2 @ matrix, (self.high - self.low) / 2 @ matrix.abs()
        return Interval(center - radius, center + radius)

    def around(self, clean: Tensor, width: float) -> "Interval":
        """Return the bounds shrunk towards `clean`, to this share of their width."""
        return self.map(lambda end: clean.lerp(end, width))


def over_candidates(batch: Batch, values_of: Callable[[Tensor], Tensor]) -> tuple[Tensor, Interval]:
    """Return a function of token ids at each of the batch's words [words, values], and its range over candidates."""
    token_ids, candidates = batch.candidates.unique(return_inverse=True)
    values, distinct = values_of(token_ids).float(), batch.candidate_mask
    clean, others = values.index_select(0, candidates[:, 0]), values.index_select(0, candidates[distinct])
    owners = distinct.nonzero()[:, :1].expand_as(others)
    unset = torch.full_like(clean, torch.nan)  # a number here that tied with the result would take half its gradient
    low, high = (unset.scatter_reduce(0, owners, others, end, include_self=False) for end in ("amin", "amax"))
    return clean, Interval(low, high)


def worst_logits(output: nn.Linear, features: Interval, targets: Tensor) -> Tensor:
    """Return by how much each class could beat the true one [texts, classes], for features within these bounds.

    `targets` are labels, or probabilities that make the true logit a mean of all. Either way, the logsumexp of the
    result bounds the cross-entropy from above.
    """
    shares = targets if targets.dim() == 2 else functional.one_hot(targets, output.out_features)
    weight, shares = output.weight, shares.to(output.weight)
    own, bias = shares @ weight, output.bias - (shares @ output.bias)[:, None]

    def jointly(rows: Tensor) -> Tensor:
        leads = rows - own[:, None]
        return torch.maximum(leads * features.low[:, None], leads * features.high[:, None]).sum(dim=2)

    if not output.training or len(weight) <= _RIVALS:
        return jointly(weight) + bias
    # To bound each logit alone is looser, and far cheaper. That is enough for the classes that trail.
    least_own = torch.minimum(own * features.low, own * features.high).sum(dim=1, keepdim=True)
    apart = features.matmul(weight.T).high.float() - least_own
    rivals = (apart + bias).scatter(1, shares.argmax(dim=1, keepdim=True), torch.inf).topk(_RIVALS).indices
    return apart.scatter(1, rivals, jointly(functional.embedding(rivals, weight))) + bias
