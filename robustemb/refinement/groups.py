"""The one algorithm that merges synonyms into groups, for `train`, `fit`, `harden` and the normalizer.

A swap inside a group changes nothing, and a swap between groups gives a text one more reading. Groups are merged
bottom-up, wherever the readings that a merge removes are worth more than the meaning and label information it loses.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from robustemb.embeddings import Embeddings, Floats, Ints, rows_by_lower_case, zipf
from robustemb.embeddings.geometry import unit
from robustemb.errors import RobustembError
from robustemb.synonyms import antonyms as wordnet_antonyms
from robustemb.synonyms.contrasts import KINDS, NEGATIONS
from robustemb.synonyms.table import Replacements, SynonymSet, edges, pair_keys, union, words_of
from robustemb.text import Text, learnable_words, tokenize
from robustemb.text.tokenizer import is_word

DEFAULT_COARSENESS = 1.0

_PRIOR_WEIGHT = 5000  # General English then counts as a corpus of about 35,000 words beside the user's own.
_MEANING_PRICE = 2.0  # The log readings that one unit of Ward's loss is worth, when there are no labels.
_MEANING_PRICE_WITH_LABELS = 0.5
_LABEL_PRICE = 0.5  # The same for one nat of information about the labels.
_MIN_DISTANCE = 0.05
_UNKNOWN_COSINE = 0.5  # Synonyms that lack vectors are taken to be about as alike as the others.
_COMMON_WORDS = 2000
_ROUNDS = 14
_FIRST_THRESHOLD = 300  # This multiple of the last threshold lets the best merges go first.


def form_groups(
    synonym_sets: Sequence[SynonymSet],
    vectors: Embeddings | None = None,
    texts: Sequence[Text] | None = None,
    labels: Sequence[object] | None = None,
    *,
    coarseness: float = DEFAULT_COARSENESS,
) -> dict[str, str]:
    """Merge synonyms into groups, so that most words have all their substitutes in their own group.

    Args:
        synonym_sets: The swaps that the groups should absorb.
        vectors: Word vectors, plain or refined, commonest first. They tell how common and how alike words are.
        texts: Texts like those that will be read. A word of only one or two of them has no effect on the result.
        labels: The label of each text. Words that go with different labels then stay apart.
        coarseness: Higher values merge more, which proves more and keeps less meaning. 0 merges nothing.

    Returns:
        The commonest word of each word's group, in lower case. A word that stands for itself is left out.

    Example:
        >>> form_groups([load_synonyms({"film": ["movie"]})], texts=["a film", "the film", "my film"])
        {'movie': 'film'}
    """
    table = union(synonym_sets)
    words = sorted(filter(is_word, words_of(table)), key=lambda word: (len(word), word))
    matrix, ranks = np.zeros((len(words), 1), np.float32), np.full(len(words), len(words))
    if vectors is not None:
        rows = rows_by_lower_case(vectors.words, set(words))
        ranks = np.array([rows.get(word, len(vectors)) for word in words], np.int64)
        matrix = vectors.vectors.take(ranks, axis=0, mode="clip") * (ranks < len(vectors))[:, None]
    graph = WordGraph.of(words, matrix, ranks, table, counts=count_by_label(texts or [], labels))
    heads = graph.commonest(merge(graph, coarseness))
    return {word: words[head] for word, head in zip(words, heads.tolist(), strict=True) if word != words[head]}


def count_by_label(texts: Iterable[Text], labels: Iterable[object] | None = None) -> list[Counter[str]]:
    """Return, for each label, the number of distinct texts that hold each word, if several texts hold it."""
    texts = [text if isinstance(text, str) else " ".join(text) for text in texts]
    counts: dict[object, Counter[str]] = {}
    learnable = set(learnable_words(texts))
    for text, label in dict(zip(texts, [None] * len(texts) if labels is None else labels, strict=True)).items():
        counts.setdefault(label, Counter()).update(learnable.intersection(tokenize(text)))
    return list(counts.values())


@dataclass(frozen=True)
class WordGraph:
    """Numbered words, with all that decides which of them merge."""

    words: Sequence[str]
    vectors: Floats  # A word that has no vector has zeros.
    frequency: np.ndarray  # The expected count of each word, which is never zero.
    label_counts: sparse.csr_array  # Shaped [words, labels].
    swaps: Ints  # Shaped [pairs, 2]: a word, and one that may replace it.
    opposites: Ints  # The pairs that never share a group.

    @classmethod
    def of(
        cls,
        words: Sequence[str],
        vectors: Floats,
        ranks: Ints,
        synonyms: Replacements,
        antonyms: Replacements | None = None,
        counts: Sequence[Mapping[str, int]] = (),
    ) -> "WordGraph":
        """Build the graph of words that have these `ranks` in general use, and these `counts` under each label."""
        index = {word: n for n, word in enumerate(words)}
        cells = [(index[word], k, n) for k, each in enumerate(counts) for word, n in each.items() if word in index]
        row, column, count = np.array(cells, np.int64).reshape(-1, 3).T
        label_counts = sparse.csr_array((count, (row, column)), shape=(len(words), max(1, len(counts))))
        frequency = label_counts.sum(axis=1) + _PRIOR_WEIGHT * zipf(ranks)

        swaps = edges(synonyms, index)
        opposed = edges(wordnet_antonyms().table if antonyms is None else antonyms, index)
        opposed = opposed[~np.isin(pair_keys(opposed), pair_keys(swaps))]
        common = {words[n] for n in np.argsort(-frequency, kind="stable")[:_COMMON_WORDS]}
        contrasts = [pair for kind in KINDS.values() for pair in combinations(kind, 2)]
        contrasts += product(NEGATIONS, sorted(common.difference(NEGATIONS)))
        known = np.array([(index[a], index[b]) for a, b in contrasts if a in index and b in index], np.int64)
        return cls(words, vectors, frequency, label_counts, swaps, np.concatenate([opposed, known.reshape(-1, 2)]))

    def commonest(self, group: Ints) -> Ints:
        """Return, for each word, the commonest word of its group."""
        order = np.argsort(-self.frequency, kind="stable")
        return order[np.unique(group[order], return_index=True)[1]][group]


def merge(graph: WordGraph, coarseness: float = DEFAULT_COARSENESS) -> Ints:
    """Return the number of each word's group. In each round, groups join the commoner group that suits them best."""
    if not 0 <= coarseness < float("inf"):
        raise RobustembError(f"`coarseness` must be a number from 0 up, not {coarseness}.")
    group = np.arange(len(graph.words))
    if not len(graph.swaps):
        return group
    mass, counts = graph.frequency, graph.label_counts
    sums = unit(graph.vectors) * mass[:, None].astype(np.float32)
    price = _MEANING_PRICE_WITH_LABELS if counts.shape[1] > 1 else _MEANING_PRICE
    for threshold in np.geomspace(_FIRST_THRESHOLD, 1 / 4, _ROUNDS).clip(min=1):
        rank = np.argsort(np.argsort(mass[::-1], kind="stable"))[::-1]
        links = _gains(graph, group)
        pairs = np.stack([links.row, links.col], axis=1).astype(np.int64)
        allowed = (rank[links.row] < rank[links.col]) & ~np.isin(pair_keys(pairs), pair_keys(group[graph.opposites]))
        pairs, gain = pairs[allowed], links.data[allowed]
        loss = price * _meaning_lost(sums, mass, pairs) + _LABEL_PRICE * _information_lost(counts, pairs)
        worth = coarseness * gain / loss
        best_first = pairs[np.argsort(-worth, kind="stable")[: np.count_nonzero(worth > threshold)]]
        joined = np.unique(_destinations(best_first, group[graph.opposites], rank), return_inverse=True)[1]
        members = sparse.csr_array((np.ones(len(joined), np.float32), (joined, np.arange(len(joined)))))
        group, mass, counts, sums = joined[group], members @ mass, members @ counts, members @ sums
    return group


