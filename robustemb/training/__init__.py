"""`fit`: from labelled texts and word vectors to a saved classifier."""

import hashlib
import json
import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from robustemb import pretrained
from robustemb import synonyms as sources
from robustemb.classifier import MANIFEST, Classifier
from robustemb.datasets import Dataset, DataSource, as_dataset
from robustemb.defenses import DEFENSES
from robustemb.devices import pick_device
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError, listing, warn
from robustemb.files import StrPath, check_output
from robustemb.fit_settings import FitSettings
from robustemb.models import MODELS
from robustemb.models.batch import BLANK, Batcher, Corpus, Vocabulary
from robustemb.overlay import provenance
from robustemb.progress import log, stage
from robustemb.synonyms.table import Table, union, words_of
from robustemb.text import is_word
from robustemb.training.checkpoint import Checkpoint
from robustemb.training.loop import run_epochs
from robustemb.version import __version__


def fit(
    data: DataSource,
    vectors: pretrained.VectorSource,
    output: StrPath | None = None,
    *,
    synonyms: sources.SynonymSources | None = None,
    validation: DataSource | None = None,
    **settings: Any,
) -> Classifier:
    """Train a classifier, and keep its best epoch. `settings` are the options of `robustemb fit`, with underscores.

    With `output`, the model is saved to that folder, and a training that was cut short goes on from its last epoch.
    """
    chosen = FitSettings.of(settings)
    device, method = pick_device(chosen.device), DEFENSES[chosen.defense]
    if method.needs_bounds and not MODELS[chosen.model].has_bounds():
        raise RobustembError(f"{chosen.defense} trains on a certificate, which {chosen.model} lacks. Use --model cnn.")
    if output is not None:
        check_output(Path(output), [data, validation, vectors, *sources.as_list(synonyms)], marker=MANIFEST)

    dataset = as_dataset(data, "train")
    log.info("Read %s", dataset)
    labels = sorted(set(dataset.labels))
    if len(labels) < 2:
        raise RobustembError(f"Every row has the label {listing(labels)}. A classifier needs at least two classes.")
    texts, targets, training, held = _split(dataset, validation, labels, chosen)
    defense = method(chosen, math.ceil(len(training) / chosen.batch_size))
    chosen = defense.settings

    embeddings = pretrained.load(vectors)
    sets = sources.load_all(synonyms)
    sets = sets or sources.default_sets(embeddings.record.get("synonyms", ()))[0]
    table = union(sets)
    with stage("Tokenizing"):
        corpus = Corpus(texts, chosen.max_tokens)
        vocabulary, matrix = Vocabulary.select(embeddings, _needed_words(corpus, table), chosen.keep_words)
        batcher = Batcher(corpus, vocabulary, table if defense.uses_synonyms else None, targets)
    _report_coverage(corpus, vocabulary, table, chosen)

    name = str(vectors) if isinstance(vectors, str | os.PathLike) else None
    record: dict[str, Any] = {
        "package": __version__,
        "settings": asdict(chosen),
        "vectors": {"name": name, "sha256": hashlib.sha256(matrix.data).hexdigest(), "record": provenance(embeddings)},
        "synonyms": [each.identity() for each in sets],
        "data": {"sha256": _digest([texts, targets]), "training": len(training), "validation": len(held)},
    }
    del embeddings
    path = Path(f"{Path(output).resolve()}.checkpoint") if output is not None else None
    run = [vars(chosen) | {"device": None}, record["vectors"]["sha256"], table, record["data"]]
    state = Checkpoint.resume(path, _digest(run))
    with torch.random.fork_rng(devices=[] if device == "cpu" else [device]):
        torch.manual_seed(chosen.seed)
        model = MODELS[chosen.model](matrix, chosen.size, len(labels), chosen.dropout).to(device)
        model.fine_tune = chosen.fine_tune
        model.embedding.requires_grad_(chosen.fine_tune)
        defense.prepare(model)
        best = run_epochs(model, defense, batcher, training, held, state, path)
    classifier = Classifier(model.eval(), vocabulary, sets, labels, record | {"history": state.history, "best": best})
    if output is not None and path:
        classifier.save(output)
        path.unlink(missing_ok=True)
    return classifier


def _split(
    dataset: Dataset, validation: DataSource | None, labels: list[str], settings: FitSettings
) -> tuple[list[Any], list[int], Ints, Ints]:
    """All texts and targets, and which are for training and which for validation."""
    targets, everything = dataset.targets(labels), np.arange(len(dataset))
    if validation is not None:
        other = as_dataset(validation, "dev")
        log.info("Validating on %s", other)
        held = len(dataset) + np.arange(len(other))
        return dataset.texts + other.texts, targets + other.targets(labels), everything, held
    # The same share of each class, leaving every class a text to train on.
    shuffled = np.random.default_rng(settings.seed).permutation(everything)
    ordered = shuffled[np.argsort(np.array(targets)[shuffled], kind="stable")]
    classes = np.split(ordered, np.bincount(targets).cumsum()[:-1])
    held = np.concatenate([rows[1:][: math.ceil(settings.validation_share * len(rows))] for rows in classes])
    if not len(held):
        raise RobustembError("No label occurs twice, so there is nothing to validate on. Check --label-column.")
    return dataset.texts, targets, np.setdiff1d(everything, held), held


def _needed_words(corpus: Corpus, table: Table) -> set[str]:
    """The words of the data, and all that an attack with the model's own sets or a bundled one could put in."""
    bundled = (words_of(sources.bundled(name).table) for name in ("wordnet", "wordnet-all"))
    return set(corpus.tokens).union(words_of(table), *bundled)


def _report_coverage(corpus: Corpus, vocabulary: Vocabulary, table: Table, settings: FitSettings) -> None:
    counts = {token: n for token, n in zip(corpus.tokens, corpus.counts(), strict=True) if is_word(token)}
    total = max(1, sum(counts.values()))
    unknown = sorted((word for word in counts if vocabulary.row(word) == BLANK), key=lambda word: -counts[word])
    missing, covered = (sum(counts[word] for word in words) / total for words in (unknown, counts.keys() & table))
    examples = f" ({len(unknown):,} distinct: {listing(unknown)})" if unknown else ""
    log.info("Words without a vector: %.1f%%%s. Words with synonyms: %.1f%%", 100 * missing, examples, 100 * covered)
    if corpus.truncated:
        log.info(
            "%s text(s) are cut to their first %d tokens (--max-tokens)", f"{corpus.truncated:,}", settings.max_tokens
        )
    if len(unknown) == len(counts):
        raise RobustembError("No word of the data has a vector. Check the language of the vectors, and --text-column.")
    if missing > 0.25:
        warn(f"{missing:.0%} of the data's words have no vector. Vectors with a larger vocabulary will do better.")
    if not covered and DEFENSES[settings.defense].uses_synonyms:
        warn(f"No word of the data has a synonym, so {settings.defense} has nothing to defend against.")


def _digest(parts: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
