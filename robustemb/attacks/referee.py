"""An attack only proposes. The referee counts its queries, enforces the rules, and confirms each success."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustemb.attacks.victims import Target, Victim
from robustemb.embeddings import Ints


class FoulError(Exception):
    """An attack broke the rules, which is a fault in its code."""


class _OutOfQueries(Exception):
    pass


class Scores(NamedTuple):
    """For each text asked about: the probability of the true label, and whether another label has won."""

    truth: NDArray[np.float64]
    flipped: NDArray[np.bool_]


@dataclass(frozen=True)
class Outcome:
    choice: Ints | None  # of a confirmed success
    prediction: int
    queries: int
    out_of_queries: bool = False


class Referee:
    """All that an attack sees of one correctly classified text. `Target` explains slots and choices."""

    def __init__(self, victim: Victim, target: Target, label: int, budget: float, max_queries: int | None) -> None:
        self.sizes = np.array([len(options) for options in target.options], np.int64)  # replacements in each slot
        self.budget = int(budget * target.words + 1e-9)  # the most slots that a proposal may change
        self.queries = 0
        self._victim, self._target, self._label, self._max_queries = victim, target, label, max_queries

    def unchanged(self) -> Ints:
        return np.zeros_like(self.sizes)

    def swaps(self, slots: Ints) -> tuple[Ints, Ints]:
        """Every swap in these slots, as slots and values."""
        sizes = self.sizes[slots]
        return np.repeat(slots, sizes), np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes) + 1

    def score(self, choice: Ints, slots: Ints, values: Ints) -> Scores:
        """The scores of `choice` with each one slot set to its value. Each is a query."""
        if self._max_queries is not None and self.queries + len(slots) > self._max_queries:
            raise _OutOfQueries
        self.queries += len(slots)
        probabilities = self._scorer(choice, slots, values)
        return Scores(probabilities[:, self._label], probabilities.argmax(axis=1) != self._label)

    def original(self) -> float:
        """The probability of the true label before any swap."""
        nothing = np.zeros(1, np.int64)
        return self.score(self.unchanged(), nothing, nothing).truth[0]

    def judge(self, attack: Callable[["Referee"], Ints]) -> Outcome:
        if not self.budget or not len(self.sizes):
            return Outcome(None, self._label, 0)
        sizes, budget = self.sizes.copy(), self.budget  # out of the attack's reach
        self._scorer = self._victim.scorer(self._target)
        try:
            choice = attack(self)
        except _OutOfQueries:
            return Outcome(None, self._label, self.queries, out_of_queries=True)
        if choice.shape != sizes.shape or ((choice < 0) | (choice > sizes)).any():
            raise FoulError("The attack proposed a word from outside the synonym set.")
        if np.count_nonzero(choice) > budget:
            raise FoulError(f"The attack changed {np.count_nonzero(choice)} words, with a budget of {budget}.")
        prediction = int(self._victim.read([self._target.render(choice)]).argmax())
        return Outcome(choice if prediction != self._label else None, prediction, self.queries)


def most_harmful(scores: Scores) -> int:
    """The swap that leaves the true label the least probability, among those that flip it if any does."""
    return int((scores.truth - scores.flipped).argmin())


def harms(after: float, before: float) -> bool:
    """Whether a swap lowered the true label's probability by more than rounding could."""
    return after < before - 1e-5 * min(before, 1 - before)
