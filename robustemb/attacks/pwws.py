"""Probability weighted word saliency (Ren et al. 2019).

As in TextAttack, a slot's best swap is chosen anew when its turn comes, and passed over if it does no harm.
"""

import numpy as np
from scipy.special import softmax

from robustemb.attacks.goal_function import GoalFunction
from robustemb.attacks.moves import ORIGINAL, best_swaps, in_turn
from robustemb.embeddings import Ints


def pwws(goal: GoalFunction) -> Ints:
    every = np.arange(len(goal.sizes))
    saliency = ORIGINAL - goal.blanked()
    drop = ORIGINAL - best_swaps(goal, goal.unchanged()[None], np.zeros_like(every), every)[1]
    # A margin that was thin can fall by many times itself, where the paper's probability falls by at most 1.
    return in_turn(goal, np.argsort(-softmax(saliency.clip(-1, 1)) * drop, kind="stable"))
