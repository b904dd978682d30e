"""What `fit` hands to the code that trains a model, and what it gets back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from robustemb.data import Dataset
from robustemb.embeddings import Embeddings, Floats, Ints
from robustemb.errors import RobustembError, warn
from robustemb.models.base import Model
from robustemb.normalizer import TextNormalizer
from robustemb.synonyms import SynonymSet
from robustemb.text import Text
from robustemb.threats import Threats
from robustemb.training.presets import FitSettings

_NOTABLE_OVERLAP = 0.05  # A warning is given if a larger share of the user's validation texts are training texts.


@dataclass(frozen=True)
class TrainingData:
    """The training and validation texts in one list.

    Attributes:
        targets: Each text's index in `labels`.
        weights: Each text's own weight times that of its class. Their mean over the training texts is 1.
        training: The indices of the texts to train on.
        validation: The indices of the texts that are held out.
    """

    texts: list[Text]
    targets: Ints
    weights: Floats
    labels: list[str]
    training: Ints
    validation: Ints

    def part(self, indices: Ints) -> tuple[list[Text], Ints]:
        """Return these texts and their targets."""
        return [self.texts[index] for index in indices], self.targets[indices]


@dataclass(frozen=True)
class TrainingJob:
    """All that one training needs.

    Attributes:
        source: The name of the vectors or of the encoder, if they have one.
        normalizer: The normalizer that has already read the texts of `data`. It has no groups.
        groups: For each word that is to be read as a synonym, that synonym.
    """

    data: TrainingData
    settings: FitSettings
    threats: Threats
    synonyms: Sequence[SynonymSet]
    vectors: Embeddings | None
    source: str | None = None
    normalizer: TextNormalizer | None = None
    groups: Mapping[str, str] = field(default_factory=dict)

    @property
    def target(self) -> int | None:
        """The index of the class that attackers try to get out of, if there is one."""
        if self.settings.target_class is None:
            return None
        return self.data.labels.index(self.settings.target_class)


@dataclass(frozen=True)
class EpochMetrics:
    """One pass over the texts. `accuracy` is on the validation texts, and `robust` under the defense's adversary."""

    epoch: int
    loss: float
    seconds: float
    accuracy: float
    robust: float


class TrainOutput(NamedTuple):
    """A trained model and its epochs.

    Attributes:
        best: The epoch whose weights the model has, if that may not be the last.
        padding: For a model that withstands padding, its false alarms on so many innocent validation texts joined.
    """

    model: Model
    history: list[EpochMetrics]
    best: EpochMetrics | None = None
    padding: Mapping[int, float] | None = None


def split(dataset: Dataset, validation: Dataset | None, settings: FitSettings) -> TrainingData:
    """Return the data with its validation texts: those given, or else a share of each class's distinct texts."""
    labels = sorted(set(dataset.labels))
    keys = list(map(_text_key, dataset.texts))
    if validation is None:
        training, held_out = hold_out(keys, np.array(dataset.targets(labels)), settings)
        parts = [dataset]
    else:
        training, held_out = np.arange(len(dataset)), len(dataset) + np.arange(len(validation))
        parts = [dataset, validation]
        repeated = sum(map(set(keys).__contains__, map(_text_key, validation.texts)))
        if repeated > _NOTABLE_OVERLAP * len(validation):
            warn(f"{repeated:,} of {len(validation):,} validation texts are training texts, so its figures flatter.")
    targets = np.concatenate([part.targets(labels) for part in parts])
    weights = np.concatenate([part.weights or np.ones(len(part)) for part in parts])
    weights = balanced(weights, targets, training, settings.balance or 0)
    return TrainingData([text for part in parts for text in part.texts], targets, weights, labels, training, held_out)


def hold_out(keys: Sequence[object], targets: Ints, settings: FitSettings) -> tuple[Ints, Ints]:
    """Return the rows to train on and those to validate on. Rows with equal keys stay together."""
    first_rows: dict[object, int] = {}
    representatives = np.array([first_rows.setdefault(key, row) for row, key in enumerate(keys)])
    shuffled = np.random.default_rng(settings.seed).permutation(len(keys))
    ordered = shuffled[np.argsort(targets[shuffled], kind="stable")]
    kept, held_out = [], []
    for rows in np.split(ordered, np.bincount(targets).cumsum()[:-1]):
        distinct = list(dict.fromkeys(representatives[rows].tolist()))
        kept.append(distinct[0])  # Every class keeps a text to train on.
        held_out += distinct[1:][: math.ceil((settings.validation_share or 0) * len(distinct))]
    is_held = np.isin(representatives, np.setdiff1d(held_out, kept))
    if is_held.any():
        return np.flatnonzero(~is_held), ordered[is_held[ordered]]
    if len(kept) == len(keys):
        raise RobustembError("No label occurs twice, so there is nothing to validate on. Check `label_column=`.")
    warn("There are too few distinct texts to hold any out, so the validation figures are those of the training texts.")
    return np.arange(len(keys)), np.arange(len(keys))


def balanced(weights: np.ndarray, targets: Ints, training: Ints, balance: float) -> Floats:
    """Return the rows' weights with rare classes weighed up, at a mean of 1 over the training rows."""
    weights = weights / weights.max()
    totals = np.bincount(targets[training], weights[training])
    weights = weights * totals[targets] ** -balance
    return (weights / weights[training].mean()).astype(np.float32)


def _text_key(text: Text) -> str:
    """Return what is left of a text without its case and spacing."""
    if not isinstance(text, str):
        text = "\0".join(text)
    return "".join(text.casefold().split())
