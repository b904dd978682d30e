"""`fit` and `Classifier` as one scikit-learn estimator."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from robustemb.data import as_texts
from robustemb.embeddings.sources import VectorSource
from robustemb.errors import RobustembError, listing
from robustemb.synonyms import SynonymSources
from robustemb.text import Text
from robustemb.threats.combination import ThreatNames


class InputError(RobustembError, ValueError):
    """Callers of an estimator expect a `ValueError`."""


class RobustClassifier(ClassifierMixin, BaseEstimator):
    """A text classifier that is hard to evade. It takes the place of a vectorizer and a classifier together.

    The parameters are those of `robustemb.fit`, and `settings` is a dict of any others that it takes. After `fit`,
    `classifier_` is the `robustemb.Classifier`, which certifies and saves.
    """

    def __init__(
        self,
        *,
        defense: str = "auto",
        threats: ThreatNames = None,
        target_class: object = None,
        model: str | None = None,
        vectors: "VectorSource | None" = None,
        synonyms: SynonymSources | None = None,
        max_edits: int | None = None,
        min_precision: float | None = None,
        balance: float | None = None,
        epochs: int | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.defense = defense
        self.threats = threats
        self.target_class = target_class
        self.model = model
        self.vectors = vectors
        self.synonyms = synonyms
        self.max_edits = max_edits
        self.min_precision = min_precision
        self.balance = balance
        self.epochs = epochs
        self.seed = seed
        self.settings = settings

    def fit(self, X: Any, y: Any) -> Self:
        """`X` is a list, a series or a column of texts; or two columns, for premise and hypothesis."""
        from robustemb.training.fitting import fit

        check_classification_targets(y := validate_data(self, y=y))
        classes, targets = np.unique(y, return_inverse=True)
        if len(classes) == 1:
            raise InputError(f"y has only one class, {listing(classes)}. A classifier needs at least two.")
        named = self.get_params(deep=False)
        others = {"distributed": False, **(named.pop("settings") or {})}
        try:
            if twice := sorted(named.keys() & others.keys()):
                raise RobustembError(f"`{twice[0]}=` is a parameter of its own. Take it out of `settings=`.")
            self.classifier_ = fit((_texts(X), [str(classes[n]) for n in targets]), **named, **others)
        except RobustembError as error:
            raise InputError(str(error)) from None
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """[texts, classes], in the order of `classes_`."""
        check_is_fitted(self)
        # The classifier sorts its labels as text, which puts 10 before 2.
        columns = {label: n for n, label in enumerate(self.classifier_.labels)}
        return self.classifier_.probabilities(_texts(X))[:, [columns[str(label)] for label in self.classes_]]

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _texts(X: Any) -> list[Text]:
    table = np.asarray(list(X) if isinstance(X, Iterator) else X, dtype=object)
    if not table.ndim or table.shape[1:] not in [(), (1,), (2,)]:
        found = f"of shape {X.shape}" if hasattr(X, "shape") else f"a {type(X).__name__}"
        raise InputError(
            f"X is {found}. Give a list or one column of texts: the classifier reads them itself, with no vectorizer."
        )
    try:
        return as_texts((table[:, 0] if table.shape[1:] == (1,) else table).tolist())
    except RobustembError as error:
        raise InputError(str(error)) from None
