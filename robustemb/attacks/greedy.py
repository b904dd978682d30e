"""The most harmful swap, again and again."""

from robustemb.attacks.goal_function import GoalFunction
from robustemb.attacks.moves import ORIGINAL, harms
from robustemb.embeddings import Ints


def greedy(goal: GoalFunction) -> Ints:
    choice, margin = goal.unchanged(), ORIGINAL
    for _ in range(min(goal.budget, len(choice))):
        free = (choice == 0).nonzero()[0]
        which, values = goal.swaps(free)
        margins = goal.score(choice, free[which], values)
        best = margins.argmin()
        if not harms(margins[best], margin):
            break
        choice[free[which[best]]], margin = values[best], margins[best]
    return choice
