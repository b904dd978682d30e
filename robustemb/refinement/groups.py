"""The one algorithm that merges synonyms into groups, for `train`, `fit`, `harden` and the normalizer.

A swap inside a group changes nothing, and a swap between groups gives a text one more reading. Groups are merged
bottom-up, wherever the readings that a merge removes are worth more than the meaning and label information it loses.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
from scipy import sparse
from scipy.special import entr, xlogy

from robustemb.data.word_counts import WordCounts, count_by_label
from robustemb.embeddings import Embeddings, Floats, Ints, rows_by_lower_case, zipf
from robustemb.embeddings.geometry import unit
from robustemb.errors import RobustembError
from robustemb.synonyms import antonyms as wordnet_antonyms
from robustemb.synonyms.language import KINDS, NEGATIONS
from robustemb.synonyms.table import Replacements, SynonymSet, edges, pair_keys, union, words_of
from robustemb.text import Text
from robustemb.text.tokenizer import is_word

DEFAULT_COARSENESS = 1.0

_PRIOR_WEIGHT = 5000  # General English then counts as a corpus of about 35,000 words beside the user's own.
_MEANING_PRICE = 2.0  # The log readings that one unit of Ward's loss is worth, when there are no labels.
_MEANING_PRICE_WITH_LABELS = 0.5
_LABEL_PRICE = 1.4  # The same for information about the labels, as a share of their entropy.
_MIN_DISTANCE = 0.05
_MIN_DISTANCE_WITH_LABELS = 0.3  # Refined vectors call words equal that a task may need apart.
_UNKNOWN_COSINE = 0.5  # Synonyms that lack vectors are taken to be about as alike as the others.
_MAX_LISTED_DISTANCE = 0.65  # Two equally common words that a set pairs then merge, whatever their vectors say.
_UNRELATED_COSINE = 0.45
_COMMON_WORDS = 3000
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
    counts = WordCounts(by_label=count_by_label([] if texts is None else texts, labels))
    graph = WordGraph.of(words, matrix, ranks, edges(table, {word: n for n, word in enumerate(words)}), counts)
    group = merge(graph, coarseness)
    heads = graph.commonest(group)[group]
    return {word: words[head] for word, head in zip(words, heads.tolist(), strict=True) if word != words[head]}


@dataclass(frozen=True)
class WordGraph:
    """Numbered words, with all that decides which of them merge."""

    words: Sequence[str]
    vectors: Floats  # A word that has no vector has zeros.
    frequency: np.ndarray  # The expected count of each word, which is never zero.
    label_counts: sparse.csr_array  # Shaped [words, labels].
    swaps: Ints  # Shaped [pairs, 2]: a word, and one that may replace it.
    opposites: Ints  # The pairs that never share a group.
    contrasts: Ints  # Those of them that are not even drawn together.

    @classmethod
    def of(
        cls,
        words: Sequence[str],
        vectors: Floats,
        ranks: Ints,
        swaps: Ints,
        counts: WordCounts,
        antonyms: Replacements | None = None,
    ) -> "WordGraph":
        """Build the graph of words that have these `ranks` in general use, and these `counts` in a user's texts."""
        index = {word: n for n, word in enumerate(words)}
        tallies = counts.by_label
        cells = [(index[word], k, n) for k, each in enumerate(tallies) for word, n in each.items() if word in index]
        row, column, count = np.array(cells, np.float64).reshape(-1, 3).T
        label_counts = sparse.csr_array((count, (row, column)), shape=(len(words), max(1, len(tallies))))
        seen, prior = counts.totals(words), _PRIOR_WEIGHT * zipf(ranks)
        if counts.corpus:  # Whatever its size, a corpus weighs as much as general English and the labelled texts.
            seen = seen * ((count.sum() + prior.sum()) / seen.sum())
        frequency = seen + prior

        opposed = edges(wordnet_antonyms().table if antonyms is None else antonyms, index)
        common = {words[n] for n in np.argsort(-frequency, kind="stable")[:_COMMON_WORDS]}
        contrasts = [pair for kind in KINDS.values() for pair in combinations(kind, 2)]
        contrasts += product(NEGATIONS, sorted(common.difference(NEGATIONS)))  # `nope` may still join `no`.
        known = np.array([(index[a], index[b]) for a, b in contrasts if a in index and b in index], np.int64)
        known = np.concatenate([known.reshape(-1, 2), opposed[np.isin(pair_keys(opposed), pair_keys(swaps))]])
        return cls(words, vectors, frequency, label_counts, swaps, np.concatenate([opposed, known]), known)

    @property
    def has_labels(self) -> bool:
        """Whether the counts are of two or more labels."""
        return self.label_counts.shape[1] > 1

    def commonest(self, group: Ints) -> Ints:
        """Return the commonest word of each group."""
        order = np.argsort(-self.frequency, kind="stable")
        return order[np.unique(group[order], return_index=True)[1]]

    def without_contrasts(self, swaps: Ints, group: Ints) -> Ints:
        """Return those of the swaps that may draw two groups together."""
        return swaps[~np.isin(pair_keys(group[swaps]), pair_keys(group[self.contrasts]))]

    def listed(self, pairs: Ints) -> np.ndarray:
        """Return whether a synonym set pairs each two words, either way round."""
        keys = pair_keys(pairs)
        return self._swap_keys.take(self._swap_keys.searchsorted(keys), mode="clip") == keys

    def unrelated(self, pairs: Ints) -> np.ndarray:
        """Return whether each two words are common, unlike, and joined only by a chain, such as `card` and `map`.

        Where there are labels, they decide instead.
        """
        found = np.asarray((self.frequency[pairs] >= self._common_frequency).all(axis=1)) & (not self.has_labels)
        found[found] = ~self.listed(pairs[found]) & (_cosines(self._directions, pairs[found]) < _UNRELATED_COSINE)
        return found

    @cached_property
    def _swap_keys(self) -> Ints:
        return np.sort(pair_keys(self.swaps))

    @cached_property
    def _common_frequency(self) -> float:
        return np.sort(self.frequency)[-_COMMON_WORDS:][0]

    @cached_property
    def _directions(self) -> Floats:
        return unit(self.vectors)


