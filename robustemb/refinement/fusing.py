"""The two ways from a problem to its refined vectors: groups first, or FTML alone."""

from dataclasses import replace

import numpy as np

from robustemb._utils.progress import Advance
from robustemb.embeddings import Floats, Ints
from robustemb.embeddings.geometry import distances, groups_of
from robustemb.refinement.ftml import minimise
from robustemb.refinement.groups import WordGraph, coarseness_at, merge
from robustemb.refinement.problem import Problem
from robustemb.refinement.settings import TrainSettings
from robustemb.refinement.smoothing import laplacian_smooth, means, rebalance, springs
from robustemb.synonyms.table import pair_keys

_MERGE_WITHIN = 0.04  # A share of the distance between random words.
_MOVE_KEPT = 0.4  # More of FTML's move keeps similarity (SimLex), and less keeps relatedness (MEN).
_DEFAULT_STRAIN = 0.6  # The stiffness of all springs over the mass of all words, about as for counter-fitted.
# A model learns longer vectors sooner, and with shorter ones leans more on the words that cannot be swapped.
_LENGTH_WITHOUT_LABELS = 0.55


def fuse_words(problem: Problem, settings: TrainSettings, unit: float, advance: Advance) -> Floats:
    """Return the vectors of the words that move, with one vector for each chain of pairs that FTML brings together."""
    vectors = minimise(problem, settings, unit, advance)
    group = groups_of(problem.synonyms[distances(vectors, problem.synonyms) < _MERGE_WITHIN * unit], problem.related)
    return _smooth(problem, vectors, group, settings, mild_weight=1)


def fuse_groups(problem: Problem, graph: WordGraph, settings: TrainSettings, unit: float, advance: Advance) -> Floats:
    """Return the vectors of the words that move, by forming the groups first and running FTML on those."""
    if not settings.keep_meaning:
        graph = replace(graph, opposites=graph.opposites[:0], contrasts=graph.contrasts[:0])
    group = merge(graph, coarseness_at(settings.strength))
    kept = np.isin(pair_keys(problem.synonyms), pair_keys(graph.without_contrasts(problem.synonyms, group)))
    problem = replace(problem, synonyms=problem.synonyms[kept], mild=problem.mild[kept])

    grouped, rows = _one_row_a_group(problem, group)
    moved = grouped.vectors + _MOVE_KEPT * (minimise(grouped, settings, unit, advance) - grouped.vectors)
    refined = _smooth(problem, moved[rows], group, settings, min(1, settings.wordnet_weight))

    # Drawing in halves the length, and a short training never learns differences that small.
    free, weights = rows[: problem.moving] < grouped.moving, problem.frequency[: problem.moving]
    before, after = (
        weights[free] @ np.linalg.norm(each[free], axis=1) for each in (problem.vectors[: len(free)], refined)
    )
    if after:
        refined[free] *= before / after * (1 if graph.has_labels else _LENGTH_WITHOUT_LABELS)
    return refined


def _one_row_a_group(problem: Problem, group: Ints) -> tuple[Problem, Ints]:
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
        vectors=vectors,
        frequency=np.bincount(rows, problem.frequency),
        moving=len(np.unique(group[~protected])),
        synonyms=synonyms[between],
        antonyms=antonyms[antonyms[:, 0] != antonyms[:, 1]],
        mild=problem.mild[between],
    )
    return grouped, rows


def _smooth(problem: Problem, vectors: Floats, group: Ints, settings: TrainSettings, mild_weight: float) -> Floats:
    """Give each group its mean, draw in the pairs that were cut, and rebalance."""
    frequency = problem.frequency[: problem.related]
    centres, mass = means(vectors[: problem.related], group, frequency), np.bincount(group, frequency)
    # A group with a protected word sits on that word: the most frequent, if there are several.
    anchored, first = np.unique(group[problem.moving :], return_index=True)
    centres[anchored] = vectors[problem.moving + first]
    free = ~np.isin(np.arange(len(mass)), anchored)

    stiffness = mild_weight * springs(problem.synonyms, group, frequency)
    stiffness += (1 - mild_weight) * springs(problem.synonyms[~problem.mild], group, frequency)
    # A set with more cuts gets weaker springs, or it would collapse. One with fewer needs less rebalancing.
    strain = stiffness.sum() / mass.sum() / _DEFAULT_STRAIN
    centres = laplacian_smooth(centres, mass, (settings.tension or 0) / max(1, strain) * stiffness, free)
    if free.any():
        centres[free] = rebalance(centres[free], mass[free], settings.balance * min(1, strain))
    return centres[group[: problem.moving]]
