"""The search for the worst point in the convex hull of each word's synonyms."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from robustemb.models import Model
from robustemb.models.batch import Batch

RATE = 10.0  # ASCC's: one step can carry a word to a corner of its hull
MOST_CANDIDATES = 15  # a word with more gets another draw of them in each batch
_VALIDATION_STEPS = 10


def worst_mixture(objective: Callable[[Tensor], Tensor], allowed: Tensor, steps: int, rate: float = RATE) -> Tensor:
    """Weights that sum to 1 over the `allowed` candidates [texts, positions, k], after Adam steps up `objective`."""
    # Candidates go first, since softmax is several times as fast over an outer axis as over a short last one.
    ruled_out = torch.where(allowed, 0, -torch.inf).permute(2, 0, 1).contiguous()
    scores = torch.randn_like(ruled_out).requires_grad_()

    def weights() -> Tensor:
        return (scores + ruled_out).softmax(dim=0).permute(1, 2, 0)

    # A confident model's gradients are far below Adam's usual epsilon, which would stall the search.
    adam = torch.optim.Adam([scores], rate, eps=1e-16, maximize=True)
    with torch.enable_grad():
        for _ in range(steps):
            (scores.grad,) = torch.autograd.grad(objective(weights()), scores)
            adam.step()
    return weights().detach()


def withstands_hull(model: Model, batch: Batch) -> Tensor:
    """Which texts are right as written, and still right at the worst mixture found."""
    batch = batch.narrowed(MOST_CANDIDATES)
    hull = model.hull(batch)
    with torch.backends.cudnn.flags(enabled=False):  # cuDNN's LSTM gives no gradient outside training
        weights = worst_mixture(
            lambda weights: cross_entropy(model.logits(hull(weights)), batch.labels),
            batch.distinct[batch.words],
            _VALIDATION_STEPS,
        )
    clean, attacked = (model.logits(hull(each)).argmax(dim=1) == batch.labels for each in (None, weights))
    return clean & attacked
