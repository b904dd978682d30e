"""Discrete particle swarm optimisation (Zang et al. 2020)."""

import numpy as np
from scipy.special import expit

from robustemb.attacks.goal_function import ORIGINAL_MARGIN, GoalFunction
from robustemb.embeddings import Ints

PARTICLES = 60
ITERATIONS = 40
MAX_VELOCITY = 3
# The paper's mutation scores every swap in the text, for every particle: over a million queries for one review. Ours
# looks at a few slots, drawn by the harm that they do to the original.
SLOTS_TRIED = 3
_MIN_WEIGHT = 1e-300  # A weight of 0 would have no logarithm.


def pso(goal: GoalFunction) -> Ints:
    """Move each particle towards its own best text and the swarm's, and mutate those with few swaps."""
    random = goal.random
    values, swap_margins = goal.best_swaps(goal.unchanged(), np.arange(len(goal.sizes)))
    harm = (ORIGINAL_MARGIN - swap_margins).clip(min=0)
    weights = harm + harm.mean() + _MIN_WEIGHT

    # Each particle starts with the best swap at one slot, which is drawn by the harm of that swap.
    particles = np.tile(goal.unchanged(), (PARTICLES, 1))
    slots = goal.draw_slots(particles, harm + _MIN_WEIGHT, 1)[:, 0]
    particles[np.arange(PARTICLES), slots] = values[slots]
    personal_best, personal_margins = particles.copy(), swap_margins[slots]
    velocity = random.uniform(-MAX_VELOCITY, MAX_VELOCITY, (PARTICLES, 1))

    for progress in np.arange(ITERATIONS) / ITERATIONS:
        global_best = personal_best[personal_margins.argmin()]
        inertia = 0.8 - 0.6 * progress  # This is also the chance of a move towards the particle's own best.
        attraction = sum(
            np.where(particles == target, -MAX_VELOCITY, MAX_VELOCITY) for target in (personal_best, global_best)
        )
        velocity = inertia * velocity + (1 - inertia) * attraction
        for target, chance in (personal_best, inertia), (global_best, 1 - inertia):
            moves = (random.random((PARTICLES, 1)) < chance) & (random.random(particles.shape) < expit(velocity))
            particles = np.where(moves, target, particles)
        particles = goal.trim(particles, goal.budget)
        mutating = random.random(PARTICLES) < 1 - 2 * np.count_nonzero(particles, axis=1) / goal.words
        if mutating.any():
            trimmed = goal.trim(particles[mutating], goal.budget - 1)
            particles[mutating], _ = goal.add_best_swap(trimmed, weights, SLOTS_TRIED)
        margins = goal.margins(particles)
        better = margins < personal_margins
        personal_best[better], personal_margins[better] = particles[better], margins[better]
    return personal_best[personal_margins.argmin()]
