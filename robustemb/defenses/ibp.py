"""Interval bound propagation, which trains on the certificate (Jia et al. 2019), and a variant with a bounded loss."""

from dataclasses import dataclass

from torch import Tensor

from robustemb.defenses.base import Defense, TaskLoss
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch

RAMP = 0.2  # The intervals and the worst case's weight grow over this share of the training.


@dataclass
class Ibp(Defense):
    """A mix of the clean loss and an upper bound on the loss under any swaps."""

    worst_case_weight: float

    needs_bounds = True

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        ramp = min(1, progress / RAMP)
        clean, worst = model.worst_case(batch, task.targets, ramp)
        bounds = worst.float().logsumexp(dim=1).where(task.attacked, task.per_text(clean))
        return task(clean).lerp(task.mean(self.cost(bounds)), self.worst_case_weight * ramp)

    def cost(self, worst_losses: Tensor) -> Tensor:
        """Return what each text costs, given its cross-entropy in the worst case."""
        return worst_losses

    def is_robust(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
        return model.certifies(batch) | ~task.attacked


class Margin(Ibp):
    """IBP that gives up on the texts that it cannot prove.

    Cross-entropy spends most on the texts that are furthest from a proof. Here a text costs the probability that its
    label loses in the worst case, which is at most 1, so the loss is close to the share of texts without a proof.
    """

    def cost(self, worst_losses: Tensor) -> Tensor:
        return -(-worst_losses).expm1()
