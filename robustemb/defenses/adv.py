"""Adversarial training by one gradient step inside an l2 ball around the word vectors (Miyato et al. 2017)."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from robustemb.defenses.base import Defense, TaskLoss
from robustemb.embeddings.geometry import typical_distance
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch
from robustemb.threats import Synonyms

RADIUS_SHARE = 0.1  # By default, a whole text moves by this share of the distance between two random words.


@dataclass
class Adv(Defense):
    """The clean loss, and the loss after a step of length `epsilon`, which by default follows the vectors' scale."""

    adversarial_weight: float
    epsilon: float | None

    uses_threat = False

    def prepare(self, model: NeuralModel, threat: Synonyms, counts: Counter[str]) -> None:
        vectors = model.embedding.weight.detach().cpu().numpy()
        self._radius = self.epsilon or RADIUS_SHARE * typical_distance(vectors)

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        clean, adversarial = (task(logits) for logits in self._logits(model, batch, task))
        return clean + self.adversarial_weight * adversarial

    def is_robust(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
        return self._logits(model, batch, task)[1].argmax(dim=1) == batch.labels

    @torch.enable_grad()
    def _logits(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> tuple[Tensor, Tensor]:
        vectors, encode = model.inputs(batch.token_ids, batch.spans)
        clean = model.logits(encode(vectors.requires_grad_()))
        (gradient,) = torch.autograd.grad(task.for_adversary(clean), vectors, retain_graph=True)
        return clean, model.logits(encode(vectors + steepest_step(gradient, self._radius)))


def steepest_step(gradient: Tensor, radius: float) -> Tensor:
    """Return the step of this length along each text's gradient [texts, positions, dim]."""
    return radius * normalize(gradient.double(), dim=(1, 2), eps=1e-300).to(gradient.dtype)  # type: ignore[arg-type]
