"""Holds what `evaluate` finds, and the statistics behind it. docs/evaluating.md describes each field, as a JSON key."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any

import numpy as np

from robustemb._utils.versions import Json
from robustemb.embeddings import Ints

_Z = 1.959964  # Half of a 95% interval is this many standard errors.
_MAX_CONFUSIONS = 10


@dataclass
class Estimate:
    """A number with its 95% confidence interval. Both are None if it was not measured."""

    value: float | None = None
    interval: tuple[float, float] | None = None


@dataclass
class ClassScores:
    """How one class fares on clean texts.

    Attributes:
        false_alarms: The share of other classes' texts that get its label.
        sample: How many of its texts were drawn for the attacks.
    """

    texts: int
    precision: float | None
    recall: float | None
    f1: float | None
    false_alarms: float | None
    sample: int = 0


@dataclass
class Confusion:
    """How many texts of one class were taken for another."""

    label: str
    prediction: str
    texts: int


@dataclass
class AttackResult:
    """What one attack did to the sample. `by_edits` is the accuracy if no more edits than that had been allowed."""

    accuracy: Estimate
    success_rate: Estimate
    changed: Estimate
    queries: Estimate
    out_of_queries: int
    by_edits: dict[int, float]
    by_class: dict[str, float]


@dataclass
class ProofCounts:
    """How the certificate's `texts` divide. A broken one has a counterexample, and a misclassified one needs none."""

    texts: int
    proved: int = 0
    broken: int = 0
    undecided: int = 0
    misclassified: int = 0


@dataclass
class Robustness:
    """The figures against one threat, or against several at once. A certified figure covers every one of them."""

    allows: str
    budget: float | None
    certified: Estimate = field(default_factory=Estimate)
    proofs: ProofCounts | None = None
    certified_by_class: dict[str, float] | None = None
    certified_by_edits: dict[int, float] | None = None
    attacks: dict[str, AttackResult] = field(default_factory=dict)
    worst_case: AttackResult | None = None

    @property
    def strongest(self) -> AttackResult | None:
        """The worst case of several attacks, or the only attack."""
        return self.worst_case or next(iter(self.attacks.values()), None)


@dataclass
class CertificateScope:
    """Which of the threats a certificate can cover, and what it proves against those alone."""

    covers: list[str]
    not_covered: list[str]
    certified: Estimate
    proofs: ProofCounts | None


@dataclass(kw_only=True)
class SynonymCoverage:
    """How much of the sample some synonym sets can touch, and how much of them the model was trained on."""

    synonyms: list[dict[str, str]] = field(default_factory=list)
    swappable: float | None = None
    unknown_replacements: float | None = None
    left_out: int = 0
    overlap: float | None = None


@dataclass
class HeldOut(SynonymCoverage, Robustness):
    """The figures under a synonym set that the model was not trained on."""


@dataclass
class Transfer:
    """How the model does on the texts that one attack made against another model."""

    attack: str
    threat: str
    synonyms: str
    sample: int
    seed: int
    texts: int
    accuracy: Estimate
    success_rate: Estimate


@dataclass
class WeightedWord:
    """A word as it was written and as the model read it, and what it adds to the margin of the model's answer."""

    word: str
    read_as: str
    weight: float


@dataclass
class Example:
    """A broken text. `pieces` is the original in parts, each with what replaced it or None."""

    threat: str
    attack: str
    label: str
    prediction: str
    pieces: list[tuple[str, str | None]]
    why_label: list[WeightedWord] | None = None
    why_prediction: list[WeightedWord] | None = None


@dataclass
class RequirementResult:
    """Whether one bound of `require=` is kept."""

    requirement: str
    value: float | None
    met: bool
    reason: str


