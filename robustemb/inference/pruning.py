"""`prune`: the same classifier in fewer bytes."""

import warnings
from bisect import bisect_right
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from robustemb._utils.files import StrPath, check_output
from robustemb._utils.progress import stage
from robustemb.data import Dataset, DataSource, as_dataset
from robustemb.embeddings import Floats, Ints
from robustemb.errors import RobustembError, TruncationWarning
from robustemb.inference import storage
from robustemb.inference.classifier import Classifier, as_classifier
from robustemb.models import MODELS
from robustemb.models.linear.word_pairs import PAIRS, SHIFT
from robustemb.models.quantization import EMBEDDING, PEAKS, quantize
from robustemb.models.vocabulary import PAD_ID
from robustemb.synonyms.table import Replacements, edges, undirected, union
from robustemb.text.shapes import SHAPES
from robustemb.threats import ThreatConfig, Threats

DEFAULT_MEGABYTES = 10.0

_FULL = 0.99  # so that it also fits when a disk counts in blocks
_RECORD_BYTES = 1000  # left for saying what was done
_DROPPED = -1


@dataclass(frozen=True)
class Figures:
    megabytes: float
    words: int
    vectors: int
    blank_swaps: float | None  # the share of the listed swaps of known words that lead to an unknown one
    clean: float | None = None
    certified: float | None = None  # of the target class's texts, if there is one


def prune(
    model: StrPath | Classifier,
    output: StrPath | None = None,
    *,
    megabytes: float = DEFAULT_MEGABYTES,
    data: DataSource | None = None,
) -> Classifier:
    """A classifier whose folder is under `megabytes`. `record["pruning"]` compares the two, on `data` if it is given.

    The vectors are rounded, and then the rarest go. Their words are read as a synonym that stays, or else as unknown.
    This is another model, so earlier certificates do not carry over. Its own are sound, but there may be fewer.
    """
    if not megabytes > 0:
        raise RobustembError(f"`megabytes=` must be above 0, not {megabytes}.")
    if output is not None:
        check_output(Path(output), [model, data], marker=storage.MANIFEST)
    whole, dataset = as_classifier(model), None if data is None else as_dataset(data, "test")
    if MODELS[whole.network.architecture.model].default_encoder:
        raise RobustembError("An encoder cannot be pruned: most of its size is in its layers, not in word vectors.")
    table = union(whole.synonyms)
    with stage("Pruning"):
        small = _within(_FULL * 1e6 * megabytes - _RECORD_BYTES, whole, table)
    with warnings.catch_warnings(action="ignore", category=TruncationWarning):  # both cut the same texts
        before, after = (asdict(_figures(each, table, dataset)) for each in (whole, small))
    small.record = whole.record | {"pruning": {"before": before, "after": after}}
    if output is not None:
        small.save(output)
    return small


