"""The one algorithm that merges synonyms into groups, for `train`, `fit`, `harden` and the normalizer.

A swap inside a group changes nothing, and a swap between groups gives a text one more reading. Groups are merged
bottom-up, wherever the readings that a merge removes are worth more than the meaning and label information it loses.
"""

from collections.abc import Sequence
from dataclasses import dataclass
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
_MEANING_WEIGHT = 2.0  # One unit of Ward's loss is worth this many log readings, when there are no labels.
_MEANING_WEIGHT_WITH_LABELS = 0.5
_LABEL_WEIGHT = 1.4  # One unit of information about the labels is worth this many log readings.
_MIN_DISTANCE = 0.05  # Two groups count as at least this far apart, in cosine distance.
_MIN_DISTANCE_WITH_LABELS = 0.3  # It is higher, since refined vectors make words equal that a task may need apart.
_UNKNOWN_COSINE = 0.5  # Synonyms that lack vectors are taken to be about as alike as the others.
_MAX_LISTED_DISTANCE = 0.65  # With this cap, two equally common words that a set pairs merge whatever their vectors.
_UNRELATED_COSINE = 0.45  # Without labels, common words with a lower cosine merge only if a set pairs them.
_COMMON_WORDS = 3000
_ROUNDS = 14
_FIRST_THRESHOLD = 300  # In the first round a merge must gain this many times its loss, so the best merges go first.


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
    matrix = np.zeros((len(words), 1), np.float32)
    ranks = np.full(len(words), len(words))
    if vectors is not None:
        rows = rows_by_lower_case(vectors.words, set(words))
        ranks = np.array([rows.get(word, len(vectors)) for word in words], np.int64)
        matrix = vectors.vectors.take(ranks, axis=0, mode="clip") * (ranks < len(vectors))[:, None]
    swaps = edges(table, {word: row for row, word in enumerate(words)})
    counts = WordCounts(by_label=count_by_label([] if texts is None else texts, labels))
    graph = WordGraph.of(words, matrix, ranks, swaps, counts)
    group = merge(graph, coarseness)
    heads = graph.heads(group)[group]
    return {word: words[head] for word, head in zip(words, heads, strict=True) if word != words[head]}


@dataclass(frozen=True)
class WordGraph:
    """Numbered words, with all that decides which of them merge.

    Attributes:
        vectors: Each word's vector, or zeros if it has none.
        frequency: The expected count of each word, which is never zero.
        label_counts: The number of texts that hold each word, shaped [words, labels].
        swaps: A word and one that may replace it, shaped [pairs, 2].
        opposites: The pairs that never share a group.
        contrasts: Those of the opposites that are not even pulled towards each other.
    """

    words: Sequence[str]
    vectors: Floats
    frequency: np.ndarray
    label_counts: sparse.csr_array
    swaps: Ints
    opposites: Ints
    contrasts: Ints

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
        index = {word: row for row, word in enumerate(words)}
        cells = [
            (index[word], label, count)
            for label, tally in enumerate(counts.by_label)
            for word, count in tally.items()
            if word in index
        ]
        rows, labels, values = np.array(cells, np.float64).reshape(-1, 3).T
        label_counts = sparse.csr_array((values, (rows, labels)), shape=(len(words), max(1, len(counts.by_label))))
        observed = counts.totals(words)
        prior = _PRIOR_WEIGHT * zipf(ranks)
        if counts.corpus:  # Whatever its size, a corpus weighs as much as general English and the labelled texts.
            observed = observed * ((values.sum() + prior.sum()) / observed.sum())
        frequency = observed + prior

        # The contrasts are two numbers, days or months, a negation and a common word, and antonyms that a set pairs.
        # A negation may still merge with a rare word, such as `no` with `nope`.
        common = {words[row] for row in np.argsort(-frequency, kind="stable")[:_COMMON_WORDS]}
        word_pairs = [pair for kind in KINDS.values() for pair in combinations(kind, 2)]
        word_pairs += product(NEGATIONS, sorted(common.difference(NEGATIONS)))
        built_in = np.array([(index[a], index[b]) for a, b in word_pairs if a in index and b in index], np.int64)
        antonym_pairs = edges(wordnet_antonyms().table if antonyms is None else antonyms, index)
        contrasts = np.concatenate([built_in.reshape(-1, 2), antonym_pairs[pairs_in(antonym_pairs, swaps)]])
        opposites = np.concatenate([antonym_pairs, contrasts])
        return cls(words, vectors, frequency, label_counts, swaps, opposites, contrasts)

    @property
    def has_labels(self) -> bool:
        """Whether the counts are of two or more labels."""
        return self.label_counts.shape[1] > 1

    def heads(self, group: Ints) -> Ints:
        """Return the head of each group, which is its commonest word."""
        order = np.argsort(-self.frequency, kind="stable")
        return order[np.unique(group[order], return_index=True)[1]]

    def crosses_contrast(self, group: Ints) -> np.ndarray:
        """Return whether each swap links two groups that hold the two words of a contrast."""
        return pairs_in(group[self.swaps], group[self.contrasts])


