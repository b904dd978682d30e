"""All that the threats can make of some texts, as a choice of nodes at each position."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count

import numpy as np

from robustemb.embeddings import Ints
from robustemb.models.linear import ragged
from robustemb.models.linear.ragged import Array
from robustemb.models.linear.table import WeightTable, previous
from robustemb.models.word_level import PAD_ID
from robustemb.threats.perturbations import PerturbationSet


class Lattice:
    """A node is one word that can stand at one position. The word as written is a position's first node.

    Attributes:
        lengths: The number of positions in each text.
        sizes: The number of nodes at each position.
        choices: A number for each position, which is equal where the same words can stand.
        optional: Which positions can be left empty.
        attacked: Which positions are not in a premise.
        weights: Each node's weight for each class.
        leads: The same, less its weight for its text's label.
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
        self.leads = self._over_label(self.weights, np.arange(len(nodes)))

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
        scores, places = self.leads.copy(), np.arange(len(self.sizes))
        is_first = np.diff(self.owners, prepend=-1) > 0
        opens = is_first | np.roll(self.sizes == 1, 1)
        depths = places - np.maximum.accumulate(places * opens)
        order = places[~is_first][depths[~is_first].argsort(kind="stable")]
        for depth, level in enumerate(np.split(order, np.bincount(depths[order]).cumsum()[:-1])):
            nodes = ragged.ranges(self.firsts[level], self.sizes[level])
            before = np.repeat(level - 1, self.sizes[level])
            sources = ragged.ranges(self.firsts[before], self.sizes[before])
            pairs = self.table.of_pairs(self.ids[sources], self.ids[np.repeat(nodes, self.sizes[before])])
            edges = self._over_label(pairs, sources)
            if depth:
                edges += scores[sources]
            scores[nodes] += ragged.reduce(np.maximum, edges, self.sizes[before])
        found = self.total(self.highest(scores) * np.roll(opens, -1)[:, None])

        # An empty position makes neighbours of two other words, for which the most harmful pair is assumed.
        gaps, pairs = self.total(self.optional), self.table.pair_weights
        for label in np.unique(self.labels[gaps > 0]):
            own = self.labels == label
            found[own] += gaps[own, None] * (pairs.astype(np.float64) - pairs[:, [label]]).max(axis=0)
        return found

    def harms(self, rivals: Ints, *, removable: bool) -> Array:
        """Return how much the worst single edit at each position helps its text's rival class."""
        nodes, written = np.arange(len(self.ids)), self.ids[self.firsts]
        sides = previous(written, self.lengths), previous(written[::-1], self.lengths[::-1])[::-1]
        left, right = np.repeat(sides, self.sizes, axis=1)
        leads = self._over_label(self.weights + self.table.between(left, self.ids, right), nodes)
        leads = leads[nodes, rivals[self.node_owners]]
        return self.highest(leads).clip(min=0 if removable else -np.inf) - leads[self.firsts]

    def _over_label(self, weights: Array, nodes: Ints) -> Array:
        own = weights[np.arange(len(nodes)), self.labels[self.node_owners[nodes]]]
        return np.subtract(weights, own[:, None], dtype=np.float64)
