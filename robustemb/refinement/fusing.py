"""The two ways from a problem to its refined vectors: groups first, or FTML alone."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from robustemb._utils.progress import Advance
from robustemb.embeddings import Floats, Ints
from robustemb.embeddings.geometry import cosines, distances, groups_of
from robustemb.refinement.ftml import TripletProblem, minimize
from robustemb.refinement.groups import WordGraph, coarseness_at, merge
from robustemb.refinement.settings import TrainSettings
from robustemb.refinement.smoothing import laplacian_smooth, means, rebalance, swap_adjacency
from robustemb.synonyms.table import pair_keys

_MERGE_WITHIN = 0.04  # A share of the distance between random words.
_MOVE_KEPT = 0.4  # More of FTML's move keeps similarity (SimLex), and less keeps relatedness (MEN).
_DEFAULT_STRAIN = 0.6  # The stiffness of all springs over the mass of all words, about as for counter-fitted.
# A model learns longer vectors sooner, and with shorter ones leans more on the words that cannot be swapped.
_LENGTH_WITHOUT_LABELS = 0.7
_FUNCTION_WORDS = 125  # A word of this rank is shortened half as much as the very commonest.
_EVERYDAY_RANKS, _UNLIKE_COSINE = range(700, 4000), 0.25
_CONTRAST_WEIGHT = 0.07  # Springs between words that must stay apart are this much weaker.
_WEB_SIZE, _FINER_IN_WEB = 1000, 0.6


def fuse_words(problem: TripletProblem, settings: TrainSettings, unit: float, advance: Advance) -> Floats:
    """Return the vectors of the words that move, with one vector for each chain of pairs that FTML brings together."""
    vectors = minimize(problem, settings, unit, advance)
    group = groups_of(problem.synonyms[distances(vectors, problem.synonyms) < _MERGE_WITHIN * unit], problem.related)
    return _smooth(problem, vectors, group, _adjacency(problem, group, mild_weight=1), settings)


def fuse_groups(
    problem: TripletProblem, graph: WordGraph, settings: TrainSettings, unit: float, advance: Advance
) -> Floats:
    """Return the vectors of the words that move, by forming the groups first and running FTML on those."""
    if not settings.keep_meaning:
        graph = replace(graph, opposites=graph.opposites[:0], contrasts=graph.contrasts[:0])
    group = merge(graph, coarseness_at(settings.strength) * _coarseness_factor(graph))
    firm = np.isin(pair_keys(problem.synonyms), pair_keys(graph.without_contrasts(problem.synonyms, group)))
    firm &= ~_unlike(problem, graph.commonest(group)[group[problem.synonyms]])
    pulled = replace(problem, synonyms=problem.synonyms[firm], mild=problem.mild[firm])
    grouped, rows = _one_row_a_group(pulled, group)
    moved = grouped.vectors + _MOVE_KEPT * (minimize(grouped, settings, unit, advance) - grouped.vectors)

    length = 1.0
    if not graph.has_labels:
        # Most swaps that stay open are of the commonest words, which say the least. Shorter, they disturb less.
        length, ranks = _LENGTH_WITHOUT_LABELS, grouped.ranks[: grouped.moving, None]
        moved[: grouped.moving] *= 1 - 0.8 * _FUNCTION_WORDS / (ranks + _FUNCTION_WORDS)
    mild_weight = min(1, settings.wordnet_weight)
    adjacency = _CONTRAST_WEIGHT * _adjacency(problem, group, mild_weight)
    adjacency += (1 - _CONTRAST_WEIGHT) * _adjacency(pulled, group, mild_weight)
    refined = _smooth(problem, moved[rows], group, adjacency, settings)

    # Drawing in halves the length, and a short training never learns differences that small.
    free = np.flatnonzero(rows < grouped.moving)
    weights, lengths = problem.frequency[free], np.linalg.norm(refined[free], axis=1).clip(min=1e-20)
    if len(free):
        wanted = length * np.average(np.linalg.norm(problem.vectors[free], axis=1), weights=weights)
        # The words that no spring drew in would now be far longer than the rest, and drown them.
        usual = np.average(lengths, weights=weights)
        refined[free] *= (wanted / (usual if graph.has_labels else np.maximum(lengths, usual)))[..., None]
    return refined


def _coarseness_factor(graph: WordGraph) -> float:
    """Return the factor on the coarseness. Where synonyms form one web, springs lose less meaning than merges do."""
    if graph.has_labels:
        return 1
    component = groups_of(graph.swaps, len(graph.words))
    in_web = np.bincount(component)[component] > _WEB_SIZE
    return 1 - _FINER_IN_WEB * np.average(in_web, weights=graph.frequency)


def _unlike(problem: TripletProblem, pairs: Ints) -> np.ndarray:
    """Return whether each two words are everyday words with next to nothing in common, such as `card` and `chart`."""
    first, second = np.isin(problem.ranks, _EVERYDAY_RANKS)[pairs.T]
    found = first & second
    found[found] = cosines(*problem.vectors[pairs[found].T]) < _UNLIKE_COSINE
    return found


def _one_row_a_group(problem: TripletProblem, group: Ints) -> tuple[TripletProblem, Ints]:
    """Return the problem with each group as one word, and the row that each old word has there."""
    size, related = len(problem.words), problem.related
    # The order of a problem's rows is kept: groups that move, groups with a protected word, and mere negatives.
    protected = np.isin(group, group[problem.moving :])
    keys = np.concatenate([group + size * protected, 2 * size + np.arange(size - related)])
    _, first, rows = np.unique(keys, return_index=True, return_inverse=True)
    vectors = means(problem.vectors, rows, np.sqrt(problem.frequency) + 1e-9)
    vectors[rows[problem.moving :][::-1]] = problem.vectors[problem.moving :][::-1]
    synonyms, antonyms = rows[problem.synonyms], rows[problem.antonyms]
    between = synonyms[:, 0] != synonyms[:, 1]
    grouped = replace(
        problem,
        words=[problem.words[n] for n in first],
        ranks=problem.ranks[first],
        vectors=vectors,
        frequency=np.bincount(rows, problem.frequency),
        moving=len(np.unique(group[~protected])),
        synonyms=synonyms[between],
        antonyms=antonyms[antonyms[:, 0] != antonyms[:, 1]],
        mild=problem.mild[between],
    )
    return grouped, rows


def _adjacency(problem: TripletProblem, group: Ints, mild_weight: float) -> sparse.csr_array:
    every = swap_adjacency(problem.synonyms, group, problem.frequency)
    return mild_weight * every + (1 - mild_weight) * swap_adjacency(
        problem.synonyms[~problem.mild], group, problem.frequency
    )


def _smooth(
    problem: TripletProblem, vectors: Floats, group: Ints, adjacency: sparse.csr_array, settings: TrainSettings
) -> Floats:
    """Give each group its mean, draw in the pairs that were cut, and rebalance."""
    frequency = problem.frequency[: problem.related]
    centers, mass = means(vectors[: problem.related], group, frequency), np.bincount(group, frequency)
    # A group with a protected word sits on that word: the most frequent, if there are several.
    anchored, first = np.unique(group[problem.moving :], return_index=True)
    centers[anchored] = vectors[problem.moving + first]
    free = ~np.isin(np.arange(len(mass)), anchored)

    # A set with more cuts gets weaker springs, or it would collapse. One with fewer needs less rebalancing.
    strain = adjacency.sum() / mass.sum() / _DEFAULT_STRAIN
    centers = laplacian_smooth(centers, mass, (settings.tension or 0) / max(1, strain) * adjacency, free)
    if free.any():
        centers[free] = rebalance(centers[free], mass[free], settings.balance * min(1, strain))
    return centers[group[: problem.moving]]
