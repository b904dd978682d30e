"""The interface through which any text classifier is attacked, certified and explained, and its form for a function."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from robustemb._utils.files import digest
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError
from robustemb.models.base import Logits, Model, margins
from robustemb.normalizer import TextNormalizer
from robustemb.synonyms import SynonymSet
from robustemb.text import Text
from robustemb.threats.base import DEFAULT_EDITS, DEFAULT_THREATS
from robustemb.threats.perturbations import WordPerturbations

_TEXTS_PER_CALL = 1024
_TINY = np.finfo(np.float64).tiny  # A probability of 0 is raised to this, so that it has a logarithm.


class Answers(NamedTuple):
    """What a model says of some texts.

    Attributes:
        scores: Logits or log-probabilities, shaped [texts, classes].
        predictions: The class that the model answers with. It need not be the one with the highest score: a
            scikit-learn model may have a tuned threshold, or vote between pairs of classes.
    """

    scores: Logits
    predictions: Ints

    @classmethod
    def of(cls, scores: Logits) -> "Answers":
        """Return the answers of a model that picks its highest score."""
        return cls(scores, scores.argmax(axis=1))

    def margins(self, labels: int | Ints) -> Logits:
        """Return how far the label's score is above the best other class's, for each text."""
        return margins(self.scores, labels)


class ModelWrapper(ABC):
    """A classifier of texts, split into the normalizer at its front and the model behind that.

    Attributes:
        labels: The name of each class. A function that was given none has them after its first answer.
        normalizer: What reads each text before the model does, if anything.
        model: The model behind the normalizer, if it is one of ours. Its words and bounds can then be used.
        max_tokens: The most tokens of a text that the model reads, if that is known.
        weights_per_token: How many weights each token of a text goes through, for a model that is known to be deep.
        threats, synonyms, max_edits, target_class: What the model was trained for, as far as that is known.
        last_perturbations: The perturbations that the last certificate used, and the key that they were made for.
    """

    labels: list[str]
    normalizer: TextNormalizer | None = None
    model: Model | None = None
    max_tokens: int | None = None
    weights_per_token = 0
    threats = DEFAULT_THREATS
    synonyms: Sequence[SynonymSet] = ()
    max_edits = DEFAULT_EDITS
    target_class: str | None = None
    last_perturbations: tuple[WordPerturbations, object] | None = None

    def answer(self, texts: Iterable[Text], *, approximate: bool = False) -> Answers:
        """Return the answers to texts as they were written, just as the model's users get them.

        Args:
            texts: Strings, or pairs of premise and hypothesis.
            approximate: Whether a quicker, rounded pass will do. It may guide a search, and settles nothing.
        """
        return self._answer_in_batches(texts, self.normalize, approximate)

    def answer_normalized(self, texts: Iterable[Text]) -> Answers:
        """Return the answers to texts that the normalizer has already read."""
        return self._answer_in_batches(texts, list, approximate=False)

    def normalize(self, texts: Iterable[Text]) -> list[Text]:
        """Return the texts as the model behind the normalizer gets them."""
        if self.normalizer is None:
            return list(texts)
        return self.normalizer.transform(texts)

    def input_keys(self, texts: list[Text]) -> Sequence[Hashable]:
        """Return a key for each normalized text. Texts with equal keys are the same input to the model."""
        return texts

    def truncated(self, texts: list[Text]) -> list[bool]:
        """Return whether the model stops reading each text before its end, as far as that is known."""
        return [False] * len(texts)

    def fingerprint(self) -> str | None:
        """Return a hash of all that decides the model's answers, or None where that cannot be known."""
        return None

    def has_flat_scores(self, scores: Logits) -> bool:
        """Return whether these scores are so coarse that they hide the effect of most edits."""
        return False

    @abstractmethod
    def _answer(self, texts: list[Text], approximate: bool) -> Answers:
        """Return the answers to at least one normalized text."""

    def _answer_in_batches(
        self, texts: Iterable[Text], prepare: Callable[[Any], list[Text]], approximate: bool
    ) -> Answers:
        remaining = iter(texts)
        answers = []
        while batch := list(islice(remaining, _TEXTS_PER_CALL)):
            answers.append(self._answer(prepare(batch), approximate))
        if not answers:
            return Answers(np.empty((0, len(self.labels))), np.empty(0, np.int64))
        scores, predictions = zip(*answers, strict=True)
        return Answers(np.concatenate(scores), np.concatenate(predictions))


class FunctionWrapper(ModelWrapper):
    """Wraps a function from a list of texts to their probabilities or logits, as rows or as dicts by label."""

    def __init__(self, function: Callable[[list[Any]], Any], labels: list[str]) -> None:
        self.function = function
        self.labels = labels
        self._gives_probabilities: bool | None = None  # Its first answer shows whether it does.

    def has_flat_scores(self, scores: Logits) -> bool:
        if self._gives_probabilities:
            scores = np.exp(scores)
            if (scores <= 2 * _TINY).any(axis=1).mean() > 0.02:
                return True
        return np.allclose(scores, scores.round(4), rtol=1e-6, atol=2 * _TINY)

    def _answer(self, texts: list[Text], approximate: bool) -> Answers:
        return Answers.of(self._scores(self.function(texts), len(texts)))

    def _scores(self, result: Any, count: int) -> Logits:
        if hasattr(result, "detach"):  # The function gave a tensor.
            result = result.detach().double().cpu().numpy()
        try:
            scores = np.array([self._row(row) for row in result], np.float64)
        except (TypeError, ValueError, KeyError):
            scores = np.empty(0)
        if scores.shape != (count, len(self.labels)) or len(self.labels) < 2 or not np.isfinite(scores).all():
            raise RobustembError(
                f"For each text, the function must give a finite probability for each of {self.labels or 'the classes'}"
                f": a row in that order, or a dict. Pass `labels=` if its classes are others. It gave {result!r:.100}"
            )
        if self._gives_probabilities is None:
            self._gives_probabilities = bool((scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=0.05))
        if self._gives_probabilities:
            return np.log(scores.clip(min=_TINY))
        return scores

    def _row(self, row: Any) -> Any:
        if not isinstance(row, Mapping):
            self.labels = self.labels or list(map(str, range(len(row))))
            return row
        by_label = {str(label): score for label, score in row.items()}
        self.labels = self.labels or sorted(by_label)
        return [by_label[label] for label in self.labels]


def fingerprint_of(weights: Iterable[np.ndarray], vocabulary: Mapping[str, Any], *rules: object) -> str:
    """Hash a model. Its weights get only a checksum, since to hash them would take as long as many attacks."""
    checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in weights]
    return digest(checksums, "\n".join(vocabulary), list(vocabulary.values()), *rules)


def first_equal_rows(table: np.ndarray, special: Container[int] = ()) -> list[int]:
    """Return for each token id the first id with the very same vector. The `special` ids stay apart.

    In a hardened model, synonyms share a vector, and so are the same input.
    """
    first: dict[bytes, int] = {}
    return [index if index in special else first.setdefault(row.tobytes(), index) for index, row in enumerate(table)]
