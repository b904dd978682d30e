"""Adversarial supervised contrastive learning (Shi, Li and Zeng 2022), and the paper's three ablations."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from robustemb.defenses.base import MAX_CANDIDATES, Defense, TaskLoss, kl_divergence, random_start, worst_mixture
from robustemb.errors import RobustembError
from robustemb.models.neural.base import Hull, NeuralModel
from robustemb.models.neural.batch import Batch

Layer = Callable[[Tensor], Tensor]


@dataclass
class Ascl(Defense):
    """Cross-entropy, and a contrastive loss and `beta` times KL at the worst mixture of each word's synonyms."""

    beta: float
    tau: float
    inner_steps: int

    supervised = True  # Texts of one label are positives. Otherwise only a text and its adversarial twin are.
    searches_by_contrast = True  # Otherwise the search raises the KL term alone.

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        batch = batch.sample_candidates(MAX_CANDIDATES)
        groups = batch.global_batch.labels
        if not self.supervised:
            groups = torch.arange(len(groups), device=groups.device)
        return self.loss_over(model.hull(batch), model.logits, random_start(batch), task, groups, batch.all_gather)

    def loss_over(
        self, hull: Hull, head: Layer, start: Tensor, task: TaskLoss, groups: Tensor, gather: Layer
    ) -> Tensor:
        """Return the loss for any hull. `groups` are of the texts of all processes, which `gather` collects."""

        def adversarial_loss(clean: Tensor, logits: Tensor, weights: Tensor, contrast: bool) -> Tensor:
            features = hull(weights)
            loss = self.beta * kl_divergence(logits, head(features))
            if contrast:
                loss = loss + contrastive_loss(torch.cat([clean, gather(features)]), groups.repeat(2), self.tau)
            return loss

        features = hull(None)
        clean, logits = gather(features), head(features)
        worst = worst_mixture(
            lambda weights: adversarial_loss(clean.detach(), logits.detach(), weights, self.searches_by_contrast),
            start,
            self.inner_steps,
        )
        return task(logits) + adversarial_loss(clean, logits, worst, True)


class Scl(Ascl):
    """ASCL whose search raises KL alone."""

    searches_by_contrast = False


class Acl(Ascl):
    """ASCL in which a text's only positive is its adversarial twin."""

    supervised = False


class Cl(Ascl):
    """ASCL with both ablations."""

    supervised = searches_by_contrast = False


def contrastive_loss(features: Tensor, groups: Tensor, tau: float) -> Tensor:
    """Return the mean over texts of -log p(positive), for features [texts, dim]. Texts of one group are positives."""
    z = normalize(features.float(), dim=1)
    itself = torch.eye(len(z), dtype=torch.bool, device=z.device)
    with torch.autocast(z.device.type, enabled=False):  # Dividing by tau would magnify the rounding.
        similarity = z @ z.T / tau
    log_p = similarity.masked_fill(itself, -torch.inf).log_softmax(dim=1)
    positive = (groups[:, None] == groups) & ~itself
    return -(log_p.masked_fill(~positive, 0).sum(dim=1) / positive.sum(dim=1)).mean()


def ascl_loss(
    encode: Layer,
    head: Layer,
    candidates: Tensor,
    allowed: Tensor,
    labels: Tensor,
    *,
    tau: float = 0.1,
    beta: float = 1.0,
    inner_steps: int = 2,
) -> Tensor:
    """Return ASCL's whole loss on one batch, cross-entropy included, for your own model and training loop.

    Args:
        encode: A function from word vectors [texts, positions, dim] to features [texts, features].
        head: A function from those features to logits.
        candidates: Each word's vector and then its synonyms', shaped [texts, positions, k, dim].
        allowed: Which of the candidates are not padding, shaped [texts, positions, k]. The word itself always is.
        labels: Each text's class.
        tau: The temperature of the contrastive loss.
        beta: The weight of the KL term.
        inner_steps: The steps of the search for the worst mixture.

    Returns:
        The loss, as a scalar tensor.

    Example:
        >>> loss = robustemb.ascl_loss(lambda x: lstm(x)[0].mean(dim=1), head, embed(ids), ids > 0, labels)
        >>> loss.backward()
    """
    if not (tau > 0 and beta >= 0 and inner_steps >= 0):
        raise RobustembError(f"tau must be above 0, and beta and inner_steps at least 0, not {tau, beta, inner_steps}.")

    def hull(weights: Tensor | None) -> Tensor:
        if weights is None:
            return encode(candidates[:, :, 0])
        return encode(torch.einsum("tpk,tpkd->tpd", weights, candidates))

    itself = torch.arange(allowed.shape[2], device=allowed.device) == 0  # Padding needs a candidate too.
    start = torch.randn(allowed.shape, device=allowed.device).masked_fill(~(allowed | itself), -torch.inf)
    return Ascl(beta, tau, inner_steps).loss_over(hull, head, start, TaskLoss(labels), labels, nn.Identity())
