"""The moves that several attacks share."""

from collections.abc import Iterable

import numpy as np

from robustemb.attacks.goal_function import GoalFunction, Margins
from robustemb.embeddings import Ints

ORIGINAL = 1.0  # the margin before any edit


def harms(after: float, before: float) -> bool:
    """Whether an edit lowered the margin by more than rounding could."""
    return after < before - 1e-5


def best_swaps(goal: GoalFunction, choices: Ints, owners: Ints, slots: Ints) -> tuple[Ints, Margins]:
    """The most harmful value for each slot, in the choice that owns it, and the margin with that value."""
    which, values = goal.swaps(slots)
    margins = goal.score_each(choices, owners[which], slots[which], values)
    best = np.lexsort([margins, which])[which.searchsorted(np.arange(len(slots)))]
    return values[best], margins[best]


def in_turn(goal: GoalFunction, order: Iterable[int]) -> Ints:
    """Make each slot's best swap, unless it does no harm, until the budget is spent."""
    choice, margin = goal.unchanged(), ORIGINAL
    for slot in order:
        values = np.arange(goal.sizes[slot]) + 1
        margins = goal.score(choice, np.full_like(values, slot), values)
        if harms(margins.min(), margin):
            choice[slot], margin = values[margins.argmin()], margins.min()
        if np.count_nonzero(choice) == goal.budget:
            break
    return choice


def trimmed(goal: GoalFunction, choices: Ints, most: int) -> Ints:
    """With swaps undone at random, until each choice has at most `most`."""
    place = (goal.random.random(choices.shape) + (choices == 0)).argsort(axis=1).argsort(axis=1)
    return choices * (place < most)


def free_slots(goal: GoalFunction, choices: Ints, weights: np.ndarray, count: int) -> Ints:
    """For each choice, `count` different slots drawn by weight. Those that it has changed come last."""
    keys = np.log(weights) + goal.random.gumbel(size=choices.shape) - 1000 * (choices != 0)
    return np.argsort(-keys, axis=1)[:, :count]
