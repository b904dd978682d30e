"""The genetic attack (Alzantot et al. 2018), without its language model."""

import numpy as np
from scipy.special import softmax

from robustemb.attacks.goal_function import GoalFunction, Margins
from robustemb.embeddings import Ints

POPULATION, GENERATIONS, TEMPERATURE = 60, 40, 0.3


def ga(goal: GoalFunction) -> Ints:
    """Breed a population of texts by mutation and crossover, and keep the best of each generation."""
    random = goal.random
    population, margins = _mutated(goal, np.tile(goal.unchanged(), (POPULATION, 1)))
    for _ in range(GENERATIONS):
        mothers, fathers = population[random.choice(POPULATION, (2, POPULATION), p=softmax(-margins / TEMPERATURE))]
        children, after = _mutated(goal, np.where(random.random(mothers.shape) < 0.5, mothers, fathers))
        best, worst = margins.argmin(), after.argmax()
        children[worst], after[worst] = population[best], margins[best]
        population, margins = children, after
    return population[margins.argmin()]


def _mutated(goal: GoalFunction, choices: Ints) -> tuple[Ints, Margins]:
    """Give each choice the best swap at one more place, drawn by its number of options, if that does harm."""
    choices, each = goal.trim(choices, goal.budget - 1), np.arange(len(choices))
    before, slots = goal.margins(choices), goal.draw_slots(choices, goal.sizes, 1)[:, 0]
    values, after = goal.best_swaps(choices, each, slots)
    taken = after < before
    choices[each[taken], slots[taken]] = values[taken]
    return choices, np.minimum(before, after)
