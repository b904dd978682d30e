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
    all_slots = np.arange(len(goal.sizes))
    if 2 * len(all_slots) > goal.queries_left:
        return _swap_in_order(goal, goal.random.permutation(all_slots))
    saliency = ORIGINAL_MARGIN - goal.score(goal.unchanged(), all_slots, BLANK)
    by_saliency = np.argsort(-saliency, kind="stable")
    if 2 * goal.sizes.sum() > goal.queries_left:
        return _swap_in_order(goal, by_saliency)
    # One swap is often enough, and then most likely of a salient word. Asking of those first spares the other queries.
    drop = np.empty(len(all_slots))
    for slots in filter(len, np.split(by_saliency, [2, 6])):
        drop[slots] = ORIGINAL_MARGIN - goal.best_swaps(goal.unchanged(), slots)[1]
    # A small margin can fall by many times itself, where the paper's probability falls by at most 1.
    return _swap_in_order(goal, np.argsort(-softmax(saliency.clip(-1, 1)) * drop, kind="stable"))


def textfooler(goal: GoalFunction) -> Ints:
    """Attack by TextFooler's search (Jin et al. 2020). The threat stands in for its filters on grammar and meaning."""
    margins = goal.score(goal.unchanged(), np.arange(len(goal.sizes)), DELETED)
    return _swap_in_order(goal, np.argsort(margins, kind="stable"))


def greedy(goal: GoalFunction) -> Ints:
    """Make the most harmful swap of all, again and again."""
    choice, margin = goal.unchanged(), ORIGINAL_MARGIN
    for _ in range(min(goal.budget, len(choice))):
        unchanged_slots = np.flatnonzero(choice == 0)
        values, margins = goal.best_swaps(choice, unchanged_slots)
        best = margins.argmin()
        if margins[best] >= margin - _ROUNDING:
            break
        choice[unchanged_slots[best]], margin = values[best], margins[best]
    return choice


def _swap_in_order(goal: GoalFunction, order: Iterable[int]) -> Ints:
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