def open_swaps(swaps: Ints, group: Ints) -> tuple[Ints, Ints]:
    """Return each word that a swap leads out of its group, and the group that it reaches, once for each such pair."""
    size = group.max() + 1
    words, reached = np.divmod(np.unique(swaps[:, 0] * size + group[swaps[:, 1]]), size)
    leaves = group[words] != reached
    return words[leaves], reached[leaves]


def _gains(graph: WordGraph, group: Ints) -> sparse.coo_array:
    """Return, for every two groups that a swap links, how far the log number of readings falls if they merge."""
    words, reached = open_swaps(graph.swaps, group)
    size = group.max() + 1
    gain = graph.frequency[words] * np.log1p(1 / np.bincount(words)[words])
    one_way = sparse.csr_array((gain, (group[words], reached)), shape=(size, size))
    direct = one_way + one_way.T
    # A word of a third group that reaches both loses a reading too.
    reach = sparse.csr_array((np.sqrt(gain), (words, reached)), shape=(len(group), size))
    return (direct + (reach.T @ reach).multiply(direct > 0)).tocoo()


def _meaning_lost(sums: Floats, mass: np.ndarray, pairs: Ints) -> np.ndarray:
    """Return Ward's loss for each pair of groups, so that a rare word joins readily and two common ones seldom do."""
    directions = unit(sums)
    chunks = np.array_split(pairs, len(pairs) // 1024 + 1)
    cosine = np.concatenate([np.einsum("ij,ij->i", directions[each[:, 0]], directions[each[:, 1]]) for each in chunks])
    cosine[cosine == 0] = _UNKNOWN_COSINE
    return (1 - cosine).clip(min=_MIN_DISTANCE) / (1 / mass[pairs]).sum(axis=1)


def _information_lost(counts: sparse.csr_array, pairs: Ints) -> np.ndarray:
    """Return half the G statistic of the labels of each pair of groups, less what chance alone would give."""

    def entropy(rows: sparse.csr_array) -> np.ndarray:
        total = rows.sum(axis=1)
        terms = sparse.csr_array((xlogy(rows.data, rows.data), rows.indices, rows.indptr), shape=rows.shape)
        return xlogy(total, total) - terms.sum(axis=1) + (np.diff(rows.indptr) - 1).clip(min=0) / 2

    counts = counts.astype(np.float64)
    return (entropy(counts[pairs[:, 0]] + counts[pairs[:, 1]]) - entropy(counts)[pairs].sum(axis=1)).clip(min=0)


def _destinations(wishes: Ints, opposites: Ints, rank: Ints) -> Ints:
    """Return where each group goes in this round, given `wishes` of a group and one to join, the best first."""
    own = np.arange(len(rank))
    movers, first = np.unique(wishes[:, 0], return_index=True)
    goal = own.copy()
    goal[movers] = wishes[first, 1]
    goal = np.where(goal[goal] == goal, goal, own)  # No group follows one that is itself moving.
    a, b = opposites[goal[opposites[:, 0]] == goal[opposites[:, 1]]].T
    rarer = np.where(rank[a] < rank[b], a, b)
    goal[rarer] = rarer
    return goal
