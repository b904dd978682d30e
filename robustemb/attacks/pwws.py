"""Probability weighted word saliency (Ren et al. 2019).

As in TextAttack, a slot's best swap is chosen anew when its turn comes, and passed over if it does no harm.
"""

import numpy as np
from scipy.special import softmax

from robustemb.attacks.referee import Referee, harms, most_harmful
from robustemb.attacks.victims import UNKNOWN
from robustemb.embeddings import Ints


def pwws(referee: Referee) -> Ints:
    choice, truth = referee.unchanged(), referee.original()
    every = np.arange(len(choice))
    saliency = truth - referee.score(choice, every, np.full_like(every, UNKNOWN)).truth
    slots, values = referee.swaps(every)
    drop = truth - np.minimum.reduceat(referee.score(choice, slots, values).truth, slots.searchsorted(every))

    for slot in np.argsort(-softmax(saliency) * drop, kind="stable"):
        slots, values = referee.swaps(every[[slot]])
        scores = referee.score(choice, slots, values)
        best = most_harmful(scores)
        if scores.flipped[best] or harms(scores.truth[best], truth):
            choice[slot], truth = values[best], scores.truth[best]
        if scores.flipped[best] or np.count_nonzero(choice) == referee.budget:
            break
    return choice
