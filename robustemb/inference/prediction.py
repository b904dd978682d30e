"""`predict`: any classifier's answer to each text."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from robustemb._utils.stored import Json
from robustemb.data import as_texts
from robustemb.inference.wrappers import ModelSource, open_model
from robustemb.models.base import Logits
from robustemb.text import Text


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
