"""Interval arithmetic, which bounds a layer's outputs from bounds on its inputs."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb.models.neural.batch import Batch

_RIVALS = 8  # In training, only this many classes of each text get the tight bound.


class Interval(NamedTuple):
    """A lower and an upper bound on each entry of a tensor."""

    low: Tensor
    high: Tensor

    def map(self, function: Callable[[Tensor], Tensor]) -> "Interval":
        """Return the bounds after a function that never decreases."""
        return Interval(function(self.low), function(self.high))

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
    values = values_of(token_ids).float()
    mask = batch.candidate_mask
    clean, others = values.index_select(0, candidates[:, 0]), values.index_select(0, candidates[mask])
    owners = mask.nonzero()[:, :1].expand_as(others)
    # Any starting value but NaN could tie with the result, and would then take half of its gradient.
    unset = torch.full_like(clean, torch.nan)
    low, high = (unset.scatter_reduce(0, owners, others, end, include_self=False) for end in ("amin", "amax"))
    return clean, Interval(low, high)


def worst_logits(output: nn.Linear, features: Interval, targets: Tensor) -> Tensor:
    """Return by how much each class could beat the true one [texts, classes], for features within these bounds.

    `targets` are labels, or probabilities that make the true logit a mean of all. Either way, the logsumexp of the
    result bounds the cross-entropy from above.
    """
    shares = targets if targets.dim() == 2 else functional.one_hot(targets, output.out_features)
    weight = output.weight
    shares = shares.to(weight)
    true_weight = shares @ weight
    bias = output.bias - (shares @ output.bias)[:, None]

    def tight_bound(rows: Tensor) -> Tensor:
        differences = rows - true_weight[:, None]
        return torch.maximum(differences * features.low[:, None], differences * features.high[:, None]).sum(dim=2)

    if not output.training or len(weight) <= _RIVALS:
        return tight_bound(weight) + bias
    # To bound each logit alone is looser, and far cheaper. That is enough for the classes that trail.
    lowest_true = torch.minimum(true_weight * features.low, true_weight * features.high).sum(dim=1, keepdim=True)
    loose_bound = features.matmul(weight.T).high.float() - lowest_true
    rivals = (loose_bound + bias).scatter(1, shares.argmax(dim=1, keepdim=True), torch.inf).topk(_RIVALS).indices
    return loose_bound.scatter(1, rivals, tight_bound(functional.embedding(rivals, weight))) + bias
