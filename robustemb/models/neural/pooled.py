"""One layer on each word alone, and then the highest and the sum of each unit over the text.

It knows no word order, so it learns a class from few texts, and the bounds on its features are exact.
"""

from torch import Tensor, cat, nn
from torch.nn import functional

from robustemb.embeddings import Floats
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.intervals import Interval, over_candidates


class Pooled(NeuralModel):
    """A layer of `size` units on each word, with max-pooling and sum-pooling."""

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, 2 * size, classes, dropout)
        self.word = nn.Linear(vectors.shape[1], size)

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        return _pool(self.word(vectors).relu(), spans)

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        clean, ends = over_candidates(batch, lambda ids: self.word(self.embed(ids)).relu())

        def pooled(units: Tensor) -> Tensor:
            return _pool(functional.embedding(batch.words, units), batch.spans)

        return pooled(clean), ends.around(clean, width).map(pooled)


def _pool(units: Tensor, spans: Spans) -> Tensor:
    """The sum is divided by the root of the length, which keeps its spread the same in short texts and long."""
    units = units * spans.mask(units.shape[1])[..., None]
    return cat([units.amax(dim=1), units.sum(dim=1) / spans.lengths[:, None].clamp(min=1) ** 0.5], dim=1)
