"""The two ways to refine a problem's vectors: by FTML alone, or by forming the groups first."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from robustemb._utils.progress import Advance
from robustemb.embeddings import Floats, Ints
from robustemb.embeddings.geometry import cosines, distances, groups_of
from robustemb.refinement.ftml import TripletProblem, minimize
from robustemb.refinement.groups import WordGraph, coarseness_at, merge
from robustemb.refinement.settings import TrainSettings
from robustemb.refinement.smoothing import group_means, laplacian_smooth, rebalance, swap_adjacency

_MERGE_WITHIN = 0.04  # Synonyms merge if FTML brings them within this share of the distance between random words.
_MOVE_KEPT = 0.4  # Groups keep this share of FTML's move. More suits similarity (SimLex), and less relatedness (MEN).
_USUAL_DEGREE = 0.6  # This is about the sum of the adjacency over the frequency of all words, for counter-fitted.
# Without labels, the vectors get at most this share of their original mean length. A model learns longer vectors
# sooner, and with shorter ones relies more on the words that cannot be swapped.
_LENGTH_WITHOUT_LABELS = 0.7
_FUNCTION_WORD_RANK = 125  # A word of this rank is shortened half as much as the very commonest.
_EVERYDAY_RANKS = range(700, 4000)
_UNRELATED_COSINE = 0.25  # Two everyday words with a lower cosine are not pulled together.
_CONTRAST_WEIGHT = 0.07  # In smoothing, a swap between words that must stay apart gets this share of its weight.
_LARGE_COMPONENT = 1000  # A connected component of the synonym graph is large if it has more words than this.
_FINER_IN_LARGE = 0.6  # The coarseness falls by this share if all words are in large components.


def fuse_words(problem: TripletProblem, settings: TrainSettings, scale: float, advance: Advance) -> Floats:
    """Return the trainable words' new vectors, with one vector for each chain of pairs that FTML brings together."""
    vectors = minimize(problem, settings, scale, advance)
    close = distances(vectors, problem.synonyms) < _MERGE_WITHIN * scale
    group = groups_of(problem.synonyms[close], problem.num_paired)
    return _smooth(problem, vectors, group, _adjacency(problem, group, mild_weight=1), settings)


def fuse_groups(
    problem: TripletProblem, graph: WordGraph, settings: TrainSettings, scale: float, advance: Advance
) -> Floats:
    """Return the trainable words' new vectors: form the groups, run FTML on those, smooth, and rescale."""
    if not settings.keep_meaning:
        graph = replace(graph, opposites=graph.opposites[:0], contrasts=graph.contrasts[:0])
    group = merge(graph, coarseness_at(settings.strength) * _coarseness_factor(graph))
    heads = graph.heads(group)[group]
    pulled = ~(graph.crosses_contrast(group) | _are_unrelated(problem, heads[problem.synonyms]))
    pruned = replace(problem, synonyms=problem.synonyms[pulled], mild=problem.mild[pulled])
    grouped, rows = _collapse_groups(pruned, group)
    vectors = grouped.vectors + _MOVE_KEPT * (minimize(grouped, settings, scale, advance) - grouped.vectors)

    if not graph.has_labels:
        # Most swaps that stay open are of the commonest words, which say the least. Shorter vectors disturb less.
        ranks = grouped.ranks[: grouped.num_trainable, None]
        vectors[: grouped.num_trainable] *= 1 - 0.8 * _FUNCTION_WORD_RANK / (ranks + _FUNCTION_WORD_RANK)
    mild_weight = min(1, settings.wordnet_weight)
    adjacency = _CONTRAST_WEIGHT * _adjacency(problem, group, mild_weight)
    adjacency += (1 - _CONTRAST_WEIGHT) * _adjacency(pruned, group, mild_weight)
    refined = _smooth(problem, vectors[rows], group, adjacency, settings)

    # Smoothing halves the length, and a short training never learns differences that small.
    moved = np.flatnonzero(rows < grouped.num_trainable)
    if len(moved):
        weights = problem.frequency[moved]
        lengths = np.linalg.norm(refined[moved], axis=1, keepdims=True).clip(min=1e-20)
        mean_length = np.average(lengths[:, 0], weights=weights)
        original_length = np.average(np.linalg.norm(problem.vectors[moved], axis=1), weights=weights)
        if graph.has_labels:
            refined[moved] *= original_length / mean_length
        else:
            # The words that smoothing left alone are capped, or they would be far longer than the rest.
            refined[moved] *= _LENGTH_WITHOUT_LABELS * original_length / np.maximum(lengths, mean_length)
    return refined


