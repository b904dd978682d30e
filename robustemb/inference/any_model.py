"""Opens a text classifier of any kind, and has the public functions that take one: predict, explain and certify."""

import copy
import os
from collections.abc import Iterable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

from robustemb._utils import huggingface
from robustemb._utils.devices import resolve_precision
from robustemb.data import as_texts
from robustemb.errors import RobustembError
from robustemb.inference.certification import Certificate, certify_texts, choose_threats
from robustemb.inference.classifier import Classifier
from robustemb.inference.labels import LabelMatcher
from robustemb.inference.prediction import Prediction, WordWeight, explain_texts, predict_texts
from robustemb.inference.storage import MANIFEST
from robustemb.inference.wrappers import FunctionWrapper, ModelWrapper
from robustemb.synonyms import SynonymSources
from robustemb.text import Text
from robustemb.threats.base import ThreatNames

ModelSource: TypeAlias = Any  # `open_model` says what it can be.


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
    return predict_texts(open_model(model, labels=labels, device=device), as_texts(texts))


def explain(model: ModelSource, texts: Iterable[Text]) -> list[list[WordWeight]]:
    """Return each word's share of a classifier's answer.

    The shares are exact for an additive model, where they add up to the margin less the bias. For any other model a
    word's share is found by occlusion: it is what the margin loses when the word is deleted.

    Args:
        model: Any classifier that `evaluate` takes.
        texts: Strings, or pairs of which the hypothesis is explained.

    Returns:
        For each text, a list of `(start, end, read_as, weight)` in the order of the text.

    Example:
        >>> [words] = robustemb.explain("model", ["Claim your fr€€ prize"])
        >>> max(words, key=lambda word: word.weight)
    """
    return explain_texts(open_model(model), as_texts(texts))


def certify(
    model: ModelSource,
    texts: Iterable[Text],
    *,
    threats: ThreatNames = None,
    synonyms: SynonymSources | None = None,
    max_edits: int | None = None,
    normalizer: Any = None,
    labels: Iterable[object] | None = None,
    max_readings: int | None = None,
    device: str = "auto",
) -> list[Certificate]:
    """Prove, for each text, that no attack changes a model's answer, or find one that does.

    Args:
        model: A `Classifier` or its folder; a Hugging Face classifier's name, folder or pipeline; a fitted
            scikit-learn pipeline; or a function from a list of texts to their probabilities.
        texts: Strings, or pairs of premise and hypothesis.
        threats: The threats, all of which must be proved for a text to be certified. The default is `synonyms`, and
            for a `Classifier` those of its threats that can be proved.
        synonyms: The synonym sets. The default is a `Classifier`'s own, or else `counter-fitted`.
        max_edits: The number of edits that `any-word` allows.
        normalizer: A `Normalizer` to put in front of the model. One that starts a pipeline is found without this.
        labels: Names for the model's classes, in its own order.
        max_readings: About how many readings of one text to try. The default is 1,000, and none for a model whose
            own bounds are tight; give a number to get counterexamples from such a model too.
        device: Where a model that is loaded here runs.

    Returns:
        A `Certificate` for each text.

    Example:
        >>> def model(texts):
        ...     return [[0.2, 0.8] if "cash" in text else [0.9, 0.1] for text in texts]
        >>> (certificate,) = certify(model, ["Win cash"], synonyms={"cash": ["money"]}, labels=["ham", "spam"])
        >>> certificate.label, certificate.status, certificate.counterexample
        ('spam', 'broken', 'Win money')
    """
    wrapper = open_model(model, labels=labels, normalizer=normalizer, device=device)
    chosen = choose_threats(wrapper, threats, synonyms, max_edits)
    return certify_texts(wrapper, as_texts(texts), chosen, max_readings, require_all=bool(threats))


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
        if isinstance(wrapper, Classifier):
            wrapper = replace(wrapper)  # The user's own stays as it is.
        wrapper.normalizer = getattr(normalizer, "text_normalizer", normalizer)
    return wrapper


def _wrap(model: ModelSource, matcher: LabelMatcher, device: str, precision: str) -> ModelWrapper:
    # Each kind is imported only for a model of that kind, since torch and scikit-learn take seconds to load.
    if _is_huggingface(model):
        from robustemb.inference.huggingface_wrapper import HuggingFaceWrapper

        return HuggingFaceWrapper(model, matcher, device, precision)
    if isinstance(model, str | os.PathLike):
        model = Classifier.load(model, device=device)
    classifier = getattr(model, "classifier_", model)  # A `RobustClassifier` holds one.
    if isinstance(classifier, Classifier):
        return _configure(classifier, matcher.renamed(classifier.labels), precision)
    if isinstance(model, ModelWrapper):
        return model
    if hasattr(model, "classes_"):
        from robustemb.inference.sklearn_wrapper import SklearnWrapper

        return SklearnWrapper(model, matcher)
    if not callable(model):
        raise RobustembError(f"Cannot use a {type(model).__name__}: it is no function, and no fitted classifier.")
    return FunctionWrapper(model, matcher.in_order())


def _configure(classifier: Classifier, labels: list[str], precision: str) -> Classifier:
    """Return the classifier, or a copy of it if its classes get other names or its attacks another precision."""
    if labels != classifier.labels:
        new_names: dict[str | None, str] = dict(zip(classifier.labels, labels, strict=True))
        settings = classifier.record["settings"] | {"target_class": new_names.get(classifier.target_class)}
        classifier = replace(classifier, labels=labels, record=classifier.record | {"settings": settings})
    if getattr(classifier.model, "search_precision", precision) != precision:
        model: Any = copy.copy(classifier.model)
        model.search_precision = resolve_precision(precision, "cpu", mixed_on_gpus=False)
        classifier = replace(classifier, model=model)
    return classifier


def _is_huggingface(model: ModelSource) -> bool:
    """Return whether this is a Hugging Face pipeline or folder, or a name such as `owner/name` that is no folder."""
    if not isinstance(model, str | os.PathLike):
        return hasattr(model, "tokenizer") and hasattr(getattr(model, "model", None), "config")
    path = Path(model)
    if path.exists():
        return (path / huggingface.CONFIG).is_file() and not (path / MANIFEST).exists()
    is_name = not path.is_absolute() and (len(path.parts) == 1 or (len(path.parts) == 2 and not path.parent.exists()))
    if is_name and not find_spec("transformers"):
        raise RobustembError(f"There is no folder {model}. A Hugging Face name needs robustemb's [bert] extra.")
    return is_name