def pairs_in(pairs: Ints, others: Ints) -> np.ndarray:
    """Return whether each of `pairs` is among the `others`, either way round."""
    return np.isin(pair_keys(pairs), pair_keys(others))


def coarseness_at(strength: float) -> float:
    """Return the coarseness for a `--strength` from 0 to 1, which is the default at 0.5."""
    return DEFAULT_COARSENESS * 8 ** (strength - 0.5)


def merge(graph: WordGraph, coarseness: float) -> Ints:
    """Return the number of each word's group.

    This is agglomerative clustering in rounds. Each round scores every two groups that a swap links, by the gain of
    their merge over its loss. A group joins the commoner group with the best score, if that is above the round's
    threshold, which falls to 1.
    """
    if not 0 <= coarseness < float("inf"):
        raise RobustembError(f"`coarseness` must be a number from 0 up, not {coarseness}.")
    group: Ints = np.arange(len(graph.words))
    if not len(graph.swaps):
        return group
    meaning_weight, min_distance = _MEANING_WEIGHT, _MIN_DISTANCE
    if graph.has_labels:
        meaning_weight, min_distance = _MEANING_WEIGHT_WITH_LABELS, _MIN_DISTANCE_WITH_LABELS
    directions = unit(graph.vectors)
    is_common = graph.frequency >= np.sort(graph.frequency)[-_COMMON_WORDS:][0]
    swap_keys = np.sort(pair_keys(graph.swaps))

    # These three have a row for each group, which holds the sum over its words.
    mass = graph.frequency
    label_counts = graph.label_counts
    vector_sums = directions * mass[:, None].astype(np.float32)
    for threshold in np.geomspace(_FIRST_THRESHOLD, 1 / 4, _ROUNDS).clip(min=1):
        # A commoner group has a higher priority. Of two that are equally common, the first has.
        priority = np.argsort(np.argsort(mass[::-1], kind="stable"))[::-1]
        opposites = group[graph.opposites]
        gains = _gains(graph, group)
        pairs = np.column_stack([gains.row, gains.col])
        allowed = (priority[gains.row] < priority[gains.col]) & ~pairs_in(pairs, opposites)
        pairs = pairs[allowed]
        heads = graph.heads(group)[pairs]
        keys = pair_keys(heads)
        listed = swap_keys.take(swap_keys.searchsorted(keys), mode="clip") == keys

        # Ward's loss lets a rare word join a common one readily, and two common ones seldom.
        max_distance = np.where(listed, _MAX_LISTED_DISTANCE, np.inf)
        distance = (1 - _pair_cosines(unit(vector_sums), pairs)).clip(min_distance, max_distance)
        ward_loss = distance / (1 / mass[pairs]).sum(axis=1)
        loss = meaning_weight * ward_loss + _LABEL_WEIGHT * _information_lost(label_counts, pairs)
        score = coarseness * gains.data[allowed] / loss
        if not graph.has_labels:
            # Common, unlike words that only a chain of swaps joins, such as `card` and `map`, stay apart.
            chained = np.flatnonzero(is_common[heads].all(axis=1) & ~listed)
            score[chained[_pair_cosines(directions, heads[chained]) < _UNRELATED_COSINE]] = 0

        best_first = pairs[np.argsort(-score, kind="stable")[: np.count_nonzero(score > threshold)]]
        merged = np.unique(_merge_targets(best_first, opposites, priority), return_inverse=True)[1]
        members = sparse.csr_array((np.ones(len(merged), np.float32), (merged, np.arange(len(merged)))))
        group = merged[group]
        mass = members @ mass
        label_counts = members @ label_counts
        vector_sums = members @ vector_sums
    return group