def _within(limit: float, whole: Classifier, table: Replacements) -> Classifier:
    if _size(whole) <= limit:
        return replace(whole)
    shrinking = _Shrinking(whole.network, table)

    def keeping(count: int) -> Classifier:
        return replace(whole, network=shrinking.keeping(count))

    most = min(len(shrinking.order), int(limit) // shrinking.weights[EMBEDDING].shape[1])
    count = bisect_right(range(1, most + 1), limit, key=lambda count: _size(keeping(count)))
    if count <= 1:
        least = (_size(keeping(2)) + _RECORD_BYTES) / _FULL / 1e6
        raise RobustembError(
            f"Without its word vectors this model still takes {least:.2f} MB, for its layers and its synonym sets. "
            "Raise `megabytes=`."
        )
    return keeping(count)


class _Shrinking:
    def __init__(self, network: Any, table: Replacements) -> None:
        self.network, self.weights = network, quantize(network.weights)
        rows, lexicon = network.vocabulary, network.preprocessor.lexicon
        commonest_first = [*SHAPES, "n't", *(lexicon.words if lexicon else ()), *rows]
        self.order = np.array(list(dict.fromkeys([PAD_ID, *(rows.get(word, PAD_ID) for word in commonest_first)])))
        self.stand_ins = _stand_ins(network.weights[EMBEDDING], edges(table, rows))

    def keeping(self, count: int) -> Any:
        """With the first `count` rows of `order`."""
        network, kept = self.network, self.order[:count]
        new = np.full(len(network.weights[EMBEDDING]), _DROPPED)
        new[kept] = range(len(kept))
        goes = new[self.stand_ins] == _DROPPED
        possible = self.stand_ins[goes[:, 0] & ~goes[:, 1]]
        merged, nearest = np.unique(possible[:, 0], return_index=True)
        new[merged] = new[possible[nearest, 1]]
        moved = zip(network.vocabulary, new[list(network.vocabulary.values())].tolist(), strict=True)
        rows, preprocessor = {word: row for word, row in moved if row != _DROPPED}, network.preprocessor
        if lexicon := preprocessor.lexicon:
            preprocessor = replace(
                preprocessor, lexicon=replace(lexicon, words=list(filter(rows.__contains__, lexicon.words)))
            )
        weights = dict(self.weights)
        if PAIRS in weights:
            weights[PAIRS], pair_rows = _pairs_among(kept, weights[PAIRS], len(new))
            kept = np.concatenate([kept, pair_rows])
        weights |= {name: weights[name][kept] for name in (EMBEDDING, PEAKS)}
        return replace(network, stored_weights=weights, vocabulary=rows, preprocessor=preprocessor)


def _pairs_among(kept: Ints, keys: Ints, rows: int) -> tuple[Ints, Ints]:
    """The new keys of the pairs of two kept words, sorted, and which of the old `rows` they had."""
    new = np.full(rows, _DROPPED)
    new[kept] = range(len(kept))
    left, right = (new[side] for side in divmod(keys, 1 << SHIFT))
    stay = ((left != _DROPPED) & (right != _DROPPED)).nonzero()[0]
    new_keys, order = np.unique(left[stay] << SHIFT | right[stay], return_index=True)
    return new_keys, rows - len(keys) + stay[order]


def _stand_ins(vectors: Floats, synonyms: Ints) -> Ints:
    """Each row with those of its synonyms that are more like it than the blank is [pairs, 2], the nearest first."""
    pairs = undirected(synonyms)
    parts = np.array_split(pairs, 1 + len(pairs) // 4096)
    distances = np.concatenate([np.linalg.norm(vectors[part[:, 0]] - vectors[part[:, 1]], axis=1) for part in parts])
    pairs, distances = np.concatenate([pairs, pairs[:, ::-1]]), np.tile(distances, 2)
    order = distances.argsort(kind="stable")
    return pairs[order[(distances < np.linalg.norm(vectors, axis=1)[pairs[:, 0]])[order]]]


def _size(classifier: Classifier) -> int:
    return sum(map(len, storage.files(classifier.contents).values()))


def _figures(classifier: Classifier, table: Replacements, dataset: Dataset | None) -> Figures:
    rows = classifier.network.vocabulary
    lost = [other not in rows for word, others in table.items() if word in rows for other in others]
    vectors = len(classifier.network.weights[EMBEDDING]) - 1
    figures = Figures(_size(classifier) / 1e6, len(rows), vectors, sum(lost) / len(lost) if lost else None)
    if dataset is None:
        return figures
    labels = np.array(classifier.labels)[dataset.targets(classifier.labels)]
    right = labels == [label for label, _ in classifier.predict(dataset.texts)]
    asked = (labels == (classifier.target_class or labels)).nonzero()[0]
    predictor = classifier.predictor
    if not (len(asked) and predictor.provable(Threats.of(classifier.threats, ThreatConfig()))):
        return replace(figures, clean=float(right.mean()))
    proved = [each.certified for each in classifier.certify(dataset.texts[n] for n in asked)]
    return replace(figures, clean=float(right.mean()), certified=float((right[asked] & proved).mean()))
