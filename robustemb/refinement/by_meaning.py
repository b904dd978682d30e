"""Keeping apart, with no task, the words that most tasks need apart."""

import math
from dataclasses import replace
from itertools import chain, permutations, product

import numpy as np

from robustemb.embeddings import Floats, Ints
from robustemb.embeddings.geometry import unit
from robustemb.errors import RobustembError
from robustemb.refinement.grouping import Link
from robustemb.refinement.problem import Problem
from robustemb.synonyms.contrasts import KINDS, NEGATIONS
from robustemb.synonyms.table import pair_keys

_COMMON = 1000  # rows
_ALIKE = 0.7  # the cosine from which two groups lose nothing by joining
_PRICE = 0.3  # the meaning that it is worth to protect a word of mean frequency from a swap


def with_kinds_opposed(problem: Problem) -> Problem:
    """Numbers, days and months become each other's antonyms, and no synonyms, though a list may say that they are."""
    row = {word: n for n, word in enumerate(problem.words[: problem.related])}
    kinds = (permutations([row[word] for word in kind if word in row], 2) for kind in KINDS.values())
    opposed: Ints = np.array(list(chain.from_iterable(kinds)), np.int64).reshape(-1, 2)
    kept = ~np.isin(pair_keys(problem.synonyms), pair_keys(opposed))
    if not kept.any():
        raise RobustembError("`keep_meaning=True` keeps all these synonyms apart, so there is nothing to fuse.")
    antonyms = np.unique(np.concatenate([problem.antonyms, opposed]), axis=0)
    return replace(problem, synonyms=problem.synonyms[kept], mild=problem.mild[kept], antonyms=antonyms)


class Contrasts:
    """Parts antonyms; negations from all else; and common words that no list pairs."""

    def __init__(self, problem: Problem) -> None:
        self.opposed = set(map(frozenset, problem.antonyms.tolist()))
        self.listed = set(map(frozenset, problem.synonyms.tolist()))
        self.negations = {row for row, word in enumerate(problem.words) if word in NEGATIONS}
        self.common = set((problem.ranks < _COMMON).nonzero()[0].tolist())
        self.watched = self.negations.union(self.common, *self.opposed)

    def of_word(self, row: int) -> list[int]:
        return [row] if row in self.watched else []

    def refuses(self, a: list[int], b: list[int], link: Link) -> bool:
        return any(map(self._differ, map(frozenset, product(a, b))))

    def _differ(self, pair: frozenset[int]) -> bool:
        unlisted = pair <= self.common and pair not in self.listed
        return unlisted or pair in self.opposed or len(pair & self.negations) == 1


class Unrelated:
    """Refuses a link between groups that the original vectors hold to be unrelated, unless its words are frequent.

    The loss is Ward's. A word weighs the root of its frequency, since a rare word's meaning is worth keeping too.
    """

    def __init__(self, problem: Problem) -> None:
        self.frequency = problem.frequency.tolist()
        weight = np.sqrt(problem.frequency, dtype=np.float32)[:, None]
        self.sums = np.hstack([weight, weight * unit(problem.vectors)])

    def of_word(self, row: int) -> Floats:
        """Its weight, and then its direction times that."""
        return self.sums[row]

    def refuses(self, a: Floats, b: Floats, link: Link) -> bool:
        x, y = a[1:], b[1:]
        cosine = (x @ y) / max(math.sqrt((x @ x) * (y @ y)), 1e-20)
        lost = a[0] * b[0] / (a[0] + b[0]) * (_ALIKE - cosine)
        return bool(lost > _PRICE * max(self.frequency[row] for row in link))
