"""Kim's CNN: filters of widths 3, 4 and 5, max-pooling, dropout and a linear layer."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb.embeddings import Floats, Ints
from robustemb.models.neural import windows
from robustemb.models.neural.base import Hull, NeuralModel
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.intervals import Interval, over_candidates
from robustemb.models.neural.projection import Projection
from robustemb.models.neural.rereading import Reader
from robustemb.models.neural.windows import MARGIN, TAPS, WIDTHS


class PlainCnn(NeuralModel):
    """The CNN in plain PyTorch. It runs on a GPU, and is the truth that the shortcuts are tested against."""

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, len(WIDTHS) * size, classes, dropout)
        reach = (max(WIDTHS) * vectors.shape[1]) ** -0.5
        self.taps = nn.Parameter(torch.empty(TAPS, size, vectors.shape[1]).uniform_(-reach, reach))
        self.bias = nn.Parameter(torch.zeros(len(WIDTHS), size))

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        # Windows reach over the end of a text, but a perturbation of the padding must not count.
        vectors = vectors * spans.real(vectors.shape[1])[..., None]
        sums = (functional.conv1d(vectors.mT, t.permute(1, 2, 0), padding=len(t) - 1) for t in self.taps.split(WIDTHS))
        return self._pool(sums, spans.lengths)

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        # A window's words vary independently, so its extreme is the sum of each tap's extreme.
        words, ends = over_candidates(batch, lambda rows: functional.linear(self.embed(rows), self.taps.flatten(0, 1)))

        def pooled(entries: Tensor) -> Tensor:
            taps = entries.unflatten(1, (TAPS, -1))[batch.words].permute(
                2, 0, 3, 1
            )  # [taps, texts, filters, positions]
            shifted = (
                [functional.pad(tap, (len(p) - 1 - j, j)) for j, tap in enumerate(p)] for p in taps.split(WIDTHS)
            )
            return self._pool((torch.stack(each).sum(dim=0) for each in shifted), batch.lengths)

        clean = pooled(words)
        return clean, ends.map(pooled).around(clean, width)

    def activate(self, tops: Tensor) -> Tensor:
        """Features from each filter's highest window [texts, widths, filters]."""
        return (tops + self.bias).relu().flatten(1)

    def _pool(self, sums: Iterable[Tensor], lengths: Tensor) -> Tensor:
        """From each width's windows [texts, filters, windows], leaving out those that hold only padding."""
        tops = []
        for width, values in zip(WIDTHS, sums, strict=True):
            padding = torch.arange(values.shape[2], device=values.device) >= lengths[:, None, None] + width - 1
            tops.append(values.masked_fill(padding, -torch.inf).max(dim=2).values)
        return self.activate(torch.stack(tops, dim=1))


class Cnn(PlainCnn):
    """The same model, by shortcuts while it is on the CPU."""

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        if vectors.is_cuda:
            return super().encode(vectors, spans)
        real = spans.real(vectors.shape[1])
        own_rows = real.flatten().cumsum(0).view_as(real) * real
        projection = Projection(functional.pad(vectors[real], (0, 0, 1, 0)), self.taps)
        return self.activate(projection.pooled(own_rows[..., None], spans.lengths))

    def features(self, rows: Tensor, spans: Spans) -> Tensor:
        if rows.is_cuda:
            return super().features(rows, spans)
        vectors, words = self.distinct(rows)
        return self.activate(Projection(vectors, self.taps).pooled(words[..., None], spans.lengths))

    def hull(self, batch: Batch) -> Hull:
        if batch.words.is_cuda:
            return super().hull(batch)
        vectors, candidates = self.distinct(batch.candidates)
        projection, words = Projection(vectors, self.taps), candidates[batch.words]
        return lambda weights: self.activate(
            projection.pooled(words[..., :1] if weights is None else words, batch.lengths, weights)
        )

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        if batch.words.is_cuda:
            return super().bounds(batch, width)
        vectors, candidates = self.distinct(batch.candidates)
        loose = batch.distinct[:, 1:].any(dim=1)  # the other words are their own bounds
        projection, count = Projection(vectors, self.taps, candidates[loose]), int(loose.sum())
        rows = candidates[:, 0].repeat(3, 1)
        rows[1:, loose] = len(vectors) + torch.arange(2 * count).view(2, count)
        # A text's three readings follow each other, while most of its rows are in the processor's cache.
        words = rows[:, batch.words].transpose(0, 1).flatten(0, 1)
        features = self.activate(projection.pooled(words[..., None], batch.lengths.repeat_interleave(3)))
        clean, low, high = features[0::3], features[1::3], features[2::3]
        return clean, Interval(low, high).around(clean, width)

    def reader(self, rows: Ints, premise: int) -> Reader:
        return super().reader(rows, premise) if self.taps.is_cuda else _ProjectedReader(self, rows)

    def distinct(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors of the distinct rows, blank first, and where each of `rows` is among them."""
        used = torch.zeros(self.embedding.num_embeddings, dtype=torch.bool).index_fill_(0, rows.flatten(), True)
        used[0] = True
        found = torch.from_numpy(np.flatnonzero(used))
        places = torch.empty(len(used), dtype=torch.int64).index_copy_(0, found, torch.arange(len(found)))
        return self.embed(found), places[rows]


class _ProjectedReader(Reader):
    model: Cnn

    def __init__(self, model: Cnn, rows: Ints) -> None:
        vectors, local = model.distinct(torch.from_numpy(rows))
        super().__init__(model, local.numpy(), 0)
        self.table = Projection(vectors, model.taps).table

    def texts(self, texts: Ints) -> Tensor:
        return self._logits(windows.winners(self.table, self._padded(texts), np.full(len(texts), texts.shape[1]))[0])

    def swaps(self, texts: Ints, owners: Ints, positions: Ints, replacements: Ints) -> Tensor:
        order = np.lexsort([positions, owners])
        firsts = owners[order].searchsorted(np.arange(len(texts) + 1))
        swaps = firsts, positions[order] + MARGIN, self.rows[replacements[order]]
        return self._logits(windows.after_swaps(self.table, self._padded(texts), *swaps))[order.argsort()]

    def _padded(self, texts: Ints) -> Ints:
        padded = np.zeros((len(texts), texts.shape[1] + 2 * MARGIN), np.int64)
        padded[:, MARGIN:-MARGIN] = self.rows[texts]
        return padded

    def _logits(self, tops: Floats) -> Tensor:
        return self.model.logits(self.model.activate(torch.from_numpy(tops)))
