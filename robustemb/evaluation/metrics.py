"""Shares and means with their 95% confidence intervals, and how each class fares on clean texts."""

import math
import statistics
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from robustemb._utils.stored import Json
from robustemb.embeddings import Ints
from robustemb.evaluation.results import ClassScores, Confusion, Figure, as_json

_Z = statistics.NormalDist().inv_cdf(0.975)
_CONFUSIONS = 10


def share(hits: int, total: int) -> Figure:
    """Return a share with Wilson's interval, which holds near 0 and 1 as well."""
    if not total:
        return Figure()
    middle = (hits + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return Figure(float(hits / total), (max(0.0, float(middle - half)), min(1.0, float(middle + half))))


def mean(values: Sequence[float]) -> Figure:
    """Return the mean of values that are never negative, with the normal interval."""
    if len(values) < 2:
        return Figure(*values)
    middle, half = statistics.fmean(values), _Z * statistics.stdev(values) / math.sqrt(len(values))
    return Figure(middle, (max(0.0, middle - half), middle + half))


def confusion_matrix(targets: Ints, predictions: Ints, classes: int) -> Ints:
    """Return the counts of texts, shaped [true class, predicted class]."""
    return sparse.coo_array((np.ones_like(targets), (targets, predictions)), (classes, classes)).toarray()


def class_scores(matrix: Ints, labels: Sequence[str]) -> dict[str, ClassScores]:
    """Return each class's precision, recall, F1 and false alarms."""
    total, scores = int(matrix.sum()), {}
    for n, label in enumerate(labels):
        hits, texts, predicted = int(matrix[n, n]), int(matrix[n].sum()), int(matrix[:, n].sum())
        ratios = (hits, predicted), (hits, texts), (2 * hits, texts + predicted), (predicted - hits, total - texts)
        scores[label] = ClassScores(texts, *(part / whole if whole else None for part, whole in ratios))
    return scores


def commonest_confusions(matrix: Ints, labels: Sequence[str]) -> list[Confusion]:
    """Return the pairs of classes that are confused most often."""
    found = [Confusion(labels[a], labels[b], int(matrix[a, b])) for a, b in np.argwhere(matrix) if a != b]
    return sorted(found, key=lambda each: -each.texts)[:_CONFUSIONS]


def class_report(targets: Sequence[int] | Ints, predictions: Ints, labels: Sequence[str]) -> Json:
    """Return `classes` and `confusions` as a classifier's record keeps them."""
    matrix = confusion_matrix(np.asarray(targets), predictions, len(labels))
    return as_json({"classes": class_scores(matrix, labels), "confusions": commonest_confusions(matrix, labels)})
