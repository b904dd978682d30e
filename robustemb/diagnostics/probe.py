"""What a refinement costs a user's own task."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np

from robustemb.data import Dataset
from robustemb.data.word_labels import Distinction, WordLabels, clearest, tokens_of
from robustemb.diagnostics.comparison import Comparison, VectorSpace
from robustemb.diagnostics.distances import ROWS_SHOWN
from robustemb.embeddings import Floats, Ints
from robustemb.errors import RobustembError

_MOST_TEXTS = 10_000
_FEWEST_TEXTS = 30
_FOLDS = 3
_PENALTY = 0.01  # for each text; with it, the probe loses about what a CNN does on BANKING77 and IMDB
_OWN_PART = 0.45  # of the typical distance: how far a word of GloVe lies from the centre of its synonyms
_COMPARED = 6  # of the commonest words in a group


@dataclass(frozen=True)
class TaskCost:
    """The accuracy of a linear probe on the vectors of each text. `guess` always answers the commonest label.

    Without the original vectors, `before` is `estimated`: fused words are parted at random. That gives back which
    word was used, but not what it meant, so the true loss may be larger.
    """

    texts: int
    guess: float
    before: float
    after: float
    estimated: bool
    fused: list[Distinction]


def sample(dataset: Dataset) -> Dataset:
    """Return few enough texts for a probe of some seconds, in a fixed random order."""
    if len(dataset) < _FEWEST_TEXTS or len(set(dataset.labels)) < 2:
        raise RobustembError(f"`data=` has {dataset}. A probe needs {_FEWEST_TEXTS} rows, in two or more classes.")
    rows = np.random.default_rng(0).permutation(len(dataset))[:_MOST_TEXTS]
    return dataset.subset(rows)


def assess(comparison: Comparison, synonyms: Ints, dataset: Dataset, labels: WordLabels) -> TaskCost:
    """Probe the task on the vectors before and after, and name the fused words that its labels tell apart."""
    words = sorted(word for word in labels.tallies if word in comparison.index)
    if not words:
        raise RobustembError("No word of `data=` has a vector. Check that it is text in the language of the vectors.")
    rows, number = [comparison.index[word] for word in words], {word: n for n, word in enumerate(words)}
    texts = [sorted({number[token] for token in tokens_of(text) if token in number}) for text in dataset.texts]
    group = comparison.after.groups(synonyms)
    after = _scaled(comparison.after, rows)
    if comparison.before is None:
        fused = np.bincount(group)[group[rows], None] > 1
        before = after + fused * _OWN_PART * np.random.default_rng(0).standard_normal(after.shape, np.float32)
    else:
        before = _scaled(comparison.before, rows)
    return TaskCost(
        texts=len(dataset),
        guess=max(Counter(dataset.labels).values()) / len(dataset),
        before=_accuracy(before, texts, dataset.labels),
        after=_accuracy(after, texts, dataset.labels),
        estimated=comparison.before is None,
        fused=_told_apart({word: group[comparison.index[word]] for word in words}, labels),
    )


def _scaled(space: VectorSpace, rows: list[int]) -> Floats:
    """Scale the vectors so that the numbers of two random words differ by about 1, in any file."""
    return space.vectors[rows] * (space.vectors.shape[1] ** 0.5 / space.scale)


def _accuracy(vectors: Floats, texts: list[list[int]], labels: list[str]) -> float:
    """Return the cross-validated accuracy of ridge regression. Like a short training, it misses small differences."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import KFold, cross_val_score

    features = [_pooled(vectors[words] if words else 0 * vectors[:1]) for words in texts]
    with warnings.catch_warnings(action="ignore"):  # of many small classes
        return float(cross_val_score(RidgeClassifier(_PENALTY * len(texts)), features, labels, cv=KFold(_FOLDS)).mean())


def _pooled(words: Floats) -> Floats:
    return np.concatenate([words.max(axis=0), words.min(axis=0), words.sum(axis=0) / len(words) ** 0.5])


def _told_apart(group: Mapping[str, int], labels: WordLabels) -> list[Distinction]:
    """Return the two words of each group whose labels differ most, if that is more than chance."""
    members = defaultdict(list)
    for word in labels.commonest_first(group):
        members[group[word]].append(word)
    pairs = (combinations(words[:_COMPARED], 2) for words in members.values())
    of_groups = (clearest((labels.distinction([a], [b]) for a, b in each), 1) for each in pairs)
    return clearest(chain.from_iterable(of_groups), ROWS_SHOWN)
