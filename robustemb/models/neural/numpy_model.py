"""The cnn and the pooled model once they are trained. They predict and certify without torch.

Both project each word on its own, and then pool the projections by sums and maxima. Pooling the lowest and the highest
projection of each position's words therefore bounds the features.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from robustemb.embeddings import Floats, Ints
from robustemb.models.base import EMBEDDING, ROUNDING, Bound, Logits, ModelState, WordScorer
from robustemb.models.neural.swaps import Choices, alignments, weak_spots
from robustemb.models.word_level import PAD_ID, WordLevelModel
from robustemb.text import Preprocessor
from robustemb.threats.perturbations import EditBudget, PerturbationSet

WIDTHS, FIRST_TAPS = (3, 4, 5), (0, 3, 7)  # The cnn's filters, whose taps lie side by side.
TAPS, MARGIN = sum(WIDTHS), max(WIDTHS) - 1

_POSITIONS = 256  # The most that are pooled at once, however long the text is.
_CACHE_BYTES = 128 << 20  # The most memory for the projections of the words that were met lately.
_LOWEST, _HIGHEST = 0, -1


class NumpyModel(WordLevelModel):
    """A model that projects each word, pools the projections, and ends in a linear layer."""

    def __init__(self, state: ModelState, preprocessor: Preprocessor) -> None:
        super().__init__(state, preprocessor)
        blank = self.project(self.weights[EMBEDDING][[PAD_ID]])
        self.size = blank.shape[-1]
        self._cached_extremes = lru_cache(_CACHE_BYTES // (2 * blank.nbytes))(self._extremes)

    @abstractmethod
    def project(self, vectors: Floats) -> Floats:
        """Return the projection of each word vector."""

    @abstractmethod
    def pool(self, text: Choices, side: int) -> Floats:
        """Return the lowest or the highest features of a text. With one choice at each position, they are the same."""

    def forward(self, token_ids: Ints, lengths: Ints, unknown: dict[int, str]) -> Logits:
        texts = np.split(token_ids, lengths.cumsum()[:-1])
        return np.array([self.logits(self.pool(list(zip(text.tolist())), _LOWEST)) for text in texts])

    def logits(self, features: Floats) -> Logits:
        """Return the logits for these features."""
        return (features @ self.weights["output.weight"].T + self.weights["output.bias"]).astype(np.float64)

    def word_key(self, word: str) -> int:
        return self.vocabulary.row(word)

    def scorer(self, words: Sequence[str], premise: int) -> WordScorer:
        return _Scorer(self, words)

    def certify(self, texts: Sequence[PerturbationSet], labels: Sequence[int], budget: EditBudget) -> list[Bound]:
        return list(map(self._certify, texts, labels))

    def _certify(self, text: PerturbationSet, label: int) -> Bound:
        aligned = alignments(text, self.vocabulary)
        if aligned and all(self._holds(choices, label) for choices in aligned):
            return Bound(certified=True)
        return Bound(certified=False, weak_spots=weak_spots(self, text, label))

    def _holds(self, choices: Choices, label: int) -> bool:
        weight, bias = self.weights["output.weight"], self.weights["output.bias"]
        ends = [(weight - weight[label]) * self.pool(choices, side) for side in (_LOWEST, _HIGHEST)]
        worst = np.maximum(*ends).sum(axis=1) + bias - bias[label]
        return np.delete(worst, label).max() < -ROUNDING

    def _projections(self, text: Choices, side: int) -> Floats:
        return np.array([self._cached_extremes(token_ids)[side] for token_ids in text])

    def _extremes(self, token_ids: tuple[int, ...]) -> Floats:
        # One position is projected at a time, since the rounding of a product of matrices depends on their size.
        projections = self.project(self.weights[EMBEDDING][list(token_ids)])
        if len(token_ids) == 1:
            return projections
        return np.array([projections.min(axis=0), projections.max(axis=0)])


class NumpyPooled(NumpyModel):
    """A word's projection is its hidden units. The features are their maxima and their sums."""

    def project(self, vectors: Floats) -> Floats:
        return np.maximum(vectors @ self.weights["word.weight"].T + self.weights["word.bias"], 0)

    def pool(self, text: Choices, side: int) -> Floats:
        tops, sums = np.zeros((2, self.size))
        for start in range(0, len(text), _POSITIONS):
            units = self._projections(text[start : start + _POSITIONS], side)
            tops = np.maximum(tops, units.max(axis=0))
            sums += units.sum(axis=0)
        return np.concatenate([tops, sums / max(1, len(text)) ** 0.5], dtype=np.float32)


class NumpyCnn(NumpyModel):
    """A word's projection is what it adds to each filter at each tap, shaped [taps, filters]."""

    def project(self, vectors: Floats) -> Floats:
        taps = self.weights["taps"]
        return (vectors @ taps.reshape(-1, taps.shape[2]).T).reshape(len(vectors), TAPS, -1)

    def pool(self, text: Choices, side: int) -> Floats:
        tops, margin = np.full_like(self.weights["bias"], -np.inf), [(PAD_ID,)] * MARGIN
        padded = margin + text + margin
        for start in range(0, len(text) + MARGIN, _POSITIONS):
            part = self._projections(padded[start : start + _POSITIONS + MARGIN], side)
            for top, width, first in zip(tops, WIDTHS, FIRST_TAPS, strict=True):
                windows = np.sum([part[tap : len(part) - MARGIN + tap, first + tap] for tap in range(width)], axis=0)
                only_padding = max(0, MARGIN + 1 - width - start)  # So many of the first windows do not count.
                np.maximum(top, windows[only_padding:].max(axis=0, initial=-np.inf), out=top)
        return self.activate(tops)

    def activate(self, tops: Floats) -> Floats:
        """Return the features, given each filter's highest window, shaped [..., widths, filters]."""
        return np.maximum(tops + self.weights["bias"], 0).reshape(*tops.shape[:-2], -1)

    def scorer(self, words: Sequence[str], premise: int) -> WordScorer:
        from robustemb.models.neural.windows import CnnScorer  # It imports numba, which predicting does not need.

        return CnnScorer(self, words)


class _Scorer(WordScorer):
    def __init__(self, model: NumpyModel, words: Sequence[str]) -> None:
        self.model, self.token_ids = model, np.array(list(map(model.word_key, words)))

    def texts(self, texts: Ints) -> Logits:
        distinct, places = np.unique(self.token_ids[texts], axis=0, return_inverse=True)
        return self.model.forward(distinct.ravel(), np.full(len(distinct), texts.shape[1]), {})[places.ravel()]


NUMPY_MODELS: dict[str, type[NumpyModel]] = {"cnn": NumpyCnn, "pooled": NumpyPooled}
