"""The two models for sentence pairs."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb.embeddings import Floats
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.intervals import Interval, over_candidates


class Bow(NeuralModel):
    """Bag of words: the sum of each sentence's vectors, and then a feed-forward network."""

    needs_pairs = True

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, 2 * size, classes, dropout)
        self.sentence = nn.Linear(vectors.shape[1], 2 * size)
        self.pair = nn.Linear(6 * size, 2 * size)

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        premise, hypothesis = self.sentence(_sums(vectors, spans)).relu()
        return self.pair(_pair_features(premise, hypothesis)).relu()

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        # The first layer is linear in the words, so each word's own extremes add up to its exact range.
        clean, ends = over_candidates(batch, lambda ids: functional.linear(self.embed(ids), self.sentence.weight))

        def inputs(values: Tensor) -> Tensor:
            sums = _sums(functional.embedding(batch.words, values), batch.spans)
            # The product rises with both factors, since neither is negative.
            return _pair_features(*(sums + self.sentence.bias).relu())

        hidden = ends.around(clean, width).map(inputs).matmul(self.pair.weight.T)
        return self.pair(inputs(clean)).relu(), hidden.map(lambda end: (end + self.pair.bias).relu())


def _sums(values: Tensor, spans: Spans) -> Tensor:
    """Return the sums over the premise and over the hypothesis [2, texts, dim]."""
    return torch.einsum("stp,tpd->std", spans.segment_masks(values.shape[1]).to(values.dtype), values)


def _pair_features(premise: Tensor, hypothesis: Tensor) -> Tensor:
    return torch.cat([premise, hypothesis, premise * hypothesis], dim=1)


class DecomAtt(NeuralModel):
    """Decomposable attention: attend, compare, aggregate (Parikh et al. 2016)."""

    needs_pairs = True

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, size, classes, dropout)
        self.project = nn.Linear(vectors.shape[1], size, bias=False)
        self.attend, self.compare, self.aggregate = (_two_layers(inputs * size, size) for inputs in (1, 2, 2))
        # With this gain, a word starts out attending to similar words in the other sentence.
        for layer in self.project, self.attend[0], self.attend[2]:
            nn.init.orthogonal_(cast(Tensor, layer.weight), gain=2**0.5)

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        sides = spans.segment_masks(vectors.shape[1])
        across = sides[0, :, :, None] & sides[1, :, None]
        across = across | across.mT  # Each word attends only to the words of the other sentence.
        words = self.project(vectors)
        keys = self.attend(words)
        attention = (keys @ keys.mT).masked_fill(~across, -1e4).softmax(dim=2) * across
        compared = self.compare(torch.cat([words, attention @ words], dim=2))
        return self.aggregate(torch.einsum("stp,tpd->tsd", sides.to(compared.dtype), compared).flatten(1))


def _two_layers(inputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, size), nn.ReLU(), nn.Linear(size, size), nn.ReLU())
