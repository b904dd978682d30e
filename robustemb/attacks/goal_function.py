"""The goal function counts an attack's queries, enforces the threat's rules, and confirms each success."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robustemb.attacks.edit_space import EditSpace, Swaps
from robustemb.attacks.scorers import Victim
from robustemb.embeddings import Ints
from robustemb.inference.wrappers import Answers
from robustemb.models import ragged

Margins = NDArray[np.float64]
Attack: TypeAlias = Callable[["GoalFunction"], Ints]

ORIGINAL_MARGIN = 1.0

_TINY = np.finfo(np.float64).tiny
_SMALL_MARGIN = 0.1  # A margin below this is squashed towards 0 for as long as the model keeps its answer.
_CONFIRM_BATCH_SIZE = 32  # The likeliest flip is confirmed alone, and the others this many at a time.


class ConstraintViolation(Exception):
    """An attack broke the rules, which is a fault in its code."""


class SearchResult(NamedTuple):
    """How one search ended.

    Attributes:
        choice: The text that flipped the label, or else the one that the attack ended on.
        flipped_to: The class that the model then answered with, or None if it held.
    """

    choice: Ints
    flipped_to: int | None
    queries: int
    out_of_queries: bool = False


class _SearchEnded(Exception):
    def __init__(self, result: SearchResult) -> None:
        self.result = result


class GoalFunction:
    """All that an attack sees of one correctly classified text.

    A *slot* is a span that may be edited. A *choice* has one number for each slot: 0 keeps it, and k puts in its k-th
    option. Each text asked about is a query, and the answer is its *margin*: the true label's log-probability less the
    highest other, as a share of the original text's. It starts at 1, and is below 0 exactly when the model's answer has
    changed. The first such text within the budget ends the attack.

    Attributes:
        sizes: How many options each slot has.
        budget: The most slots that a choice may change.
        words: How many words the text has.
        first_slots: For each slot, the first slot that holds the same word.
        random: The generator to draw from, so that a seed repeats the attack.
    """

    def __init__(
        self, victim: Victim, space: EditSpace, label: int, max_queries: int | None = None, seed: Sequence[int] = ()
    ) -> None:
        self.sizes = np.array([len(slot.options) for slot in space.slots], np.int64)
        self.budget = space.budget
        self.words = max(1, len(space.attacked_text.words))
        keys = [(space.attacked_text.body[start:end].lower(), len(options)) for start, end, options in space.slots]
        first_slots: dict[tuple[str, int], int] = {}
        self.first_slots = [first_slots.setdefault(key, slot) for slot, key in enumerate(keys)]
        self.random = np.random.default_rng([0, *seed])
        self.queries = 0
        self._victim, self._space, self._label = victim, space, label
        self._max_queries = math.inf if max_queries is None else max_queries
        self._sizes = self.sizes.copy()  # The rules stay, whatever an attack does to the public attributes.
        self._scale, self._shift = 1.0, 0.0

    @property
    def queries_left(self) -> float:
        return self._max_queries - self.queries

    def unchanged(self) -> Ints:
        """Return the choice that keeps every slot."""
        return np.zeros_like(self.sizes)

    def margins(self, choices: Ints) -> Margins:
        """Return the margin of each choice. They are shaped [texts, slots]."""
        return self._query(Swaps.of(choices))

    def score(self, choice: Ints, slots: Ints | int, values: Ints | int) -> Margins:
        """Return the margin of `choice` with each one slot set to its value. Some models do so without rereading."""
        return self._query(Swaps(choice[None], *np.broadcast_arrays(0, slots, values)))

    def best_swaps(self, choices: Ints, slots: Ints) -> tuple[Ints, Margins]:
        """Return the most harmful value for each of these slots, and the margin with that value.

        Args:
            choices: One choice, or several shaped [texts, slots].
            slots: The slots to try in that choice, or a row of them for each choice. The results have this shape.
        """
        sizes = self.sizes[slots.ravel()]
        trials = ragged.owners_of(sizes)  # This is each query's index into the flattened `slots`.
        values = ragged.ranges(np.ones_like(sizes), sizes)
        margins = self._query(Swaps(np.atleast_2d(choices), trials // slots.shape[-1], slots.flat[trials], values))
        best = np.lexsort([margins, trials])[ragged.starts_of(sizes)].reshape(slots.shape)
        return values[best], margins[best]

    def add_best_swap(self, choices: Ints, weights: np.ndarray, count: int) -> tuple[Ints, Margins]:
        """Return each choice with the most harmful swap among `count` slots drawn by weight, and the new margins."""
        slots = self.draw_slots(choices, weights, count)
        values, margins = self.best_swaps(choices, slots)
        rows = np.arange(len(choices))
        best = rows, margins.argmin(axis=1)
        return Swaps(choices, rows, slots[best], values[best]).to_choices(), margins[best]

    def trim(self, choices: Ints, limit: int) -> Ints:
        """Undo swaps at random, until each choice has at most this many."""
        ranks = (self.random.random(choices.shape) + (choices == 0)).argsort(axis=1).argsort(axis=1)
        return choices * (ranks < limit)

    def draw_slots(self, choices: Ints, weights: np.ndarray, count: int) -> Ints:
        """Draw `count` different slots by weight for each choice. Those that it has changed come last."""
        keys = np.log(weights) + self.random.gumbel(size=choices.shape) - 1000 * (choices != 0)
        return np.argsort(-keys, axis=1)[:, :count]

    def run(self, attack: Attack) -> SearchResult:
        """Let the attack search until it wins, gives up or runs out of queries."""
        if not self.budget or not len(self.sizes):
            return SearchResult(self.unchanged(), None, 0)
        if self.queries_left < 1:
            return SearchResult(self.unchanged(), None, 0, out_of_queries=True)
        self._scorer = self._victim.scorer(self._space)
        self.queries = 1
        raw_margin = self._scorer(Swaps.of(self.unchanged()[None])).margins(self._label)[0]
        if raw_margin > _TINY:
            self._scale = raw_margin
        else:  # The answer is not the class with the highest score.
            self._shift = ORIGINAL_MARGIN - raw_margin
        try:
            choice = np.asarray(attack(self))
            self._confirm(choice[None])
        except _SearchEnded as ended:
            return ended.result
        return SearchResult(choice, None, self.queries)

    def _query(self, requested: Swaps) -> Margins:
        """Return the margins, as far as the queries go. Each flip within the budget is confirmed on the real model."""
        swaps = requested.take(slice(int(min(len(requested.slots), self.queries_left))))
        choices, owners, slots, values = swaps
        self.queries += len(slots)
        margins = self._margins(self._scorer(swaps)) if len(slots) else np.empty(0)
        if margins.min(initial=0) < 0:
            edits = np.count_nonzero(choices, axis=1)[owners] - (choices[owners, slots] != 0) + (values != 0)
            flips = np.flatnonzero((margins < 0) & (values >= 0) & (edits <= self._space.budget))
            flips = flips[np.lexsort([margins[flips], edits[flips]])]
            for batch in filter(len, np.split(flips, range(1, len(flips), _CONFIRM_BATCH_SIZE))):
                margins[batch] = self._confirm(swaps.take(batch).to_choices())
        if len(slots) < len(requested.slots):
            raise _SearchEnded(SearchResult(self.unchanged(), None, self.queries, out_of_queries=True))
        return margins

    def _confirm(self, choices: Ints) -> Margins:
        """End the attack if the model's answer to one of these final strings has changed. This costs no query."""
        if choices.shape[1:] != self._sizes.shape or ((choices < 0) | (choices > self._sizes)).any():
            raise ConstraintViolation("The attack proposed an edit that the threat does not allow.")
        edits = np.count_nonzero(choices, axis=1).max()
        if edits > self._space.budget:
            raise ConstraintViolation(f"The attack made {edits} edits, with a budget of {self._space.budget}.")
        answers = self._victim.wrapper.answer(map(self._space.render, choices))
        for choice, prediction in zip(choices, answers.predictions.tolist(), strict=True):
            if prediction != self._label:
                raise _SearchEnded(SearchResult(choice, prediction, self.queries))
        return self._margins(answers)

    def _margins(self, answers: Answers) -> Margins:
        """Return the margins of these answers, which are negative exactly where the prediction has changed."""
        margins = answers.margins(self._label) / self._scale + self._shift
        # A model with a threshold may keep its answer at a negative margin. Small margins are squashed so that they
        # stay positive and in order, and the search still sees which way to go.
        squashed = _SMALL_MARGIN**2 / (2 * _SMALL_MARGIN - margins.clip(max=_SMALL_MARGIN))
        positive = np.where(margins < _SMALL_MARGIN, squashed, margins)
        return np.where(answers.predictions == self._label, positive, margins.clip(max=-_TINY))
