"""Votes in which words can only speak for the target class (after Fleshman et al. 2018).

A text is in that class once its evidence passes a threshold, so nothing that is added can get it out again. Each word
counts once, which keeps long innocent texts below the threshold. The other classes share what is left, by plain votes.
"""

from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from robustemb.embeddings import Floats, Ints
from robustemb.models.linear.votes import Votes, highest, most_after_removing
from robustemb.models.neural.base import ModelConfig, Origin
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.batcher import Batcher
from robustemb.models.neural.rereading import Reader


class Evidence(Votes):
    needs_target = bounds_added_text = True
    defenses: ClassVar = ("ibp", "margin", "standard")
    defaults: ClassVar = Votes.defaults | {"batch_size": 64, "balance": 0.2}
    l2_penalty = 1.0

    target: Tensor  # which class it is [classes]

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, size, classes, dropout)
        self.register_buffer("target", torch.zeros(classes, dtype=torch.bool))

    @classmethod
    def create(cls, origin: Origin, design: ModelConfig) -> Self:
        model = super().create(origin, design)
        model.target[design.target] = True
        return model

    @torch.no_grad()
    def init_from_data(self, data: Batcher, training: Ints) -> None:
        """A vote costs less, the more its word tells of the class (Wang and Manning 2012)."""
        super().init_from_data(data, training)
        inside = self.target.cpu().numpy()[data.labels].astype(int)
        counts = np.ones((2, self.embedding.num_embeddings))
        for index in training:
            counts[inside[index], data.rows(index)] += 1
        without, within = np.log(counts / counts.sum(axis=1, keepdims=True))
        costs = torch.from_numpy((np.abs(within - without) + 0.1) ** -2).to(self.output.weight)
        self._costs = self._costs * self.output.weight[0, 0] ** 2 * torch.where(self.target, costs[:, None], 0.1)
        self.output.bias[self.target] = -3.0

    def _scale(self, data: Batcher, training: Ints) -> float:
        return 1.5 if data.edit_budget.edits else 5.0

    @torch.no_grad()
    def constrain(self) -> None:
        self.embedding.weight.clamp_(self.target.float() - 1, torch.ones_like(self.output.bias))

    def features(self, rows: Tensor, spans: Spans) -> Tensor:
        return self.encode(self.embed(rows) * (_is_first(rows)[..., None] | ~self.target), spans)

    def logits(self, features: Tensor) -> Tensor:
        """The best of the other classes stands at 0."""
        sums = super().logits(features)
        return sums - ~self.target * sums.masked_fill(self.target, -torch.inf).amax(dim=1, keepdim=True)

    def certifies(self, batch: Batch) -> Tensor:
        return super().certifies(batch) & (self.target[batch.labels] | (not batch.edit_budget.adds_text))

    def radius(self, batch: Batch) -> Tensor:
        return super().radius(batch).where(self.target[batch.labels] | (not batch.edit_budget.adds_text), -1)

    def _worst_after(self, batch: Batch, edits: Tensor) -> Tensor:
        scale, bias = self.output.weight[0, 0], self.output.bias[self.target]
        least, most = self._evidence(batch)
        lowest = bias - scale * most_after_removing(-least, batch, edits)
        utmost = bias + scale * (most.sum(dim=1) + batch.edit_budget.words_per_edit * edits[:, None, None])
        several = len(self.target) > 2
        others = super()._worst_after(batch, edits).masked_fill(self.target, 0) if several else 0 * utmost
        outside = others.where(~self.target, utmost + others.amax(dim=2, keepdim=True))
        return outside.where(~self.target[batch.labels, None], -lowest * ~self.target)

    def _evidence(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The least and the most that each position adds [texts, positions, 1], though a word counts only once."""
        places, columns = batch.distinct[batch.words].flatten(0, 1).nonzero(as_tuple=True)
        rows = batch.candidates[batch.words.flatten()[places], columns]
        votes = self.embed(rows)[:, self.target]
        # All the positions of a text that can be read as one row share its vote.
        in_text = places // batch.words.shape[1] * self.embedding.num_embeddings + rows
        _, same, sharers = in_text.unique(return_inverse=True, return_counts=True)
        repeated = (columns == 0) & ~_is_first(batch.words).flatten()[places]
        both = torch.cat([-votes / sharers[same, None], votes * ~repeated[:, None]], dim=1)
        found = highest(both, places, batch.words.numel()).unflatten(0, batch.words.shape)
        return -found[..., :1], found[..., 1:]

    def reader(self, rows: Ints, premise: int) -> Reader:
        return Reader(self, rows, premise)


def _is_first(rows: Tensor) -> Tensor:
    """Which positions [texts, positions] hold what no earlier one of their text does."""
    ordered, order = rows.sort(dim=1, stable=True)
    return torch.empty_like(rows, dtype=torch.bool).scatter(
        1, order, functional.pad(ordered, (1, 0), value=-1).diff() != 0
    )
