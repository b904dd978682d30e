"""The most harmful swap, again and again."""

from robustemb.attacks.referee import Referee, harms, most_harmful
from robustemb.embeddings import Ints


def greedy(referee: Referee) -> Ints:
    choice, truth = referee.unchanged(), referee.original()
    for _ in range(min(referee.budget, len(choice))):
        slots, values = referee.swaps((choice == 0).nonzero()[0])
        scores = referee.score(choice, slots, values)
        best = most_harmful(scores)
        if not (scores.flipped[best] or harms(scores.truth[best], truth)):
            break
        choice[slots[best]], truth = values[best], scores.truth[best]
        if scores.flipped[best]:
            break
    return choice
