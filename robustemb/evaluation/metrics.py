"""Shares and means with their 95% confidence intervals, and how each class fares on clean texts."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from robustemb._utils.stored import Json
from robustemb.embeddings import Ints
from robustemb.evaluation.results import ClassScores, Confusion, Figure, as_json

_Z = 1.959964  # standard errors in half of a 95% interval
_CONFUSIONS = 10


def share(hits: int, total: int) -> Figure:
    """Return a share with Wilson's interval, which holds near 0 and 1 as well."""
    from scipy.stats import binomtest  # It loads slowly, and `fit` does not need it.

    if not total:
        return Figure()
    low, high = binomtest(hits, total).proportion_ci(method="wilson")
    return Figure(int(hits) / total, (float(low), float(high)))


def mean(values: Sequence[float]) -> Figure:
    """Return the mean of values that are never negative, with the normal interval."""
    if len(values) < 2:
        return Figure(values[0] if values else None)
    middle, half = statistics.fmean(values), _Z * statistics.stdev(values) / math.sqrt(len(values))
    return Figure(middle, (max(0.0, middle - half), middle + half))


def confusion_matrix(targets: Ints, predictions: Ints, classes: int) -> Ints:
    """Return the counts of texts, shaped [true class, predicted class]."""
    return np.bincount(targets * classes + predictions, minlength=classes**2).reshape(classes, classes)


def class_scores(matrix: Ints, labels: Sequence[str], sample: Iterable[int] = ()) -> dict[str, ClassScores]:
    """Return each class's precision, recall, F1 and false alarms. `sample` has the classes of the attacked texts."""
    total, drawn, scores = int(matrix.sum()), Counter(sample), {}
    for n, label in enumerate(labels):
        hits, texts, predicted = int(matrix[n, n]), int(matrix[n].sum()), int(matrix[:, n].sum())
        ratios = (hits, predicted), (hits, texts), (2 * hits, texts + predicted), (predicted - hits, total - texts)
        precision, recall, f1, false_alarms = (part / whole if whole else None for part, whole in ratios)
        scores[label] = ClassScores(texts, precision, recall, f1, false_alarms, drawn[n])
    return scores


def commonest_confusions(matrix: Ints, labels: Sequence[str]) -> list[Confusion]:
    """Return the pairs of classes that are confused most often."""
    found = [Confusion(labels[a], labels[b], int(matrix[a, b])) for a, b in np.argwhere(matrix) if a != b]
    return sorted(found, key=lambda each: -each.texts)[:_CONFUSIONS]


def class_report(targets: Sequence[int] | Ints, predictions: Ints, labels: Sequence[str]) -> Json:
    """Return `classes` and `confusions` as a classifier's record keeps them."""
    matrix = confusion_matrix(np.asarray(targets), predictions, len(labels))
    return as_json({"classes": class_scores(matrix, labels), "confusions": commonest_confusions(matrix, labels)})
