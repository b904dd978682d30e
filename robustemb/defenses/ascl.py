"""Adversarial supervised contrastive learning (Shi, Li and Zeng 2022)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from robustemb.defenses.base import Defense
from robustemb.defenses.contrastive import contrastive_loss, divergence
from robustemb.defenses.hull import MOST_CANDIDATES, withstands_hull, worst_mixture
from robustemb.fit_settings import FitSettings
from robustemb.models import Model
from robustemb.models.base import Hull
from robustemb.models.batch import Batch


class Ascl(Defense):
    epochs = 5
    vector_rate = 2e-2
    uses_synonyms = True

    def loss(self, model: Model, batch: Batch, progress: float) -> Tensor:
        batch, settings = batch.narrowed(MOST_CANDIDATES), self.settings
        hull, allowed = model.hull(batch), batch.distinct[batch.words]
        return _loss(hull, allowed, model.logits, batch.labels, settings.tau, self.beta, settings.inner_steps)

    def withstands(self, model: Model, batch: Batch) -> Tensor:
        return withstands_hull(model, batch)


def ascl_loss(
    encode: Callable[[Tensor], Tensor],
    head: Callable[[Tensor], Tensor],
    candidates: Tensor,
    allowed: Tensor,
    labels: Tensor,
    *,
    tau: float = FitSettings.tau,
    beta: float = Ascl.beta,
    inner_steps: int = FitSettings.inner_steps,
) -> Tensor:
    """ASCL's whole loss on one batch, cross-entropy included, for your own model and training loop.

    `candidates` [texts, positions, k, dim] holds each word's vector and then its synonyms', and `allowed` [texts,
    positions, k] says which of them are not filling. `encode` turns word vectors [texts, positions, dim] into
    features, and `head` turns those into logits.
    """

    def hull(weights: Tensor | None) -> Tensor:
        return encode(candidates[:, :, 0] if weights is None else torch.einsum("tpk,tpkd->tpd", weights, candidates))

    itself = torch.arange(allowed.shape[2], device=allowed.device) == 0  # even padding must be something
    return _loss(hull, allowed | itself, head, labels, tau, beta, inner_steps)


def _loss(
    hull: Hull, allowed: Tensor, head: Callable[[Tensor], Tensor], labels: Tensor, tau: float, beta: float, steps: int
) -> Tensor:
    def adversarial_loss(clean: Tensor, logits: Tensor, weights: Tensor) -> Tensor:
        features = hull(weights)
        contrast = contrastive_loss(torch.cat([clean, features]), labels.repeat(2), tau)
        return contrast + beta * divergence(logits, head(features))

    clean = hull(None)
    logits = head(clean)
    worst = worst_mixture(lambda weights: adversarial_loss(clean.detach(), logits.detach(), weights), allowed, steps)
    return cross_entropy(logits, labels) + adversarial_loss(clean, logits, worst)
