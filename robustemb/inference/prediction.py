"""Computes a wrapped model's answer to each text, and each word's share of that answer."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from robustemb._utils.versions import Json
from robustemb.inference.wrappers import ModelWrapper
from robustemb.models.base import Logits
from robustemb.models.linear import AdditiveModel
from robustemb.text import Edit, Text, body_of, spans, splice, with_body

_MAX_OCCLUSIONS = 512  # In a text with more words, they are deleted in runs, whose words share the effect equally.


class _Answer(NamedTuple):
    label: str
    probability: float


class Prediction(_Answer):
    """A model's answer to one text. It unpacks and compares as `(label, probability)`.

    Attributes:
        label: The answer.
        probability: Its probability. For a model that gives only scores, it is their softmax.
        truncated: Whether the model stopped reading before the end.
        unknown: The share of the tokens that the model knows nothing of, where that is known.
    """

    truncated: bool
    unknown: float

    def __new__(cls, label: str, probability: float, truncated: bool = False, unknown: float = 0.0) -> Self:
        self = tuple.__new__(cls, (label, probability))
        self.truncated, self.unknown = truncated, unknown
        return self

    def as_dict(self) -> Json:
        """Return the four fields by name."""
        return self._asdict() | vars(self)

    def __repr__(self) -> str:
        return f"Prediction({', '.join(f'{name}={value!r}' for name, value in self.as_dict().items())})"


def predict_texts(wrapper: ModelWrapper, texts: list[Text]) -> list[Prediction]:
    """Return the model's answer to each text."""
    if not texts:
        return []
    normalized = wrapper.normalize(texts)
    if wrapper.model:
        scores, truncated, unknown = wrapper.model.predict(normalized)
        classes = scores.argmax(axis=1)
    else:
        scores, classes = wrapper.answer_normalized(normalized)
        truncated = wrapper.truncated(normalized)
        unknown = [0.0] * len(texts)
    labels = [wrapper.labels[index] for index in classes.tolist()]
    probabilities = softmax(scores)[np.arange(len(texts)), classes].tolist()
    return list(map(Prediction, labels, probabilities, truncated, unknown))


def softmax(logits: Logits) -> NDArray[np.float64]:
    """Return each row's probabilities. SciPy's softmax takes longer to import than a model takes to load."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


class WordWeight(NamedTuple):
    """One word of a text, and its share of the answer.

    Attributes:
        start: Where the word starts in the text as it was written.
        end: Where it ends.
        read_as: What the model took it for.
        weight: What it adds to the answer's margin over the runner-up, in logits. A negative weight speaks against it.
    """

    start: int
    end: int
    read_as: str
    weight: float


def explain_texts(wrapper: ModelWrapper, texts: list[Text]) -> list[list[WordWeight]]:
    """Return for each text each word's share of the answer's margin over the runner-up."""
    return [_explain(wrapper, *answer) for answer in zip(texts, *wrapper.answer(texts), strict=True)]


def _explain(wrapper: ModelWrapper, text: Text, scores: np.ndarray, label: int) -> list[WordWeight]:
    runner_up = int(np.where(np.arange(len(scores)) == label, -np.inf, scores).argmax())
    direction = np.zeros(len(scores))  # Its dot product with any scores is that margin.
    direction[[label, runner_up]] = 1, -1

    body = body_of(text)
    changes = wrapper.normalizer.changes(body) if wrapper.normalizer else []
    normalized = splice(body, changes)
    word_spans = spans(normalized)
    words = [normalized[start:end] for start, end in word_spans]
    shares = None
    if model := wrapper.model:
        words = [model.preprocessor.word(word.replace("’", "'").lower()) for word in words]
        model_words, premise = model.words(wrapper.normalize([text])[0])
        # An older model may drop characters before it tokenizes, and then its tokens have no place in the text.
        if isinstance(model, AdditiveModel) and model_words[premise:] == words:
            shares = model.contributions(model_words)[premise:] @ direction

    # Words that were written as one, as in "freecash", have one span and are given together.
    origins = _origins(len(body), changes)
    groups = defaultdict(list)
    for index, (start, end) in enumerate(word_spans):
        groups[origins[start][0], origins[end - 1][1]].append(index)
    if shares is None:
        weights = _occlusions(wrapper, text, list(groups), scores, direction)
    else:
        weights = [float(shares[indices].sum()) for indices in groups.values()]
    return [
        WordWeight(*span, " ".join(words[index] for index in indices), weight)
        for (span, indices), weight in zip(groups.items(), weights, strict=True)
    ]


def _origins(length: int, changes: list[Edit]) -> list[tuple[int, int]]:
    """Return the span that each character of a normalized text comes from. One in a change comes from all of it."""
    origins: list[tuple[int, int]] = []
    offset = 0
    for start, end, new in [*changes, (length, length, "")]:
        origins += pairwise(range(offset, start + 1))
        origins += [(start, end)] * len(new)
        offset = end
    return origins


def _occlusions(
    wrapper: ModelWrapper, text: Text, word_spans: list[tuple[int, int]], scores: np.ndarray, direction: np.ndarray
) -> list[float]:
    """Return what the margin loses when each span is deleted."""
    if not word_spans:
        return []
    body = body_of(text)
    runs = np.array_split(np.array(word_spans), min(len(word_spans), _MAX_OCCLUSIONS))
    occluded = (with_body(text, body[: run[0, 0]] + body[run[-1, 1] :]) for run in runs)
    losses = (scores - wrapper.answer(occluded).scores) @ direction
    sizes = list(map(len, runs))
    return np.repeat(losses / sizes, sizes).tolist()
