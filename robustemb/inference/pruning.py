"""Makes a classifier smaller, by rounding its word vectors and dropping the rarest."""

import json
from bisect import bisect_right
from dataclasses import replace
from pathlib import Path

import numpy as np

from robustemb._utils.files import StrPath, check_output
from robustemb._utils.progress import progress_stage
from robustemb._utils.versions import Json
from robustemb.data import Dataset, DataSource, as_dataset
from robustemb.embeddings import Floats, Ints
from robustemb.embeddings.geometry import distances
from robustemb.errors import RobustembError
from robustemb.inference import storage
from robustemb.inference.certification import provable_threats
from robustemb.inference.classifier import Classifier, as_classifier
from robustemb.models.base import EMBEDDING, Model, ModelState, dequantize, quantize
from robustemb.models.linear import AdditiveModel
from robustemb.models.linear.model import NGRAMS_FILE
from robustemb.models.linear.table import SHIFT
from robustemb.models.word_level import PAD_ID
from robustemb.synonyms.table import Replacements, edges, undirected, union
from robustemb.text import SHAPES
from robustemb.threats import ThreatConfig, Threats

DEFAULT_MEGABYTES = 10.0
_USABLE_SHARE = 0.99  # The folder must also fit where a disk counts in blocks.
_RECORD_BYTES = 1000  # These are left for the record of the pruning.
_DROPPED = -1


def prune(
    model: StrPath | Classifier,
    output: StrPath | None = None,
    *,
    megabytes: float = DEFAULT_MEGABYTES,
    data: DataSource | None = None,
) -> Classifier:
    """Make a classifier fit a size: its word vectors are rounded to bytes, and then the rarest are dropped.

    The result is another model, so earlier certificates do not carry over. Its own are sound, but may be fewer.

    Args:
        model: A classifier, or its folder. It stays as it is.
        output: The folder to save the smaller one in.
        megabytes: The most that its folder may hold.
        data: Labelled texts on which to compare the two. They have no say in which words stay.

    Returns:
        The smaller classifier. Its `record["pruning"]` has the figures of both.

    Example:
        >>> robustemb.prune("model", "small", megabytes=10, data="test.csv").record["pruning"]["after"]
    """
    if not megabytes > 0:
        raise RobustembError(f"`megabytes=` must be above 0, not {megabytes}.")
    if output is not None:
        check_output(Path(output), [model, data], marker=storage.MANIFEST)
    original = as_classifier(model)
    if original.record["settings"]["model"] == "bert":
        raise RobustembError("An encoder cannot be pruned: most of its size is in its layers, not in word vectors.")
    dataset = None if data is None else as_dataset(data, "test")
    table = union(original.synonyms)
    with progress_stage("Pruning"):
        pruned = _shrink(_USABLE_SHARE * 1e6 * megabytes - _RECORD_BYTES, original, table)
    figures = {"before": _figures(original, table, dataset), "after": _figures(pruned, table, dataset)}
    pruned.record = original.record | {"pruning": figures}
    if output is not None:
        pruned.save(output)
    return pruned


