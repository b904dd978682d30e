"""The ways in which the weights of a text's words become its logits, each with its worst case."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from robustemb.embeddings import Ints
from robustemb.models import ragged
from robustemb.models.linear.lattice import Lattice
from robustemb.models.ragged import Array

# It takes the numbers of words removed from and added to each text, and says how far each class can beat the label.
WorstCase = Callable[[Ints, Ints], Array]


@dataclass(frozen=True)
class Votes:
    """The sum of the words' weights. None lies outside [-1, 1], which bounds the harm of any word at all."""

    scale: float
    bias: Array
    target: int = 0

    bounds_free_edits: ClassVar[bool] = True
    bounds_added_text: ClassVar[bool] = False

    def sums(self, ids: Ints, weights: Array, lengths: Ints) -> Array:
        """Return what the words of each text amount to, shaped [texts, classes]."""
        return ragged.reduce(np.add, weights, lengths)

    def logits(self, sums: Array, lengths: Ints) -> Array:
        """Return the logits of texts with these `sums`."""
        return self.scale * sums + self.bias

    def contributions(self, ids: Ints, weights: Array) -> Array:
        """Return what each word of one text adds to each logit."""
        return self.scale * weights

    def worst_case(self, lattice: Lattice) -> WorstCase:
        """Return the bound for these texts. A free edit takes the most helpful word and adds the worst possible."""
        advantages = lattice.highest(lattice.advantages)
        total = lattice.total(advantages)
        removing = _removal_gains(lattice, -advantages)
        biases = self.bias - self.bias[lattice.labels, None]
        return lambda removed, added: self.scale * (total + removing(removed) + 2 * added[:, None]) + biases


class Mean(Votes):
    """The sum of the weights of words and pairs over the root of the length, which evens out its spread."""

    bounds_free_edits = False

    def logits(self, sums: Array, lengths: Ints) -> Array:
        return self._factors(lengths) * sums + self.bias

    def contributions(self, ids: Ints, weights: Array) -> Array:
        return self._factors(np.array([len(ids)])) * weights

    def worst_case(self, lattice: Lattice) -> WorstCase:
        paths = lattice.best_paths()
        shortest = lattice.lengths - lattice.total(lattice.optional)
        advantages = np.maximum(self.logits(paths, lattice.lengths), self.logits(paths, shortest))
        return lambda removed, added: advantages - self.bias[lattice.labels, None]

    def _factors(self, lengths: Array) -> Array:
        return self.scale / np.sqrt(np.maximum(lengths, 1))[:, None]


class BestSpan(Votes):
    """The target class scores the best run of neighboring words, which added text can never lower.

    The other classes are ranked by their votes, and the best of them stands at 0.
    """

    bounds_added_text = True

    def sums(self, ids: Ints, weights: Array, lengths: Ints) -> Array:
        sums = super().sums(ids, weights, lengths)
        sums[:, self.target] = self._evidence(ids, weights[:, self.target], lengths)
        return sums

    def logits(self, sums: Array, lengths: Ints) -> Array:
        logits = super().logits(sums, lengths)
        return logits - self._others * logits[:, self._others].max(axis=1, keepdims=True)

    def contributions(self, ids: Ints, weights: Array) -> Array:
        best = np.where(self._others, self.scale * weights.sum(axis=0) + self.bias, -np.inf).argmax()
        contributions = weights - weights[:, [best]]
        contributions[:, self.target] = weights[:, self.target] * self._evidence_mask(ids, weights[:, self.target])
        return self.scale * contributions

    def worst_case(self, lattice: Lattice) -> WorstCase:
        by_votes = super().worst_case(lattice)
        limits = self._limits(lattice)

        def worst_logits(removed: Ints, added: Ints) -> Array:
            least, most = (self.scale * limit + self.bias[self.target] for limit in limits(removed, added))
            logits = by_votes(removed, added)
            logits[:, self.target] = logits[np.arange(len(logits)), lattice.labels] = 0
            logits[:, self.target] = most + logits.max(axis=1)
            return np.where(lattice.labels[:, None] == self.target, -least[:, None], logits)

        return worst_logits

    @property
    def _others(self) -> Array:
        return np.arange(len(self.bias)) != self.target

    def _evidence(self, ids: Ints, weights: Array, lengths: Ints) -> Array:
        return ragged.reduce(np.maximum, ragged.running_best(weights, lengths), lengths)

    def _evidence_mask(self, ids: Ints, weights: Array) -> Array:
        return ragged.best_spans(weights, np.array([len(ids)]))

    def _limits(self, lattice: Lattice) -> Callable[[Ints, Ints], tuple[Array, Array]]:
        """Return the least and the most evidence. A span's score rises with each weight, so swaps are exact."""
        weights = lattice.weights[:, self.target]
        low, high = -lattice.highest(-weights), lattice.highest(weights)
        low = low * ragged.best_spans(low, lattice.lengths)
        least, most = lattice.total(low), self._evidence(lattice.choices, high, lattice.lengths)
        losing, gaining = _removal_gains(lattice, low[:, None]), _removal_gains(lattice, -high[:, None])
        return lambda removed, added: (
            np.maximum(least - losing(removed)[:, 0] - added, 0),
            most + gaining(removed)[:, 0] + added,
        )


class DistinctWords(BestSpan):
    """The read-out of `evidence` folders of version 2: the target's weights are in [0, 1], and count once a text."""

    def _evidence(self, ids: Ints, weights: Array, lengths: Ints) -> Array:
        return ragged.reduce(np.add, weights * _is_first(ids, ragged.owners_of(lengths)), lengths)

    def _evidence_mask(self, ids: Ints, weights: Array) -> Array:
        return _is_first(ids, np.zeros_like(ids))

    def _limits(self, lattice: Lattice) -> Callable[[Ints, Ints], tuple[Array, Array]]:
        # All the positions of a text that can hold one word share its weight.
        weights = lattice.weights[:, self.target]
        keys = lattice.node_owners << 32 | lattice.ids
        _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        low = -lattice.highest(-ragged.on_grid(weights / counts[inverse]))
        without_repeats = weights.copy()
        without_repeats[lattice.firsts] *= _is_first(lattice.choices, lattice.owners)
        least, most = lattice.total(low), lattice.total(lattice.highest(without_repeats))
        losing = _removal_gains(lattice, low[:, None])
        return lambda removed, added: (least - losing(removed)[:, 0], most + added)


# The position of a read-out in this table is stored with a model.
READOUTS: dict[str, type[Votes]] = {"mean": Mean, "votes": Votes, "span": BestSpan, "distinct": DistinctWords}


def _removal_gains(lattice: Lattice, gains: Array) -> Callable[[Ints], Array]:
    """Return a function for the most that an attacker gains by removing some number of each text's words."""
    return ragged.top_sums(gains * lattice.attacked[:, None], lattice.lengths)


def _is_first(ids: Ints, owners: Ints) -> Array:
    """Return which ids have not come before in their text."""
    is_first = np.zeros(len(ids), bool)
    is_first[np.unique(owners << 32 | ids, return_index=True)[1]] = True
    return is_first
