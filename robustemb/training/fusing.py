"""Reading as one word the rows that swaps still join, where the labels do not tell them apart.

A weight for each pair of neighbours needs this. Even a swap between two harmless words would remove their pairs.
"""

from collections import Counter, defaultdict

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from robustemb.data.word_labels import BY_CHANCE, Tally, evidence
from robustemb.embeddings import Ints
from robustemb.models.neural.batcher import Batcher
from robustemb.models.vocabulary import PAD_ID, Vocabulary

_LEAST_EXPOSED = 0.3  # of the rarer group's texts. So a rare word joins a common one, and seldom bridges two
_PRICE = 0.02  # the evidence that it takes to leave one more text open to a swap


def fuse_rows(vocabulary: Vocabulary, data: Batcher, training: Ints, stake: float) -> None:
    """Join them link by link, first where the most texts are open to a swap. Each such text counts as `stake`."""
    tallies, exposed = _count(data, training)
    groups = DisjointSet(row for link in exposed for row in link)
    for link, texts in exposed.most_common():
        a, b = groups[link[0]], groups[link[1]]
        one, other = tallies[a], tallies[b]
        if a == b or stake * texts < _LEAST_EXPOSED * min(one.total(), other.total()):
            continue
        if not (one and other) or evidence(one, other) <= BY_CHANCE + _PRICE * stake * texts:
            groups.merge(a, b)
            tallies[groups[a]] = one + other
    vocabulary.rows |= {word: groups[row] for word, row in vocabulary.rows.items() if row in groups}


def _count(data: Batcher, training: Ints) -> tuple[dict[int, Tally], Counter[tuple[int, int]]]:
    """The texts that hold each row, and those in which one row of two can be swapped for the other."""
    tallies: dict[int, Tally] = defaultdict(Counter)
    texts: Counter[int] = Counter()
    for label in np.unique(data.labels[training]):
        held = [np.unique(data.corpus.texts[n]) for n in training[data.labels[training] == label]]
        for token, count in Counter(np.concatenate(held).tolist()).items():
            tallies[int(data.candidates(token)[0])][str(label)] += count
            texts[token] += count
    exposed: Counter[tuple[int, int]] = Counter()
    for token, count in texts.items():
        own, *others = data.candidates(token).tolist()
        for other in others:
            if PAD_ID not in (own, other):
                exposed[min(own, other), max(own, other)] += count
    return tallies, exposed
