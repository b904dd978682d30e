"""The optimizer on a GPU, in torch. The vectors stay there between steps. The same code also runs on the CPU."""

import torch
from torch import Tensor

from robustemb.embeddings import Floats, Ints
from robustemb.refinement.ftml import BETA1, BETA2, EPSILON, Pairs

_CHUNK = 1 << 26  # The largest temporary tensor has this many elements.


class CudaAdam:
    """Does what `CpuAdam` does, on a torch device."""

    def __init__(self, vectors: Floats, num_trainable: int, p: float, device: str) -> None:
        self.vectors = torch.tensor(vectors, device=device)
        self.trainable = self.vectors[:num_trainable]  # This is a view, so a step changes `vectors` too.
        self.momentum = torch.zeros_like(self.trainable)
        self.variance = torch.zeros_like(self.trainable[:, :1])
        self.p = p
        self.device = device

    def step(self, pairs: Pairs, rate: float) -> None:
        gradient = self._gradient(pairs)[: len(self.trainable)]
        self.momentum.lerp_(gradient, 1 - BETA1)
        self.variance.lerp_(gradient.square().mean(dim=1, keepdim=True), 1 - BETA2)
        self.trainable.addcdiv_(self.momentum, self.variance.sqrt() + EPSILON, value=-rate)

    def nearest(self, rows: Ints, k: int) -> Ints:
        trainable = self.trainable
        squared_norms = trainable.square().sum(dim=1)
        neighbors = []
        for chunk in torch.tensor(rows, device=self.device).split(max(1, _CHUNK // len(trainable))):
            # These are the squared distances less the query's own squared norm, which does not change their order.
            scores = torch.addmm(squared_norms, trainable[chunk], trainable.T, alpha=-2)
            neighbors.append(scores.topk(min(k, len(trainable)), largest=False).indices)
        return torch.cat(neighbors).cpu().numpy()

    def result(self) -> Floats:
        return self.vectors.cpu().numpy()

    def _gradient(self, pairs: Pairs) -> Tensor:
        p = self.p
        gradient = torch.zeros_like(self.vectors)
        columns = [torch.tensor(column, device=self.device).split(_CHUNK // gradient.shape[1]) for column in pairs]
        for a, b, weight, cap in zip(*columns, strict=True):
            gap = self.vectors[a] - self.vectors[b]
            distance = torch.linalg.vector_norm(gap, p, dim=1)
            slope = torch.where((distance > 0) & (distance < cap), weight / distance ** (p - 1), 0)
            pull = (gap if p == 2 else gap.sign() * gap.abs() ** (p - 1)) * slope[:, None]
            # On CUDA, index_put_ sorts. index_add_ would race, and give another file for the same seed.
            gradient.index_put_((a,), pull, accumulate=True)
            gradient.index_put_((b,), pull.neg_(), accumulate=True)
        return gradient
