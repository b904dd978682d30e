"""The hard-label attack (Maheshwary et al. 2021), which sees only whether the label has flipped.

Its measure of similarity is here the number of swaps, and it ends as soon as that is within the budget.
"""

import numpy as np

from robustemb.attacks.goal_function import GoalFunction
from robustemb.embeddings import Ints

POPULATION, ITERATIONS = 30, 100
_STARTS = [POPULATION] * 4 + [240] * 82  # random texts in each call: about as many in all as `ga` may ask for
_MAX_UNDONE = 512  # in one call, whose size would otherwise grow with the square of a text's


def hla(goal: GoalFunction) -> Ints:
    """Flip the label at random, and then breed texts that do so with fewer and fewer swaps."""
    start = _random_start(goal)
    if start is None:
        return goal.unchanged()
    population, random = _undone(goal, start)[None], goal.random
    for _ in range(ITERATIONS):
        mothers, fathers = population[random.integers(len(population), size=(2, POPULATION))]
        children = _mutated(goal, np.where(random.random(mothers.shape) < 0.5, mothers, fathers))
        pool = np.concatenate([children[goal.margins(children) < 0], population])
        population = pool[np.argsort(np.count_nonzero(pool, axis=1), kind="stable")[:POPULATION]]
    return goal.unchanged()


def _at_random(goal: GoalFunction, count: int) -> Ints:
    return goal.random.integers(1, goal.sizes + 1, (count, len(goal.sizes)))


def _random_start(goal: GoalFunction) -> Ints | None:
    """Return any text that flips the label, however many words it changes.

    Nothing guides this search, so the texts should differ as widely as they can: each changes its own share of the
    words, and half of them give a word the same synonym wherever it stands.
    """
    for count in _STARTS:
        choices = _at_random(goal, count)
        choices *= goal.random.random(choices.shape) < goal.random.uniform(0.4, 1.3, (count, 1))
        choices[::2] = choices[::2, goal.firsts]
        if (flipped := goal.margins(choices) < 0).any():
            return min(choices[flipped], key=np.count_nonzero)
    return None


def _undone(goal: GoalFunction, choice: Ints) -> Ints:
    """Return the choice without the swaps that the flip does not need."""
    while choice.any():
        changed = goal.random.permutation(choice.nonzero()[0])
        needless = changed[goal.score(choice, changed, 0) < 0][:_MAX_UNDONE]
        if not len(needless):
            break
        # They may be needless only one at a time, so take the longest run of them that can go together.
        runs = np.tile(choice, (len(needless), 1))
        runs[:, needless] *= ~np.tri(len(needless), dtype=bool)
        choice = runs[(goal.margins(runs) < 0).nonzero()[0].max(initial=0)]
    return choice


def _mutated(goal: GoalFunction, choices: Ints) -> Ints:
    """In each choice, undo about one swap, redraw one, and at times make a new one."""
    draw = goal.random.random(choices.shape)
    swaps = np.count_nonzero(choices, axis=1, keepdims=True).clip(min=1)
    redrawn = np.where(choices, draw * swaps < 2, draw * choices.shape[1] < 0.5)
    return np.where(redrawn, _at_random(goal, len(choices)), choices) * ((choices == 0) | (draw * swaps >= 1))
