"""The cnn and the pooled model once they are trained. They predict and certify without torch.

Both project each word on its own, and then pool the projections by sums and maxima. Pooling the lowest and the highest
projection of each position's words therefore bounds the features.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from robustemb.embeddings import Floats, Ints
from robustemb.models.base import Bound, Logits, Model, ModelState, Output, WordScorer, margins
from robustemb.models.quantization import EMBEDDING, dequantize
from robustemb.models.vocabulary import PAD_ID, Vocabulary
from robustemb.text import Preprocessor, Text
from robustemb.threats import Threat
from robustemb.threats.perturbations import EditBudget, PerturbationSet

WIDTHS = (3, 4, 5)  # Those of the cnn's filters.
_MARGIN = max(WIDTHS) - 1
_POSITIONS = 256  # The most that are pooled at once, however long the text is.
_CACHE_BYTES = 64 << 20  # The memory for the projections of the words that were met lately.
_CACHED_TOKENS, _LONGEST_CACHED_TOKEN = 1 << 16, 40
_ROUNDING = 1e-3  # A bound must leave this much room for the rounding of float32.
_MOST_RESCORED = 1 << 22  # The search for a text's weak spots reads at most this many positions.
_UNKNOWN = -1

Lookup = Callable[[Sequence[Any]], Floats]  # Gives the stacked projections of some positions of a text.


class NumpyModel(Model):
    """A model that projects each word, pools the projections, and ends in a linear layer.

    No sum depends on another text, so an answer is the same to the last bit in any batch, thread or worker. The caches
    take no lock, since an entry never changes.
    """

    has_tight_bounds = True

    def __init__(self, state: ModelState, preprocessor: Preprocessor) -> None:
        self._state, self.preprocessor = state, preprocessor
        self.weights, self.vocabulary = dequantize(state.weights), Vocabulary(dict(state.vocabulary))
        self.size = self.project(self.weights[EMBEDDING][PAD_ID]).shape[-1]
        self._token_ids: dict[str, int] = {}
        self._projections: dict[int, Floats] = {}
        self._extremes: dict[tuple[int, ...], Floats] = {}

    @abstractmethod
    def project(self, vectors: Floats) -> Floats:
        """Return the projection of each word vector."""

    @abstractmethod
    def pool(self, text: Sequence[Any], lookup: Lookup) -> Floats:
        """Return the features of a text. They must rise with every projection."""

    def state(self) -> ModelState:
        return self._state

    def predict(self, texts: Sequence[Text]) -> Output:
        output = Output(np.empty((len(texts), len(self.weights["output.bias"]))), [], [])
        for index, text in enumerate(texts):
            token_ids, truncated, unknown = self.encode(text)
            output.logits[index] = self.logits(self.pool(token_ids, self._lookup))
            output.truncated.append(truncated)
            output.unknown.append(unknown)
        return output

    def encode(self, text: Text) -> tuple[list[int], bool, float]:
        """Return a text's token ids, whether it was cut short, and the share of its tokens that are unknown."""
        premise, body, joined, truncated = self.preprocessor.tokens(self.preprocessor.normalised(text))
        token_ids, written = list(map(self._token_id, premise + body + joined)), len(premise) + len(body)
        unknown = token_ids[:written].count(_UNKNOWN) / max(1, written)
        return [max(token_id, PAD_ID) for token_id in token_ids], truncated, unknown

    def logits(self, features: Floats) -> Logits:
        return (features @ self.weights["output.weight"].T + self.weights["output.bias"]).astype(np.float64)

    def word_key(self, word: str) -> int:
        return self.vocabulary.row(word)

    def scorer(self, words: Sequence[str], premise: int) -> WordScorer:
        return _Scorer(self, words)

    def bounds(self, threat: Threat) -> bool:
        return not threat.free_edits and not threat.adds_text

    def certify(self, texts: Sequence[PerturbationSet], labels: Sequence[int], budget: EditBudget) -> list[Bound]:
        return list(map(self._certify, texts, labels))

    def _certify(self, text: PerturbationSet, label: int) -> Bound:
        choices = token_id_choices(text, self.vocabulary)
        if choices is not None:
            low = self.pool(choices, lambda part: self._lookup_extremes(part, 0))
            high = self.pool(choices, lambda part: self._lookup_extremes(part, 1))
            weight, bias = self.weights["output.weight"], self.weights["output.bias"]
            leads = weight - weight[label]
            worst = np.maximum(leads * low, leads * high).sum(axis=1) + bias - bias[label]
            if np.delete(worst, label).max() < -_ROUNDING:
                return Bound(certified=True)
        return Bound(certified=False, weak_spots=weak_spots(self, text, label))

    def _token_id(self, token: str) -> int:
        token_id = self._token_ids.get(token)
        if token_id is None:
            word = self.preprocessor.word(token)
            token_id = self.vocabulary.row(word) if self.vocabulary.knows(word) else _UNKNOWN
            if len(token) <= _LONGEST_CACHED_TOKEN:
                _remember(self._token_ids, token, token_id, _CACHED_TOKENS)
        return token_id

    def _projection(self, token_id: int) -> Floats:
        found = self._projections.get(token_id)
        if found is None:
            # One word at a time, since the rounding of a product of matrices depends on their size.
            found = self.project(self.weights[EMBEDDING][token_id])
            _remember(self._projections, token_id, found, _CACHE_BYTES // found.nbytes)
        return found

    def _lookup(self, token_ids: Sequence[int]) -> Floats:
        return np.array(list(map(self._projection, token_ids)))

    def _lookup_extremes(self, choices: Sequence[tuple[int, ...]], side: int) -> Floats:
        return np.array([self._lowest_and_highest(choice)[side] for choice in choices])

    def _lowest_and_highest(self, choice: tuple[int, ...]) -> Sequence[Floats] | Floats:
        if len(choice) == 1:
            return [self._projection(choice[0])] * 2
        found = self._extremes.get(choice)
        if found is None:
            projections = self.project(self.weights[EMBEDDING][list(choice)])
            found = np.array([projections.min(axis=0), projections.max(axis=0)])
            _remember(self._extremes, choice, found, _CACHE_BYTES // found.nbytes)
        return found


class NumpyCnn(NumpyModel):
    """A word's projection is what it adds to each filter at each tap, shaped [taps, filters]."""

    def project(self, vectors: Floats) -> Floats:
        taps = self.weights["taps"]
        return (vectors @ taps.reshape(-1, taps.shape[2]).T).reshape(*vectors.shape[:-1], *taps.shape[:2])

    def pool(self, text: Sequence[Any], lookup: Lookup) -> Floats:
        tops = np.full_like(self.weights["bias"], -np.inf)
        for start in range(0, len(text) + _MARGIN, _POSITIONS):
            # These are the windows that end from `start` on. They reach back into the text, and over both its ends.
            count = min(_POSITIONS, len(text) + _MARGIN - start)
            padded = np.zeros((count + _MARGIN, *self.weights["taps"].shape[:2]), np.float32)
            if part := text[max(0, start - _MARGIN) : start + count]:
                padded[max(0, _MARGIN - start) :][: len(part)] = lookup(part)
            first_tap = 0
            for top, width in zip(tops, WIDTHS, strict=True):
                windows = min(count, len(text) + width - 1 - start)
                if windows > 0:
                    shifted = padded[_MARGIN + 1 - width :]
                    sums = sum(shifted[tap : tap + windows, first_tap + tap] for tap in range(width))
                    np.maximum(top, np.max(sums, axis=0), out=top)
                first_tap += width
        return self.activate(tops)

    def activate(self, tops: Floats) -> Floats:
        """Return the features, given each filter's highest window, shaped [..., widths, filters]."""
        return np.maximum(tops + self.weights["bias"], 0).reshape(*tops.shape[:-2], -1)

    def scorer(self, words: Sequence[str], premise: int) -> WordScorer:
        return _CnnScorer(self, words)


class NumpyPooled(NumpyModel):
    """A word's projection is its hidden units. The features are their maxima and their sums."""

    def project(self, vectors: Floats) -> Floats:
        return np.maximum(vectors @ self.weights["word.weight"].T + self.weights["word.bias"], 0)

    def pool(self, text: Sequence[Any], lookup: Lookup) -> Floats:
        tops, sums = np.zeros((2, len(self.weights["word.bias"])))
        for start in range(0, len(text), _POSITIONS):
            units = lookup(text[start : start + _POSITIONS])
            tops = np.maximum(tops, units.max(axis=0))
            sums += units.sum(axis=0)
        return np.concatenate([tops, sums / max(1, len(text)) ** 0.5], dtype=np.float32)


class _Scorer:
    """Projects an attack's words once, and pools each version of the text anew."""

    def __init__(self, model: NumpyModel, words: Sequence[str]) -> None:
        token_ids, places = np.unique([PAD_ID, *map(model.word_key, words)], return_inverse=True)
        self.model, self.places = model, places[1:]
        self.table = model.project(model.weights[EMBEDDING][token_ids])

    def texts(self, texts: Ints) -> Logits:
        distinct, places = np.unique(self.places[texts], axis=0, return_inverse=True)
        features = [self.model.pool(text, self.table.__getitem__) for text in distinct.tolist()]
        return self.model.logits(np.array(features))[places.ravel()]

    def swaps(self, texts: Ints, owners: Ints, positions: Ints, replacements: Ints) -> Logits:
        found = []
        for part in np.array_split(np.arange(len(owners)), 1 + len(owners) // _POSITIONS):
            edited = texts[owners[part]]
            edited[np.arange(len(part)), positions[part]] = replacements[part]
            found.append(self.texts(edited))
        return np.concatenate(found)


class _CnnScorer(_Scorer):
    """Uses the numba kernels, which score a swap without reading the text again."""

    model: NumpyCnn

    def texts(self, texts: Ints) -> Logits:
        from robustemb.models.neural.windows import winners

        tops, _ = winners(self.table, self._padded(texts), np.full(len(texts), texts.shape[1]))
        return self.model.logits(self.model.activate(tops))

    def swaps(self, texts: Ints, owners: Ints, positions: Ints, replacements: Ints) -> Logits:
        from robustemb.models.neural.windows import after_swaps

        order = np.lexsort([positions, owners])
        firsts = owners[order].searchsorted(np.arange(len(texts) + 1))
        swaps = firsts, positions[order] + _MARGIN, self.places[replacements[order]]
        tops = after_swaps(self.table, self._padded(texts), *swaps)
        return self.model.logits(self.model.activate(tops))[order.argsort()]

    def _padded(self, texts: Ints) -> Ints:
        padded = np.zeros((len(texts), texts.shape[1] + 2 * _MARGIN), np.int64)
        padded[:, _MARGIN:-_MARGIN] = self.places[texts]
        return padded


NUMPY_MODELS: dict[str, Callable[[ModelState, Preprocessor], NumpyModel]] = {"cnn": NumpyCnn, "pooled": NumpyPooled}


def token_id_choices(text: PerturbationSet, vocabulary: Vocabulary) -> list[tuple[int, ...]] | None:
    """Return each position's distinct token ids, its own first, or None if an edit can change the text's length."""
    choices = [(vocabulary.row(word),) for word in text.premise]
    for words in text.positions:
        if None in words:
            return None
        choices.append(tuple(dict.fromkeys(map(vocabulary.row, words))))  # type: ignore[arg-type]
    return choices


def weak_spots(model: Model, text: PerturbationSet, label: int) -> list[int]:
    """Return the positions where a single swap lowers the label's margin, the most harmful first."""
    kept = [(position, words) for position, words in enumerate(text.positions) if words[0] is not None]
    written = [*text.premise, *(str(words[0]) for _, words in kept)]
    swaps = [(place, word) for place, (_, words) in enumerate(kept) for word in words[1:] if word is not None]
    swaps = [(place, word) for place, word in swaps if model.word_key(word) != model.word_key(kept[place][1][0] or "")]
    swaps = swaps[: _MOST_RESCORED // max(1, len(written))]
    if not swaps:
        return []
    scorer = model.scorer(list(chain(written, (word for _, word in swaps))), len(text.premise))
    original, places = np.arange(len(written))[None], np.array([place for place, _ in swaps])
    after = scorer.swaps(original, 0 * places, len(text.premise) + places, len(written) + np.arange(len(swaps)))
    harm = margins(scorer.texts(original), label) - margins(after, label)
    return list(dict.fromkeys(kept[places[n]][0] for n in np.argsort(-harm, kind="stable") if harm[n] > 1e-4))


def _remember(cache: dict[Any, Any], key: Any, value: Any, size: int) -> None:
    if len(cache) >= size:
        cache.clear()
    cache[key] = value
