"""What a refinement cost: words fused by mistake, agreement with human ratings, and accuracy on a user's task."""

import math
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, combinations
from pathlib import Path

import numpy as np

from robustemb.data import Dataset
from robustemb.data.word_counts import LabelContrast, WordLabels, most_significant, tokens_of
from robustemb.diagnostics.distances import COMMON, ROWS_SHOWN, BeforeAfter, Comparison, VectorSpace
from robustemb.embeddings import Floats, Ints
from robustemb.embeddings.geometry import FUSED_WITHIN, cosines
from robustemb.errors import RobustembError, warn
from robustemb.synonyms.files import read_rows
from robustemb.synonyms.language import KINDS, NEGATIONS
from robustemb.synonyms.table import undirected
from robustemb.text.strings import lower_case

WORDS = {*NEGATIONS, *(word for kind in KINDS.values() for word in kind)}

_WORDS_SHOWN = 12
_NEIGHBORHOOD, _SAMPLED = 10, 500

_MAX_TEXTS = 10_000
_MIN_TEXTS = 30
_FOLDS = 3
_PENALTY = 0.01  # for each text; with it, the probe loses about what a CNN does on BANKING77 and IMDB
_OWN_PART = 0.45  # of the typical distance: how far a word of GloVe lies from the centre of its synonyms
_COMPARED = 6  # of the commonest words in a group


@dataclass(frozen=True)
class FusedPairs:
    """The number of fused pairs of one kind, and the commonest of them."""

    count: int
    pairs: list[list[str]]


@dataclass(frozen=True)
class Group:
    """Words that share a vector: their number, and the commonest of them."""

    size: int
    words: list[str]


@dataclass(frozen=True)
class Move:
    """How far the refinement moved a word."""

    word: str
    distance: float


@dataclass(frozen=True)
class Damage:
    """What was fused by mistake, by kind, and what changed most."""

    fused: dict[str, FusedPairs]
    largest_groups: list[Group]
    moved_most: list[Move]


def assess(comparison: Comparison, synonyms: Ints, antonyms: Ints) -> Damage:
    """Find the words that should have stayed apart. The pairs are rows of the comparison."""
    group = comparison.after.groups(synonyms)
    fused = {"antonyms": _fused(comparison, undirected(antonyms)), "negations": _negations(comparison, group)}
    for kind, words in KINDS.items():
        rows = [comparison.index[word] for word in words if word in comparison.index]
        fused[kind] = _fused(comparison, np.array(list(combinations(rows, 2)), np.int64).reshape(-1, 2))
    sizes = np.bincount(group)
    largest = [(group == n).nonzero()[0] for n in np.argsort(-sizes, kind="stable")[:5] if sizes[n] > 1]
    return Damage(
        {kind: FusedPairs(len(pairs), pairs[:ROWS_SHOWN]) for kind, pairs in fused.items()},
        [Group(len(rows), [comparison.words[n] for n in rows[:_WORDS_SHOWN]]) for rows in largest],
        _moved_most(comparison),
    )


