"""`predict` and `explain`: any classifier's answer to each text, and each word's share of it."""

from collections.abc import Iterable
from itertools import groupby, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from robustemb._utils.versions import Json
from robustemb.data import as_texts
from robustemb.inference.wrappers import ModelSource, ModelWrapper, open_model
from robustemb.models.base import Logits
from robustemb.models.linear import AdditiveModel
from robustemb.text import Edit, Text, body_of, spans, splice, with_body

_MAX_OCCLUSIONS = 512  # A text with more words loses them in runs, whose words share the effect equally.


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


def predict(
    model: ModelSource, texts: Iterable[Text], *, labels: Iterable[object] | None = None, device: str = "auto"
) -> list[Prediction]:
    """Return any classifier's answer to each text.

    Args:
        model: A `Classifier` or its folder; a Hugging Face classifier's name, folder or pipeline; a fitted
            scikit-learn pipeline; or a function from a list of texts to their probabilities.
        texts: Strings, or pairs of a premise and a hypothesis.
        labels: Names for the model's classes, in its own order.
        device: Where a model that is loaded here runs.

    Returns:
        A `Prediction` for each text, which unpacks as `(label, probability)`.

    Example:
        >>> robustemb.predict("distilbert/distilbert-base-uncased-finetuned-sst-2-english", ["A dreadful film."])
    """
    wrapper, texts = open_model(model, labels=labels, device=device), as_texts(texts)
    if not texts:
        return []
    if wrapper.classifier:
        scores, truncated, unknown = wrapper.classifier.model.predict(wrapper.normalize(texts))
        classes = scores.argmax(axis=1)
    else:
        scores, classes = wrapper.answer(texts)
        truncated, unknown = wrapper.truncated(wrapper.normalize(texts)), [0.0] * len(texts)
    names = map(wrapper.labels.__getitem__, classes.tolist())
    return list(map(Prediction, names, softmax(scores)[np.arange(len(texts)), classes].tolist(), truncated, unknown))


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
        weight: What it adds to the answer's lead over the runner-up, in logits. A negative weight speaks against it.
    """

    start: int
    end: int
    read_as: str
    weight: float


def explain(model: ModelSource, texts: Iterable[Text]) -> list[list[WordWeight]]:
    """Return each word's share of a classifier's answer.

    The shares are exact for an additive model, where they add up to the lead less the bias. For any other model a
    word's share is found by occlusion: it is what the lead loses when the word is deleted.

    Args:
        model: Any classifier that `evaluate` takes.
        texts: Strings, or pairs of which the hypothesis is explained.

    Returns:
        For each text, a list of `(start, end, read_as, weight)` in the order of the text.

    Example:
        >>> [words] = robustemb.explain("model", ["Claim your fr€€ prize"])
        >>> max(words, key=lambda word: word.weight)
    """
    wrapper, texts = open_model(model), as_texts(texts)
    answers = wrapper.answer(texts)
    explained = []
    for text, scores, label in zip(texts, answers.scores, answers.predictions.tolist(), strict=True):
        runner_up = int(np.where(np.arange(len(scores)) == label, -np.inf, scores).argmax())
        direction = np.zeros(len(scores))
        direction[[label, runner_up]] = 1, -1
        explained.append(_explain(wrapper, text, scores, direction))
    return explained


def _explain(wrapper: ModelWrapper, text: Text, scores: np.ndarray, direction: np.ndarray) -> list[WordWeight]:
    body = body_of(text)
    changes = wrapper.normalizer.changes(body) if wrapper.normalizer else []
    normalized = splice(body, changes)
    places = spans(normalized)
    words, shares = [normalized[start:end] for start, end in places], None
    if wrapper.classifier:
        model = wrapper.classifier.model
        words = [model.preprocessor.word(word.replace("’", "'").lower()) for word in words]
        read, premise = model.words(wrapper.normalize([text])[0])
        # An older model may drop characters before it tokenizes, and then its tokens have no place in the text.
        if isinstance(model, AdditiveModel) and read[premise:] == words:
            shares = model.contributions(read)[premise:] @ direction

    # Words that were written as one, as in "freecash", have one span and are given together.
    origins = _origins(len(body), changes)
    written = [(origins[start][0], origins[end - 1][1]) for start, end in places]
    groups = {span: list(indices) for span, indices in groupby(range(len(words)), written.__getitem__)}
    if shares is None:
        weights = _occlusions(wrapper, text, list(groups), scores, direction)
    else:
        weights = [float(shares[indices].sum()) for indices in groups.values()]
    return [
        WordWeight(start, end, " ".join(words[n] for n in indices), weight)
        for ((start, end), indices), weight in zip(groups.items(), weights, strict=True)
    ]


def _origins(length: int, changes: list[Edit]) -> list[tuple[int, int]]:
    """Return the span that each character of a normalized text comes from. One in a change comes from all of it."""
    origins: list[tuple[int, int]] = []
    done = 0
    for start, end, new in [*changes, (length, length, "")]:
        origins += pairwise(range(done, start + 1))
        origins += [(start, end)] * len(new)
        done = end
    return origins


def _occlusions(
    wrapper: ModelWrapper, text: Text, places: list[tuple[int, int]], scores: np.ndarray, direction: np.ndarray
) -> list[float]:
    if not places:
        return []
    body, runs = body_of(text), np.array_split(np.array(places), min(len(places), _MAX_OCCLUSIONS))
    without = (with_body(text, body[: run[0, 0]] + body[run[-1, 1] :]) for run in runs)
    losses = (scores - wrapper.answer(without).scores) @ direction
    sizes = np.array(list(map(len, runs)))
    return np.repeat(losses / sizes, sizes).tolist()
