"""`fit`: from labelled texts to a saved classifier."""

import os
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from robustemb import synonyms as synonym_sets
from robustemb._utils.devices import pick_device, pick_precision
from robustemb._utils.files import StrPath, check_output
from robustemb._utils.processes import Processes
from robustemb._utils.progress import log
from robustemb._utils.version import __version__
from robustemb.data import DataSource, as_dataset
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.patch import provenance
from robustemb.errors import RobustembError, listing
from robustemb.evaluation.labels import class_index
from robustemb.inference import Classifier
from robustemb.inference.predictor import check_pairs
from robustemb.inference.seen import checksums
from robustemb.inference.storage import MANIFEST
from robustemb.models import MODELS
from robustemb.synonyms.language import warn_of_foreign
from robustemb.threats import ThreatConfig, Threats
from robustemb.threats.base import DEFAULT_EDITS
from robustemb.threats.combination import DEFAULT_THREATS, ThreatNames, threat_names, use_sets
from robustemb.training import auto
from robustemb.training.checkpoint import Checkpoint
from robustemb.training.data import split
from robustemb.training.job import Job
from robustemb.training.method import checked
from robustemb.training.recipe import resolve, with_defaults
from robustemb.training.settings import AUTO, FitSettings
from robustemb.training.tailoring import TaskRefiner

_VALIDATION_SHARE = 0.1


def fit(
    data: DataSource,
    vectors: "vector_sources.VectorSource | None" = None,
    output: StrPath | None = None,
    *,
    threats: ThreatNames = None,
    synonyms: synonym_sets.SynonymSources | None = None,
    validation: DataSource | None = None,
    distributed: bool = True,
    **settings: Any,
) -> Classifier:
    """Train a classifier, and keep its best epoch. `settings` are the options of `robustemb fit`, with underscores.

    With `output`, the model is saved to that folder, and a training that was cut short goes on from its last epoch.
    Under a launcher all processes train one model together, unless `distributed` is false.
    """
    given, named = FitSettings.of(settings), threat_names(threats)
    processes = Processes.joined(device := pick_device(given.device), distributed=distributed)
    given = replace(given, precision=pick_precision(given.precision, device, mixed_on_gpus=True))
    if output is not None and processes.leads:
        inputs = data, validation, vectors, given.encoder, *synonym_sets.as_list(synonyms)
        check_output(Path(output), inputs, marker=MANIFEST)
    names, sets = named or DEFAULT_THREATS, synonym_sets.load_all(synonyms)
    if sets and not use_sets(names):
        raise RobustembError('`synonyms=` is of no use to these threats. Add `threats="synonyms"`.')
    config = ThreatConfig(sets, max_edits=given.max_edits or DEFAULT_EDITS)

    dataset = as_dataset(data, "train")
    log.info("Read %s", dataset)
    labels = sorted(set(dataset.labels))
    if len(labels) < 2:
        raise RobustembError(f"Every row has the label {listing(labels)}. A classifier needs at least two classes.")
    if given.target_class is not None:
        given = replace(given, target_class=labels[class_index(given.target_class, labels)])
    if automatic := given.defense == AUTO:
        given = auto.choose(given, Threats.of(names, config), dataset)
        vectors = auto.VECTORS if vectors is None and MODELS[str(given.model)].needs_vectors else vectors
    given = checked(given, Threats.of(names, config), has_vectors=vectors is not None)
    given = with_defaults(given, {"validation_share": _VALIDATION_SHARE})
    parts = split(dataset, validation, labels, given.validation_share or 0, given.seed)
    check_pairs(MODELS[str(given.model)], dataset.of_pairs)
    if dataset.of_pairs:
        given = with_defaults(given, {"distill": 0.0})  # a linear teacher cannot compare two sentences

    embeddings = None if vectors is None else vector_sources.load(vectors)
    if use_sets(names) and not sets:
        recorded = embeddings.record.get("synonyms", ()) if embeddings else ()
        config = replace(config, sets=synonym_sets.default_sets(recorded)[0])
    if embeddings:
        warn_of_foreign(config.sets, embeddings)
    against = Threats.of(names, config)
    is_plain = bool(embeddings and not embeddings.record.get("synonyms"))
    resolved = resolve(given, len(parts.training), against, plain=is_plain)
    source = str(vectors) if isinstance(vectors, str | os.PathLike) else given.encoder
    if automatic or named:
        log.info("Training %s", auto.described(resolved.settings, source, names))

    path = Path(f"{Path(output).resolve()}.checkpoint") if output is not None else None
    with torch.random.fork_rng(devices=[] if device == "cpu" else [device]):
        if automatic and embeddings and config.sets and MODELS[str(given.model)].needs_vectors:
            tailor = TaskRefiner(parts, labels, against, config, given, device)
            embeddings = processes.from_leader(partial(tailor.fitted, embeddings))
        made = provenance(embeddings) if embeddings else {}
        torch.manual_seed(given.seed)
        job = Job(parts, labels, against, config, resolved, embeddings)
        del embeddings
        if given.fine_tune is None and resolved.defense.moves_plain_vectors:
            job.stay_frozen_to_resume(processes.from_leader(partial(Checkpoint.run_at, path)))
        findings = job.run(device, processes, path)
    record = {
        "package": __version__,
        "settings": asdict(job.settings),
        **({"threats": names} if automatic or named else {}),
        "vectors": {"name": source, "sha256": job.first_vectors, "record": made},
        "synonyms": [each.identity() for each in config.sets],
        "refines_vectors": resolved.defense.refines,
        **findings,
    }
    seen = np.unique(checksums(parts.texts[n] for n in parts.training))
    classifier = Classifier.of(job.predictor.for_one_job(), config.sets, labels, record, seen)

    def finish() -> None:
        if output is not None and path:
            classifier.save(output)
            path.unlink(missing_ok=True)

    processes.from_leader(finish)
    return classifier
