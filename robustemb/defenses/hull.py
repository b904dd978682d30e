"""The search for the worst point in the convex hull of each word's synonyms."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from robustemb.models.neural.batch import Batch

RATE = 10.0  # ASCC's, at which one step can carry a word to a corner of its hull
MAX_CANDIDATES = 15  # a word with more gets another draw of them in each batch


def random_start(batch: Batch) -> Tensor:
    """Return random scores for each word's candidates [texts, positions, k], and -inf where there is none."""
    return batch.noise().masked_fill(~batch.distinct[batch.words], -torch.inf)


def worst_mixture(objective: Callable[[Tensor], Tensor], start: Tensor, steps: int, rate: float = RATE) -> Tensor:
    """Return the weights `softmax(scores)` [texts, positions, k] after Adam has moved the scores up the objective."""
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


def kl_divergence(clean: Tensor, adversarial: Tensor) -> Tensor:
    """Return KL(clean || adversarial) from logits [texts, classes], as a mean over the texts."""
    log_p, log_q = clean.log_softmax(dim=1), adversarial.log_softmax(dim=1)
    return functional.kl_div(log_q, log_p, log_target=True, reduction="batchmean")
