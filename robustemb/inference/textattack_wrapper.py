"""A classifier as TextAttack takes it. The class has a module of its own, so that `--parallel` can pickle it."""

import warnings
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from robustemb.errors import RobustembWarning, require
from robustemb.text import Text

if TYPE_CHECKING:
    from robustemb.inference.classifier import Classifier


class TextAttackWrapper(require("textattack.models.wrappers").ModelWrapper):  # type: ignore[misc]
    def __init__(self, model: "Classifier") -> None:
        self.model = model

    def __call__(self, texts: list[Text]) -> NDArray[np.float64]:
        with warnings.catch_warnings(action="ignore", category=RobustembWarning):  # of long texts, at every query
            return self.model.probabilities(texts)
