"""Which words share a vector, and what that vector is.

FTML also pushes words apart, which suits a model that is trained afterwards. An encoder's layers stay as they are, so
here every word stays as near as it can to the vector that those layers know.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from robustemb.embeddings import Floats, Ints
from robustemb.embeddings.geometry import distances, unit
from robustemb.synonyms.table import pair_keys

_ROUNDS = 20
_FIRST_PRICE = 300  # times the last, so that the best bargains are taken first
_SWEEPS = 25


@dataclass(frozen=True)
class WordGraph:
    """Words by number, and how they relate."""

    vectors: Floats
    frequency: np.ndarray
    swaps: Ints  # [pairs, 2]: a word, and one that may replace it
    weight: np.ndarray  # of each swap: how often an attacker gets to use it
    opposites: Ints  # [pairs, 2] that never share a vector, nor are drawn together


def fuse(words: WordGraph, price: float) -> Ints:
    """The group of each word. A group joins a commoner one where that closes swaps worth `price` times the damage.

    Joining two groups at a distance d closes swaps worth `exposure * d`, and moves their words by Ward's
    `d**2 / (1 / mass_a + 1 / mass_b)`. So a rare word readily joins a common one, and two common ones rarely join.
    """
    directions, group = unit(words.vectors), np.arange(len(words.vectors))
    drawn = np.random.default_rng(0).choice(group, (10_000, 2), p=words.frequency / words.frequency.sum())
    typical = distances(directions, drawn).mean()
    for asked in np.geomspace(_FIRST_PRICE * price, price / 4, _ROUNDS).clip(min=price):
        centres, mass = _centres(directions, words.frequency, group)
        rank = np.argsort(np.argsort(mass, kind="stable"))
        links = _exposure(words, group).tocoo()
        pairs, opposed = np.stack([links.row, links.col], axis=1).astype(np.int64), group[words.opposites]
        allowed = rank[links.row] < rank[links.col]
        pairs = pairs[allowed]
        worth = links.data[allowed] * (1 / mass[pairs]).sum(axis=1) * typical / (distances(centres, pairs) + 1e-6)
        best_first = pairs[np.argsort(-worth, kind="stable")[: np.count_nonzero(worth > asked)]]
        group = np.unique(_destinations(best_first, opposed, rank)[group], return_inverse=True)[1]
    return group


def settle(words: WordGraph, group: Ints, tension: float = 0.3) -> Floats:
    """Each word's new vector: its group's mean, drawn by `tension` towards the groups that a swap still leads to.

    Directions and lengths are averaged apart, since a static model keeps a word's weight in its length.
    """
    lengths = np.linalg.norm(words.vectors, axis=1, keepdims=True).clip(min=1e-12)
    centres, mass = _centres(np.hstack([unit(words.vectors), np.log(lengths)]), words.frequency, group)
    springs = tension * _exposure(words, group)
    held, total = mass[:, None] * centres, (mass + springs.sum(axis=1))[:, None]
    for _ in range(_SWEEPS):
        centres = (held + springs @ centres) / total
    return (unit(centres[:, :-1]) * np.exp(centres[:, -1:])).astype(np.float32)[group]


def _centres(vectors: Floats, frequency: np.ndarray, group: Ints) -> tuple[Floats, np.ndarray]:
    mass = np.bincount(group, frequency)
    shares = (frequency / mass[group]).astype(np.float32)
    return sparse.csr_array((shares, (group, np.arange(len(group))))) @ vectors, mass


def _exposure(words: WordGraph, group: Ints) -> sparse.csr_array:
    """For every two groups without opposites, the weight of the swaps between them, one at most for each word.

    An attacker takes only a word's best swap, so the more groups it reaches, the less is won by closing one of them.
    """
    size, word, reached = group.max() + 1, words.swaps[:, 0], group[words.swaps[:, 1]]
    cut = np.flatnonzero(group[word] != reached)
    cut = cut[np.argsort(-words.weight[cut], kind="stable")]
    cut = cut[np.unique(word[cut] * size + reached[cut], return_index=True)[1]]
    weight = words.weight[cut] / np.sqrt(np.bincount(word[cut])[word[cut]])
    pairs = np.stack([group[word[cut]], reached[cut]], axis=1)
    free = ~np.isin(pair_keys(pairs), pair_keys(group[words.opposites]))
    one_way = sparse.csr_array((weight[free], pairs[free].T), shape=(size, size))
    return one_way + one_way.T


def _destinations(wishes: Ints, opposed: Ints, rank: Ints) -> Ints:
    """Where each group goes in this round, given `wishes` [pairs, 2] of a group and one to join, the best first."""
    own = np.arange(len(rank))
    movers, first = np.unique(wishes[:, 0], return_index=True)
    goal = own.copy()
    goal[movers] = wishes[first, 1]
    goal = np.where(goal[goal] == goal, goal, own)  # none follows a group that is itself moving
    a, b = opposed[goal[opposed[:, 0]] == goal[opposed[:, 1]]].T
    rarer = np.where(rank[a] < rank[b], a, b)
    goal[rarer] = rarer
    return goal
