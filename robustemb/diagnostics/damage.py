"""What a refinement cost: words that should have stayed apart, and words that moved far."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from robustemb.diagnostics.measures import ROWS_SHOWN
from robustemb.diagnostics.study import COMMON, Study
from robustemb.embeddings import Ints
from robustemb.embeddings.geometry import FUSED_WITHIN
from robustemb.synonyms.contrasts import KINDS, NEGATIONS
from robustemb.synonyms.table import undirected

WORDS = {*NEGATIONS, *(word for kind in KINDS.values() for word in kind)}

_WORDS_SHOWN = 12
_NEIGHBORHOOD, _SAMPLED = 10, 500


@dataclass(frozen=True)
class Mistakes:
    """Fused pairs of one kind: how many, and the commonest."""

    count: int
    pairs: list[list[str]]


@dataclass(frozen=True)
class Group:
    size: int
    words: list[str]


@dataclass(frozen=True)
class Move:
    word: str
    distance: float


@dataclass(frozen=True)
class Damage:
    fused: dict[str, Mistakes]
    largest_groups: list[Group]
    moved_most: list[Move]


def assess(study: Study, synonyms: Ints, antonyms: Ints) -> Damage:
    group = study.after.groups(synonyms)
    fused = {"antonyms": _fused(study, undirected(antonyms)), "negations": _negations(study, group)}
    for kind, words in KINDS.items():
        rows = [study.index[word] for word in words if word in study.index]
        fused[kind] = _fused(study, np.array(list(combinations(rows, 2)), np.int64).reshape(-1, 2))
    sizes = np.bincount(group)
    largest = [(group == n).nonzero()[0] for n in np.argsort(-sizes, kind="stable")[:5] if sizes[n] > 1]
    return Damage(
        {kind: Mistakes(len(pairs), pairs[:ROWS_SHOWN]) for kind, pairs in fused.items()},
        [Group(len(rows), [study.words[n] for n in rows[:_WORDS_SHOWN]]) for rows in largest],
        _moved_most(study),
    )


def surviving_neighbors(study: Study) -> float | None:
    """The mean share of a common word's ten nearest neighbours that it still has."""
    if study.before is None:
        return None
    common = min(len(study.words), COMMON // 4)
    rows = np.arange(0, common, max(1, common // _SAMPLED))
    count = min(_NEIGHBORHOOD, len(study.words) - 1)
    before, after = study.before.neighbors(rows, count), study.after.neighbors(rows, count)
    return float((before[:, :, None] == after[:, None]).any(axis=2).mean())


def _fused(study: Study, pairs: Ints) -> list[list[str]]:
    return [[study.words[a], study.words[b]] for a, b in pairs[study.after.fused(pairs)]]


def _negations(study: Study, group: Ints) -> list[list[str]]:
    """Each negation, with the commonest word of its group that is none."""
    pairs = []
    for word in filter(study.index.__contains__, NEGATIONS):
        mates = (study.words[row] for row in (group == group[study.index[word]]).nonzero()[0])
        if other := next((mate for mate in mates if mate not in NEGATIONS), None):
            pairs.append([word, other])
    return pairs


def _moved_most(study: Study) -> list[Move]:
    if study.before is None or study.before.vectors.shape != study.after.vectors.shape:
        return []
    moved = np.linalg.norm(study.after.vectors[:COMMON] - study.before.vectors[:COMMON], axis=1) / study.before.scale
    rows = np.argsort(-moved, kind="stable")[:ROWS_SHOWN]
    return [Move(study.words[row], float(moved[row])) for row in rows if moved[row] >= FUSED_WITHIN]
