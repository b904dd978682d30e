"""Single words: their synonyms and neighbours, and a map of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, repeat

import numpy as np
from scipy.linalg import orthogonal_procrustes

from robustemb.diagnostics.distances import BeforeAfter, Comparison, VectorSpace
from robustemb.synonyms.table import Replacements

_DEFAULT_WORDS = ("good", "bad", "movie", "love", "hate", "funny")  # The map shows these unless the user names others.
_NEIGHBORS = 10
_MAPPED_WORDS = 8
_MAPPED_SYNONYMS = 5  # The map shows this many of each word's synonyms.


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
    """Where a word lies on the map. `of` is the word whose synonym it is, or else the word itself."""

    word: str
    of: str


def describe_word(comparison: Comparison, word: str, table: Replacements) -> Word:
    """Return a word's synonyms and nearest neighbours, before and after."""
    row = comparison.index[word]
    synonyms = _known_synonyms(comparison, word, table)
    pairs = np.array([(row, comparison.index[synonym]) for synonym in synonyms], np.int64).reshape(-1, 2)

    def neighborhood(space: VectorSpace) -> Neighborhood:
        nearest = space.neighbors(np.array([row]), _NEIGHBORS)
        neighbors = [comparison.words[neighbor] for neighbor in nearest[nearest >= 0]]
        return Neighborhood(dict(zip(synonyms, space.distances(pairs).tolist(), strict=True)), neighbors)

    return Word(*comparison.compare(neighborhood), word)


def map_words(comparison: Comparison, words: Sequence[str], table: Replacements) -> list[Point]:
    """Return points for some words and their synonyms, on each space's two principal axes."""
    index = comparison.index
    if not words:
        candidates = dict.fromkeys([*_DEFAULT_WORDS, *comparison.words])
        mappable = (word for word in candidates if word in index and _known_synonyms(comparison, word, table))
        words = list(islice(mappable, len(_DEFAULT_WORDS)))
    synonym_of = {word: word for word in words[:_MAPPED_WORDS]}
    for word in words[:_MAPPED_WORDS]:
        for synonym in sorted(_known_synonyms(comparison, word, table), key=index.__getitem__)[:_MAPPED_SYNONYMS]:
            synonym_of.setdefault(synonym, word)
    if not synonym_of:
        return []
    rows = [index[word] for word in synonym_of]
    before, after = comparison.compare(lambda space: _project(space.vectors[rows] / space.scale))
    if before is None:
        return list(map(Point, repeat(None), after.tolist(), synonym_of, synonym_of.values()))
    after = after @ orthogonal_procrustes(after, before)[0]  # This rotates the second map to match the first.
    return list(map(Point, before.tolist(), after.tolist(), synonym_of, synonym_of.values()))


def _project(vectors: np.ndarray) -> np.ndarray:
    """Return the vectors on their first two principal axes. A row and a column of zeros ensure that there are two."""
    centered = np.pad(vectors - vectors.mean(axis=0), (0, 1))
    axes = np.linalg.svd(centered, full_matrices=False)[2][:2]
    return (centered @ axes.T)[:-1]


def _known_synonyms(comparison: Comparison, word: str, table: Replacements) -> list[str]:
    return [synonym for synonym in table.get(word, ()) if synonym in comparison.index]
