"""Adversarial sparse convex combination (Dong et al. 2021)."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from robustemb.defenses.base import Defense, set_by
from robustemb.defenses.contrastive import divergence
from robustemb.defenses.hull import MOST_CANDIDATES, start_of, worst_mixture
from robustemb.defenses.task import TaskLoss
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch

SPARSITY = 15  # weight of the mean entropy, against the KL summed over the batch


@dataclass
class Ascc(Defense):
    kl_weight: float = set_by("beta", 4.0)
    search_steps: int = set_by("inner_steps", 10)

    recipe: ClassVar = {"epochs": 5, "vector_rate": 2e-2}

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        batch = batch.narrowed(MOST_CANDIDATES)
        hull = model.hull(batch)
        clean = model.logits(hull(None))

        def objective(weights: Tensor) -> Tensor:
            harm = len(batch.whole.labels) * divergence(clean.detach(), model.logits(hull(weights)))
            return harm - SPARSITY * entropy(weights)

        worst = worst_mixture(objective, start_of(batch), self.search_steps)
        return task(clean) + self.kl_weight * divergence(clean, model.logits(hull(worst)))


def entropy(weights: Tensor) -> Tensor:
    """The mean over positions, of weights [texts, positions, k]. It is 0 where each is one real word."""
    return -(weights * weights.clamp(min=1e-20).log()).sum(dim=2).mean()
