"""The cnn in torch. On the CPU it runs on the numba kernels of windows.py."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb.embeddings import Floats
from robustemb.models.neural import windows
from robustemb.models.neural.base import Hull
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.intervals import Interval
from robustemb.models.neural.layers import MARGIN, TAPS, WIDTHS, CnnLayers
from robustemb.models.neural.pooled import PoolingModel

_GRADIENT_THREADS = 2  # Each thread that adds to the vectors' gradient needs a copy of it.


class PlainCnn(CnnLayers, PoolingModel):
    """The cnn in plain PyTorch. It runs on a GPU, and the kernels are tested against it."""

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, len(WIDTHS) * size, classes, dropout)
        limit = (max(WIDTHS) * vectors.shape[1]) ** -0.5
        self.taps = nn.Parameter(torch.empty(TAPS, size, vectors.shape[1]).uniform_(-limit, limit))
        self.bias = nn.Parameter(torch.zeros(len(WIDTHS), size))

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        """A convolution gives the windows without holding each position's projection."""
        # Windows reach over the end of a text, but a perturbation of the padding must not count.
        channels = (vectors * spans.mask(vectors.shape[1])[..., None]).mT
        filters = (taps.permute(1, 2, 0) for taps in self.taps.split(WIDTHS))
        sums = (functional.conv1d(channels, weight, padding=weight.shape[2] - 1).mT for weight in filters)
        return self.pool_windows(sums, spans.lengths[:, None])

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        """The bounds are shrunk after the pooling, as the kernels shrink them."""
        clean, bounds = super().bounds(batch)
        return clean, bounds.around(clean, width)


class Cnn(PlainCnn):
    """The same model. On the CPU it projects each distinct word once, and only winning windows carry a gradient."""

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        if vectors.is_cuda:
            return super().encode(vectors, spans)
        is_word = spans.mask(vectors.shape[1])
        table_rows = is_word.flatten().cumsum(0).view_as(is_word) * is_word
        projection = Projection(functional.pad(vectors[is_word], (0, 0, 1, 0)), self.taps)
        return self.activate(projection.pooled(table_rows[..., None], spans.lengths))

    def features(self, token_ids: Tensor, spans: Spans) -> Tensor:
        if token_ids.is_cuda:
            return super().features(token_ids, spans)
        vectors, words = self._embed_distinct(token_ids)
        return self.activate(Projection(vectors, self.taps).pooled(words[..., None], spans.lengths))

    def hull(self, batch: Batch) -> Hull:
        if batch.words.is_cuda:
            return super().hull(batch)
        vectors, candidates = self._embed_distinct(batch.candidates)
        projection = Projection(vectors, self.taps)
        words = candidates[batch.words]
        return lambda weights: self.activate(
            projection.pooled(words[..., :1] if weights is None else words, batch.lengths, weights)
        )

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        if batch.words.is_cuda:
            return super().bounds(batch, width)
        vectors, candidates = self._embed_distinct(batch.candidates)
        is_swappable = batch.candidate_mask[:, 1:].any(dim=1)  # A word without replacements needs no bounds.
        projection = Projection(vectors, self.taps, candidates[is_swappable])
        count = int(is_swappable.sum())
        rows = candidates[:, 0].repeat(3, 1)
        rows[1:, is_swappable] = len(vectors) + torch.arange(2 * count).view(2, count)
        # A text's clean, lowest and highest versions follow each other, so that its rows stay in the processor's cache.
        words = rows[:, batch.words].transpose(0, 1).flatten(0, 1)
        features = self.activate(projection.pooled(words[..., None], batch.lengths.repeat_interleave(3)))
        clean, low, high = features[0::3], features[1::3], features[2::3]
        return clean, Interval(low, high).around(clean, width)

    def _embed_distinct(self, token_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return the vectors of the distinct token ids, the blank's first, and where each id is among them."""
        distinct, inverse = functional.pad(token_ids.flatten(), (1, 0)).unique(return_inverse=True)
        return self.embed(distinct), inverse[1:].view_as(token_ids)


class Projection:
    """The products of vectors [rows, dim] with every tap [taps, filters, dim]. Row 0 must be the blank.

    If `candidates` [words, k] are given, the table has two more rows for each of those words. They hold the lowest and
    the highest product among its candidates.
    """

    def __init__(self, vectors: Tensor, taps: Tensor, candidates: Tensor | None = None) -> None:
        self.vectors, self.taps = vectors, taps
        bounded = np.empty((0, 1), np.int64) if candidates is None else candidates.numpy()
        table = torch.empty(len(vectors) + 2 * len(bounded), *taps.shape[:2])
        torch.mm(vectors.detach(), taps.detach().flatten(0, 1).T, out=table[: len(vectors)].flatten(1))
        self.table = table.numpy()
        self.sources = windows.extremes(self.table, bounded)

    def pooled(self, words: Tensor, lengths: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return each filter's highest window [texts, widths, filters], for a mix of `words` [texts, positions, k]."""
        margins = 0, 0, MARGIN, MARGIN
        weights = functional.pad(torch.ones(words.shape) if weights is None else weights, margins).contiguous()
        model = (self.vectors.detach(), self.taps.detach()) if weights.requires_grad else (self.vectors, self.taps)
        return _Pool.apply(*model, weights, self, functional.pad(words, margins).contiguous().numpy(), lengths.numpy())


class _Pool(torch.autograd.Function):
    """Max-pooling over projected words, by the numba kernels. Only the winning windows carry a gradient."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, taps: Tensor, weights: Tensor, *others: Any) -> Tensor:
        ctx.projection, ctx.words, lengths = others
        ctx.save_for_backward(vectors, taps, weights)
        tops, ctx.starts = windows.winners(ctx.projection.table, ctx.words, lengths, weights.detach().numpy())
        return torch.from_numpy(tops)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        vectors, taps, weights = (tensor.detach().numpy() for tensor in ctx.saved_tensors)
        needs_vectors, _, needs_weights = ctx.needs_input_grad[:3]
        winners = ctx.starts, upstream.contiguous().numpy()
        if needs_weights:
            weight_grad = np.zeros_like(weights)
            if weights.shape[2] > 1:
                windows.mixture_gradient(ctx.projection.table, ctx.words, *winners, weight_grad)
            return None, None, torch.from_numpy(weight_grad), None, None, None
        threads, rows = (_GRADIENT_THREADS, len(vectors)) if needs_vectors else (taps.shape[1], 0)
        vector_grad, tap_grad = np.zeros((threads, rows, vectors.shape[1]), np.float32), np.zeros_like(taps)
        windows.model_gradients(
            vectors, taps, ctx.words, weights, ctx.projection.sources, *winners, vector_grad, tap_grad
        )
        return (
            torch.from_numpy(vector_grad.sum(axis=0)) if needs_vectors else None,
            torch.from_numpy(tap_grad),
            *[None] * 4,
        )
