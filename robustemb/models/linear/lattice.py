"""The lattice of all the versions that the threats can make of some texts."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count

import numpy as np

from robustemb.embeddings import Ints
from robustemb.models import ragged
from robustemb.models.linear.table import WeightTable, previous
from robustemb.models.ragged import Array
from robustemb.models.word_level import PAD_ID
from robustemb.threats.perturbations import PerturbationSet


class Lattice:
    """A node is one word that can stand at one position. The word as written is a position's first node.

    Attributes:
        lengths: The number of positions in each text.
        sizes: The number of nodes at each position.
        choices: A number for each position, which is equal where the same words can stand.
        optional: Which positions can be left empty.
        firsts: The index of each position's first node.
        owners: The text that each position belongs to. `node_owners` is the same for each node.
        attacked: Which positions are not in a premise.
        weights: Each node's weight for each class.
        advantages: Each node's weights less its weight for its text's label.
    """

    def __init__(self, table: WeightTable, texts: Sequence[PerturbationSet], labels: Ints) -> None:
        self.table, self.labels = table, labels
        self.premises = np.array([len(text.premise) for text in texts])
        self.lengths = self.premises + [len(text.positions) for text in texts]
        self.owners = ragged.owners_of(self.lengths)
        self.attacked = ragged.ranges(-self.premises, self.lengths) >= 0

        distinct: dict[tuple[str | None, ...], int] = defaultdict(count().__next__)
        positions = chain.from_iterable(chain(zip(text.premise), text.positions) for text in texts)
        self.choices = np.fromiter(map(distinct.__getitem__, positions), np.int64)
        keys = {word: table.key(word or "") for word in set(chain.from_iterable(distinct))} | {None: PAD_ID}
        options = [dict.fromkeys(map(keys.__getitem__, words)) for words in distinct]
        ids, weights = table.look_up(chain.from_iterable(options))
        sizes = np.fromiter(map(len, options), np.int64)

        self.optional = np.array([None in words for words in distinct], bool)[self.choices]
        self.sizes = sizes[self.choices]
        self.firsts = ragged.starts_of(self.sizes)
        nodes = ragged.ranges(ragged.starts_of(sizes)[self.choices], self.sizes)
        self.ids, self.weights = ids[nodes], weights.take(nodes, axis=0)
        self.node_owners = np.repeat(self.owners, self.sizes)
        self.advantages = self._subtract_label(self.weights, np.arange(len(nodes)))

    def highest(self, values: Array) -> Array:
        """Return the highest of the nodes' values at each position."""
        return ragged.reduce(np.maximum, values, self.sizes)

    def total(self, values: Array) -> Array:
        """Return the sum of the positions' values in each text."""
        return ragged.reduce(np.add, values, self.lengths)

    def best_paths(self) -> Array:
        """Return the most that each class can lead the label by, pairs included, shaped [texts, classes].

        This is Viterbi's algorithm. Every path meets at a position with one node, so the stretches between such
        positions are independent, and all of them advance together.
        """
        scores = self.advantages.copy()
        places = np.arange(len(self.sizes))
        is_first = np.diff(self.owners, prepend=-1) > 0
        starts_stretch = is_first | np.roll(self.sizes == 1, 1)
        depths = places - np.maximum.accumulate(places * starts_stretch)
        order = places[~is_first][depths[~is_first].argsort(kind="stable")]
        for depth, level in enumerate(np.split(order, np.bincount(depths[order]).cumsum()[:-1])):
            nodes = ragged.ranges(self.firsts[level], self.sizes[level])
            before = np.repeat(level - 1, self.sizes[level])
            sources = ragged.ranges(self.firsts[before], self.sizes[before])
            pairs = self.table.of_pairs(self.ids[sources], self.ids[np.repeat(nodes, self.sizes[before])])
            edges = self._subtract_label(pairs, sources)
            if depth:
                edges += scores[sources]
            scores[nodes] += ragged.reduce(np.maximum, edges, self.sizes[before])
        totals = self.total(self.highest(scores) * np.roll(starts_stretch, -1)[:, None])

        # An empty position makes neighbors of two other words, for which the most harmful pair is assumed.
        gaps = self.total(self.optional)
        pairs = self.table.pair_weights
        for label in np.unique(self.labels[gaps > 0]):
            has_label = self.labels == label
            totals[has_label] += gaps[has_label, None] * (pairs.astype(np.float64) - pairs[:, [label]]).max(axis=0)
        return totals

    def harms(self, rivals: Ints, *, removable: bool) -> Array:
        """Return how much the worst single edit at each position helps its text's rival class."""
        nodes = np.arange(len(self.ids))
        written = self.ids[self.firsts]
        sides = previous(written, self.lengths), previous(written[::-1], self.lengths[::-1])[::-1]
        left, right = np.repeat(sides, self.sizes, axis=1)
        advantages = self._subtract_label(self.weights + self.table.between(left, self.ids, right), nodes)
        advantages = advantages[nodes, rivals[self.node_owners]]
        return self.highest(advantages).clip(min=0 if removable else -np.inf) - advantages[self.firsts]

    def _subtract_label(self, weights: Array, nodes: Ints) -> Array:
        label_weights = weights[np.arange(len(nodes)), self.labels[self.node_owners[nodes]]]
        return np.subtract(weights, label_weights[:, None], dtype=np.float64)