@dataclass(kw_only=True)
class Evaluation(SynonymCoverage, Robustness):
    """All that one call of `evaluate` measured. Its own figures of robustness are against all the threats together."""

    clean: Estimate
    sample_clean: Estimate
    texts: int
    truncated: int
    unknown_words: float | None
    trained_on: int | None
    flat_scores: bool
    sample: int
    seed: int
    max_edits: int
    max_queries: int | None
    target_class: str | None
    certificate: CertificateScope | None
    threats: dict[str, Robustness]
    not_covered: list[str]
    classes: dict[str, ClassScores]
    confusions: list[Confusion]
    transfer: list[Transfer] | None = None
    held_out: HeldOut | None = None
    examples: list[Example] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    requirements: list[RequirementResult] = field(default_factory=list)

    @property
    def rows(self) -> dict[str, Robustness]:
        """The figures against each threat alone, then all together, then the held-out synonyms."""
        rows = dict(self.threats)
        if len(rows) > 1:
            rows["together"] = self
        if self.held_out:
            rows["held out"] = self.held_out
        return rows


def marked(pieces: Iterable[tuple[str, str | None]]) -> str:
    """Return an example's text with each edit written as [old -> new]."""
    return "".join(old if new is None else f"[{old} -> {new}]" for old, new in pieces)


def as_json(value: Any) -> Any:
    """Turn a result into plain data. A figure `x` becomes the two keys `x` and `x_interval`."""
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if is_dataclass(value):
        value = vars(value)
    if not isinstance(value, dict):
        return value
    plain: dict[str, Any] = {}
    for key, item in value.items():
        if isinstance(item, Estimate):
            plain |= {key: item.value, f"{key}_interval": as_json(item.interval)}
        else:
            plain[str(key)] = as_json(item)
    return plain


def proportion(hits: int, total: int) -> Estimate:
    """Return a share with Wilson's interval, which holds near 0 and 1 as well."""
    from scipy.stats import binomtest  # It loads slowly, and `fit` does not need it.

    if not total:
        return Estimate()
    low, high = binomtest(hits, total).proportion_ci(method="wilson")
    return Estimate(int(hits) / total, (float(low), float(high)))


def mean(values: Sequence[float]) -> Estimate:
    """Return the mean of values that are never negative, with the normal interval."""
    if len(values) < 2:
        return Estimate(values[0] if values else None)
    middle = statistics.fmean(values)
    half = _Z * statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(middle, (max(0.0, middle - half), middle + half))


def confusion_matrix(targets: Ints, predictions: Ints, classes: int) -> Ints:
    """Return the counts of texts, shaped [true class, predicted class]."""
    return np.bincount(targets * classes + predictions, minlength=classes**2).reshape(classes, classes)


def class_scores(matrix: Ints, labels: Sequence[str], sample: Iterable[int] = ()) -> dict[str, ClassScores]:
    """Return each class's precision, recall, F1 and false alarms. `sample` has the classes of the attacked texts."""
    total = int(matrix.sum())
    drawn = Counter(sample)
    scores = {}
    columns = matrix.diagonal().tolist(), matrix.sum(axis=1).tolist(), matrix.sum(axis=0).tolist()
    for index, (hits, texts, predicted) in enumerate(zip(*columns, strict=True)):
        scores[labels[index]] = ClassScores(
            texts,
            precision=_ratio(hits, predicted),
            recall=_ratio(hits, texts),
            f1=_ratio(2 * hits, texts + predicted),
            false_alarms=_ratio(predicted - hits, total - texts),
            sample=drawn[index],
        )
    return scores


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def commonest_confusions(matrix: Ints, labels: Sequence[str]) -> list[Confusion]:
    """Return the pairs of classes that are confused most often."""
    confusions = [Confusion(labels[a], labels[b], int(matrix[a, b])) for a, b in np.argwhere(matrix) if a != b]
    return sorted(confusions, key=lambda confusion: -confusion.texts)[:_MAX_CONFUSIONS]


def class_report(targets: Sequence[int] | Ints, predictions: Ints, labels: Sequence[str]) -> Json:
    """Return `classes` and `confusions` as a classifier's record keeps them."""
    matrix = confusion_matrix(np.asarray(targets), predictions, len(labels))
    return as_json({"classes": class_scores(matrix, labels), "confusions": commonest_confusions(matrix, labels)})
