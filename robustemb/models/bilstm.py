"""One bidirectional LSTM layer, mean-pooling, dropout and a linear layer."""

import torch
from torch import Tensor, nn

from robustemb.embeddings import Floats
from robustemb.models.base import Model


class BiLstm(Model):
    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, 2 * size, classes, dropout)
        # Two one-way layers over padded texts: packed sequences miss the fast CPU kernels.
        self.forwards, self.backwards = (nn.LSTM(vectors.shape[1], size, batch_first=True) for _ in range(2))

    def encode(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        mirrored = lengths[:, None] - 1 - torch.arange(vectors.shape[1], device=vectors.device)
        reversed_texts = vectors.gather(1, mirrored.clamp(min=0)[..., None].expand_as(vectors))
        states = torch.cat([self.forwards(vectors)[0], self.backwards(reversed_texts)[0]], dim=2)
        return (states * (mirrored >= 0)[..., None]).sum(dim=1) / lengths.clamp(min=1)[:, None]
