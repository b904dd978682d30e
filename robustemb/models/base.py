"""What every model offers to defenses and attacks."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb.embeddings import Floats, Ints
from robustemb.models.batch import BLANK, Batch

Hull = Callable[[Tensor | None], Tensor]
SwapScorer = Callable[[Ints, Ints, Ints], Tensor]

_ROUNDING = 1e-3
_POSITIONS = 1 << 15  # in one pass over edited texts


class Model(nn.Module):
    """Word vectors to features, and features to logits. A subclass need only give `encode`."""

    def __init__(self, vectors: Floats, features: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(torch.from_numpy(vectors), padding_idx=BLANK, sparse=True)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(features, classes)
        self.fine_tune = False  # whether the task's gradient reaches the vectors

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def encode(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        """Features [texts, features] from vectors [texts, positions, dim] that are zero past each length."""
        raise NotImplementedError

    def probe(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        """The same features, with the gradient that best guides a search for harmful words."""
        return self.encode(vectors, lengths)

    def embed(self, rows: Tensor) -> Tensor:
        with torch.set_grad_enabled(self.fine_tune and torch.is_grad_enabled()):
            return self.embedding(rows)

    def features(self, rows: Tensor, lengths: Tensor) -> Tensor:
        return self.encode(self.embed(rows), lengths)

    def logits(self, features: Tensor) -> Tensor:
        return self.output(self.dropout(features))

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(self.features(batch.rows, batch.lengths))

    def hull(self, batch: Batch) -> Hull:
        """Features as a function of each word's weights on its candidates [texts, positions, k], or None for no swap.

        When the weights require a gradient, the model's own parameters need not get one.
        """
        rows, candidates = batch.candidates.unique(return_inverse=True)
        vectors, words = self.embed(rows), candidates[batch.words].flatten(0, 1)

        def features(weights: Tensor | None) -> Tensor:
            if weights is None:
                mixed = vectors[words[:, 0]]
            else:
                mixed = functional.embedding_bag(words, vectors, mode="sum", per_sample_weights=weights.flatten(0, 1))
            encode = self.probe if weights is not None and weights.requires_grad else self.encode
            return encode(mixed.unflatten(0, batch.words.shape), batch.lengths)

        return features

    def bounds(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The clean features, and the lowest and highest that any swaps could make each of them."""
        raise NotImplementedError

    @classmethod
    def has_bounds(cls) -> bool:
        return cls.bounds is not Model.bounds

    def worst_logits(self, low: Tensor, high: Tensor, labels: Tensor) -> Tensor:
        """By how much each class could beat the true one [texts, classes], for features within these bounds."""
        weight = self.output.weight - self.output.weight[labels, None]
        bias = self.output.bias - self.output.bias[labels, None]
        return torch.maximum(weight * low[:, None], weight * high[:, None]).sum(dim=2) + bias

    def certifies(self, batch: Batch) -> Tensor:
        """Which texts are right under every combination of swaps, with room to spare for rounding."""
        worst = self.worst_logits(*self.bounds(batch)[1:], batch.labels)
        return worst.scatter(1, batch.labels[:, None], -torch.inf).amax(dim=1) < -_ROUNDING

    def swap_scorer(self, rows: Ints) -> SwapScorer:
        """A function from a text, positions and replacements to the logits after each single swap.

        Text and replacements are indices into `rows`, which a model may prepare once for a whole attack.
        """

        def read(text: Ints, positions: Ints, replacements: Ints) -> Tensor:
            edited = np.tile(np.append(rows[text], BLANK), (len(positions), 1))
            edited[np.arange(len(positions)), positions] = rows[replacements]
            lengths = torch.full((len(edited),), len(text), device=self.device)
            return self.logits(self.features(torch.from_numpy(edited).to(self.device), lengths))

        def score(text: Ints, positions: Ints, replacements: Ints) -> Tensor:
            step = max(1, _POSITIONS // len(text))
            parts = (slice(start, start + step) for start in range(0, len(positions), step))
            return torch.cat([read(text, positions[part], replacements[part]) for part in parts])

        return score
