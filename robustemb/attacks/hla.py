"""The hard-label attack (Maheshwary et al. 2021), which sees only whether the label has flipped.

Its measure of similarity is here the number of swaps, and it ends as soon as that is within the budget.
"""

import numpy as np

from robustemb.attacks.goal_function import GoalFunction
from robustemb.embeddings import Ints

POPULATION = 30
ITERATIONS = 100
# The search for a first flip asks about batches of these sizes: about as many texts in all as `ga` may ask about.
_START_BATCH_SIZES = [POPULATION] * 4 + [240] * 82
_MAX_UNDONE = 512  # One step undoes at most this many swaps, since its memory grows with the square of that number.


def hla(goal: GoalFunction) -> Ints:
    """Flip the label at random, and then breed texts that do so with fewer and fewer swaps."""
    start = _random_start(goal)
    if start is None:
        return goal.unchanged()
    population = _undo_needless_swaps(goal, start)[None]
    random = goal.random
    for _ in range(ITERATIONS):
        mothers, fathers = population[random.integers(len(population), size=(2, POPULATION))]
        children = _mutate(goal, np.where(random.random(mothers.shape) < 0.5, mothers, fathers))
        pool = np.concatenate([children[goal.margins(children) < 0], population])
        population = pool[np.argsort(np.count_nonzero(pool, axis=1), kind="stable")[:POPULATION]]
    return goal.unchanged()


def _random_choices(goal: GoalFunction, count: int) -> Ints:
    return goal.random.integers(1, goal.sizes + 1, (count, len(goal.sizes)))


def _random_start(goal: GoalFunction) -> Ints | None:
    """Return any text that flips the label, however many words it changes.

    Nothing guides this search, so the texts should differ as widely as they can: each changes its own share of the
    words, and half of them give a word the same synonym wherever it stands.
    """
    for count in _START_BATCH_SIZES:
        choices = _random_choices(goal, count)
        choices *= goal.random.random(choices.shape) < goal.random.uniform(0.4, 1.3, (count, 1))
        choices[::2] = choices[::2, goal.first_slots]
        if (flipped := goal.margins(choices) < 0).any():
            return min(choices[flipped], key=np.count_nonzero)
    return None


def _undo_needless_swaps(goal: GoalFunction, choice: Ints) -> Ints:
    """Return the choice without the swaps that the flip does not need."""
    while choice.any():
        changed = goal.random.permutation(choice.nonzero()[0])
        needless = changed[goal.score(choice, changed, 0) < 0][:_MAX_UNDONE]
        if not len(needless):
            break
        # They may be needless only one at a time, so take the longest run of them that can go together.
        candidates = np.tile(choice, (len(needless), 1))
        candidates[:, needless] *= ~np.tri(len(needless), dtype=bool)
        choice = candidates[(goal.margins(candidates) < 0).nonzero()[0].max(initial=0)]
    return choice


def _mutate(goal: GoalFunction, choices: Ints) -> Ints:
    """In each choice, undo about one swap, redraw one, and at times make a new one."""
    draws = goal.random.random(choices.shape)
    swap_counts = np.count_nonzero(choices, axis=1, keepdims=True).clip(min=1)
    redrawn = np.where(choices, draws * swap_counts < 2, draws * choices.shape[1] < 0.5)
    undone = (choices != 0) & (draws * swap_counts < 1)
    return np.where(redrawn, _random_choices(goal, len(choices)), choices) * ~undone
