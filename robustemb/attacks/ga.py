"""The genetic attack (Alzantot et al. 2018), without its language model."""

import numpy as np
from scipy.special import softmax

from robustemb.attacks.goal_function import GoalFunction, Margins
from robustemb.embeddings import Ints

POPULATION = 60
GENERATIONS = 40
TEMPERATURE = 0.3  # Parents are drawn by a softmax of minus their margins, at this temperature.


def ga(goal: GoalFunction) -> Ints:
    """Breed a population of texts by mutation and crossover, and keep the best of each generation."""
    random = goal.random
    population, margins = _mutate(goal, np.tile(goal.unchanged(), (POPULATION, 1)))
    for _ in range(GENERATIONS):
        mothers, fathers = population[random.choice(POPULATION, (2, POPULATION), p=softmax(-margins / TEMPERATURE))]
        children, child_margins = _mutate(goal, np.where(random.random(mothers.shape) < 0.5, mothers, fathers))
        best, worst = margins.argmin(), child_margins.argmax()
        children[worst], child_margins[worst] = population[best], margins[best]
        population, margins = children, child_margins
    return population[margins.argmin()]


def _mutate(goal: GoalFunction, choices: Ints) -> tuple[Ints, Margins]:
    """Give each choice the best swap at one more slot, drawn by its number of options, if that does harm."""
    choices = goal.trim(choices, goal.budget - 1)
    margins = goal.margins(choices)
    mutants, mutant_margins = goal.add_best_swap(choices, goal.sizes, 1)
    improved = mutant_margins < margins
    choices[improved] = mutants[improved]
    return choices, np.minimum(margins, mutant_margins)
