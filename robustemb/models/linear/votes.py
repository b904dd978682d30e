"""Each word casts a vote between -1 and 1 for each class, and the votes are added up.

No word can pull harder than that, whichever it is, so a wide margin proves the answer with no list of words.
"""

import math
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from robustemb.embeddings import Floats, Ints
from robustemb.models.neural.base import ModelConfig, NeuralModel, Origin, holds
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.batcher import Batcher
from robustemb.models.neural.rereading import Reader
from robustemb.models.vocabulary import PAD_ID, Vocabulary
from robustemb.text.preprocessor import WHOLE
from robustemb.text.tokenizer import CONTEXTUAL

SPREAD = 2.0  # the most that one word adds to a class's lead over another


class Votes(NeuralModel):
    """A word's vector is its votes. `output` only scales their sums, and adds a bias."""

    needs_vectors = False
    defenses: ClassVar = ("margin", "ibp", "standard")
    defaults: ClassVar = {
        "epochs": 8,
        "batch_size": 128,
        "rate": 0.05,
        "dropout": 0.0,
        "fine_tune": True,
        "max_tokens": WHOLE,
        "keep_words": 10_000,
        "own_words": True,
    }
    bounds_free_edits = True
    batch_size = 256
    positions = 1 << 20
    l2_penalty: ClassVar[float] = 0.01  # of the penalty on the squared votes, against the loss summed over texts

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, classes, classes, 0.0)
        self.embedding.sparse = False  # the penalty moves every row
        self.output.weight.requires_grad_(False)
        self._costs: Tensor | float = 0.0

    @classmethod
    def create(cls, origin: Origin, design: ModelConfig) -> Self:
        common = (word.lower() for word in origin.vectors.words[: origin.commonest]) if origin.vectors else ()
        words = dict.fromkeys([*origin.own, *common])
        # One edit must take away one vote and add one, so a token that can come and go with its neighbour has none.
        vocabulary = Vocabulary({word: PAD_ID if word in CONTEXTUAL else n + 1 for n, word in enumerate(words)})
        model = cls(np.zeros((len(words) + 1, len(design.labels)), np.float32), 0, len(design.labels), 0.0)
        model.vocabulary = vocabulary
        return model

    @torch.no_grad()
    def init_from_data(self, data: Batcher, training: Ints) -> None:
        self.output.weight.copy_(self._scale(data, training) * torch.eye(self.output.out_features))
        self.output.bias.zero_()
        self._costs = self.l2_penalty / len(training)

    def _scale(self, data: Batcher, training: Ints) -> float:
        """Small enough against free edits that many votes reach their limit, so that no word is worth much more."""
        return (1.2 if data.edit_budget.edits else 4.0) / math.sqrt(1 + data.corpus.lengths[training].mean())

    def penalty(self) -> Tensor:
        return (self._costs * self.embedding.weight.square()).sum()

    @torch.no_grad()
    def constrain(self) -> None:
        self.embedding.weight.clamp_(-1, 1)

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        return vectors.sum(dim=1, dtype=torch.float64).float()  # exact enough for the longest text

    def worst_case(self, batch: Batch, targets: Tensor, width: float = 1) -> tuple[Tensor, Tensor]:
        clean = self(batch)
        worst = self._worst_after(batch, torch.tensor([batch.edit_budget.edits], device=self.device))[0]
        return clean, (clean - clean.gather(1, batch.labels[:, None])).lerp(worst, width)

    def radius(self, batch: Batch) -> Tensor:
        most = batch.words.shape[1] + math.ceil(2 * self.output.bias.abs().max() / self.output.weight[0, 0])
        worst = self._worst_after(batch, torch.arange(most + 1, device=self.device))
        return holds(worst, batch.labels).sum(dim=0) - 1

    def _worst_after(self, batch: Batch, edits: Tensor) -> Tensor:
        """By how much each class could beat the true one, after each number of free edits [edits, texts, classes]."""
        added = SPREAD * batch.edit_budget.words_per_edit * edits[:, None, None]
        lead = self.output.weight[0, 0] * (most_after_removing(self._leads(batch), batch, edits) + added)
        lead = lead + self.output.bias - self.output.bias[batch.labels, None]
        return lead.masked_fill(functional.one_hot(batch.labels, lead.shape[2]).bool(), 0)

    def _leads(self, batch: Batch) -> Tensor:
        """The most that each position can give each class over the true one [texts, positions, classes]."""
        classes = self.output.out_features
        pairs, at = (batch.words * classes + batch.labels[:, None]).unique(return_inverse=True)  # of word and label
        owners, columns = batch.distinct[pairs // classes].nonzero(as_tuple=True)
        rows, labels = batch.candidates[pairs[owners] // classes, columns], pairs[owners, None] % classes

        def leads(of: Tensor | slice) -> Tensor:
            votes = self.embed(rows[of])
            return votes - votes.gather(1, labels[of])

        with torch.no_grad():  # a typo in a synonym can lead to hundreds of words, and only the worst need a gradient
            every = leads(slice(None))
            worst = (every == highest(every, owners, len(pairs))[owners]).scatter(1, labels, False).any(dim=1)
        return functional.embedding(at, highest(leads(worst), owners[worst], len(pairs)))

    def reader(self, rows: Ints, premise: int) -> Reader:
        return _CountingReader(self, rows, premise)


def highest(values: Tensor, owners: Tensor, count: int) -> Tensor:
    """For each of `count` owners, the highest of its values [values, columns]."""
    unset = values.new_full((count, values.shape[1]), torch.nan)  # a number that tied would take half the gradient
    return unset.scatter_reduce(0, owners[:, None].expand_as(values), values, "amax", include_self=False)


def most_after_removing(values: Tensor, batch: Batch, edits: Tensor) -> Tensor:
    """The sum of values [texts, positions, columns] without the lowest, for each number of `edits` [edits, ...]."""
    attacked = batch.spans.sides(values.shape[1])[1, ..., None]
    most = min(int(edits.max()), values.shape[1])
    gains = functional.pad(((-values).relu() * attacked).topk(most, dim=1).values.double().cumsum(dim=1), (0, 0, 1, 0))
    return (values.sum(dim=1, dtype=torch.float64) + gains[:, edits.clamp(max=most)].transpose(0, 1)).float()


class _CountingReader(Reader):
    def swaps(self, texts: Ints, owners: Ints, positions: Ints, replacements: Ints) -> Tensor:
        votes = self.model.embed(torch.from_numpy(self.rows).to(self.model.device))
        return self.model.logits(
            votes[texts].sum(dim=1)[owners] - votes[texts[owners, positions]] + votes[replacements]
        )
