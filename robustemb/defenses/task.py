"""The task's own loss, which the training loop hands to a defense."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


@dataclass(frozen=True)
class TaskLoss:
    """Cross-entropy on one batch, as a mean over its texts."""

    labels: Tensor
    soft_labels: Tensor | None = None  # [texts, classes], from a teacher
    class_weights: Tensor | None = None  # [classes], whose mean over the data is 1
    target: int | None = None  # if attackers want out of one class alone, that one

    @property
    def targets(self) -> Tensor:
        return self.labels if self.soft_labels is None else self.soft_labels

    @property
    def attacked(self) -> Tensor:
        return torch.ones_like(self.labels, dtype=torch.bool) if self.target is None else self.labels == self.target

    def __call__(self, logits: Tensor) -> Tensor:
        """What the model is trained to lower."""
        return cross_entropy(logits, self.targets) if self.class_weights is None else self.mean(self.each(logits))

    def each(self, logits: Tensor) -> Tensor:
        return cross_entropy(logits, self.targets, reduction="none")

    def mean(self, losses: Tensor) -> Tensor:
        return (losses if self.class_weights is None else losses * self.class_weights[self.labels]).mean()

    def for_adversary(self, logits: Tensor) -> Tensor:
        """What an adversary raises. It wants the true label lost, whatever a teacher thinks."""
        return cross_entropy(logits, self.labels)

    def each_at_most(self, logits: Tensor, worst_logits: Tensor) -> Tensor:
        """The upper bound of each text's loss, from what `NeuralModel.worst_case` gives for `targets`."""
        bound = worst_logits.float().logsumexp(dim=1)
        return bound if self.target is None else bound.where(self.attacked, self.each(logits))