def surviving_neighbors(comparison: Comparison) -> float | None:
    """Return the mean share of a common word's ten nearest neighbours that it still has."""
    if comparison.before is None:
        return None
    common = min(len(comparison.words), COMMON // 4)
    rows = np.arange(0, common, max(1, common // _SAMPLED))
    count = min(_NEIGHBORHOOD, len(comparison.words) - 1)
    before, after = comparison.before.neighbors(rows, count), comparison.after.neighbors(rows, count)
    return float((before[:, :, None] == after[:, None]).any(axis=2).mean())


def _fused(comparison: Comparison, pairs: Ints) -> list[list[str]]:
    return [[comparison.words[a], comparison.words[b]] for a, b in pairs[comparison.after.fused(pairs)]]


def _negations(comparison: Comparison, group: Ints) -> list[list[str]]:
    """Return each negation with the commonest word of its group that is none."""
    pairs = []
    for word in filter(comparison.index.__contains__, NEGATIONS):
        mates = (comparison.words[row] for row in (group == group[comparison.index[word]]).nonzero()[0])
        if other := next((mate for mate in mates if mate not in NEGATIONS), None):
            pairs.append([word, other])
    return pairs


def _moved_most(comparison: Comparison) -> list[Move]:
    if comparison.before is None or comparison.before.vectors.shape != comparison.after.vectors.shape:
        return []
    moved = (
        np.linalg.norm(comparison.after.vectors[:COMMON] - comparison.before.vectors[:COMMON], axis=1)
        / comparison.before.scale
    )
    rows = np.argsort(-moved, kind="stable")[:ROWS_SHOWN]
    return [Move(comparison.words[row], float(moved[row])) for row in rows if moved[row] >= FUSED_WITHIN]


@dataclass(frozen=True)
class Correlation(BeforeAfter[float | None]):
    """How well cosines agree with one file of ratings, of whose pairs some are `missing` a vector."""

    name: str
    pairs: int
    missing: int


@dataclass(frozen=True)
class Ratings:
    """Pairs of words, each with a human rating of how alike they are."""

    name: str
    pairs: list[tuple[str, str, float]]

    @classmethod
    def read(cls, path: Path, encoding: str) -> "Ratings":
        """Read the first two words and the first number of each row. A header has no number."""
        pairs, unrated = [], 0
        for row in read_rows(path, encoding):
            scores = [score for score in map(_number, row) if math.isfinite(score)]
            words = [cell for cell in row if cell and not math.isfinite(_number(cell))]
            if len(words) < 2 < len(scores) + len(words):  # the pair holds a number, such as 1990
                words, scores = row[:2], scores[2 - len(words) :]
            if scores and len(words) > 1:
                a, b = (re.sub(r"-[nvj]$", "", lower_case(word)) for word in words[:2])  # MEN may mark the word class
                pairs.append((a, b, scores[0]))
            elif pairs:
                unrated += 1
        if unrated:
            warn(f"{path}: skipped {unrated:,} row(s) without two words and a number.")
        if not pairs:
            raise RobustembError(f"{path} holds no ratings. Expected two words and a number on each line.")
        return cls(path.name, pairs)

    def words(self) -> set[str]:
        return {word for pair in self.pairs for word in pair[:2]}

    def correlate(self, comparison: Comparison) -> Correlation:
        """Return Spearman's correlation of the ratings with the cosines, over the pairs that have vectors."""
        from scipy.stats import spearmanr

        index = comparison.index
        known = [pair for pair in self.pairs if pair[0] in index and pair[1] in index]
        first, second = [index[a] for a, _, _ in known], [index[b] for _, b, _ in known]

        def measure(space: VectorSpace) -> float | None:
            # Rounded, so that fused pairs tie and are not ranked by float32's last digit.
            found = cosines(space.vectors[first], space.vectors[second]).round(5)
            with warnings.catch_warnings(action="ignore"):  # of figures that are all equal
                statistic = float(spearmanr(found, [rating for _, _, rating in known]).statistic)
            return None if math.isnan(statistic) else statistic

        found = comparison.compare(measure)
        return Correlation(found.before, found.after, self.name, len(known), len(self.pairs) - len(known))


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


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
    fused: list[LabelContrast]


def probe_sample(dataset: Dataset) -> Dataset:
    """Return few enough texts for a probe of some seconds, in a fixed random order."""
    if len(dataset) < _MIN_TEXTS or len(set(dataset.labels)) < 2:
        raise RobustembError(f"`data=` has {dataset}. A probe needs {_MIN_TEXTS} rows, in two or more classes.")
    rows = np.random.default_rng(0).permutation(len(dataset))[:_MAX_TEXTS]
    return dataset.subset(rows)


def task_cost(comparison: Comparison, synonyms: Ints, dataset: Dataset, labels: WordLabels) -> TaskCost:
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


def _told_apart(group: Mapping[str, int], labels: WordLabels) -> list[LabelContrast]:
    """Return the two words of each group whose labels differ most, if that is more than chance."""
    members = defaultdict(list)
    for word in labels.commonest_first(group):
        members[group[word]].append(word)
    pairs = (combinations(words[:_COMPARED], 2) for words in members.values())
    of_groups = (most_significant((labels.contrast([a], [b]) for a, b in each), 1) for each in pairs)
    return most_significant(chain.from_iterable(of_groups), ROWS_SHOWN)
