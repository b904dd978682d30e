"""Pairs of neighbouring words, each as one number, and how much a word or pair tells of a class."""

import numpy as np

from robustemb.embeddings import Floats, Ints
from robustemb.models.vocabulary import PAD_ID

PAIRS = "pairs"  # among a model's weights: the sorted keys of those that have rows, which follow the words'
SHIFT = 32  # of the first word's row in a pair's key


def pair_keys(rows: Ints) -> Ints:
    """Of each two neighbours in a text. A blank makes no pair."""
    known = rows != PAD_ID
    return (rows[:-1] << SHIFT | rows[1:])[known[:-1] & known[1:]]


def commonest(keys: Ints, most: int) -> Ints:
    """Those that come more than once, sorted."""
    distinct, counts = np.unique(keys, return_counts=True)
    return np.sort(distinct[np.argsort(-counts, kind="stable")[: min((counts > 1).sum(), most)]])


def places_of(keys: Ints, table: Ints) -> Ints:
    """Where the keys are in a sorted table, for those that it holds."""
    places = table.searchsorted(keys)
    inside = places < len(table)
    return places[inside][table[places[inside]] == keys[inside]]


def log_count_ratios(counts: Floats) -> Floats:
    """Naive Bayes's weights for each class against the rest, from counts of texts [features, classes]."""
    own, others = 1 + counts, 1 + counts.sum(axis=1, keepdims=True) - counts
    return np.log(own / own.sum(axis=0) / (others / others.sum(axis=0)))
