"""Single words: their synonyms and neighbours, and a map of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.linalg import orthogonal_procrustes

from robustemb.diagnostics.distances import BeforeAfter, Comparison, VectorSpace
from robustemb.synonyms.table import Replacements

SHOWCASE = ("good", "bad", "movie", "love", "hate", "funny")

_NEIGHBORS = 10
_MAPPED_WORDS, _MAPPED_SYNONYMS = 8, 5


@dataclass(frozen=True)
class Neighborhood:
    """A word's synonyms with their distances, and its nearest words."""

    synonyms: dict[str, float]
    neighbors: list[str]


@dataclass(frozen=True)
class Word(BeforeAfter[Neighborhood]):
    """A word that the user asked about."""

    word: str


@dataclass(frozen=True)
class Point(BeforeAfter[list[float]]):
    """Where a word lies on the map."""

    word: str
    of: str  # the word whose synonym it is, or itself


def describe(comparison: Comparison, word: str, table: Replacements) -> Word:
    """Return a word's synonyms and nearest neighbours, before and after."""
    row, others = comparison.index[word], _synonyms(comparison, word, table)
    pairs = np.array([(row, comparison.index[other]) for other in others], np.int64).reshape(-1, 2)

    def neighborhood(space: VectorSpace) -> Neighborhood:
        neighbors = [comparison.words[n] for n in space.neighbors(np.array([row]), _NEIGHBORS)[0] if n >= 0]
        return Neighborhood(dict(zip(others, space.distances(pairs).tolist(), strict=True)), neighbors)

    found = comparison.compare(neighborhood)
    return Word(found.before, found.after, word)


def chart(comparison: Comparison, words: Sequence[str], table: Replacements) -> list[Point]:
    """Return points for some words and their synonyms, on each space's two principal axes."""
    chosen = words
    if not words:
        candidates = dict.fromkeys([*SHOWCASE, *comparison.words])
        mappable = (word for word in candidates if word in comparison.index and _synonyms(comparison, word, table))
        chosen = list(islice(mappable, len(SHOWCASE)))
    owners = {word: word for word in chosen[:_MAPPED_WORDS]}
    for word in list(owners):
        for other in sorted(_synonyms(comparison, word, table), key=comparison.index.__getitem__)[:_MAPPED_SYNONYMS]:
            owners.setdefault(other, word)
    if not owners:
        return []
    flat = comparison.compare(
        lambda space: _flatten(space.vectors[[comparison.index[word] for word in owners]] / space.scale)
    )
    before, after = [None] * len(owners), flat.after
    if flat.before is not None:  # turn the second map to face as the first does
        before, after = flat.before.tolist(), after @ orthogonal_procrustes(after, flat.before)[0]
    return list(map(Point, before, after.tolist(), owners, owners.values()))


def _flatten(vectors: np.ndarray) -> np.ndarray:
    centered = np.pad(vectors - vectors.mean(axis=0), ((0, 1), (0, 1)))  # so that there are always two axes
    return (centered @ np.linalg.svd(centered, full_matrices=False)[2][:2].T)[:-1]


def _synonyms(comparison: Comparison, word: str, table: Replacements) -> list[str]:
    return [other for other in table.get(word, ()) if other in comparison.index]
