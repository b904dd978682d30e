"""Fast triplet metric learning during task training (Yang, Wang and He 2022)."""

import torch
from torch import Tensor

from robustemb.defenses.base import Defense
from robustemb.defenses.hull import withstands_hull
from robustemb.geometry import typical_distance
from robustemb.models import Model
from robustemb.models.batch import BLANK, Batch

MARGIN_SHARE = 0.65  # of the distance between random words: the paper's alpha of 6, for 300-d GloVe
NEGATIVES = 8
_POOL = 256  # the words of a batch draw their negatives from one pool, so that few rows need a step


class Ftml(Defense):
    epochs = 6
    vector_rate = 1.5e-2
    uses_synonyms = True

    def prepare(self, model: Model) -> None:
        vectors = model.embedding.weight.requires_grad_()
        self.margin = self.settings.alpha or MARGIN_SHARE * typical_distance(vectors.detach().cpu().numpy())

    def loss(self, model: Model, batch: Batch, progress: float) -> Tensor:
        return super().loss(model, batch, progress) + self.beta * self.triplets(model, batch)

    def withstands(self, model: Model, batch: Batch) -> Tensor:
        return withstands_hull(model, batch)

    def triplets(self, model: Model, batch: Batch) -> Tensor:
        """The mean of the triplet loss over the words of the batch; one without synonyms adds nothing."""
        related = batch.distinct & (batch.candidates != BLANK)
        anchors = (related[:, 0] & related[:, 1:].any(dim=1)).nonzero()[:, 0]
        candidates, related = batch.candidates[anchors], related[anchors, 1:]
        pool = torch.randint(1, model.embedding.num_embeddings, (_POOL,), device=anchors.device)
        drawn = torch.randint(_POOL, (len(anchors), NEGATIVES), device=anchors.device)
        unrelated = (pool[drawn, None] != candidates[:, None]).all(dim=2)

        owner = related.nonzero()[:, 0]
        rows, at = torch.cat([candidates[:, 0], candidates[:, 1:][related], pool]).unique(return_inverse=True)
        words, synonyms, others = model.embedding(rows).index_select(0, at).split([len(anchors), len(owner), _POOL])
        gaps = torch.linalg.vector_norm(words.index_select(0, owner) - synonyms, dim=1)
        near = torch.full(related.shape, torch.nan, device=gaps.device).masked_scatter(related, gaps)
        far = torch.cdist(words, others).gather(1, drawn).where(unrelated, self.margin)

        counts = batch.words.flatten().bincount(minlength=len(batch.candidates))[anchors]
        return (counts * triplet_loss(near, far, self.margin)).sum() / batch.lengths.sum().clamp(min=1)


def triplet_loss(near: Tensor, far: Tensor, margin: float) -> Tensor:
    """Each word's loss, from its distances to synonyms [words, k], NaN for none, and to negatives [words, n]."""
    return near.nanmean(dim=1) - far.clamp(max=margin).mean(dim=1) + margin
