"""The tensors that a model reads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from robustemb._utils.distributed import ProcessGroup

_OF_EACH_TEXT = ("words", "lengths", "premises", "labels", "weights", "soft_labels")


class Spans(NamedTuple):
    """How many positions each text fills [texts], and how many of the first are its premise."""

    lengths: Tensor
    premises: Tensor

    def mask(self, positions: int) -> Tensor:
        """Return which positions are not padding [texts, positions]."""
        return torch.arange(positions, device=self.lengths.device) < self.lengths[:, None]

    def segment_masks(self, positions: int) -> Tensor:
        """Return which positions are the premise's, and which the hypothesis's [2, texts, positions]."""
        is_premise = torch.arange(positions, device=self.lengths.device) < self.premises[:, None]
        return torch.stack([is_premise, self.mask(positions) & ~is_premise])


class Shard(NamedTuple):
    """A batch that several processes share, and the rows of it that this process reads."""

    global_batch: "Batch"
    rows: slice
    processes: ProcessGroup


@dataclass(frozen=True)
class Batch:
    """Texts, and the candidates that an attacker can put at each of their positions.

    Attributes:
        words: Indices into `candidates`, shaped [texts, positions]. Each text ends in at least one 0, the blank.
        lengths: The number of positions that each text fills.
        premises: How many of each text's first positions are its premise.
        labels: Each text's class.
        candidates: Each word's token id and those that may replace it, shaped [words, k]. A shorter row is filled
            with the word's own id.
        weights: Each text's weight in the loss.
        seed: The seed of the random draws, which must not depend on how many processes share the batch.
        soft_labels: A teacher's probabilities, shaped [texts, classes].
        shard_of: The larger batch that this one is a part of, if several processes train together.
    """

    words: Tensor
    lengths: Tensor
    premises: Tensor
    labels: Tensor
    candidates: Tensor
    weights: Tensor
    seed: int = 0
    soft_labels: Tensor | None = None
    shard_of: Shard | None = None

    @property
    def token_ids(self) -> Tensor:
        """The token ids of the texts as written [texts, positions]."""
        return self.candidates[:, 0][self.words]

    @property
    def spans(self) -> Spans:
        return Spans(self.lengths, self.premises)

    @property
    def candidate_mask(self) -> Tensor:
        """Which candidates are not filling [words, k]."""
        mask = self.candidates != self.candidates[:, :1]
        mask[:, 0] = True
        return mask

    def generator(self) -> torch.Generator:
        """Return a generator that draws the same in every process."""
        return torch.Generator(self.words.device).manual_seed(self.seed)

    def sample_candidates(self, limit: int) -> "Batch":
        """Return the batch with at most `limit` replacements for each word, drawn at random."""
        if self.candidates.shape[1] <= limit + 1:
            return self
        priority = torch.rand(self.candidates.shape, generator=self.generator(), device=self.words.device)
        priority += self.candidate_mask
        priority[:, 0] = 3  # The word itself stays first, and filling comes last.
        return replace(self, candidates=self.candidates.gather(1, priority.topk(limit + 1).indices))

    def noise(self) -> Tensor:
        """Return a normal draw for each candidate at each position [texts, positions, k]."""
        shape = *self.global_batch.words.shape, self.candidates.shape[1]
        noise = torch.randn(shape, generator=self.generator(), device=self.words.device)
        return noise[self.shard_of.rows] if self.shard_of else noise

    def to(self, device: torch.device) -> "Batch":
        return replace(self._map(lambda tensor: tensor.to(device)), candidates=self.candidates.to(device))

    def _map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        """Return the batch with a change to each tensor that has a row for each text."""
        present = (name for name in _OF_EACH_TEXT if isinstance(getattr(self, name), Tensor))
        changed: dict[str, Any] = {name: change(getattr(self, name)) for name in present}
        return replace(self, **changed)

    def sharded(self, processes: ProcessGroup) -> "tuple[Batch, float]":
        """Return this process's texts, and their weight in the batch's mean. A tiny batch is not split."""
        texts, rank, size = len(self.words), processes.rank, processes.size
        if size == 1 or texts < size:
            return self, 1 / size
        rows = slice(texts * rank // size, texts * (rank + 1) // size)
        shard = replace(self._map(lambda tensor: tensor[rows]), shard_of=Shard(self, rows, processes))
        return shard, len(shard.words) / texts

    @property
    def global_batch(self) -> "Batch":
        """The texts of all processes."""
        return self.shard_of.global_batch if self.shard_of else self

    def all_gather(self, features: Tensor) -> Tensor:
        """Return the features of the global batch, given those of these texts."""
        if not self.shard_of:
            return features
        global_batch, rows, processes = self.shard_of
        gathered = features.new_zeros(len(global_batch.words), features.shape[1])
        gathered[rows] = features.detach()
        processes.all_reduce(gathered)
        # Every process computes the same loss from these, but backpropagates only through its own texts. Their gradient
        # is therefore scaled up, to undo this process's weight in the mean.
        gathered[rows] += (features - features.detach()) * (len(gathered) / len(features))
        return gathered
