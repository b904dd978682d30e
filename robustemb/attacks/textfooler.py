"""TextFooler's search (Jin et al. 2020). The synonym set stands in for its filters on grammar and similarity."""

import numpy as np

from robustemb.attacks.goal_function import GoalFunction
from robustemb.attacks.moves import in_turn
from robustemb.embeddings import Ints


def textfooler(goal: GoalFunction) -> Ints:
    return in_turn(goal, np.argsort(goal.deleted(), kind="stable"))
