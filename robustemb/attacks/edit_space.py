"""The versions of one text that a threat offers, written as arrays of numbers.

A *slot* is a span that may be edited. A *choice* has one value for each slot: 0 keeps it, and k puts in option k.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from robustemb.embeddings import Ints
from robustemb.text import Edit, Text, splice, with_body
from robustemb.threats import AttackedText, Slot, Threat

DELETED, BLANK = -2, -1  # These values probe a slot with nothing, or with an unknown word. They are never a success.

_UNKNOWN_WORD = "xxunkxx"
_WORDS_PER_BATCH = 1 << 18  # A batch of choices stands for texts of about this many words in all.


class EditSpace(NamedTuple):
    """A text, its slots, and the most of them that a choice may change."""

    attacked_text: AttackedText
    slots: list[Slot]
    budget: int

    @classmethod
    def of(cls, attacked_text: AttackedText, threat: Threat) -> Self:
        """Return what this threat may do to this text."""
        return cls(attacked_text, threat.slots(attacked_text), threat.budget(len(attacked_text.words)))

    def edits(self, choice: Ints) -> list[Edit]:
        """Return the edits that a choice makes."""
        return [_edit(self.slots[index], choice[index]) for index in np.flatnonzero(choice).tolist()]

    def render(self, choice: Ints) -> Text:
        """Return the text that a choice stands for."""
        return with_body(self.attacked_text.text, splice(self.attacked_text.body, self.edits(choice)))


def _edit(slot: Slot, value: int) -> Edit:
    start, end, options = slot
    if value == DELETED:
        return Edit(start, end, "")
    if value == BLANK:
        return Edit(start, end, _UNKNOWN_WORD if start < end else f" {_UNKNOWN_WORD} ")
    return Edit(start, end, options[value - 1])


class Swaps(NamedTuple):
    """A batch of queries. The n-th is the text `choices[owners[n]]`, with `slots[n]` set to `values[n]`."""

    choices: Ints
    owners: Ints
    slots: Ints
    values: Ints

    @classmethod
    def of(cls, choices: Ints) -> Self:
        """Return the queries that ask about these choices as they are."""
        owners = np.arange(len(choices))
        return cls(choices, owners, np.zeros_like(owners), choices[:, 0])

    def take(self, rows: Ints | slice) -> "Swaps":
        """Return some of the queries."""
        return Swaps(self.choices, self.owners[rows], self.slots[rows], self.values[rows])

    def to_choices(self) -> Ints:
        """Return each query as a whole choice, shaped [queries, slots]."""
        choices = self.choices[self.owners]
        choices[np.arange(len(choices)), self.slots] = self.values
        return choices

    def choice_batches(self, words: int) -> Iterator[Ints]:
        """Yield what `to_choices` returns, in batches that fit in memory, for a text of this many words."""
        size = 1 + _WORDS_PER_BATCH // words
        for start in range(0, len(self.slots), size):
            yield self.take(slice(start, start + size)).to_choices()