def coarseness_at(strength: float) -> float:
    """Return the coarseness for a `--strength` from 0 to 1, which is the default at 0.5."""
    return DEFAULT_COARSENESS * 8 ** (strength - 0.5)


def merge(graph: WordGraph, coarseness: float = DEFAULT_COARSENESS) -> Ints:
    """Return the number of each word's group. In each round, groups join the commoner group that suits them best."""
    if not 0 <= coarseness < float("inf"):
        raise RobustembError(f"`coarseness` must be a number from 0 up, not {coarseness}.")
    group: Ints = np.arange(len(graph.words))
    if not len(graph.swaps):
        return group
    mass, counts, heads = graph.frequency, graph.label_counts, group
    sums = unit(graph.vectors) * mass[:, None].astype(np.float32)
    price, nearest = _MEANING_PRICE, _MIN_DISTANCE
    if graph.has_labels:
        price, nearest = _MEANING_PRICE_WITH_LABELS, _MIN_DISTANCE_WITH_LABELS
    for threshold in np.geomspace(_FIRST_THRESHOLD, 1 / 4, _ROUNDS).clip(min=1):
        rank = np.argsort(np.argsort(mass[::-1], kind="stable"))[::-1]
        links = _gains(graph, group)
        pairs = np.stack([links.row, links.col], axis=1).astype(np.int64)
        allowed = (rank[links.row] < rank[links.col]) & ~np.isin(pair_keys(pairs), pair_keys(group[graph.opposites]))
        pairs, gain = pairs[allowed], links.data[allowed]
        # Ward's loss lets a rare word join a common one readily, and two common ones seldom.
        farthest = np.where(graph.listed(heads[pairs]), _MAX_LISTED_DISTANCE, np.inf)
        meaning = (1 - _cosines(unit(sums), pairs)).clip(nearest, farthest) / (1 / mass[pairs]).sum(axis=1)
        worth = coarseness * gain / (price * meaning + _LABEL_PRICE * _information_lost(counts, pairs))
        worth[graph.unrelated(heads[pairs])] = 0
        best_first = pairs[np.argsort(-worth, kind="stable")[: np.count_nonzero(worth > threshold)]]
        joined = np.unique(_destinations(best_first, group[graph.opposites], rank), return_inverse=True)[1]
        members = sparse.csr_array((np.ones(len(joined), np.float32), (joined, np.arange(len(joined)))))
        group, mass, counts, sums = joined[group], members @ mass, members @ counts, members @ sums
        heads = graph.commonest(group)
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


def _cosines(directions: Floats, pairs: Ints) -> np.ndarray:
    chunks = np.array_split(pairs, len(pairs) // 512 + 1)
    found = np.concatenate([np.einsum("ij,ij->i", directions[each[:, 0]], directions[each[:, 1]]) for each in chunks])
    return np.where(found == 0, _UNKNOWN_COSINE, found)


def _information_lost(counts: sparse.csr_array, pairs: Ints) -> np.ndarray:
    """Return the information that each merge loses, in units of the labels' entropy.

    It is half the G statistic of the two groups' labels, less what chance alone would give.
    """

    def entropy(rows: sparse.csr_array) -> np.ndarray:
        total = rows.sum(axis=1)
        terms = sparse.csr_array((xlogy(rows.data, rows.data), rows.indices, rows.indptr), shape=rows.shape)
        return xlogy(total, total) - terms.sum(axis=1) + (np.diff(rows.indptr) - 1).clip(min=0) / 2

    totals = counts.sum(axis=0)
    if np.count_nonzero(totals) < 2:
        return np.zeros(len(pairs))
    nats = entropy(counts[pairs[:, 0]] + counts[pairs[:, 1]]) - entropy(counts)[pairs].sum(axis=1)
    return nats.clip(min=0) / entr(totals / totals.sum()).sum()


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
