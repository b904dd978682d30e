"""What is attacked: any function from texts to probabilities, or a classifier with its own faster way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from robustemb.classifier import Classifier
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError
from robustemb.models.batch import BLANK, Corpus, replacements
from robustemb.text import Text, is_word, match_case, read_tokens, spans, splice

Probabilities = NDArray[np.float64]

UNKNOWN = -1  # a choice that blanks a word out. An attack may ask about it, but not use it
_UNKNOWN_WORD = "xxunkxx"
_CHUNK = 256  # texts in one call of a user's function


@dataclass(frozen=True)
class Target:
    """One text, and the swaps that a synonym set allows in it.

    A *slot* is a word that has replacements. A *choice* has one number for each slot: 0 keeps the word, and k puts in
    its k-th replacement.
    """

    text: Text
    context: list[str]  # the premise's tokens
    tokens: list[str]
    positions: list[int]  # of each slot, among the tokens
    options: list[list[str]]  # of each slot

    @classmethod
    def of(cls, text: Text, synonyms: Mapping[str, Sequence[str]], max_tokens: int) -> "Target":
        context, tokens, _ = read_tokens(text, max_tokens)
        slots = {n: options for n, token in enumerate(tokens) if (options := replacements(token, synonyms))}
        return cls(text, context, tokens, list(slots), list(slots.values()))

    @cached_property
    def words(self) -> int:
        """How many words are read, punctuation aside."""
        return sum(map(is_word, self.tokens))

    @property
    def attacked(self) -> str:
        return self.text if isinstance(self.text, str) else self.text[1]

    def edits(self, choice: Ints) -> dict[tuple[int, int], str]:
        """The span of each replaced word, and what goes there, with the word's capitals."""
        edits = {}
        for slot in choice.nonzero()[0]:
            start, end = self._spans[self.positions[slot]]
            word = _UNKNOWN_WORD if choice[slot] == UNKNOWN else self.options[slot][choice[slot] - 1]
            edits[start, end] = match_case(word, self.attacked[start:end])
        return edits

    def render(self, choice: Ints) -> Text:
        changed = splice(self.attacked, self.edits(choice))
        return changed if isinstance(self.text, str) else (self.text[0], changed)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return spans(self.attacked)


# A choice, slots and values, to the probabilities after setting each one slot to its value.
Scorer = Callable[[Ints, Ints, Ints], Probabilities]


class Victim(Protocol):
    labels: list[str]
    max_tokens: int

    def read(self, texts: Sequence[Text]) -> Probabilities:
        """The plain model, as its users run it."""

    def scorer(self, target: Target) -> Scorer: ...


@dataclass
class FunctionVictim:
    function: Callable[[list[Any]], Any]
    labels: list[str]
    max_tokens: int

    def read(self, texts: Iterable[Text]) -> Probabilities:
        remaining = iter(texts)
        return np.concatenate([self._call(chunk) for chunk in iter(lambda: list(islice(remaining, _CHUNK)), [])])

    def scorer(self, target: Target) -> Scorer:
        def edited(choice: Ints, slot: int, value: int) -> Text:
            choice = choice.copy()
            choice[slot] = value
            return target.render(choice)

        return lambda choice, slots, values: self.read(map(partial(edited, choice), slots, values))

    def _call(self, texts: list[Text]) -> Probabilities:
        result = self.function(texts)
        result = result.detach().cpu().numpy() if isinstance(result, torch.Tensor) else result
        try:
            rows = [[row[label] for label in self.labels] if isinstance(row, Mapping) else row for row in result]
            probabilities = np.array(rows, np.float64)
        except (TypeError, ValueError, KeyError):
            probabilities = np.empty(0)
        if probabilities.shape != (len(texts), len(self.labels)) or not np.isfinite(probabilities).all():
            raise RobustembError(
                f"For each text, the function must give a finite probability for each of {self.labels}: a row in that "
                f"order, or a dict. Pass labels= if its classes are others. It gave {result!r:.100}"
            )
        return probabilities


class ClassifierVictim:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier, self.labels, self.max_tokens = classifier, classifier.labels, classifier.max_tokens

    def read(self, texts: Sequence[Text]) -> Probabilities:
        return self.classifier._read(Corpus(texts, self.max_tokens))

    @torch.no_grad()
    def scorer(self, target: Target) -> Scorer:
        # Every word that may be asked about: the text, then for each slot the blank, its own word, and its options.
        row = self.classifier._vocabulary.row
        rows = [row(token) for token in target.context + target.tokens]
        original, positions = np.arange(len(rows)), np.array(target.positions) + len(target.context)
        own = np.empty_like(positions)
        for slot, options in enumerate(target.options):
            own[slot] = len(rows) + 1
            rows += [BLANK, rows[positions[slot]], *map(row, options)]
        score = self.classifier._model.swap_scorer(np.array(rows))

        @torch.no_grad()
        def probabilities(choice: Ints, slots: Ints, values: Ints) -> Probabilities:
            text = original.copy()
            text[positions] = own + choice
            return score(text, positions[slots], own[slots] + values).double().softmax(dim=1).cpu().numpy()

        return probabilities