def open_swaps(swaps: Ints, group: Ints) -> tuple[Ints, Ints]:
    """Return each word that a swap leads out of its group, and the group that it reaches, once for each such pair."""
    num_groups = group.max() + 1
    words, reached = np.divmod(np.unique(swaps[:, 0] * num_groups + group[swaps[:, 1]]), num_groups)
    is_open = group[words] != reached
    return words[is_open], reached[is_open]


def _gains(graph: WordGraph, group: Ints) -> sparse.coo_array:
    """Return, for every two groups that a swap links, how far the log number of readings falls if they merge."""
    words, reached = open_swaps(graph.swaps, group)
    num_groups = group.max() + 1
    gain = graph.frequency[words] * np.log1p(1 / np.bincount(words)[words])
    one_way = sparse.csr_array((gain, (group[words], reached)), shape=(num_groups, num_groups))
    direct = one_way + one_way.T
    # A word of a third group that reaches both loses a reading too.
    root_gains = sparse.csr_array((np.sqrt(gain), (words, reached)), shape=(len(group), num_groups))
    return (direct + (root_gains.T @ root_gains).multiply(direct > 0)).tocoo()


def _pair_cosines(directions: Floats, pairs: Ints) -> np.ndarray:
    """Return the cosine of each pair of unit vectors. It works in chunks, so that it needs little memory."""
    chunks = np.array_split(pairs, len(pairs) // 512 + 1)
    cosines = np.concatenate([np.einsum("ij,ij->i", *directions[chunk.T]) for chunk in chunks])
    return np.where(cosines == 0, _UNKNOWN_COSINE, cosines)


def _information_lost(counts: sparse.csr_array, pairs: Ints) -> np.ndarray:
    """Return the information that each merge loses, in units of the labels' entropy.

    It is half the G statistic of the two groups' labels, less what chance alone would give.
    """

    def entropy(rows: sparse.csr_array) -> np.ndarray:
        """Return each row's entropy times its total, with the Miller-Madow correction for small counts."""
        total = rows.sum(axis=1)
        terms = sparse.csr_array((xlogy(rows.data, rows.data), rows.indices, rows.indptr), shape=rows.shape)
        return xlogy(total, total) - terms.sum(axis=1) + (np.diff(rows.indptr) - 1).clip(min=0) / 2

    totals = counts.sum(axis=0)
    if np.count_nonzero(totals) < 2:
        return np.zeros(len(pairs))
    nats = entropy(counts[pairs[:, 0]] + counts[pairs[:, 1]]) - entropy(counts)[pairs].sum(axis=1)
    return nats.clip(min=0) / entr(totals / totals.sum()).sum()


def _merge_targets(candidates: Ints, opposites: Ints, priority: Ints) -> Ints:
    """Return the group that each group joins in this round, which may be itself.

    Args:
        candidates: A group and one that it may join, shaped [pairs, 2], with the best merges first.
        opposites: The pairs of groups that must stay apart.
        priority: Of two opposites that would end in one group, the one with the lower priority stays where it is.
    """
    unchanged = np.arange(len(priority))
    sources, best = np.unique(candidates[:, 0], return_index=True)
    target = unchanged.copy()
    target[sources] = candidates[best, 1]
    target = np.where(target[target] == target, target, unchanged)  # No group joins one that is itself moving.
    a, b = opposites[target[opposites[:, 0]] == target[opposites[:, 1]]].T
    rarer = np.where(priority[a] < priority[b], a, b)
    target[rarer] = rarer
    return target
