"""Adversarial supervised contrastive learning (Shi, Li and Zeng 2022), and the paper's three ablations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from robustemb.defenses.base import Defense, set_by
from robustemb.defenses.contrastive import contrastive_loss, divergence
from robustemb.defenses.hull import MOST_CANDIDATES, start_of, worst_mixture
from robustemb.defenses.task import TaskLoss
from robustemb.errors import RobustembError
from robustemb.models.neural.base import Hull, NeuralModel
from robustemb.models.neural.batch import Batch

Layer = Callable[[Tensor], Tensor]


@dataclass
class Ascl(Defense):
    kl_weight: float = set_by("beta", 1.0)
    temperature: float = set_by("tau", 0.1)
    search_steps: int = set_by("inner_steps", 2)

    recipe: ClassVar = {"epochs": 5, "vector_rate": 2e-2}
    moves_plain_vectors = True  # no filter can read distant vectors as one word
    supervised = True  # texts of one label are positives; otherwise only a text and its adversarial twin
    searches_by_contrast = True  # otherwise by KL alone

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        batch, labels = batch.narrowed(MOST_CANDIDATES), batch.whole.labels
        groups = labels if self.supervised else torch.arange(len(labels), device=labels.device)
        return self.loss_over(model.hull(batch), model.logits, start_of(batch), task, groups, batch.gather)

    def loss_over(
        self, hull: Hull, head: Layer, start: Tensor, task: TaskLoss, groups: Tensor, gather: Layer
    ) -> Tensor:
        """`groups` are of the texts of all processes, whose features `gather` collects."""

        def adversarial_loss(clean: Tensor, logits: Tensor, weights: Tensor, contrast: bool) -> Tensor:
            features = hull(weights)
            loss = self.kl_weight * divergence(logits, head(features))
            if contrast:
                loss = loss + contrastive_loss(torch.cat([clean, gather(features)]), groups.repeat(2), self.temperature)
            return loss

        features = hull(None)
        clean, logits = gather(features), head(features)
        worst = worst_mixture(
            lambda weights: adversarial_loss(clean.detach(), logits.detach(), weights, self.searches_by_contrast),
            start,
            self.search_steps,
        )
        return task(logits) + adversarial_loss(clean, logits, worst, True)


class Scl(Ascl):
    searches_by_contrast = False


class Acl(Ascl):
    supervised = False


class Cl(Ascl):
    supervised = searches_by_contrast = False


def ascl_loss(
    encode: Layer,
    head: Layer,
    candidates: Tensor,
    allowed: Tensor,
    labels: Tensor,
    *,
    tau: float = Ascl.temperature,
    beta: float = Ascl.kl_weight,
    inner_steps: int = Ascl.search_steps,
) -> Tensor:
    """ASCL's whole loss on one batch, cross-entropy included, for your own model and training loop.

    `candidates` [texts, positions, k, dim] holds each word's vector and then its synonyms', and `allowed` [texts,
    positions, k] says which of them are not filling. `encode` turns word vectors [texts, positions, dim] into
    features, and `head` turns those into logits.
    """

    if not (tau > 0 and beta >= 0 and inner_steps >= 0):
        raise RobustembError(f"tau must be above 0, and beta and inner_steps at least 0, not {tau, beta, inner_steps}.")

    def hull(weights: Tensor | None) -> Tensor:
        return encode(candidates[:, :, 0] if weights is None else torch.einsum("tpk,tpkd->tpd", weights, candidates))

    itself = torch.arange(allowed.shape[2], device=allowed.device) == 0  # even padding must be something
    start = torch.randn(allowed.shape, device=allowed.device).masked_fill(~(allowed | itself), -torch.inf)
    method = Ascl(kl_weight=beta, temperature=tau, search_steps=inner_steps)
    return method.loss_over(hull, head, start, TaskLoss(labels), labels, lambda features: features)
