"""The attacks that make one edit after another, and never undo one."""

from collections.abc import Iterable

import numpy as np
from scipy.special import softmax

from robustemb.attacks.edit_space import BLANK, DELETED
from robustemb.attacks.goal_function import ORIGINAL_MARGIN, GoalFunction
from robustemb.embeddings import Ints

_ROUNDING = 1e-5  # An edit does harm only if it lowers the margin by more than this.


def pwws(goal: GoalFunction) -> Ints:
    """Attack by probability weighted word saliency (Ren et al. 2019).

    As in TextAttack, a slot's best swap is chosen anew when its turn comes, and is passed over if it does no harm.
    Where the queries would run out while the swaps are still being ranked, saliency alone gives the order.
    """
    every = np.arange(len(goal.sizes))
    if 2 * len(every) > goal.queries_left:
        return _in_turn(goal, goal.random.permutation(every))
    saliency = ORIGINAL_MARGIN - goal.score(goal.unchanged(), every, BLANK)
    by_saliency, drop = np.argsort(-saliency, kind="stable"), np.empty(len(every))
    if 2 * goal.sizes.sum() > goal.queries_left:
        return _in_turn(goal, by_saliency)
    # One swap is often enough, and then most likely of a salient word. Asking of those first spares the other queries.
    for slots in filter(len, np.split(by_saliency, [2, 6])):
        drop[slots] = ORIGINAL_MARGIN - goal.best_swaps(goal.unchanged()[None], np.zeros_like(slots), slots)[1]
    # A thin margin can fall by many times itself, where the paper's probability falls by at most 1.
    return _in_turn(goal, np.argsort(-softmax(saliency.clip(-1, 1)) * drop, kind="stable"))


def textfooler(goal: GoalFunction) -> Ints:
    """Attack by TextFooler's search (Jin et al. 2020). The threat stands in for its filters on grammar and meaning."""
    without = goal.score(goal.unchanged(), np.arange(len(goal.sizes)), DELETED)
    return _in_turn(goal, np.argsort(without, kind="stable"))


def greedy(goal: GoalFunction) -> Ints:
    """Make the most harmful swap of all, again and again."""
    choice, margin = goal.unchanged(), ORIGINAL_MARGIN
    for _ in range(min(goal.budget, len(choice))):
        free = np.flatnonzero(choice == 0)
        values, margins = goal.best_swaps(choice[None], np.zeros_like(free), free)
        best = margins.argmin()
        if margins[best] >= margin - _ROUNDING:
            break
        choice[free[best]], margin = values[best], margins[best]
    return choice


def _in_turn(goal: GoalFunction, order: Iterable[int]) -> Ints:
    """Make each slot's best swap unless it does no harm, until the budget is spent."""
    choice, margin = goal.unchanged(), ORIGINAL_MARGIN
    for slot in order:
        values = np.arange(goal.sizes[slot]) + 1
        margins = goal.score(choice, slot, values)
        if margins.min() < margin - _ROUNDING:
            choice[slot], margin = values[margins.argmin()], margins.min()
        if np.count_nonzero(choice) == goal.budget:
            break
    return choice
