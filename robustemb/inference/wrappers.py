"""One interface to any text classifier: a function, a scikit-learn estimator, a Hugging Face model, or our own."""

import copy
import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from robustemb._utils import huggingface
from robustemb._utils.devices import resolve_precision
from robustemb._utils.files import digest
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError
from robustemb.inference.labels import LabelMatcher
from robustemb.models.base import Logits, dequantize, margins
from robustemb.normalizer import TextNormalizer
from robustemb.text import Preprocessor, Text

if TYPE_CHECKING:
    from robustemb.inference.classifier import Classifier

ModelSource: TypeAlias = Any  # see `open_model`

_TEXTS_PER_CALL = 1024
_FIRST_WEIGHTS = ("pairs", "target", "taps", "bias", "embedding.weight", "output.weight", "output.bias")
_DEEP_MODELS = ("bert", "bilstm", "decomatt")  # They read the whole text again after each edit.
_TINY = np.finfo(np.float64).tiny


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
        classifier: The `Classifier`, if the model is one of ours.
        max_tokens: The most tokens that a Hugging Face model reads.
        weights_per_token: How many weights each token of a text goes through, for a model that is known to be deep.
    """

    labels: list[str]
    normalizer: TextNormalizer | None = None
    classifier: "Classifier | None" = None
    max_tokens: int | None = None
    weights_per_token = 0

    def answer(self, texts: Iterable[Text], *, approximate: bool = False) -> Answers:
        """Return the answers to texts as they were written, just as the model's users get them.

        Args:
            texts: Strings, or pairs of premise and hypothesis.
            approximate: Whether a quicker, rounded pass will do. It may guide a search, and settles nothing.
        """
        return self._in_parts(texts, self.normalize, approximate)

    def answer_normalized(self, texts: Iterable[Text]) -> Answers:
        """Return the answers to texts that the normalizer has already read."""
        return self._in_parts(texts, list, approximate=False)

    def normalize(self, texts: list[Text]) -> list[Text]:
        """Return the texts as the model behind the normalizer gets them."""
        if self.normalizer is None:
            return texts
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

    def _in_parts(self, texts: Iterable[Text], prepare: Callable[[Any], list[Text]], approximate: bool) -> Answers:
        remaining = iter(texts)
        parts = []
        while part := list(islice(remaining, _TEXTS_PER_CALL)):
            parts.append(self._answer(prepare(part), approximate))
        if not parts:
            return Answers(np.empty((0, len(self.labels))), np.empty(0, np.int64))
        scores, predictions = zip(*parts, strict=True)
        return Answers(np.concatenate(scores), np.concatenate(predictions))


class FunctionWrapper(ModelWrapper):
    """Wraps a function from a list of texts to their probabilities or logits, as rows or as dicts by label."""

    def __init__(self, function: Callable[[list[Any]], Any], labels: list[str]) -> None:
        self.function, self.labels = function, labels
        self._gives_probabilities: bool | None = None  # which its first answer shows

    def has_flat_scores(self, scores: Logits) -> bool:
        if self._gives_probabilities:
            scores = np.exp(scores)
            if (scores <= 2 * _TINY).any(axis=1).mean() > 0.02:
                return True
        return np.allclose(scores, scores.round(4), rtol=1e-6, atol=2 * _TINY)

    def _answer(self, texts: list[Text], approximate: bool) -> Answers:
        return Answers.of(self._scores(self.function(texts), len(texts)))

    def _scores(self, result: Any, count: int) -> Logits:
        if hasattr(result, "detach"):  # a tensor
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
            self.labels = self.labels or [str(n) for n in range(len(row))]
            return row
        by_label = {str(label): score for label, score in row.items()}
        self.labels = self.labels or sorted(by_label)
        return [by_label[label] for label in self.labels]


class ClassifierWrapper(ModelWrapper):
    """Wraps one of our own classifiers."""

    classifier: "Classifier"

    def __init__(self, classifier: "Classifier", labels: list[str], precision: str) -> None:
        self.classifier, self.labels = classifier, labels
        self.normalizer, self.model = classifier.normalizer, classifier.model
        if hasattr(self.model, "search_precision"):
            self.model = copy.copy(self.model)
            self.model.search_precision = resolve_precision(precision, "cpu", mixed_on_gpus=False)
        if classifier.record["settings"]["model"] in _DEEP_MODELS:
            weights = self.model.state().weights
            self.weights_per_token = sum(each.size for name, each in weights.items() if "embedding" not in name)

    def input_keys(self, texts: list[Text]) -> Sequence[Hashable]:
        return self.model.input_keys(texts)

    def truncated(self, texts: list[Text]) -> list[bool]:
        if self.model.preprocessor.reads_whole_text:
            return super().truncated(texts)
        return self.model.predict(self.normalize(texts)).truncated

    def fingerprint(self) -> str:
        # Stored checkpoints hold this hash, so the weights keep the order in which PyTorch listed them.
        state, preprocessor = self.model.state(), self.model.preprocessor
        names = sorted(state.weights)
        if hasattr(self.model, "module"):
            names = list(self.model.module.state_dict())
        weights = dequantize(state.weights)
        in_order = [weights[name] for name in dict.fromkeys([*_FIRST_WEIGHTS, *names]) if name in weights]
        rules: list[object] = []
        if preprocessor != Preprocessor(preprocessor.max_tokens):
            stored = preprocessor.stored()
            if stored["lexicon"] and not stored["lexicon"].get("keys"):
                stored["lexicon"].pop("keys", None)  # Older hashes were made before there was such a rule.
            rules.append(stored)
        if self.normalizer is not None:
            rules.append(self.normalizer.to_dict())
        return fingerprint_of(in_order, state.vocabulary, preprocessor.max_tokens, *rules)

    def _answer(self, texts: list[Text], approximate: bool) -> Answers:
        return Answers.of(self.model.predict(texts).logits)


def fingerprint_of(weights: Iterable[np.ndarray], vocabulary: Mapping[str, Any], *rules: object) -> str:
    """Hash a model. Its weights get only a checksum, since to hash them would take as long as many attacks."""
    checksums = [zlib.crc32(np.ascontiguousarray(each).data) for each in weights]
    return digest(checksums, "\n".join(vocabulary), list(vocabulary.values()), *rules)


def first_equal_rows(table: np.ndarray, special: Container[int] = ()) -> list[int]:
    """Return for each token id the first id with the very same vector. The `special` ids stay apart.

    In a hardened model, synonyms share a vector, and so are the same input.
    """
    first: dict[bytes, int] = {}
    return [n if n in special else first.setdefault(row.tobytes(), n) for n, row in enumerate(table)]


def open_model(
    model: ModelSource,
    *,
    labels: Iterable[object] | None = None,
    normalizer: Any = None,
    device: str = "auto",
    precision: str = "float32",
    data_labels: Iterable[str] = (),
    target_class: str | None = None,
) -> ModelWrapper:
    """Wrap any text classifier. It imports torch only for a model that needs it.

    Args:
        model: A `Classifier` or its folder; a Hugging Face classifier's name, folder or pipeline; a fitted
            scikit-learn classifier of texts; or a function from a list of texts to probabilities or logits.
        labels: Names for the model's classes, in its own order.
        normalizer: A normalizer to put in front of a model that has none.
        device: Where a model that is loaded here runs.
        precision: The precision of approximate passes.
        data_labels: The labels of a data set, which a Hugging Face model's or a function's classes are matched to.
        target_class: The logit of a multi-label model that is meant.
    """
    names = None if labels is None else list(map(str, labels))
    matcher = LabelMatcher(names, frozenset(data_labels), target_class)
    wrapper = _wrap(model, matcher, device, precision)
    if normalizer is not None:
        if wrapper.normalizer is not None:
            raise RobustembError("This model has a normalizer at its front already. Leave out `normalizer=`.")
        wrapper.normalizer = getattr(normalizer, "text_normalizer", normalizer)
    return wrapper


def _wrap(model: ModelSource, matcher: LabelMatcher, device: str, precision: str) -> ModelWrapper:
    # Each kind is imported only for a model of that kind, since torch and scikit-learn take seconds to load.
    from robustemb.inference.classifier import Classifier

    if isinstance(model, ModelWrapper):
        return model
    if _is_huggingface(model):
        from robustemb.inference.huggingface_wrapper import HuggingFaceWrapper

        return HuggingFaceWrapper(model, matcher, device, precision)
    if isinstance(model, str | os.PathLike):
        model = Classifier.load(model, device=device)
    if isinstance(ours := getattr(model, "classifier_", model), Classifier):  # alone, or in a `RobustClassifier`
        return ClassifierWrapper(ours, matcher.renamed(ours.labels), precision)
    if hasattr(model, "classes_"):
        from robustemb.inference.sklearn_wrapper import SklearnWrapper

        return SklearnWrapper(model, matcher)
    if not callable(model):
        raise RobustembError(f"Cannot use a {type(model).__name__}: it is no function, and no fitted classifier.")
    return FunctionWrapper(model, matcher.in_order())


def _is_huggingface(model: ModelSource) -> bool:
    """Recognise a pipeline, a folder, or a name such as `owner/name` where there is no such folder."""
    from robustemb.inference.storage import MANIFEST

    if not isinstance(model, str | os.PathLike):
        return hasattr(model, "tokenizer") and hasattr(getattr(model, "model", None), "config")
    path = Path(model)
    if path.exists():
        return (path / huggingface.CONFIG).is_file() and not (path / MANIFEST).exists()
    is_name = not path.is_absolute() and (len(path.parts) == 1 or (len(path.parts) == 2 and not path.parent.exists()))
    if is_name and not find_spec("transformers"):
        raise RobustembError(f"There is no folder {model}. A Hugging Face name needs robustemb's [bert] extra.")
    return is_name
