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
        first = torch.arange(positions, device=self.lengths.device) < self.premises[:, None]
        return torch.stack([first, self.mask(positions) & ~first])


class Shard(NamedTuple):
    """A batch that several processes share, and this one's texts in it."""

    global_batch: "Batch"
    mine: slice
    processes: ProcessGroup


@dataclass(frozen=True)
class Batch:
    """Texts as indices into `candidates`. Each ends in at least one 0, which stands for the blank."""

    words: Tensor  # [texts, positions]
    lengths: Tensor  # [texts]
    premises: Tensor  # [texts]
    labels: Tensor  # [texts]
    candidates: Tensor  # [words, k]: a word's token id, those that may replace it, and then its own again as filling
    weights: Tensor | float = 1.0  # [texts]
    seed: int = 0  # of the draws that must not depend on how many processes share the batch
    soft_labels: Tensor | None = None  # [texts, classes], from a teacher
    shard_of: "Shard | None" = None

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

    def sample_candidates(self, most: int) -> "Batch":
        """Return the batch with at most `most` replacements for each word, drawn at random."""
        if self.candidates.shape[1] <= most + 1:
            return self
        priority = (
            torch.rand(self.candidates.shape, generator=self.generator(), device=self.words.device)
            + self.candidate_mask
        )
        priority[:, 0] = 3
        return replace(self, candidates=self.candidates.gather(1, priority.topk(most + 1).indices))

    def noise(self) -> Tensor:
        """Return a normal draw for each candidate at each position [texts, positions, k]."""
        shape = *self.global_batch.words.shape, self.candidates.shape[1]
        drawn = torch.randn(shape, generator=self.generator(), device=self.words.device)
        return drawn[self.shard_of.mine] if self.shard_of else drawn

    def to(self, device: torch.device) -> "Batch":
        return replace(self._map(lambda tensor: tensor.to(device)), candidates=self.candidates.to(device))

    def _map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        """Return the batch with a change to each tensor that has a row for each text."""
        present = (name for name in _OF_EACH_TEXT if isinstance(getattr(self, name), Tensor))
        changed: dict[str, Any] = {name: change(getattr(self, name)) for name in present}
        return replace(self, **changed)

    def sharded(self, processes: ProcessGroup) -> "tuple[Batch, float]":
        """Return this process's texts, and their weight in the batch's mean. Too few texts are read by everyone."""
        texts, rank, size = len(self.words), processes.rank, processes.size
        if size == 1 or texts < size:
            return self, 1 / size
        part = slice(texts * rank // size, texts * (rank + 1) // size)
        mine = replace(self._map(lambda tensor: tensor[part]), shard_of=Shard(self, part, processes))
        return mine, len(mine.words) / texts

    @property
    def global_batch(self) -> "Batch":
        """The texts of all processes."""
        return self.shard_of.global_batch if self.shard_of else self

    def all_gather(self, features: Tensor) -> Tensor:
        """Return the features of the global batch, given those of these texts."""
        if not self.shard_of:
            return features
        global_batch, part, processes = self.shard_of
        everyone = features.new_zeros(len(global_batch.words), features.shape[1])
        everyone[part] = features.detach()
        processes.all_reduce(everyone)
        # Each process makes the same loss of them, but only this one holds the way back to its own texts. So it
        # answers for the gradient of all, which undoes its weight in the mean.
        everyone[part] += (features - features.detach()) * (len(everyone) / len(features))
        return everyone
