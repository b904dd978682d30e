"""The search for the worst point in the convex hull of each word's synonyms."""

from collections.abc import Callable

import torch
from torch import Tensor

from robustemb.defenses.task import TaskLoss
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch

RATE = 10.0  # ASCC's: one step can carry a word to a corner of its hull
MOST_CANDIDATES = 15  # a word with more gets another draw of them in each batch
_VALIDATION_STEPS = 5


def start_of(batch: Batch) -> Tensor:
    """Random scores for each word's candidates [texts, positions, k], and -inf for filling."""
    return batch.noise().masked_fill(~batch.distinct[batch.words], -torch.inf)


def worst_mixture(objective: Callable[[Tensor], Tensor], start: Tensor, steps: int, rate: float = RATE) -> Tensor:
    """The weights `softmax(scores)` [texts, positions, k] after Adam steps on the scores, up `objective`."""
    # Candidates go first, since softmax is several times as fast over an outer axis as over a short last one.
    start = start.permute(2, 0, 1).contiguous()
    moved = torch.zeros_like(start, requires_grad=True)

    def weights() -> Tensor:
        return (start + moved).softmax(dim=0).permute(1, 2, 0)

    # A confident model's gradients are far below Adam's usual epsilon, which would stall the search.
    adam = torch.optim.Adam([moved], rate, eps=1e-16, maximize=True)
    with torch.enable_grad():
        for _ in range(steps):
            (moved.grad,) = torch.autograd.grad(objective(weights()), moved)
            adam.step()
    return weights().detach()


def withstands_hull(model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
    """Which texts are right at the worst mixture found."""
    batch = batch.narrowed(MOST_CANDIDATES)
    hull = model.hull(batch)
    weights = worst_mixture(
        lambda weights: task.for_adversary(model.logits(hull(weights))), start_of(batch), _VALIDATION_STEPS
    )
    return model.logits(hull(weights)).argmax(dim=1) == batch.labels
