"""What a refinement cost: words fused by mistake, agreement with human ratings, and accuracy on a user's task."""

import math
import re
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from robustemb.data import Dataset
from robustemb.data.word_counts import LabelContrast, WordLabels, most_significant, tokens_of
from robustemb.diagnostics.distances import COMMON_WORDS, ROWS_SHOWN, BeforeAfter, Comparison, VectorSpace
from robustemb.embeddings import Floats, Ints
from robustemb.embeddings.geometry import FUSED_WITHIN, cosines
from robustemb.errors import RobustembError, warn
from robustemb.synonyms.files import read_rows
from robustemb.synonyms.language import KINDS, NEGATIONS
from robustemb.synonyms.table import undirected
from robustemb.text.strings import lower_case

CONTRAST_WORDS = set(NEGATIONS).union(*KINDS.values())

Rating = tuple[str, str, float]  # It holds two words, and how alike people rated them.

_GROUPS_SHOWN = 5
_WORDS_SHOWN = 12  # The result names this many words of each group.
_NEIGHBORS = 10
_SAMPLED_WORDS = 500  # The neighbours of about this many words are compared.

_MAX_TEXTS = 10_000
_MIN_TEXTS = 30
_FOLDS = 3
_L2_PENALTY = 0.01  # This is per text. With it, the probe loses about what a CNN does on BANKING77 and IMDB.
_SYNONYM_SPREAD = 0.45  # A word of GloVe lies this share of the typical distance from the centre of its synonyms.
_COMPARED_WORDS = 6  # The labels of this many of the commonest words in a group are compared.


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


def assess_damage(comparison: Comparison, group: Ints, antonyms: Ints) -> Damage:
    """Find the words that should have stayed apart, given each word's group and the rows of the antonyms."""
    words, index = comparison.words, comparison.index
    fused_pairs = comparison.after.fused_pairs
    by_kind = {"antonyms": fused_pairs(undirected(antonyms)), "negations": _fused_negations(comparison, group)}
    for kind, members in KINDS.items():
        pairs = list(combinations([index[word] for word in members if word in index], 2))
        by_kind[kind] = fused_pairs(np.array(pairs, np.int64).reshape(-1, 2))
    fused = {
        kind: FusedPairs(len(pairs), [[words[a], words[b]] for a, b in pairs[:ROWS_SHOWN]])
        for kind, pairs in by_kind.items()
    }
    largest = []
    for group_id in np.argsort(-np.bincount(group), kind="stable")[:_GROUPS_SHOWN]:
        rows = np.flatnonzero(group == group_id)
        if len(rows) > 1:
            largest.append(Group(len(rows), [words[row] for row in rows[:_WORDS_SHOWN]]))
    return Damage(fused, largest, _largest_moves(comparison))


