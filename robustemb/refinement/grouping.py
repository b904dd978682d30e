"""Which words share a vector, when some must be kept apart.

Fusing is transitive, so `please` and `phone` end on one vector through rarer words that a list pairs with each. Here
the groups are joined again link by link, and a rule may refuse a link.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from robustemb.embeddings import Ints
from robustemb.refinement.problem import Problem
from robustemb.synonyms.table import mean_over_partners, pair_keys

Link = tuple[int, int]  # two rows of the problem that a synonym set pairs


class Rule(Protocol):
    """A reason to keep groups apart. It knows a group by the sum of what it knows of each word."""

    def of_word(self, row: int) -> Any: ...

    def refuses(self, a: Any, b: Any, link: Link) -> bool: ...


def regroup(problem: Problem, fused: np.ndarray, rules: Sequence[Rule]) -> Ints:
    """The group of each word that has a synonym. `fused` says which of the problem's synonyms are links.

    The links that weigh most come first, so that a chain breaks where the fewest texts can be attacked.
    """
    from scipy.cluster.hierarchy import DisjointSet

    weight = mean_over_partners(problem.synonyms, problem.frequency)[fused]
    keys, inverse = np.unique(pair_keys(problem.synonyms[fused]), return_inverse=True)
    rows = range(problem.related)
    groups, known = DisjointSet(rows), {row: [rule.of_word(row) for rule in rules] for row in rows}
    for key in keys[np.argsort(-np.bincount(inverse, weight), kind="stable")].tolist():
        link = divmod(key, 1 << 32)
        a, b = groups[link[0]], groups[link[1]]
        if a != b and not any(rule.refuses(x, y, link) for rule, x, y in zip(rules, known[a], known[b], strict=True)):
            groups.merge(a, b)
            known[groups[a]] = [x + y for x, y in zip(known.pop(a), known.pop(b), strict=True)]
    return np.unique([groups[row] for row in rows], return_inverse=True)[1]
