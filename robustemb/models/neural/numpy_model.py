"""Predicting and certifying with the models of layers.py in numpy, since torch takes seconds to import."""

from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np

from robustemb.embeddings import Floats, Ints
from robustemb.models.base import EMBEDDING, ROUNDING, Bound, Logits, ModelState, WordScorer
from robustemb.models.neural.layers import TAPS, CnnLayers, PooledLayers, PoolingLayers
from robustemb.models.neural.swaps import Choices, TokenIdScorer, alignments, weak_spots
from robustemb.models.word_level import PAD_ID, WordLevelModel
from robustemb.text import Preprocessor
from robustemb.threats.perturbations import EditBudget, PerturbationSet

_POSITIONS = 256  # A longer text is pooled in chunks of this many positions, to limit the memory.
_CACHE_BYTES = 128 << 20  # The projections of the most recent words take at most this much memory.
_LOWEST, _HIGHEST = 0, 1


class NumpyModel(PoolingLayers, WordLevelModel):
    """Runs `project` on one position and `pool` on one text at a time, so that no bit depends on the batch."""

    xp = np
    values_per_unit = 1  # A word's projection has this many values for each filter or hidden unit.

    def __init__(self, state: ModelState, preprocessor: Preprocessor) -> None:
        super().__init__(state, preprocessor)
        blank = self.project(self.weights[EMBEDDING][PAD_ID])
        self.size = blank.size // self.values_per_unit
        self._cached_extremes = lru_cache(_CACHE_BYTES // (2 * blank.nbytes))(self._extremes)

    @staticmethod
    def relu(values: Floats) -> Floats:
        return np.maximum(values, 0)

    def mask(self, values: Floats, counts: int, fill: float) -> Floats:
        values[max(0, counts) :] = fill
        return values

    def forward(self, token_ids: Ints, lengths: Ints, unknown: dict[int, str]) -> Logits:
        return self._forward_each(np.split(token_ids, lengths.cumsum()[:-1]))

    def logits(self, features: Floats) -> Logits:
        """Return the logits for these features."""
        return (features @ self.weights["output.weight"].T + self.weights["output.bias"]).astype(np.float64)

    def word_key(self, word: str) -> int:
        return self.vocabulary.row(word)

    def scorer(self, words: Sequence[str], premise: int) -> WordScorer:
        return TokenIdScorer(words, self.vocabulary, self._forward_each)

    def certify(self, texts: Sequence[PerturbationSet], labels: Sequence[int], budget: EditBudget) -> list[Bound]:
        return list(map(self._certify, texts, labels))

    def _forward_each(self, texts: Sequence[Ints] | Ints) -> Logits:
        return np.array([self.logits(self._features(list(zip(text.tolist())), _LOWEST)) for text in texts])

    def _certify(self, text: PerturbationSet, label: int) -> Bound:
        aligned = alignments(text, self.vocabulary)
        if aligned and all(self._keeps_label(choices, label) for choices in aligned):
            return Bound(certified=True)
        return Bound(certified=False, weak_spots=weak_spots(self, text, label))

    def _keeps_label(self, choices: Choices, label: int) -> bool:
        weight, bias = self.weights["output.weight"], self.weights["output.bias"]
        ends = [(weight - weight[label]) * self._features(choices, side) for side in (_LOWEST, _HIGHEST)]
        worst_logits = np.maximum(*ends).sum(axis=1) + bias - bias[label]
        return np.delete(worst_logits, label).max() < -ROUNDING

    def _features(self, text: Choices, side: int) -> Floats:
        """Return the lowest or the highest features of a text. With one choice at each position, they are the same."""
        blanks = [(PAD_ID,)] * self.margin
        padded = [*blanks, *text, *blanks, (PAD_ID,)]  # The spare blank gives an empty text a position.
        chunks = []
        for start in range(0, len(padded) - self.margin, _POSITIONS):
            chunk = padded[start : start + self.margin + _POSITIONS]
            projections = np.array([self._cached_extremes(token_ids)[side] for token_ids in chunk])
            chunks.append(self.pool(projections, len(text), start))
        return reduce(self.merge, chunks).astype(np.float32)

    def _extremes(self, token_ids: tuple[int, ...]) -> tuple[Floats, Floats]:
        """Return the lowest and the highest projection of one position's candidates."""
        projections = self.project(self.weights[EMBEDDING][list(token_ids)])
        if len(token_ids) == 1:
            return projections[0], projections[0]
        return projections.min(axis=0), projections.max(axis=0)


class NumpyPooled(PooledLayers, NumpyModel):
    """The pooled model in numpy."""


class NumpyCnn(CnnLayers, NumpyModel):
    """The cnn in numpy. Attacks on it use the numba kernels."""

    values_per_unit = TAPS

    def scorer(self, words: Sequence[str], premise: int) -> WordScorer:
        from robustemb.models.neural.windows import CnnScorer  # It imports numba, which predicting does not need.

        return CnnScorer(self, words)


NUMPY_MODELS: dict[str, type[NumpyModel]] = {"cnn": NumpyCnn, "pooled": NumpyPooled}
