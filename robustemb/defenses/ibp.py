"""Interval bound propagation: training on the certificate (Jia et al. 2019)."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from robustemb.defenses.base import Defense, set_by
from robustemb.defenses.task import TaskLoss
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch

RAMP = 0.2  # share of the training over which the intervals and the worst case's weight grow


@dataclass
class Ibp(Defense):
    worst_share: float = set_by("beta", 0.8)  # of the loss

    recipe: ClassVar = {"fine_tune": True, "vector_rate": 2.5e-3}
    tuned: ClassVar = {
        "cnn": {"size": 256, "epochs": 6, "dropout": 0, "word_dropout": 0.3, "distill": 1.0, "worst_share": 0.6},
        "pooled": {"size": 256, "epochs": 6, "rate": 4e-3, "dropout": 0.2, "worst_share": 0.5},
        "bigrams": {"worst_share": 1.0},
        "votes": {"worst_share": 0.4},
        "evidence": {"word_dropout": 0.3, "worst_share": 0.15},
    }
    needs_bounds = True

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        ramp = min(1, progress / RAMP)
        clean, worst = model.worst_case(batch, task.targets, ramp)
        return task(clean).lerp(task.mean(self.price(task.each_at_most(clean, worst))), min(1, self.worst_share) * ramp)

    def price(self, worst_losses: Tensor) -> Tensor:
        return worst_losses

    def withstands(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
        return model.certifies(batch) | ~task.attacked
