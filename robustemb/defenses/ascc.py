"""Adversarial sparse convex combination (Dong et al. 2021)."""

from dataclasses import dataclass

from torch import Tensor

from robustemb.defenses.base import MAX_CANDIDATES, Defense, TaskLoss, kl_divergence, random_start, worst_mixture
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch

SPARSITY = 15  # The search weighs the mean entropy this much, against the KL summed over the batch.


@dataclass
class Ascc(Defense):
    """Cross-entropy, and `beta` times KL at the worst mixture of synonyms that is close to real words."""

    beta: float
    inner_steps: int

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        batch = batch.sample_candidates(MAX_CANDIDATES)
        hull = model.hull(batch)
        clean = model.logits(hull(None))

        def objective(weights: Tensor) -> Tensor:
            harm = len(batch.global_batch.labels) * kl_divergence(clean.detach(), model.logits(hull(weights)))
            return harm - SPARSITY * entropy(weights)

        worst = worst_mixture(objective, random_start(batch), self.inner_steps)
        return task(clean) + self.beta * kl_divergence(clean, model.logits(hull(worst)))


def entropy(weights: Tensor) -> Tensor:
    """Return the mean entropy of weights [texts, positions, k]. It is 0 where each position is one real word."""
    return -(weights * weights.clamp(min=1e-20).log()).sum(dim=2).mean()
