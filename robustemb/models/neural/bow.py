"""Bag of words for sentence pairs: the sum of each sentence's vectors, then a feed-forward network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb.embeddings import Floats
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.intervals import Interval, over_candidates


class Bow(NeuralModel):
    needs_pairs = True

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, 2 * size, classes, dropout)
        self.sentence = nn.Linear(vectors.shape[1], 2 * size)
        self.pair = nn.Linear(6 * size, 2 * size)

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        premise, hypothesis = self.sentence(_sums(vectors, spans)).relu()
        return self.pair(_side_by_side(premise, hypothesis)).relu()

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        # The first layer is linear in the words, so each word's own extremes add up to its exact range.
        clean, ends = over_candidates(batch, lambda rows: functional.linear(self.embed(rows), self.sentence.weight))

        def inputs(values: Tensor) -> Tensor:
            sums = _sums(functional.embedding(batch.words, values), batch.spans)
            return _side_by_side(*(sums + self.sentence.bias).relu())  # rises with its inputs, which are not negative

        hidden = ends.around(clean, width).map(inputs).matmul(self.pair.weight.T)
        return self.pair(inputs(clean)).relu(), hidden.map(lambda end: (end + self.pair.bias).relu())


def _sums(values: Tensor, spans: Spans) -> Tensor:
    """Over the premise, and over the hypothesis [2, texts, dim]."""
    return torch.einsum("stp,tpd->std", spans.sides(values.shape[1]).to(values.dtype), values)


def _side_by_side(premise: Tensor, hypothesis: Tensor) -> Tensor:
    return torch.cat([premise, hypothesis, premise * hypothesis], dim=1)
