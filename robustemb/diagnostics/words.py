"""Single words: their synonyms and neighbours, and a map of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robustemb.diagnostics.study import Change, Study, View
from robustemb.synonyms.table import Replacements

SHOWCASE = ("good", "bad", "movie", "love", "hate", "funny")

_NEIGHBORS = 10
_MAPPED_WORDS, _MAPPED_SYNONYMS = 8, 5


@dataclass(frozen=True)
class Surroundings:
    synonyms: dict[str, float]  # and their distances
    neighbors: list[str]


@dataclass(frozen=True)
class Word(Change[Surroundings]):
    word: str


@dataclass(frozen=True)
class Point(Change[list[float]]):
    word: str
    of: str  # the word whose synonym it is, or itself


def describe(study: Study, word: str, table: Replacements) -> Word:
    row, others = study.index[word], _synonyms(study, word, table)
    pairs = np.array([(row, study.index[other]) for other in others], np.int64).reshape(-1, 2)

    def surroundings(view: View) -> Surroundings:
        neighbors = [study.words[n] for n in view.neighbors(np.array([row]), _NEIGHBORS)[0] if n >= 0]
        return Surroundings(dict(zip(others, view.distances(pairs).tolist(), strict=True)), neighbors)

    found = study.compare(surroundings)
    return Word(found.before, found.after, word)


def chart(study: Study, words: Sequence[str], table: Replacements) -> list[Point]:
    """Points for some words and their synonyms, on each view's two principal axes."""
    chosen = list(words) or [word for word in SHOWCASE if _synonyms(study, word, table) and word in study.index]
    if not words and len(chosen) < 3:
        chosen = [word for word in study.words if _synonyms(study, word, table)][: len(SHOWCASE)]
    owners = {word: word for word in chosen[:_MAPPED_WORDS]}
    for word in list(owners):
        for other in sorted(_synonyms(study, word, table), key=study.index.__getitem__)[:_MAPPED_SYNONYMS]:
            owners.setdefault(other, word)
    if not owners:
        return []
    flat = study.compare(lambda view: _flatten(view.vectors[[study.index[word] for word in owners]] / view.scale))
    before, after = [None] * len(owners), flat.after
    if flat.before is not None:  # turn the second map to face as the first does
        left, _, right = np.linalg.svd(after.T @ flat.before)
        before, after = flat.before.tolist(), after @ left @ right
    return list(map(Point, before, after.tolist(), owners, owners.values()))


def _flatten(vectors: np.ndarray) -> np.ndarray:
    centred = np.pad(vectors - vectors.mean(axis=0), ((0, 1), (0, 1)))  # so that there are always two axes
    return (centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T)[:-1]


def _synonyms(study: Study, word: str, table: Replacements) -> list[str]:
    return [other for other in table.get(word, ()) if other in study.index]
