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
    """Its bounds are so loose that only a model trained by `ibp` certifies much."""

    def __init__(self, vectors: Floats, size: int, classes: int, dropout: float) -> None:
        super().__init__(vectors, 2 * size, classes, dropout)
        # Two one-way layers over padded texts: packed sequences miss the fast CPU kernels.
        self.forwards, self.backwards = (nn.LSTM(vectors.shape[1], size, batch_first=True) for _ in range(2))

    def train(self, mode: bool = True) -> Self:
        """cuDNN gives an adversary no gradient outside training. The layers have no dropout, so they can stay in it."""
        super().train(mode)
        self.forwards.training = self.backwards.training = True
        return self

    def encode(self, vectors: Tensor, spans: Spans) -> Tensor:
        with torch.autocast(vectors.device.type, enabled=False):  # cuDNN would take float16, whichever was asked for
            vectors = vectors.float()
            states = self.forwards(vectors)[0], self.backwards(_reversed(vectors, spans.lengths))[0]
        return _mean(torch.cat(states, dim=2), spans)

    def bounds(self, batch: Batch, width: float = 1) -> tuple[Tensor, Interval]:
        ways = (self.forwards, batch.words), (self.backwards, _reversed(batch.words[..., None], batch.lengths)[..., 0])
        ends = zip(*(self._bound_states(lstm, words, batch, width) for lstm, words in ways), strict=True)
        low, high = (_mean(torch.cat(states, dim=2), batch.spans) for states in ends)
        return self.features(batch.token_ids, batch.spans), Interval(low, high)

    def _bound_states(self, lstm: nn.LSTM, words: Tensor, batch: Batch, width: float) -> Interval:
        """Return bounds on one direction's states [texts, positions, cells]. A word's part in each gate is exact."""
        from_word, from_state, *biases = lstm.parameters()
        bias = torch.add(*biases)
        clean, ends = over_candidates(batch, lambda ids: functional.linear(self.embed(ids), from_word, bias))
        lows, highs = (functional.embedding(words.T, end).unbind() for end in ends.around(clean, width))
        nothing = clean.new_zeros(len(words), lstm.hidden_size)
        cell, states = Interval(nothing, nothing), [Interval(nothing, nothing)]
        for word in map(Interval, lows, highs):
            gates = word.plus(states[-1].matmul(from_state.T))
            admit, keep, new, show = map(Interval, gates.low.chunk(4, dim=1), gates.high.chunk(4, dim=1))
            cell = cell.times(keep.map(torch.sigmoid)).plus(new.map(torch.tanh).times(admit.map(torch.sigmoid)))
            states.append(cell.map(torch.tanh).times(show.map(torch.sigmoid)))
        return Interval(*(torch.stack(end, dim=1) for end in zip(*states[1:], strict=True)))


def _reversed(values: Tensor, lengths: Tensor) -> Tensor:
    """Return each text [texts, positions, dim] from its last word to its first."""
    mirrored = lengths[:, None] - 1 - torch.arange(values.shape[1], device=values.device)
    return values.gather(1, mirrored.clamp(min=0)[..., None].expand_as(values))


def _mean(states: Tensor, spans: Spans) -> Tensor:
    return (states * spans.mask(states.shape[1])[..., None]).sum(dim=1) / spans.lengths.clamp(min=1)[:, None]
