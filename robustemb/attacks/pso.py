"""Discrete particle swarm optimisation (Zang et al. 2020)."""

import numpy as np
from scipy.special import expit

from robustemb.attacks.goal_function import ORIGINAL_MARGIN, GoalFunction
from robustemb.embeddings import Ints

PARTICLES, ITERATIONS = 60, 40
MAX_VELOCITY = 3
# The paper's mutation scores every swap in the text, for every particle: over a million queries for one review. Ours
# looks at a few slots, drawn by the harm that they do to the original.
SLOTS_TRIED = 3


def pso(goal: GoalFunction) -> Ints:
    """Move each particle towards its own best text and the swarm's, and mutate those with few swaps."""
    random, every, each = goal.random, np.arange(len(goal.sizes)), np.arange(PARTICLES)
    values, alone = goal.best_swaps(goal.unchanged()[None], np.zeros_like(every), every)
    harm = (ORIGINAL_MARGIN - alone).clip(min=0)
    weights = harm + harm.mean() + 1e-300
    particles: Ints = np.zeros((PARTICLES, len(every)), np.int64)
    first = goal.draw_slots(particles, harm + 1e-300, 1)[:, 0]
    particles[each, first] = values[first]
    own_best, lowest = particles.copy(), alone[first]
    velocity = random.uniform(-MAX_VELOCITY, MAX_VELOCITY, (PARTICLES, 1))

    for progress in np.arange(ITERATIONS) / ITERATIONS:
        best, early = own_best[lowest.argmin()], 0.8 - 0.6 * progress  # inertia and self-reliance fade together
        pulls = sum(np.where(particles == attractor, -MAX_VELOCITY, MAX_VELOCITY) for attractor in (own_best, best))
        velocity = early * velocity + (1 - early) * pulls
        for attractor, chance in (own_best, early), (best, 1 - early):
            moves = (random.random((PARTICLES, 1)) < chance) & (random.random(particles.shape) < expit(velocity))
            particles = np.where(moves, attractor, particles)
        particles = goal.trim(particles, goal.budget)
        mutating = random.random(PARTICLES) < 1 - 2 * np.count_nonzero(particles, axis=1) / goal.words
        if mutating.any():
            particles[mutating] = _mutated(goal, particles[mutating], weights)
        margins = goal.margins(particles)
        better = margins < lowest
        own_best[better], lowest[better] = particles[better], margins[better]
    return own_best[lowest.argmin()]


def _mutated(goal: GoalFunction, choices: Ints, weights: np.ndarray) -> Ints:
    """Give each choice one more swap: the best at a few places."""
    choices, each = goal.trim(choices, goal.budget - 1), np.arange(len(choices))
    slots = goal.draw_slots(choices, weights, SLOTS_TRIED)
    values, margins = goal.best_swaps(choices, each.repeat(slots.shape[1]), slots.ravel())
    best = margins.reshape(slots.shape).argmin(axis=1)
    choices[each, slots[each, best]] = values.reshape(slots.shape)[each, best]
    return choices
