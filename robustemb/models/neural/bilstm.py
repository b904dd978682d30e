"""One bidirectional LSTM layer, mean-pooling, dropout and a linear layer."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustemb.embeddings import Floats
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch, Spans
from robustemb.models.neural.intervals import Interval, over_candidates


class BiLstm(NeuralModel):
    """A BiLSTM with mean-pooling. Its bounds are so loose that only a model trained by `ibp` certifies much."""

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, 2 * size, classes, dropout)
        # Two one-way layers read padded texts, since packed sequences miss the fast CPU kernels.
        self.forwards, self.backwards = (nn.LSTM(vectors.shape[1], size, batch_first=True) for _ in range(2))

    def train(self, mode: bool = True) -> Self:
        """cuDNN gives an adversary no gradient outside training. The layers have no dropout, so they can stay in it."""
        super().train(mode)
        self.forwards.training = self.backwards.training = True
        return self

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        with torch.autocast(vectors.device.type, enabled=False):  # cuDNN would always autocast to float16.
            vectors = vectors.float()
            states = self.forwards(vectors)[0], self.backwards(_reverse(vectors, spans.lengths))[0]
        return _mean(torch.cat(states, dim=2), spans)

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        reversed_words = _reverse(batch.words[..., None], batch.lengths)[..., 0]
        forwards = self._bound_states(self.forwards, batch.words, batch, width)
        backwards = self._bound_states(self.backwards, reversed_words, batch, width)
        low, high = (_mean(torch.cat(states, dim=2), batch.spans) for states in zip(forwards, backwards, strict=True))
        return self.features(batch.token_ids, batch.spans), Interval(low, high)

    def _bound_states(self, lstm: nn.LSTM, words: Tensor, batch: Batch, width: float) -> Interval:
        """Return bounds on one direction's states [texts, positions, cells]. A word's part in each gate is exact."""
        input_weight, hidden_weight, *biases = lstm.parameters()
        bias = torch.add(*biases)
        clean, ends = over_candidates(batch, lambda ids: functional.linear(self.embed(ids), input_weight, bias))
        lows, highs = (functional.embedding(words.T, end).unbind() for end in ends.around(clean, width))
        zeros = clean.new_zeros(len(words), lstm.hidden_size)
        cell = Interval(zeros, zeros)
        states = [cell]
        for word in map(Interval, lows, highs):
            gates = word.plus(states[-1].matmul(hidden_weight.T))
            input_gate, forget_gate, update, output_gate = map(
                Interval, gates.low.chunk(4, dim=1), gates.high.chunk(4, dim=1)
            )
            cell = cell.times(forget_gate.map(torch.sigmoid)).plus(
                update.map(torch.tanh).times(input_gate.map(torch.sigmoid))
            )
            states.append(cell.map(torch.tanh).times(output_gate.map(torch.sigmoid)))
        return Interval(*(torch.stack(end, dim=1) for end in zip(*states[1:], strict=True)))


def _reverse(values: Tensor, lengths: Tensor) -> Tensor:
    """Return each text [texts, positions, dim] from its last word to its first."""
    mirrored = lengths[:, None] - 1 - torch.arange(values.shape[1], device=values.device)
    return values.gather(1, mirrored.clamp(min=0)[..., None].expand_as(values))


def _mean(states: Tensor, spans: Spans) -> Tensor:
    return (states * spans.mask(states.shape[1])[..., None]).sum(dim=1) / spans.lengths.clamp(min=1)[:, None]
