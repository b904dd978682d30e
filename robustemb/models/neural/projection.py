"""The CNN's shortcut on the CPU: project each distinct word once, and let only the winning windows carry a gradient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from robustemb.models.neural import windows
from robustemb.models.neural.windows import MARGIN


class Projection:
    """Vectors [rows, dim] under every tap [taps, filters, dim]. Row 0 must be the blank.

    For each of the words whose `candidates` [words, k] are given, the table goes on with a row in which every tap sees
    the lowest of them; and then with one for the highest.
    """

    def __init__(self, vectors: Tensor, taps: Tensor, candidates: Tensor | None = None) -> None:
        self.vectors, self.taps = vectors, taps
        bounded = np.empty((0, 1), np.int64) if candidates is None else candidates.numpy()
        table = torch.empty(len(vectors) + 2 * len(bounded), *taps.shape[:2])
        torch.mm(vectors.detach(), taps.detach().flatten(0, 1).T, out=table[: len(vectors)].flatten(1))
        self.table = table.numpy()
        self.sources = windows.extremes(self.table, bounded)

    def pooled(self, words: Tensor, lengths: Tensor, weights: Tensor | None = None) -> Tensor:
        """Each filter's highest window [texts, widths, filters], over `words` [texts, positions, k] mixed by weight."""
        margins = 0, 0, MARGIN, MARGIN
        weights = functional.pad(torch.ones(words.shape) if weights is None else weights, margins).contiguous()
        model = (self.vectors.detach(), self.taps.detach()) if weights.requires_grad else (self.vectors, self.taps)
        arrays = self.table, self.sources, functional.pad(words, margins).contiguous().numpy(), lengths.numpy()
        return _Pool.apply(*model, weights, *arrays)


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, taps: Tensor, weights: Tensor, *arrays: Any) -> Tensor:
        ctx.table, ctx.sources, ctx.words, ctx.lengths = arrays
        ctx.save_for_backward(vectors, taps, weights)
        if weights.shape[2] == 1:
            tops, ctx.starts = windows.winners(ctx.table, ctx.words.reshape(weights.shape[:2]), ctx.lengths)
        else:
            tops, ctx.starts = windows.mixed_winners(ctx.table, ctx.words, weights.detach().numpy(), ctx.lengths)
        return torch.from_numpy(tops)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        vectors, taps, weights = (tensor.detach().numpy() for tensor in ctx.saved_tensors)
        for_vectors, _, for_weights = ctx.needs_input_grad[:3]
        won = ctx.starts, upstream.contiguous().numpy()
        if for_weights:
            by_weights = windows.mixture_gradient(ctx.table, ctx.words, *won)
            return None, None, torch.from_numpy(by_weights), *[None] * 4
        by_vectors, by_taps = windows.model_gradients(vectors, taps, ctx.words, weights, ctx.sources, *won, for_vectors)
        return torch.from_numpy(by_vectors) if for_vectors else None, torch.from_numpy(by_taps), *[None] * 5
