"""Fast triplet metric learning during task training (Yang, Wang and He 2022)."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from robustemb.defenses.base import Defense, TaskLoss
from robustemb.embeddings.geometry import typical_distance
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch
from robustemb.models.word_level import PAD_ID
from robustemb.synonyms.table import words_of
from robustemb.text import is_word
from robustemb.threats import Synonyms

MARGIN_SHARE = 0.65  # This share of the distance between random words is the paper's alpha of 6 in 300-d GloVe.
NEGATIVES = 8  # Each word is pushed away from this many random words.
_POOL = 256  # A batch draws its negatives from this many words, so that the optimizer updates few rows.


@dataclass
class Ftml(Defense):
    """Cross-entropy, and `beta` times a triplet loss whose margin `alpha` by default follows the vectors' scale."""

    beta: float
    alpha: float | None

    refines = True

    def prepare(self, model: NeuralModel, threat: Synonyms, counts: Counter[str]) -> None:
        vectors = model.embedding.weight.detach().cpu().numpy()
        self._margin = self.alpha or MARGIN_SHARE * typical_distance(vectors)
        model.add_words(sorted(filter(is_word, words_of(threat.table))))
        model.embedding.requires_grad_()

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        return super().loss(model, batch, task, progress) + self.beta * self.triplets(model, batch.global_batch)

    def triplets(self, model: NeuralModel, batch: Batch) -> Tensor:
        """Return the mean triplet loss over the words of the batch. A word without synonyms adds nothing."""
        related = batch.candidate_mask & (batch.candidates != PAD_ID)
        anchors = (related[:, 0] & related[:, 1:].any(dim=1)).nonzero()[:, 0]
        candidates, related = batch.candidates[anchors], related[anchors, 1:]
        random = batch.generator()
        pool = anchors.new_empty(_POOL).random_(1, model.embedding.num_embeddings, generator=random)
        drawn = anchors.new_empty(len(anchors), NEGATIVES).random_(_POOL, generator=random)
        unrelated = (pool[drawn, None] != candidates[:, None]).all(dim=2)

        owners = related.nonzero()[:, 0]
        rows, inverse = torch.cat([candidates[:, 0], candidates[:, 1:][related], pool]).unique(return_inverse=True)
        words, synonyms, negatives = (
            model.lookup(rows).index_select(0, inverse).split([len(anchors), len(owners), _POOL])
        )
        distances = torch.linalg.vector_norm(words.index_select(0, owners) - synonyms, dim=1)
        near = torch.full(related.shape, torch.nan, device=distances.device).masked_scatter(related, distances)
        far = torch.cdist(words, negatives).gather(1, drawn).where(unrelated, self._margin)

        counts = batch.words.flatten().bincount(minlength=len(batch.candidates))[anchors]
        return (counts * triplet_loss(near, far, self._margin)).sum() / batch.lengths.sum().clamp(min=1)


def triplet_loss(near: Tensor, far: Tensor, margin: float) -> Tensor:
    """Return each word's loss, from its distances to synonyms [words, k] (NaN for none) and negatives [words, n]."""
    return near.nanmean(dim=1) - far.clamp(max=margin).mean(dim=1) + margin
