"""The interface of a defense, and its default adversary, which searches the convex hull of each word's synonyms."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import cross_entropy

from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch
from robustemb.threats import Synonyms

_VALIDATION_STEPS = 5

RATE = 10.0  # This is ASCC's learning rate, at which one step can carry a word to a corner of its hull.
MAX_CANDIDATES = 15  # A word with more replacements gets a new sample of this many in each batch.


@dataclass(frozen=True)
class TaskLoss:
    """The cross-entropy on one batch, which the training loop hands to a defense.

    Attributes:
        labels: Each text's class.
        soft_labels: A teacher's probabilities, shaped [texts, classes], to train towards in place of the labels.
        weights: Each text's weight.
        target: The class that attackers try to get out of, if the others are never attacked.
    """

    labels: Tensor
    soft_labels: Tensor | None = None
    weights: Tensor | float = 1.0
    target: int | None = None

    @classmethod
    def of(cls, batch: Batch, target: int | None = None) -> Self:
        """Return the loss for this batch's labels and weights."""
        return cls(batch.labels, batch.soft_labels, batch.weights, target)

    @property
    def targets(self) -> Tensor:
        """The soft labels if there are any, and else the labels."""
        return self.labels if self.soft_labels is None else self.soft_labels

    @property
    def attacked(self) -> Tensor:
        """Which texts an attacker would edit."""
        if self.target is None:
            return torch.ones_like(self.labels, dtype=torch.bool)
        return self.labels == self.target

    def __call__(self, logits: Tensor) -> Tensor:
        """Return the loss that the model is trained to lower."""
        return self.mean(self.per_text(logits))

    def per_text(self, logits: Tensor) -> Tensor:
        """Return each text's loss."""
        return cross_entropy(logits, self.targets, reduction="none")

    def mean(self, losses: Tensor) -> Tensor:
        """Return the weighted mean of a loss for each text."""
        return (losses * self.weights).mean()

    def for_adversary(self, logits: Tensor) -> Tensor:
        """Return the loss that an adversary raises. It uses the true labels, and never a teacher's."""
        return cross_entropy(logits, self.labels)


@dataclass
class Defense:
    """A way to train, given by its loss.

    A subclass is a dataclass. A field that has the name of an option of `fit`, such as `beta`, is set from it.

    Attributes:
        uses_threat: Whether batches should hold the candidates that the threats can put in each place.
        needs_bounds: Whether it trains only models that have `bounds`.
        has_adversary: Whether `is_robust` should count when the best epoch is picked.
        keeps_last_epoch: Whether the last epoch is kept, whatever the validation texts say.
        refines: Whether the model's word vectors come out robust by themselves.
    """

    uses_threat: ClassVar[bool] = True
    needs_bounds: ClassVar[bool] = False
    has_adversary: ClassVar[bool] = True
    keeps_last_epoch: ClassVar[bool] = False
    refines: ClassVar[bool] = False

    def prepare(self, model: NeuralModel, threat: Synonyms, counts: Counter[str]) -> None:
        """Set up before any text is turned into token ids. `counts` are of the words in the training texts."""

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        """Return a mean over the batch's texts. `progress` runs from 0 to 1 over the whole training."""
        return task(model(batch))

    def is_robust(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
        """Return which validation texts stay right under this defense's adversary, by default a search of the hull."""
        batch = batch.sample_candidates(MAX_CANDIDATES)
        hull = model.hull(batch)
        weights = worst_mixture(
            lambda weights: task.for_adversary(model.logits(hull(weights))), random_start(batch), _VALIDATION_STEPS
        )
        return model.logits(hull(weights)).argmax(dim=1) == batch.labels


class Standard(Defense):
    """The task's loss alone."""

    uses_threat = has_adversary = False


def random_start(batch: Batch) -> Tensor:
    """Return random scores for each word's candidates [texts, positions, k], and -inf where there is none."""
    return batch.noise().masked_fill(~batch.candidate_mask[batch.words], -torch.inf)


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
