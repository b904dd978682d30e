"""Decomposable attention for sentence pairs: attend, compare, aggregate (Parikh et al. 2016)."""

from typing import cast

import torch
from torch import Tensor, nn

from robustemb.embeddings import Floats
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Spans


class DecomAtt(NeuralModel):
    needs_pairs = True

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, size, classes, dropout)
        self.project = nn.Linear(vectors.shape[1], size, bias=False)
        self.attend, self.compare, self.aggregate = (_two_layers(n * size, size) for n in (1, 2, 2))
        # Scaled so that a word starts out attending to its like in the other sentence.
        for layer in self.project, self.attend[0], self.attend[2]:
            nn.init.orthogonal_(cast(Tensor, layer.weight), gain=2**0.5)

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        sides = spans.sides(vectors.shape[1])
        across = sides[0, :, :, None] & sides[1, :, None]
        across = across | across.mT  # [texts, positions, positions]: each word looks at the other sentence
        words = self.project(vectors)
        keys = self.attend(words)
        attention = (keys @ keys.mT).masked_fill(~across, -1e4).softmax(dim=2) * across
        compared = self.compare(torch.cat([words, attention @ words], dim=2))
        return self.aggregate(torch.einsum("stp,tpd->tsd", sides.to(compared.dtype), compared).flatten(1))


def _two_layers(inputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, size), nn.ReLU(), nn.Linear(size, size), nn.ReLU())
