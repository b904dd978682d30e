"""An attack only proposes. The referee counts its queries, enforces the rules, and confirms each success."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from robustemb.attacks.model_wrappers import ModelWrapper
from robustemb.attacks.scorers import Scores
from robustemb.attacks.space import EditSpace
from robustemb.embeddings import Ints
from robustemb.inference.certificates import margins

Margins = NDArray[np.float64]
Attack: TypeAlias = Callable[["GoalFunction"], Ints]

_LEAST = np.finfo(np.float64).tiny
_CONFIRMED_AT_ONCE = 32


class ConstraintViolation(Exception):
    """An attack broke the rules, which is a fault in its code."""


@dataclass(frozen=True)
class Verdict:
    choice: Ints  # of a success; otherwise where the attack ended
    flipped_to: int | None
    queries: int
    out_of_queries: bool = False


class _Over(Exception):
    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


class GoalFunction:
    """All that an attack sees of one correctly classified text. `EditSpace` explains slots and choices.

    Each text asked about is a query, and the answer is its *margin*: the true label's lead in log-probability, as a
    share of the original's. It starts at 1 and is below 0 for a flip, however confident the model is. The first flip
    within the budget ends the attack.
    """

    def __init__(
        self,
        wrapper: ModelWrapper,
        space: EditSpace,
        label: int,
        max_queries: int | None = None,
        seed: Sequence[int] = (),
    ) -> None:
        self.sizes = np.array([len(slot.options) for slot in space.slots], np.int64)
        seen: dict[tuple[str, int], int] = {}  # `firsts` has, for each slot, the first one with the same word
        words = ((space.attacked_text.body[slot.start : slot.end].lower(), len(slot.options)) for slot in space.slots)
        self.firsts = np.array([seen.setdefault(word, n) for n, word in enumerate(words)])
        self.words, self.budget = max(1, len(space.attacked_text.words)), space.budget
        self.random = np.random.default_rng([0, *seed])
        self.queries = 0
        self._subject, self._space, self._label, self._max_queries = wrapper, space, label, max_queries
        self._sizes, self._unit = self.sizes.copy(), 1.0

    def unchanged(self) -> Ints:
        return np.zeros_like(self.sizes)

    def swaps(self, slots: Ints) -> tuple[Ints, Ints]:
        """Every swap in these slots: an index into `slots`, and a value."""
        sizes = self.sizes[slots]
        which = np.repeat(np.arange(len(slots)), sizes)
        return which, np.arange(len(which)) - (sizes.cumsum() - sizes)[which] + 1

    def read(self, choices: Ints) -> Margins:
        """Of whole choices [texts, slots]."""
        edits = np.count_nonzero(choices, axis=1)
        return self._ask(len(choices), lambda part: self._scorer.whole(choices[part]), edits, lambda at: choices[at])

    def score(self, choice: Ints, slots: Ints, values: Ints) -> Margins:
        """Of `choice` with each one slot set to its value."""
        return self.score_each(choice[None], np.zeros_like(slots), slots, values)

    def score_each(self, choices: Ints, owners: Ints, slots: Ints, values: Ints) -> Margins:
        """The same for several choices at once. `owners` says in which of them each swap is made."""

        def scores(part: slice) -> Scores:
            return self._scorer.swaps(choices, owners[part], slots[part], values[part])

        def versions(at: Ints) -> Ints:
            return np.where(np.arange(choices.shape[1]) == slots[at, None], values[at, None], choices[owners[at]])

        edits = np.count_nonzero(choices, axis=1)[owners] - (choices[owners, slots] != 0) + (values != 0)
        return self._ask(len(slots), scores, edits, versions)

    def blanked(self) -> Margins:
        """Of the original with an unknown word in each one slot. Such a text is no success, whatever its margin."""
        return self._ask(len(self._sizes), lambda part: self._scorer.blanked(np.arange(len(self._sizes))[part]))

    def deleted(self) -> Margins:
        """The same with nothing in the slot."""
        return self._ask(len(self._sizes), lambda part: self._scorer.deleted(np.arange(len(self._sizes))[part]))

    def judge(self, attack: Attack) -> Verdict:
        if not self.budget or not len(self.sizes):
            return Verdict(self.unchanged(), None, 0)
        self._scorer = self._subject.scorer(self._space)
        try:
            original = self.read(self.unchanged()[None])[0]
            self._unit = original if original > _LEAST else 1.0
            self._confirm((choice := attack(self))[None])
        except _Over as over:
            return over.verdict
        return Verdict(choice, None, self.queries)

    def _ask(
        self,
        count: int,
        scores: Callable[[slice], Scores],
        edits: Ints | None = None,
        versions: Callable[[Ints], Ints] | None = None,
    ) -> Margins:
        """As many as the queries allow, with each flip that is within the budget checked on the plain model."""
        allowed = count if self._max_queries is None else min(count, self._max_queries - self.queries)
        self.queries += allowed
        found = self._margins(scores(slice(allowed))) if allowed else np.empty(0)
        if edits is not None and versions:
            flips = ((found < 0) & (edits[:allowed] <= self._space.budget)).nonzero()[0]
            flips = flips[np.lexsort([found[flips], edits[flips]])]
            for part in filter(len, np.split(flips, range(1, len(flips), _CONFIRMED_AT_ONCE))):
                found[part] = self._confirm(versions(part))
        if allowed < count:
            raise _Over(Verdict(np.zeros_like(self._sizes), None, self.queries, out_of_queries=True))
        return found

    def _confirm(self, choices: Ints) -> Margins:
        """Ends the attack if one of these strings flips the label. Reading them costs no query."""
        if choices.shape[1:] != self._sizes.shape or ((choices < 0) | (choices > self._sizes)).any():
            raise ConstraintViolation("The attack proposed an edit that the threat does not allow.")
        if (edits := np.count_nonzero(choices, axis=1).max()) > self._space.budget:
            raise ConstraintViolation(f"The attack made {edits} edits, with a budget of {self._space.budget}.")
        scores = self._subject.read([self._space.render(choice) for choice in choices])
        for choice, prediction in zip(choices, scores.argmax(axis=1).tolist(), strict=True):
            if prediction != self._label:
                raise _Over(Verdict(choice, prediction, self.queries))
        return self._margins(scores)

    def _margins(self, scores: Scores) -> Margins:
        found = margins(scores, self._label) / self._unit
        return np.where(scores.argmax(axis=1) == self._label, found, found.clip(max=-_LEAST))  # a tie may be a flip