def _shrink(limit: float, original: Classifier, table: Replacements) -> Classifier:
    """Return the classifier with as many of its rows as fit in `limit` bytes."""
    if _size(original) <= limit:
        return replace(original)
    model = original.model
    lexicon = model.preprocessor.lexicon
    weights, ids, _ = model.state()
    commonest_first = [*SHAPES, "n't", *(lexicon.words if lexicon else ()), *ids]
    order = list(dict.fromkeys([PAD_ID, *(ids.get(word, PAD_ID) for word in commonest_first)]))
    vectors = dequantize(weights)[EMBEDDING]
    stand_ins = _stand_ins(vectors, edges(table, dict(ids)))

    def with_rows(count: int) -> Classifier:
        state = keep_rows(model, np.sort(order[:count]), stand_ins)
        preprocessor = model.preprocessor
        if lexicon:
            words = [word for word in lexicon.words if word in state.vocabulary]
            preprocessor = replace(preprocessor, lexicon=replace(lexicon, words=words))
        return original.with_state(state, preprocessor)

    max_rows = min(len(order), int(limit) // vectors.shape[1])
    count = bisect_right(range(1, max_rows + 1), limit, key=lambda count: _size(with_rows(count)))
    if count <= 1:
        least = (_size(with_rows(2)) + _RECORD_BYTES) / _USABLE_SHARE / 1e6
        raise RobustembError(
            f"Without its word vectors this model still takes {least:.2f} MB, for its layers, its normalizer and its "
            "synonym sets. Raise `megabytes=`."
        )
    return with_rows(count)


def keep_rows(model: Model, kept: Ints, stand_ins: Ints) -> ModelState:
    """Return a model's state with only these sorted rows, rounded to bytes.

    A dropped word is read as the first of its `stand_ins` that stays. An additive model keeps the pairs among the
    rows, and as large a share of its n-grams.
    """
    stored, ids, files = model.state()
    weights = dict(dequantize(stored))
    new_ids = np.full(len(weights[EMBEDDING]), _DROPPED)
    new_ids[kept] = range(len(kept))
    if isinstance(model, AdditiveModel):
        table = model.table
        left, right = new_ids[np.stack(divmod(table.pairs, 1 << SHIFT))]
        stays = np.flatnonzero((left != _DROPPED) & (right != _DROPPED))
        ngrams = list(table.ngrams)[: len(table.ngrams) * len(kept) // len(table.words)]
        weights["pairs"] = left[stays] << SHIFT | right[stays]
        weights["ngrams.weight"] = table.ngram_weights[1 : 1 + len(ngrams)].astype(np.float16)
        kept = np.append(kept, len(table.words) + stays)
        files = {NGRAMS_FILE: json.dumps(ngrams).encode()}
    weights[EMBEDDING] = weights[EMBEDDING][kept]

    dropped = new_ids[stand_ins] == _DROPPED
    possible = stand_ins[dropped[:, 0] & ~dropped[:, 1]]
    merged, nearest = np.unique(possible[:, 0], return_index=True)
    new_ids[merged] = new_ids[possible[nearest, 1]]
    moved = zip(ids, new_ids[list(ids.values())].tolist(), strict=True)
    return ModelState(quantize(weights), {word: new for word, new in moved if new != _DROPPED}, files)


def _stand_ins(vectors: Floats, synonyms: Ints) -> Ints:
    """Pair each row with those of its synonyms that are nearer to it than zero is, the nearest first."""
    pairs = undirected(synonyms)
    pair_distances = np.tile(distances(vectors, pairs), 2)
    pairs = np.concatenate([pairs, pairs[:, ::-1]])
    is_near = pair_distances < np.linalg.norm(vectors, axis=1)[pairs[:, 0]]
    return pairs[is_near][pair_distances[is_near].argsort(kind="stable")]


def _size(classifier: Classifier) -> int:
    return sum(map(len, storage.to_files(classifier).values()))


def _figures(classifier: Classifier, table: Replacements, dataset: Dataset | None) -> Json:
    """Measure a classifier. `blank_swaps` is the share of the listed swaps of known words that give an unknown one."""
    weights, ids, _ = classifier.model.state()
    figures: Json = {"megabytes": _size(classifier) / 1e6, "words": len(ids), "vectors": len(weights[EMBEDDING]) - 1}
    figures |= dict.fromkeys(["blank_swaps", "clean", "certified"])
    if lost := [synonym not in ids for word, synonyms in table.items() if word in ids for synonym in synonyms]:
        figures["blank_swaps"] = sum(lost) / len(lost)
    if dataset is None:
        return figures
    targets = np.array(dataset.targets(classifier.labels))
    correct = classifier.answer(dataset.texts).predictions == targets
    figures["clean"] = float(correct.mean())
    rows = [row for row, target in enumerate(targets) if classifier.target_class in (None, classifier.labels[target])]
    if rows and provable_threats(classifier, Threats.of(classifier.threats, ThreatConfig())):
        proved = [certificate.certified for certificate in classifier.certify([dataset.texts[row] for row in rows])]
        figures["certified"] = float((correct[rows] & proved).mean())
    return figures
