"""The CNN's shortcut on the CPU: project each distinct word once, and let only the winning windows carry a gradient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from robustemb.models import windows
from robustemb.models.windows import MARGIN


class Projection:
    """Vectors [rows, dim] under every tap [taps, filters, dim]. Row 0 must be the blank."""

    def __init__(self, vectors: Tensor, taps: Tensor) -> None:
        self.vectors, self.taps = vectors, taps
        with torch.no_grad():
            self.table = functional.linear(vectors, taps.flatten(0, 1)).unflatten(1, taps.shape[:2]).numpy()

    def pooled(self, words: Tensor, lengths: Tensor, weights: Tensor | None = None) -> Tensor:
        """Each filter's highest window [texts, widths, filters], over `words` [texts, positions, k] mixed by weight."""
        return self._pool(self.table, None, words, lengths, weights)

    def pooled_extreme(self, words: Tensor, lengths: Tensor, candidates: Tensor, sign: int) -> Tensor:
        """The same where every tap sees the highest (`sign` 1) or lowest (-1) of the word's candidates."""
        table, sources = windows.extremes(self.table, candidates.numpy(), np.float32(sign))
        return self._pool(table, sources, words, lengths, None)

    def _pool(self, table: Any, sources: Any, words: Tensor, lengths: Tensor, weights: Tensor | None) -> Tensor:
        margins = 0, 0, MARGIN, MARGIN
        weights = functional.pad(torch.ones(words.shape) if weights is None else weights, margins)
        model = (self.vectors.detach(), self.taps.detach()) if weights.requires_grad else (self.vectors, self.taps)
        return _Pool.apply(*model, weights, table, sources, functional.pad(words, margins).numpy(), lengths.numpy())


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, taps: Tensor, weights: Tensor, *arrays: Any) -> Tensor:
        ctx.table, ctx.sources, ctx.words, ctx.lengths = arrays
        ctx.save_for_backward(vectors, taps, weights)
        mixed = ctx.words, weights.detach().numpy(), ctx.lengths
        tops, ctx.starts, ctx.windows = windows.winners(ctx.table, *mixed, keep=ctx.needs_input_grad[2])
        return torch.from_numpy(tops)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        vectors, taps, weights = (tensor.detach().numpy() for tensor in ctx.saved_tensors)
        for_vectors, _, for_weights = ctx.needs_input_grad[:3]
        won = ctx.starts, upstream.contiguous().numpy()
        if for_weights:
            by_weights = windows.mixture_gradient(ctx.table, ctx.words, ctx.lengths, ctx.windows, won[1])
            return None, None, torch.from_numpy(by_weights), *[None] * 4
        by_vectors, by_taps = windows.model_gradients(vectors, taps, ctx.words, weights, ctx.sources, *won, for_vectors)
        return torch.from_numpy(by_vectors) if for_vectors else None, torch.from_numpy(by_taps), *[None] * 5