def _coarseness_factor(graph: WordGraph) -> float:
    """Return the factor on the coarseness. In a large component, smoothing loses less meaning than merging does."""
    if graph.has_labels:
        return 1
    component = groups_of(graph.swaps, len(graph.words))
    in_large = np.bincount(component)[component] > _LARGE_COMPONENT
    return 1 - _FINER_IN_LARGE * np.average(in_large, weights=graph.frequency)


def _are_unrelated(problem: TripletProblem, pairs: Ints) -> np.ndarray:
    """Return whether each two words are everyday words with next to nothing in common, such as `card` and `chart`."""
    is_everyday = np.isin(problem.ranks[pairs], _EVERYDAY_RANKS)
    unrelated = is_everyday[:, 0] & is_everyday[:, 1]
    unrelated[unrelated] = cosines(*problem.vectors[pairs[unrelated].T]) < _UNRELATED_COSINE
    return unrelated


def _collapse_groups(problem: TripletProblem, group: Ints) -> tuple[TripletProblem, Ints]:
    """Return the problem with each group as one word, and the row that each old word has there."""
    size = len(problem.words)
    frozen = slice(problem.num_trainable, None)
    # The keys keep a problem's order of rows: trainable groups, groups with a protected word, and negatives.
    protected = np.isin(group, group[frozen])
    keys = np.concatenate([group + size * protected, 2 * size + np.arange(size - len(group))])
    _, first, rows = np.unique(keys, return_index=True, return_inverse=True)
    vectors = group_means(problem.vectors, rows, np.sqrt(problem.frequency) + 1e-9)
    # A group takes the vector of its commonest protected word, which is written last.
    vectors[rows[frozen][::-1]] = problem.vectors[frozen][::-1]
    synonyms = rows[problem.synonyms]
    antonyms = rows[problem.antonyms]
    between_groups = synonyms[:, 0] != synonyms[:, 1]
    grouped = replace(
        problem,
        ranks=problem.ranks[first],
        vectors=vectors,
        frequency=np.bincount(rows, problem.frequency),
        num_trainable=len(np.unique(group[~protected])),
        synonyms=synonyms[between_groups],
        antonyms=antonyms[antonyms[:, 0] != antonyms[:, 1]],
        mild=problem.mild[between_groups],
        words=[problem.words[row] for row in first],
    )
    return grouped, rows


def _adjacency(problem: TripletProblem, group: Ints, mild_weight: float) -> sparse.csr_array:
    """Return the adjacency of the groups, in which a swap that only a mild set lists counts `mild_weight`."""
    with_mild = swap_adjacency(problem.synonyms, group, problem.frequency)
    without_mild = swap_adjacency(problem.synonyms[~problem.mild], group, problem.frequency)
    return mild_weight * with_mild + (1 - mild_weight) * without_mild


def _smooth(
    problem: TripletProblem, vectors: Floats, group: Ints, adjacency: sparse.csr_array, settings: TrainSettings
) -> Floats:
    """Give each group its mean, smooth and rebalance the groups, and return the vectors of the trainable words."""
    frequency = problem.frequency[: len(group)]
    centers = group_means(vectors[: len(group)], group, frequency)
    mass = np.bincount(group, frequency)
    # A group with a protected word takes that word's vector, or the commonest one's if there are several.
    frozen, first = np.unique(group[problem.num_trainable :], return_index=True)
    centers[frozen] = vectors[problem.num_trainable + first]
    trainable = ~np.isin(np.arange(len(mass)), frozen)

    # A set with more open swaps is smoothed less, or it would collapse. One with fewer needs less rebalancing.
    degree = adjacency.sum() / mass.sum() / _USUAL_DEGREE
    centers = laplacian_smooth(centers, mass, (settings.tension or 0) / max(1, degree) * adjacency, trainable)
    if trainable.any():
        centers[trainable] = rebalance(centers[trainable], mass[trainable], settings.balance * min(1, degree))
    return centers[group[: problem.num_trainable]]
