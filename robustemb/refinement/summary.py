"""What a refinement did, in a few figures, and what it warns of."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from robustemb.data.word_labels import Distinction, WordLabels, clearest
from robustemb.embeddings import Embeddings, Floats, Ints, zipf
from robustemb.embeddings.geometry import FUSED_WITHIN, distances, groups_of, random_pairs
from robustemb.errors import warn
from robustemb.refinement.problem import Problem
from robustemb.synonyms.table import mean_over_partners, undirected

_FEW_COVERED = 0.05  # A share of running text.
_HUGE_GROUP = 500
_SHRUNK_TO = 0.25  # A share of the distance that random words had.
_MOST_LISTED = 200


@dataclass(frozen=True)
class Summary:
    """The figures that `train` prints and records.

    Attributes:
        words: The number of words that moved, which make up about `text_share` of running text.
        fused: The share of the `pairs` of synonyms that now have one vector.
        synonym_distance: The mean before and after, as for `random_distance`.
        shortfall: Why the default synonym sets were not all used.
        kept_apart: The linked groups that the labels tell apart, the clearest first.
    """

    words: int
    text_share: float
    pairs: int
    fused: float
    largest_group: int
    synonym_distance: list[float]
    random_distance: list[float]
    kept_apart: list[Distinction] | None
    case_variants: int = 0
    shortfall: str | None = None


def summarise(problem: Problem, refined: Floats, vocabulary: int, unit: float, labels: WordLabels | None) -> Summary:
    """Measure the refined vectors, and warn if they cover little or have collapsed."""
    after = problem.after(refined)
    pairs = undirected(problem.synonyms)
    fused = distances(after, pairs) < FUSED_WITHIN * unit
    group = groups_of(pairs[fused], len(after))
    weights = mean_over_partners(problem.synonyms, problem.frequency)
    strangers = random_pairs(len(after))
    summary = Summary(
        words=problem.moving,
        text_share=float(zipf(problem.ranks[: problem.moving]).sum() / zipf(range(vocabulary)).sum()),
        pairs=len(pairs),
        fused=float(fused.mean()),
        largest_group=int(np.bincount(group).max()),
        synonym_distance=[
            float(np.average(distances(each, problem.synonyms), weights=weights)) for each in (problem.vectors, after)
        ],
        random_distance=[float(distances(each, strangers).mean()) for each in (problem.vectors, after)],
        kept_apart=_kept_apart(problem, group, labels) if labels else None,
    )
    _warn_of_result(summary)
    return summary


def _kept_apart(problem: Problem, group: Ints, labels: WordLabels) -> list[Distinction]:
    members = defaultdict(list)
    for word, number in zip(problem.words, group.tolist(), strict=True):
        if word in labels.tallies:
            members[number].append(word)
    parted = [(a, b) for a, b in undirected(group[problem.synonyms]).tolist() if a != b and {a, b} <= members.keys()]
    return clearest((labels.distinction(members[a], members[b]) for a, b in parted), _MOST_LISTED)


def _warn_of_result(summary: Summary) -> None:
    if summary.text_share < _FEW_COVERED:
        warn(
            f"Only {summary.words:,} words, about {summary.text_share:.1%} of running text, have a synonym in "
            "these vectors; all others stay unprotected. Check that the synonyms are in the vectors' language."
        )
    before, after = summary.random_distance
    if summary.largest_group > _HUGE_GROUP or after < _SHRUNK_TO * before:
        warn(
            f"Meaning has collapsed: {summary.largest_group:,} words share one vector, and unrelated words are "
            f"{after / before:.0%} as far apart as they were. Lower `strength=`, or use a narrower synonym set."
        )


def warn_if_alphabetical(embeddings: Embeddings) -> None:
    """Warn of a file whose order cannot stand in for frequency."""
    words = embeddings.words[:2000]
    if len(words) > 100 and words in (sorted(words), sorted(words, key=str.lower)):
        warn("The words are in alphabetical order, so their rank says nothing of their frequency. Pass `corpus=`.")