def neighbor_overlap(comparison: Comparison) -> float | None:
    """Return the mean share of a common word's ten nearest neighbours that it still has."""
    if comparison.before is None:
        return None
    num_common = min(len(comparison.words), COMMON_WORDS // 4)
    rows = np.arange(0, num_common, max(1, num_common // _SAMPLED_WORDS))
    count = min(_NEIGHBORS, len(comparison.words) - 1)
    before, after = comparison.before.neighbors(rows, count), comparison.after.neighbors(rows, count)
    return float((before[:, :, None] == after[:, None]).any(axis=2).mean())


def _fused_negations(comparison: Comparison, group: Ints) -> Ints:
    """Pair the row of each negation with the commonest word in its group that is no negation, if there is one."""
    negations = [comparison.index[word] for word in NEGATIONS if word in comparison.index]
    pairs = []
    for row in negations:
        others = np.setdiff1d(np.flatnonzero(group == group[row]), negations)
        if len(others):
            pairs.append((row, others[0]))
    return np.array(pairs)


def _largest_moves(comparison: Comparison) -> list[Move]:
    before, after = comparison.before, comparison.after
    if before is None or before.vectors.shape != after.vectors.shape:
        return []
    moved = np.linalg.norm(after.vectors[:COMMON_WORDS] - before.vectors[:COMMON_WORDS], axis=1) / before.scale
    rows = np.argsort(-moved, kind="stable")[:ROWS_SHOWN]
    return [Move(comparison.words[row], float(moved[row])) for row in rows if moved[row] >= FUSED_WITHIN]


@dataclass(frozen=True)
class Correlation(BeforeAfter[float | None]):
    """How well cosines agree with one file of ratings, of whose pairs some are `missing` a vector."""

    name: str
    pairs: int
    missing: int


def read_ratings(path: Path, encoding: str) -> list[Rating]:
    """Read the first two words and the first number of each row. A header has no number."""
    ratings = []
    skipped = 0
    for row in read_rows(path, encoding):
        scores = list(filter(math.isfinite, map(_to_number, row)))
        words = [cell for cell in row if cell and not math.isfinite(_to_number(cell))]
        if len(words) < 2 < len(scores) + len(words):  # One of the two words is a number, such as 1990.
            words, scores = row[:2], scores[2 - len(words) :]
        if scores and len(words) > 1:
            a, b = (re.sub(r"-[nvj]$", "", lower_case(word)) for word in words[:2])  # MEN may mark the word class.
            ratings.append((a, b, scores[0]))
        elif ratings:
            skipped += 1
    if skipped:
        warn(f"{path}: skipped {skipped:,} row(s) without two words and a number.")
    if not ratings:
        raise RobustembError(f"{path} holds no ratings. Expected two words and a number on each line.")
    return ratings


def correlate(comparison: Comparison, name: str, ratings: list[Rating]) -> Correlation:
    """Return Spearman's correlation of the ratings with the cosines, over the pairs that have vectors."""
    from scipy.stats import spearmanr

    index = comparison.index
    known = [(index[a], index[b], score) for a, b, score in ratings if a in index and b in index]

    def measure(space: VectorSpace) -> float | None:
        # Rounding makes fused pairs tie, which float32's last digit would otherwise rank.
        similarity = cosines(space.vectors[[a for a, _, _ in known]], space.vectors[[b for _, b, _ in known]]).round(5)
        with warnings.catch_warnings(action="ignore"):  # SciPy warns if all the values are equal.
            statistic = float(spearmanr(similarity, [score for _, _, score in known]).statistic)
        return None if math.isnan(statistic) else statistic

    return Correlation(*comparison.compare(measure), name, len(known), len(ratings) - len(known))


def _to_number(cell: str) -> float:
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
    return dataset.subset(np.random.default_rng(0).permutation(len(dataset))[:_MAX_TEXTS])


def task_cost(comparison: Comparison, group: Ints, dataset: Dataset, labels: WordLabels) -> TaskCost:
    """Probe the task on the vectors before and after, and name the fused words that its labels tell apart."""
    words = sorted(labels.tallies.keys() & comparison.index)
    if not words:
        raise RobustembError("No word of `data=` has a vector. Check that it is text in the language of the vectors.")
    rows = [comparison.index[word] for word in words]
    word_ids = {word: word_id for word_id, word in enumerate(words)}
    texts = [sorted({word_ids[token] for token in tokens_of(text) if token in word_ids}) for text in dataset.texts]

    def rescale(space: VectorSpace) -> Floats:
        """Scale the vectors so that two random words differ by about 1 in each dimension, in any file."""
        return space.vectors[rows] * (space.vectors.shape[1] ** 0.5 / space.scale)

    before, after = comparison.compare(rescale)
    if before is None:
        is_fused = np.bincount(group)[group[rows], None] > 1
        before = after + is_fused * _SYNONYM_SPREAD * np.random.default_rng(0).standard_normal(after.shape, np.float32)
    return TaskCost(
        texts=len(dataset),
        guess=max(Counter(dataset.labels).values()) / len(dataset),
        before=_probe_accuracy(before, texts, dataset.labels),
        after=_probe_accuracy(after, texts, dataset.labels),
        estimated=comparison.before is None,
        fused=_label_contrasts(comparison, group, labels),
    )


def _probe_accuracy(vectors: Floats, texts: list[list[int]], labels: list[str]) -> float:
    """Return the cross-validated accuracy of ridge regression. Like a short training, it misses small differences."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import KFold, cross_val_score

    features = []
    for word_ids in texts:
        words = vectors[word_ids] if word_ids else np.zeros_like(vectors[:1])
        features.append(np.concatenate([words.max(axis=0), words.min(axis=0), words.sum(axis=0) / len(words) ** 0.5]))
    probe = RidgeClassifier(_L2_PENALTY * len(texts))
    with warnings.catch_warnings(action="ignore"):  # scikit-learn warns if there are many small classes.
        return float(cross_val_score(probe, features, labels, cv=KFold(_FOLDS)).mean())


def _label_contrasts(comparison: Comparison, group: Ints, labels: WordLabels) -> list[LabelContrast]:
    """Return the two words of each group whose labels differ most, if that is more than chance."""
    members = defaultdict(list)
    for word in labels.commonest_first(comparison.words):
        members[group[comparison.index[word]]].append(word)
    contrasts = []
    for words in members.values():
        pairs = combinations(words[:_COMPARED_WORDS], 2)
        contrasts += most_significant((labels.contrast([a], [b]) for a, b in pairs), 1)
    return most_significant(contrasts, ROWS_SHOWN)
