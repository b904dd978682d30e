"""Offers `fit` and `Classifier` as one scikit-learn estimator."""

import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from robustemb.data import Dataset, as_texts
from robustemb.embeddings.sources import VectorSource
from robustemb.errors import RobustembError, preview
from robustemb.synonyms import SynonymSources
from robustemb.text import Text
from robustemb.threats.base import ThreatNames


class InputError(RobustembError, ValueError):
    """Bad input to the estimator, whose callers expect a `ValueError`."""


@dataclass(kw_only=True, eq=False, repr=False)
class RobustClassifier(ClassifierMixin, BaseEstimator):
    """A text classifier that is hard to evade. It takes the place of a vectorizer and a classifier together.

    Args:
        defense, threats, target_class, model, vectors, synonyms, max_edits, min_precision, balance, epochs, seed:
            The same as for `robustemb.fit`.
        settings: A dict of any other options of `robustemb.fit`, such as `encoder`.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        classifier_: The `robustemb.Classifier`, which certifies and saves.

    Example:
        >>> model = RobustClassifier(threats=["typos", "padding"], target_class="spam").fit(texts, labels)
        >>> model.predict(["Claim your free prize"])
    """

    defense: str = "auto"
    threats: ThreatNames = None
    target_class: object = None
    model: str | None = None
    vectors: "VectorSource | None" = None
    synonyms: SynonymSources | None = None
    max_edits: int | None = None
    min_precision: float | None = None
    balance: float | None = None
    epochs: int | None = None
    seed: int = 0
    settings: Mapping[str, Any] | None = None

    _ensemble_classes = None  # These are the user's labels, if an ensemble gives this estimator their indices instead.

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the classifier.

        Args:
            X: A list, a series or a column of texts; or two columns, for premise and hypothesis.
            y: A label of any type for each text.
            sample_weight: A weight for each text. One of weight 0 is left out.

        Returns:
            The estimator itself.
        """
        from robustemb.training.fitting import fit

        if hasattr(y, "to_list"):  # scikit-learn would turn pandas' nullable booleans and integers into floats.
            y = y.to_list()
        y = validate_data(self, y=y)
        check_classification_targets(y)
        classes, targets = np.unique(y, return_inverse=True)
        if len(classes) == 1:
            raise InputError(f"y has only one class, {preview(classes)}. A classifier needs at least two.")
        parameters = self.get_params(deep=False) | {"target_class": self._target_among(classes)}
        settings = {"distributed": False, **(parameters.pop("settings") or {})}
        try:
            if repeated := sorted(parameters.keys() & settings.keys()):
                raise RobustembError(f"`{repeated[0]}=` is a parameter of its own. Take it out of `settings=`.")
            if self.threats is not None and not isinstance(self.threats, str):
                parameters["threats"] = list(self.threats)
            dataset = Dataset(_texts(X), [str(classes[index]) for index in targets], weights=sample_weight)
            self.classifier_ = fit(dataset, **parameters, **settings)
        except RobustembError as error:
            raise InputError(str(error)) from None
        self.classes_ = classes
        if columns := _column_names(X):
            self.feature_names_in_ = np.array(columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probabilities, shaped [texts, classes], in the order of `classes_`."""
        check_is_fitted(self)
        expected = list(getattr(self, "feature_names_in_", []))
        columns = _column_names(X)
        if expected and columns and expected != columns:
            raise InputError(f"X has the columns {preview(columns)}, but the model was fitted on {preview(expected)}.")
        texts = _texts(X)
        # The classifier sorts its labels as text, which puts 10 before 2. It lacks a class whose rows all weigh 0.
        by_label = dict(zip(self.classifier_.labels, self.classifier_.probabilities(texts).T, strict=True))
        return np.column_stack([by_label.get(str(label), np.zeros(len(texts))) for label in self.classes_])

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest label of each text."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _target_among(self, classes: NDArray[Any]) -> object:
        """Return the label that `target_class` has in the `y` that `fit` was given."""
        users_labels = classes if self._ensemble_classes is None else self._ensemble_classes
        for index, label in enumerate(users_labels):
            if np.isscalar(self.target_class) and (label == self.target_class or str(label) == str(self.target_class)):
                return classes[index] if self._ensemble_classes is None else index
        return self.target_class

    def __sklearn_clone__(self) -> Self:
        """Clone the estimator and note the user's labels, since voting and stacking give their members 0, 1, ..."""
        clone = super().__sklearn_clone__()
        callers = (
            frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "fit"
        )
        ensembles = [caller for caller in callers if isinstance(caller, VotingClassifier | StackingClassifier)]
        # The outermost one has the user's labels. For several labels on a row, it has a list of arrays.
        classes = ensembles[-1].classes_ if ensembles else self._ensemble_classes
        if isinstance(classes, np.ndarray):
            clone._ensemble_classes = classes
        return clone

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _column_names(X: Any) -> list[str]:
    return [name for name in getattr(X, "columns", ()) if isinstance(name, str)]


def _texts(X: Any) -> list[Text]:
    """Return the texts in a list or in one column, or the pairs in two columns."""
    table = np.asarray(list(X) if isinstance(X, Iterator) else X, dtype=object)
    if not table.ndim or table.shape[1:] not in [(), (1,), (2,)]:
        kind = f"of shape {X.shape}" if hasattr(X, "shape") else f"a {type(X).__name__}"
        raise InputError(
            f"X is {kind}. Give a list or one column of texts: the classifier reads them itself, with no vectorizer."
        )
    try:
        return as_texts((table[:, 0] if table.shape[1:] == (1,) else table).tolist())
    except RobustembError as error:
        raise InputError(str(error)) from None
