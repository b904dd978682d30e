"""Sets a saved classifier's threshold for one class, without training again."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import binomtest

from robustemb._utils.files import StrPath, check_output
from robustemb.data import DataSource, as_dataset
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError, preview, warn
from robustemb.inference.classifier import Classifier, as_classifier
from robustemb.inference.labels import class_index
from robustemb.inference.storage import MANIFEST
from robustemb.models.base import Logits, margins

_MIN_GAP = 0.01  # A threshold between two margins that are closer than this could be crossed by rounding.


def calibrate(
    model: StrPath | Classifier,
    data: DataSource,
    output: StrPath | None = None,
    *,
    max_false_alarms: float | None = None,
    min_precision: float | None = None,
    target_class: Any = None,
) -> Classifier:
    """Move a class's threshold to the lowest that meets a false-alarm rate or a precision on labelled texts.

    The threshold goes into the model's bias, so predictions, attacks and certificates all follow it.

    Args:
        model: A classifier, or its folder. It stays as it is.
        data: Labelled texts that the model was not trained on, in any form that `fit` takes.
        output: The folder to save the new classifier in.
        max_false_alarms: The share of the other classes' texts that may be flagged.
        min_precision: The share of the flagged texts that must be of the class. Give this or `max_false_alarms`.
        target_class: The class to flag. The default is the one that the model was trained or calibrated for.

    Returns:
        The new classifier. Its `record["calibration"]` has the false alarms, precision and recall on the data, each
        with the 95% interval that the data supports.

    Example:
        >>> strict = robustemb.calibrate("filter", "held_out.csv", "strict", max_false_alarms=0.001)
        >>> strict.record["calibration"]["false_alarms"]["interval"]
    """
    if (max_false_alarms is None) == (min_precision is None):
        raise RobustembError("Give either `max_false_alarms=` or `min_precision=`.")
    for name, share in {"max_false_alarms": max_false_alarms, "min_precision": min_precision}.items():
        if share is not None and not 0 <= share <= 1:
            raise RobustembError(f"`{name}=` is a share from 0 to 1, such as 0.01 for 1%. It cannot be {share}.")
    if output is not None:
        check_output(Path(output), [model, data], marker=MANIFEST)
    classifier = as_classifier(model)
    dataset = as_dataset(data, "dev")
    if target_class is None:
        target_class = classifier.record.get("calibration", {}).get("target_class", classifier.target_class)
    if target_class is None:
        raise RobustembError(f"Say with `target_class=` which class to flag: {preview(classifier.labels, 20)}.")
    target = class_index(str(target_class), classifier.labels)
    targets = np.array(dataset.targets(classifier.labels))
    is_target = targets == target
    if len(set(is_target)) < 2:
        raise RobustembError(f"The data needs texts of {classifier.labels[target]!r}, and texts of another class.")
    trained, error = classifier.trained_share(dataset.texts) or (0, 0)
    if trained > max(0.02, 3 * error):
        warn(f"The model was trained on about {trained:.0%} of these texts, so it will do worse on new ones.")

    logits = classifier.logits(dataset.texts)
    threshold = choose_threshold(logits, targets, target, max_false_alarms, min_precision)
    calibrated = with_threshold(classifier, target, threshold)
    flagged = calibrated.answer(dataset.texts).predictions == target
    calibration = {
        "target_class": classifier.labels[target],
        "max_false_alarms": max_false_alarms,
        "min_precision": min_precision,
        "threshold": threshold,
        "false_alarms": _rate(flagged[~is_target]),
        "precision": _rate(is_target[flagged]),
        "recall": _rate(flagged[is_target]),
    }
    calibrated.record = classifier.record | {"calibration": calibration}
    if output is not None:
        calibrated.save(output)
    return calibrated


def choose_threshold(
    logits: Logits,
    targets: Ints,
    target: int,
    max_false_alarms: float | None = None,
    min_precision: float | None = None,
) -> float:
    """Return the margin that the target class must have, for the most recall under one of the two limits.

    It lies halfway between two texts. Of thresholds with equal recall, the one with the fewest false alarms is taken.
    """
    target_margins = margins(logits, target)
    order = np.argsort(-target_margins, kind="stable")
    # Entry n of each array is for the threshold that flags the n texts with the highest margins.
    edges = np.concatenate([[target_margins.max() + 1], target_margins[order], [target_margins.min() - 1]])
    hits = np.append(0, (targets[order] == target).cumsum())
    flagged = np.arange(len(hits))
    usable = edges[:-1] - edges[1:] > _MIN_GAP
    if min_precision is None:
        others = flagged[-1] - hits[-1]
        max_errors = (max_false_alarms or 0) * others
        allowed = flagged - hits <= max_errors
        if 0 < max_errors < 1:
            warn(f"{others:,} texts of other classes are too few to measure {max_false_alarms:.3%} of false alarms.")
    else:
        precision = np.where(usable, hits / flagged.clip(min=1), 0)
        allowed = precision >= min(min_precision, precision.max())
        if precision.max() < min_precision:
            warn(f"No threshold has a precision of {min_precision:.1%}. The best has {precision.max():.1%}.")
        if hits[-1] * (1 - min_precision) < 1:
            warn(f"{hits[-1]:,} texts of the target class are too few to measure a precision of {min_precision:.1%}.")
    best = np.where(usable & allowed, hits, -1).argmax()
    return float(edges[best] + edges[best + 1]) / 2


def with_threshold(classifier: Classifier, target: int, threshold: float) -> Classifier:
    """Return a classifier that answers `target` only where that class had a margin above `threshold`."""
    state = classifier.model.state()
    bias = state.weights["output.bias"].copy()
    bias[target] -= threshold
    shifted = state._replace(weights=state.weights | {"output.bias": bias})
    return classifier.with_state(shifted, classifier.model.preprocessor)


def _rate(hits: np.ndarray) -> dict[str, Any]:
    """Return a share with its exact (Clopper-Pearson) 95% interval."""
    if not len(hits):
        return {"share": None, "interval": [0.0, 1.0], "texts": 0}
    interval = binomtest(int(hits.sum()), len(hits)).proportion_ci()
    return {"share": float(hits.mean()), "interval": list(map(float, interval)), "texts": len(hits)}
