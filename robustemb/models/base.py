"""The interface of a trained model, and its stored state. It needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustemb.embeddings import Ints
from robustemb.text import Preprocessor, Text
from robustemb.threats import Threat
from robustemb.threats.perturbations import EditBudget, PerturbationSet

Logits = NDArray[np.float64]  # They are shaped [texts, classes].

ROUNDING = 1e-3  # A bound must leave this much room for the rounding of float32.

EMBEDDING, PEAKS = "embedding.weight", "embedding.peaks"
STEPS = 127  # A quantized row has this many steps from 0 to its peak, which is its largest absolute value.

Weights = dict[str, np.ndarray]


class Output(NamedTuple):
    """A model's logits, whether it cut each text short, and the share of each text's tokens that it does not know."""

    logits: Logits
    truncated: list[bool]
    unknown: list[float]


class Bound(NamedTuple):
    """The result of bounding a model's logits on one text.

    Attributes:
        certified: Whether the label holds under every choice of words, and the edit budget on top.
        radius: The most free edits under which it holds, or -1. It is None unless the budget has free edits.
        weak_spots: The positions whose edits do harm, the most harmful first. It is empty for a certified text.
    """

    certified: bool
    radius: int | None = None
    weak_spots: Sequence[int] = ()


class ModelState(NamedTuple):
    """What a classifier's folder keeps of a model: its weights, its vocabulary, and any files of its own."""

    weights: dict[str, np.ndarray]
    vocabulary: Mapping[str, Any]
    files: Mapping[str, bytes]


class WordScorer(ABC):
    """Scores many versions of one text for an attack. A version is an array of indices into the scorer's words."""

    positions = 1 << 18  # One pass reads at most this many positions, over all of its texts.

    @abstractmethod
    def texts(self, texts: Ints) -> Logits:
        """Return the logits of versions of one length, shaped [texts, positions]."""

    def swaps(self, texts: Ints, owners: Ints, positions: Ints, replacements: Ints) -> Logits:
        """Return the logits after each single swap, which is made in the version `texts[owner]`.

        This reads each text again. A subclass that knows a quicker way overrides it.
        """
        logits = []
        for part in self.parts(len(owners), texts.shape[1]):
            edited = texts[owners[part]]
            edited[np.arange(len(edited)), positions[part]] = replacements[part]
            logits.append(self.texts(edited))
        return np.concatenate(logits)

    def parts(self, count: int, length: int) -> list[slice]:
        """Return slices of `count` texts of this length, each of which can be read at once."""
        step = max(1, self.positions // max(1, length))
        return [slice(start, start + step) for start in range(0, count, step)]


class Model(ABC):
    """A trained model. The normalizer has already read the texts that it is given."""

    preprocessor: Preprocessor
    has_tight_bounds: ClassVar[bool] = False  # If so, trying every reading would prove few more texts.

    @abstractmethod
    def predict(self, texts: Sequence[Text]) -> Output:
        """Return the output for each text."""

    @abstractmethod
    def state(self) -> ModelState:
        """Return what must be stored to restore the model."""

    @abstractmethod
    def word_key(self, word: str) -> Hashable:
        """Return a key that is equal for the words that the model cannot tell apart, and 0 for a word it ignores."""

    @abstractmethod
    def scorer(self, words: Sequence[str], premise: int) -> WordScorer:
        """Return a scorer of texts made of these words, whose first `premise` positions are the premise."""

    @abstractmethod
    def certify(self, texts: Sequence[PerturbationSet], labels: Sequence[int], budget: EditBudget) -> list[Bound]:
        """Return whether each text keeps its label in the worst case, under threats that the model `bounds`."""

    def bounds(self, threat: Threat) -> bool:
        """Return whether `certify` accounts for this threat."""
        return not threat.free_edits and not threat.adds_text

    def words(self, text: Text) -> tuple[list[str], int]:
        """Return the words that the model reads in a text, and how many of the first are its premise."""
        premise, body, joined, _ = self.preprocessor.tokens(text)
        return list(map(self.preprocessor.word, premise + body + joined)), len(premise)

    def input_keys(self, texts: Sequence[Text]) -> list[Hashable]:
        """Return a key for each text, which is equal for the texts that are the same input to the model."""
        return [(premise, *map(self.word_key, words)) for words, premise in map(self.words, texts)]


def margins(logits: np.ndarray, labels: int | Ints) -> np.ndarray:
    """Return how far each text's label leads the best other class. It is negative where another class wins."""
    is_label = np.arange(logits.shape[1]) == np.reshape(labels, (-1, 1))
    return np.where(is_label, logits, -np.inf).max(axis=1) - np.where(is_label, -np.inf, logits).max(axis=1)


def quantize(weights: Weights) -> Weights:
    """Round the matrix to int8. No number changes its sign or passes its row's peak, so bounds on them still hold."""
    peaks = np.abs(weights[EMBEDDING]).max(axis=1, keepdims=True)
    steps = np.rint(STEPS * (weights[EMBEDDING] / np.where(peaks > 0, peaks, 1)))
    return weights | {EMBEDDING: steps.astype(np.int8), PEAKS: peaks}


def dequantize(weights: Weights) -> Weights:
    """Return the weights with the matrix in float32, whether it was quantized or not."""
    if PEAKS not in weights:
        return weights
    others = {name: array for name, array in weights.items() if name != PEAKS}
    return others | {EMBEDDING: weights[EMBEDDING] / np.float32(STEPS) * weights[PEAKS]}
