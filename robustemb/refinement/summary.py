"""What a refinement did, in a few figures, and what it warns of."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from robustemb.data.word_labels import Distinction
from robustemb.embeddings import Embeddings, Floats, zipf
from robustemb.embeddings.geometry import FUSED_WITHIN, distances, groups_of, random_pairs
from robustemb.errors import warn
from robustemb.refinement.problem import Problem
from robustemb.synonyms.table import mean_over_partners, undirected

_FEW_COVERED = 0.05  # of running text
_HUGE_GROUP = 500
_SHRUNK_TO = 0.25  # of the distance that random words had


@dataclass(frozen=True)
class Summary:
    words: int
    text_share: float
    pairs: int
    fused: float
    largest_group: int
    synonym_distance: list[float]  # before and after
    random_distance: list[float]
    case_variants: int = 0
    shortfall: str | None = None  # why the default synonym sets were not all used
    kept_apart: list[Distinction] | None = None

    def to_record(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "kept_apart" or value is not None}


def summarise(problem: Problem, refined: Floats, vocabulary: int, unit: float) -> Summary:
    after = problem.after(refined)
    pairs = undirected(problem.synonyms)
    fused = distances(after, pairs) < FUSED_WITHIN * unit
    group = groups_of(pairs[fused], len(after))
    weights = mean_over_partners(problem.synonyms, problem.frequency)
    strangers = random_pairs(len(after))
    return Summary(
        words=problem.moving,
        text_share=float(zipf(problem.ranks[: problem.moving]).sum() / zipf(range(vocabulary)).sum()),
        pairs=len(pairs),
        fused=float(fused.mean()),
        largest_group=int(np.bincount(group).max()),
        synonym_distance=[
            float(np.average(distances(each, problem.synonyms), weights=weights)) for each in (problem.vectors, after)
        ],
        random_distance=[float(distances(each, strangers).mean()) for each in (problem.vectors, after)],
    )


def warn_of_result(summary: Summary) -> None:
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
    words = embeddings.words[:2000]
    if len(words) > 100 and words in (sorted(words), sorted(words, key=str.lower)):
        warn("The words are in alphabetical order, so their rank says nothing of their frequency. Pass `corpus=`.")
