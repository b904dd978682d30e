"""The CUDA kernel, in torch. Nothing leaves the GPU between steps, and the same code runs on the CPU."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from robustemb.embeddings import Floats, Ints
from robustemb.refinement.ftml import BETA1, BETA2, EPSILON, Pairs, corrected_rate

_CHUNK = 1 << 26  # The number of elements in the largest temporary tensor.


class CudaKernel:
    """The first `moving` rows move. The rest only pull and push."""

    def __init__(self, vectors: Floats, moving: int, p: float, device: str = "cuda") -> None:
        self.vectors = torch.tensor(vectors, device=device)
        self.mean = torch.zeros_like(self.vectors[:moving])
        self.variance = torch.zeros_like(self.mean[:, :1])
        self.p, self.steps = p, 0

    def put(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.vectors.device)

    def step(self, terms: Sequence[Pairs], rate: float) -> None:
        self.steps += 1
        gradient = self._gradient(Pairs(*map(torch.cat, zip(*terms, strict=True))))[: len(self.mean)]
        self.mean.lerp_(gradient, 1 - BETA1)
        self.variance.lerp_(gradient.square().mean(dim=1, keepdim=True), 1 - BETA2)
        moving = self.vectors[: len(self.mean)]
        moving.addcdiv_(self.mean, self.variance.sqrt() + EPSILON, value=-corrected_rate(rate, self.steps))

    def nearest(self, rows: Ints, k: int) -> Ints:
        moving = self.vectors[: len(self.mean)]
        squares = moving.square().sum(dim=1)
        found = [
            torch.addmm(squares, moving[chunk], moving.T, alpha=-2).topk(min(k, len(moving)), largest=False).indices
            for chunk in self.put(rows).split(max(1, _CHUNK // len(moving)))
        ]
        return torch.cat(found).cpu().numpy()

    def result(self) -> Floats:
        return self.vectors.cpu().numpy()

    def _gradient(self, pairs: Pairs) -> Tensor:
        gradient, p = torch.zeros_like(self.vectors), self.p
        for a, b, weight, cap in zip(*(column.split(_CHUNK // gradient.shape[1]) for column in pairs), strict=True):
            gap = self.vectors[a] - self.vectors[b]
            distance = torch.linalg.vector_norm(gap, p, dim=1)
            slope = torch.where((distance > 0) & (distance < cap), weight / distance ** (p - 1), 0)
            pull = (gap if p == 2 else gap.sign() * gap.abs() ** (p - 1)) * slope[:, None]
            # On CUDA this sorts, where index_add_ would race and give another file for the same seed.
            gradient.index_put_((a,), pull, accumulate=True)
            gradient.index_put_((b,), pull.neg_(), accumulate=True)
        return gradient
