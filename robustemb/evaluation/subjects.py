"""What `evaluate` may be given as a model, and how each kind becomes a subject."""

import os
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np

from robustemb._utils import huggingface
from robustemb._utils.files import StrPath
from robustemb.attacks.model_wrappers import ClassifierWrapper, FunctionWrapper, ModelWrapper
from robustemb.attacks.scorers import Scores
from robustemb.errors import RobustembError
from robustemb.evaluation.labels import Naming
from robustemb.evaluation.transformers import TransformersWrapper
from robustemb.inference import Classifier
from robustemb.inference.storage import MANIFEST


class Estimator(Protocol):
    """A fitted scikit-learn classifier or pipeline that takes texts."""

    classes_: Any


ModelSource: TypeAlias = StrPath | Classifier | Estimator | Callable[[list[Any]], Any]


def open_model(
    model: ModelSource, naming: Naming, device: str, precision: str
) -> tuple[ModelWrapper, Classifier | None]:
    """The classifier too, if it is one of ours."""
    if isinstance(model, str | os.PathLike):
        if _is_transformers(Path(model)):
            if not Path(model).exists() and not find_spec("transformers"):
                raise RobustembError(f"There is no folder {model}. A Hugging Face name needs robustemb's [bert] extra.")
            return TransformersWrapper(model, naming, device, precision), None
        model = Classifier.load(model, device=device)
    if isinstance(ours := getattr(model, "classifier_", model), Classifier):  # alone, or in a `RobustClassifier`
        return ClassifierWrapper(ours.predictor, naming.renamed(ours.labels), precision), ours
    if hasattr(model, "classes_"):
        return FunctionWrapper(partial(_scores_of, model), naming.renamed(list(map(str, model.classes_)))), None
    if not callable(model):
        raise RobustembError(f"Cannot evaluate a {type(model).__name__}: it is no function, and no fitted classifier.")
    return FunctionWrapper(model, naming.in_order()), None


def name_of(model: ModelSource) -> str:
    """For others to read, and so without the folders that it lies in."""
    if isinstance(model, str | os.PathLike):
        return Path(model).resolve().name if Path(model).exists() else str(model)
    return getattr(model, "__qualname__", type(model).__name__)


def _scores_of(estimator: Any, texts: list[Any]) -> Scores:
    """A scikit-learn classifier's probabilities, or else its margins, of which two classes have only one."""
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(texts)
    margins = estimator.decision_function(texts)
    return margins if margins.ndim == 2 else np.stack([-margins, margins], axis=1) / 2


def _is_transformers(path: Path) -> bool:
    """A folder of that kind, or what may be a name on the hub: `name` or `owner/name`, where no such folder is."""
    if path.exists():
        return (path / huggingface.CONFIG).is_file() and not (path / MANIFEST).exists()
    return not path.is_absolute() and (len(path.parts) == 1 or (len(path.parts) == 2 and not path.parent.exists()))
