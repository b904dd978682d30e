"""Training a transformer on its worst readings.

`fit` has given the words of each synonym group one vector. What swaps can still do to a text is to choose among a few
groups at a few places, and each choice is a reading. RobEn (Jones et al. 2020) does the like for typos.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from robustemb.defenses.base import Defense, TaskLoss
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch, Spans


@dataclass
class Readings(Defense):
    """Mixes the loss on each text with that on the reading that the gradient calls worst.

    Attributes:
        worst_case_weight: The share of the worst reading in the loss.
    """

    worst_case_weight: float

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        clean, worst = _clean_and_worst_logits(model, batch, task)
        return task.mean(task.each(clean).lerp(task.each(worst), self.worst_case_weight))

    def withstands(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
        return _clean_and_worst_logits(model, batch, task)[1].argmax(dim=1) == batch.labels


def _clean_and_worst_logits(model: NeuralModel, batch: Batch, task: TaskLoss) -> tuple[Tensor, Tensor]:
    """Return the logits of the texts, and of the real readings that raise their loss most, to first order."""
    candidates = batch.candidates[batch.words]
    mixture = torch.zeros(candidates.shape, device=candidates.device)
    mixture[..., 0] = 1
    with torch.enable_grad():
        clean = model.logits(model.hull(batch)(mixture.requires_grad_()))
        # The loss has no gradient left where the model is sure, but the margin does.
        labels = batch.labels[:, None]
        margins = clean.gather(1, labels)[:, 0] - clean.scatter(1, labels, -torch.inf).logsumexp(dim=1)
        (slopes,) = torch.autograd.grad(margins.sum(), mixture, retain_graph=True)
    choices = slopes.masked_fill(~batch.distinct[batch.words], torch.inf).argmin(dim=2, keepdim=True)
    changed = (choices.flatten(1).any(dim=1) & task.attacked).nonzero()[:, 0]
    if not len(changed):
        return clean, clean
    token_ids = candidates.gather(2, choices)[changed, :, 0]
    features = model.features(token_ids, Spans(batch.lengths[changed], batch.premises[changed]))
    return clean, clean.index_copy(0, changed, model.logits(features))
