"""Scoring many versions of one text: by writing each out, or by editing a classifier's rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from robustemb._utils.devices import computing_in
from robustemb.attacks.space import EditSpace
from robustemb.embeddings import Ints
from robustemb.inference.predictor import Predictor
from robustemb.models.vocabulary import PAD_ID
from robustemb.text import Edit, Text, is_word

Scores = NDArray[np.float64]  # [texts, classes]: logits or log-probabilities, in which a confident model still moves

_UNKNOWN_WORD = "xxunkxx"
_DELETIONS_AT_ONCE = 256


class Scorer(Protocol):
    def whole(self, choices: Ints) -> Scores: ...

    def swaps(self, choices: Ints, owners: Ints, slots: Ints, values: Ints) -> Scores:
        """After setting each one slot to its value, in the choice that owns it."""

    def blanked(self, slots: Ints) -> Scores:
        """Of the original with an unknown word in each one slot."""

    def deleted(self, slots: Ints) -> Scores:
        """Of the original with nothing in each one slot."""


@dataclass
class TextScorer:
    read: Callable[[Iterable[Text]], Scores]
    space: EditSpace

    def whole(self, choices: Iterable[Ints]) -> Scores:
        return self.read(map(self.space.render, choices))

    def swaps(self, choices: Ints, owners: Ints, slots: Ints, values: Ints) -> Scores:
        every = np.arange(choices.shape[1])
        swaps = zip(owners, slots, values, strict=True)
        return self.whole(np.where(every == slot, value, choices[owner]) for owner, slot, value in swaps)

    def blanked(self, slots: Ints) -> Scores:
        return self._filled(slots, _UNKNOWN_WORD)

    def deleted(self, slots: Ints) -> Scores:
        return self._filled(slots, "")

    def _filled(self, slots: Ints, word: str) -> Scores:
        spans = (self.space.slots[n] for n in slots)
        edits = (Edit(start, end, word if start < end else f" {word} ") for start, end, *_ in spans)
        return self.read(self.space.edited([edit]) for edit in edits)


class RowScorer:
    """Spares the tokenizer, and lets a model take its shortcuts.

    It is exact for swaps of one word for one. A deleted word leaves a blank, as does an insertion that is not made.
    """

    @staticmethod
    def fits(space: EditSpace) -> bool:
        """Whether each option is one word or none, and each insertion at the start."""
        options = {option.strip().replace("’", "'") for slot in space.slots for option in slot.options}
        at_start = all(slot.position is not None or not slot.start for slot in space.slots)
        return at_start and all(option.isalpha() or is_word(option) for option in options - {""})

    @torch.no_grad()
    def __init__(self, predictor: Predictor, row: Callable[[str], int], space: EditSpace, precision: str) -> None:
        # Every row that may be asked about: the text, then for each slot the blank, its own row, and its options.
        premise, body, joined, _ = space.attacked_text.tokens
        inserted = sum(slot.position is None for slot in space.slots)
        rows = [*map(row, premise), *[PAD_ID] * inserted, *map(row, body + joined)]
        spare = iter(range(inserted))
        places = (next(spare) if slot.position is None else inserted + slot.position for slot in space.slots)
        self.original, self.positions = np.arange(len(rows)), len(premise) + np.fromiter(places, np.int64)
        self.own = np.empty_like(self.positions)
        for n, slot in enumerate(space.slots):
            self.own[n] = len(rows) + 1
            rows += [PAD_ID, rows[self.positions[n]], *map(row, slot.options)]
        self.reader = predictor.model.reader(np.array(rows), len(premise))
        self.precision, self.device = precision, predictor.model.device.type

    def whole(self, choices: Ints) -> Scores:
        return self._ask(self.reader.texts, self._texts(choices))

    def swaps(self, choices: Ints, owners: Ints, slots: Ints, values: Ints) -> Scores:
        edits = owners, self.positions[slots], self.own[slots] + values
        return self._ask(self.reader.swaps, self._texts(choices), *edits)

    def blanked(self, slots: Ints) -> Scores:
        edits = np.zeros_like(slots), self.positions[slots], self.own[slots] - 1
        return self._ask(self.reader.swaps, self.original[None], *edits)

    def deleted(self, slots: Ints) -> Scores:
        kept = self.original[:-1]
        parts = np.split(self.positions[slots], range(_DELETIONS_AT_ONCE, len(slots), _DELETIONS_AT_ONCE))
        return np.concatenate([self._ask(self.reader.texts, kept + (kept >= part[:, None])) for part in parts])

    def _texts(self, choices: Ints) -> Ints:
        texts = np.tile(self.original, (len(choices), 1))
        texts[:, self.positions] = self.own + choices
        return texts

    def _ask(self, logits: Callable[..., torch.Tensor], *arguments: Ints) -> Scores:
        with torch.no_grad(), computing_in(self.precision, self.device):
            return logits(*arguments).double().cpu().numpy()
