"""A weight for each word, and for each pair of neighbours, added up over the whole text.

Of the vectors it takes only which words are fused. Its worst case under swaps is exact.
"""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb._utils.stored import Json
from robustemb.embeddings import Floats, Ints
from robustemb.models.linear import viterbi
from robustemb.models.linear.word_pairs import PAIRS, SHIFT, commonest, log_count_ratios, pair_keys, places_of
from robustemb.models.neural.base import ModelConfig, NeuralModel, Origin
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.batcher import Batcher
from robustemb.models.neural.rereading import Reader
from robustemb.models.vocabulary import PAD_ID, Vocabulary
from robustemb.text.preprocessor import WHOLE

_SCALE = 4.0  # of the logits, so that the weights and the bias can learn at one rate
_L2_PENALTY = 1.5  # of the penalty on the squared weights, against the loss summed over texts
_LEAST_RATIO = 0.1
_MOST_WEIGHTS = 1 << 22  # of pairs. With many classes, the rarest go without


class Bigrams(NeuralModel):
    """`embedding` has a row of weights for each word, and then for each of the `pairs`."""

    defenses: ClassVar = ("ibp", "margin", "standard")
    defaults: ClassVar = {
        "epochs": 8,
        "batch_size": 256,
        "rate": 0.01,
        "dropout": 0.0,
        "word_dropout": 0.3,
        "fine_tune": True,
        "max_tokens": WHOLE,
        "keep_words": 10_000,
        "own_words": True,
    }
    converges = fuses_rows = True
    batch_size = 256
    positions = 1 << 20

    pairs: Tensor  # their keys, sorted

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, classes, classes, 0.0)
        self.embedding.sparse = False  # the penalty moves every row
        self.output.weight.requires_grad_(False)
        self.register_buffer(PAIRS, torch.zeros(size, dtype=torch.int64))
        self._costs: Tensor | float = 0.0

    @classmethod
    def create(cls, origin: Origin, design: ModelConfig) -> Self:
        assert origin.vectors is not None
        vocabulary, matrix = Vocabulary.select(origin.vectors, origin.needed, origin.commonest)
        rows = len(vocabulary.extend(origin.own, matrix[:, :1], 0))
        model = cls(np.zeros((rows, len(design.labels)), np.float32), 0, len(design.labels), 0.0)
        model.vocabulary = vocabulary
        return model

    @classmethod
    def restore(cls, weights: Mapping[str, Tensor], vocabulary: Json, folder: Path, design: ModelConfig) -> Self:
        return super().restore(weights, vocabulary, folder, design._replace(size=len(weights[PAIRS])))

    @torch.no_grad()
    def init_from_data(self, data: Batcher, training: Ints) -> None:
        """A weight costs less, the more its word or pair tells of the class (Wang and Manning 2012)."""
        words, classes = self.embedding.weight.shape
        texts = [(np.unique(rows), np.unique(pair_keys(rows))) for rows in map(data.rows, training)]
        pairs = commonest(np.concatenate([keys for _, keys in texts]), _MOST_WEIGHTS // classes)
        counts = np.zeros((classes, words + len(pairs)), np.float32)
        for (rows, keys), label in zip(texts, data.labels[training], strict=True):
            counts[label, np.concatenate([rows, words + places_of(keys, pairs)])] += 1
        ratios = torch.from_numpy(log_count_ratios(counts.T)).to(self.device).contiguous()
        self._costs = _L2_PENALTY / len(training) / (ratios.abs() + _LEAST_RATIO) ** 2
        self.pairs = torch.from_numpy(pairs).to(self.device)
        self.embedding = nn.Embedding.from_pretrained(torch.zeros_like(ratios), freeze=False, padding_idx=PAD_ID)
        self.output.weight.copy_(_SCALE * torch.eye(classes))
        self.output.bias.zero_()

    def penalty(self) -> Tensor:
        return (self._costs * self.embedding.weight.square()).sum()

    @torch.no_grad()
    def constrain(self) -> None:
        self.embedding.weight[PAD_ID] = 0

    def sums(self, rows: Tensor) -> Tensor:
        """The sum of each text's weights [texts, classes], in float64, which is exact enough for the longest."""
        keys = rows[:, :-1] << SHIFT | rows[:, 1:]
        places = torch.searchsorted(self.pairs, keys)
        known = functional.pad(self.pairs, (0, 1), value=-1)[places] == keys
        used = torch.cat([rows, (self._words + places) * known], dim=1)
        weights = self.embedding.weight.index_select(0, used.flatten())
        return weights.unflatten(0, used.shape).sum(dim=1, dtype=torch.float64)

    def features(self, rows: Tensor, spans: Spans) -> Tensor:
        return _per_root(self.sums(rows), spans.lengths)

    def worst_case(self, batch: Batch, targets: Tensor, width: float = 1) -> tuple[Tensor, Tensor]:
        clean, weight = self(batch), self.embedding.weight
        texts, rivals, lost, gained = self._worst_changes(batch)
        classes = torch.stack([rivals, batch.labels[texts]])
        (to_rival, to_own), (from_rival, from_own) = weight[torch.stack([gained, lost])[:, None], classes].double()
        harm = (to_rival - from_rival) - (to_own - from_own)
        sums = harm.new_zeros(clean.shape).index_put((texts, rivals), harm, accumulate=True)
        added = _per_root(sums, batch.lengths) * self.output.weight[0, 0]
        return clean, clean - clean.gather(1, batch.labels[:, None]) + width * added

    def _worst_changes(self, batch: Batch) -> Tensor:
        """The rows that a text loses and gains when it is swapped in favour of a class: text, class, lost, gained."""
        on_cpu, table = batch.to(torch.device("cpu")), self.embedding.weight.detach().cpu().numpy()
        pairs, counts = self.pairs.cpu().numpy(), on_cpu.distinct.sum(dim=1).numpy()
        known = table, pairs, self._firsts, on_cpu.candidates.numpy(), counts
        room, found = np.empty((2 * batch.words.shape[1] * table.shape[1], 3), np.int64), []
        for words, length, label in zip(
            on_cpu.words.numpy(), batch.lengths.tolist(), batch.labels.tolist(), strict=True
        ):
            found.append(room[: viterbi.worst_changes(*known, words[:length], label, room)].copy())
        texts = np.repeat(np.arange(len(found)), list(map(len, found)))
        return torch.from_numpy(np.vstack([texts, np.concatenate(found).T])).to(self.device)

    @property
    def _words(self) -> int:
        return self.embedding.num_embeddings - len(self.pairs)

    @cached_property
    def _firsts(self) -> Ints:
        """Where the pairs that start with each word begin, and where the last end."""
        return self.pairs.cpu().numpy().searchsorted(np.arange(self._words + 1) << SHIFT)

    def reader(self, rows: Ints, premise: int) -> Reader:
        return _NeighbourReader(self, rows, premise)


def _per_root(sums: Tensor, lengths: Tensor) -> Tensor:
    """Over the root of the length, which keeps their spread the same in short texts and long."""
    return (sums / lengths[:, None].clamp(min=1) ** 0.5).float()


class _NeighbourReader(Reader):
    model: Bigrams

    def texts(self, texts: Ints) -> Tensor:
        sums = [self._sums(self.rows[texts[part]]) for part in self._parts(*texts.shape)]
        return self._logits(torch.cat(sums), texts.shape[1])

    def swaps(self, texts: Ints, owners: Ints, positions: Ints, replacements: Ints) -> Tensor:
        padded = np.pad(self.rows[texts], [(0, 0), (1, 1)])
        before = padded[owners[:, None], positions[:, None] + np.arange(3)]
        after = np.column_stack([before[:, 0], self.rows[replacements], before[:, 2]])
        return self._logits(self._sums(padded)[owners] - self._sums(before) + self._sums(after), texts.shape[1])

    def _sums(self, rows: Ints) -> Tensor:
        return self.model.sums(torch.from_numpy(rows).to(self.model.device))

    def _logits(self, sums: Tensor, length: int) -> Tensor:
        return self.model.logits(_per_root(sums, sums.new_full([1], length)))
