"""Wraps a fitted scikit-learn classifier of texts. Its answer is always that of `predict`."""

import copy
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from robustemb.errors import RobustembError, preview, require
from robustemb.inference.labels import LabelMatcher
from robustemb.inference.wrappers import Answers, FunctionWrapper
from robustemb.text import Text

# GridSearchCV and the classifiers with a threshold keep their fitted model in one of these attributes.
_INNER_MODELS = ("best_estimator_", "estimator_")


class SklearnWrapper(FunctionWrapper):
    """Answers as `predict` does. Its scores only guide a search, and are probabilities, margins or votes."""

    def __init__(self, estimator: Any, matcher: LabelMatcher) -> None:
        if isinstance(estimator.classes_, list) or getattr(estimator, "multilabel_", False):
            raise RobustembError("This model gives a text several labels. Pass one of its `estimators_` at a time.")
        self.classes = {str(label): index for index, label in enumerate(estimator.classes_)}
        self.normalizer, self.estimator = _split_normalizer(estimator)
        self.columns = _text_columns(self.estimator)
        super().__init__(self.estimator.predict, matcher.renamed(list(self.classes)))

    def _answer(self, texts: list[Text], approximate: bool) -> Answers:
        estimator = self.estimator
        features = self._table(texts)
        try:
            # A pipeline's features are made once, for both the answer and the scores.
            while isinstance(estimator, Pipeline):
                if len(estimator) > 1:
                    features = estimator[:-1].transform(features)
                estimator = estimator[-1]
            predictions = np.array([self.classes[str(label)] for label in np.ravel(estimator.predict(features))])
            scores = self._guiding_scores(estimator, features, predictions)
        except (ValueError, TypeError, AttributeError, KeyError, IndexError) as error:
            raise RobustembError(
                f"This {type(self.estimator).__name__} cannot classify a list of texts ({error!s:.200}). Pass the "
                "whole pipeline, or a function that makes its input from the texts."
            ) from error
        return Answers(self._scores(scores, len(texts)), predictions)

    def _guiding_scores(self, estimator: Any, features: Any, predictions: Any) -> Any:
        one_hot = np.eye(len(self.classes))
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(features)
        if getattr(estimator, "voting", None) == "hard":
            return one_hot[estimator.transform(features)].mean(axis=1)
        if not hasattr(estimator, "decision_function"):
            return one_hot[predictions]
        if getattr(estimator, "decision_function_shape", None) == "ovo":
            estimator = copy.copy(estimator).set_params(decision_function_shape="ovr")
        margins = estimator.decision_function(features)
        if margins.ndim == 1:
            return np.stack([-margins, margins], axis=1) / 2
        if margins.shape[1] != len(self.classes):
            return one_hot[predictions]
        return margins

    def _table(self, texts: list[Text]) -> Any:
        """Give the texts the form that the estimator was fitted on."""
        if not self.columns:
            return texts
        cells = np.array(texts, dtype=object).reshape(len(texts), -1)
        if cells.shape[1] != len(self.columns):
            raise RobustembError(
                f"This pipeline reads the columns {preview(self.columns)}, and there is only a text to give it. "
                "Pass a function that builds its table from a list of texts."
            )
        if not isinstance(self.columns[0], str):
            return cells
        frames = require("pandas" if find_spec("pandas") else "polars")
        return frames.DataFrame(dict(zip(self.columns, cells.T.tolist(), strict=True)))


def _inner_name(estimator: Any) -> str | None:
    """Return the attribute that holds the model to which the estimator passes its input, if it does."""
    if hasattr(estimator, "estimators_"):  # An ensemble's `estimator_` is only the unfitted template of its members.
        return None
    return next((name for name in _INNER_MODELS if hasattr(estimator, name)), None)


def _split_normalizer(estimator: Any) -> tuple[Any, Any]:
    """Return the `Normalizer` at the estimator's front or None, and the estimator behind it."""
    if name := _inner_name(estimator):
        normalizer, rest = _split_normalizer(getattr(estimator, name))
        if normalizer is not None:
            estimator = copy.copy(estimator)
            setattr(estimator, name, rest)
        return normalizer, estimator
    if isinstance(estimator, Pipeline) and hasattr(type(estimator[0]), "text_normalizer"):
        return estimator[0].text_normalizer, estimator[1:]
    return None, estimator


def _text_columns(estimator: Any) -> list[Any]:
    """Return the names or indices of the columns that the estimator reads. There are none if it reads a list."""
    if name := _inner_name(estimator):
        return _text_columns(getattr(estimator, name))
    if isinstance(estimator, Pipeline):
        return _text_columns(estimator[0])
    if not isinstance(estimator, ColumnTransformer):
        members = [*getattr(estimator, "estimators_", ())]
        members += [calibrated.estimator for calibrated in getattr(estimator, "calibrated_classifiers_", ())]
        return _text_columns(members[0]) if members else []
    if not hasattr(estimator, "feature_names_in_"):
        return list(range(estimator.n_features_in_))
    names = estimator.feature_names_in_.tolist()
    selections = [columns for _, step, columns in estimator.transformers_ if step != "drop"]
    if not all(np.array(columns).dtype.kind in "UO" and not isinstance(columns, slice) for columns in selections):
        return names
    used = {name for columns in selections for name in np.ravel(columns)}
    return [name for name in names if name in used]
