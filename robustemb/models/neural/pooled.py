"""The torch side of the models in layers.py, and the pooled model."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb.embeddings import Floats
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.intervals import Interval, over_candidates
from robustemb.models.neural.layers import PooledLayers, PoolingLayers


class PoolingModel(PoolingLayers, NeuralModel):
    """Runs `project` and `pool` on padded batches in torch, which gives the features and their exact bounds."""

    xp = torch
    relu = staticmethod(torch.relu)

    @property
    def weights(self) -> dict[str, Tensor]:
        return dict(self.named_parameters())

    def mask(self, values: Tensor, counts: Tensor, fill: float) -> Tensor:
        is_padding = torch.arange(values.shape[1], device=self.device) >= counts
        return values.masked_fill(is_padding[..., None], fill)

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        padded = functional.pad(vectors, (0, 0, self.margin, self.margin))
        return self.pool(self.project(padded), spans.lengths[:, None])

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        clean, extremes = over_candidates(batch, lambda token_ids: self.project(self.embed(token_ids)))
        words = functional.pad(batch.words, (self.margin, self.margin))

        def features(projections: Tensor) -> Tensor:
            return self.pool(functional.embedding(words, projections), batch.lengths[:, None])

        return features(clean), extremes.around(clean, width).map(features)


class Pooled(PooledLayers, PoolingModel):
    """A layer of `size` units on each word. It ignores word order, and so learns a class from few texts."""

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, 2 * size, classes, dropout)
        self.word = nn.Linear(vectors.shape[1], size)
