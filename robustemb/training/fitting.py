"""`fit`: from labelled texts to a saved classifier."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from robustemb import synonyms as synonym_sets
from robustemb._utils.devices import resolve_device
from robustemb._utils.distributed import SINGLE_PROCESS, ProcessGroup
from robustemb._utils.files import StrPath, check_output, digest
from robustemb._utils.progress import log, progress_stage
from robustemb._utils.settings import takes_settings
from robustemb._utils.versions import Json, __version__
from robustemb.data import Dataset, DataSource, as_dataset
from robustemb.defenses import DEFENSES
from robustemb.embeddings import Embeddings
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.sources import DEFAULT_VECTORS
from robustemb.embeddings.subsets import provenance
from robustemb.errors import RobustembError, preview, warn
from robustemb.evaluation.results import class_report
from robustemb.inference import Classifier
from robustemb.inference.calibration import choose_threshold, with_threshold
from robustemb.inference.labels import class_index
from robustemb.inference.storage import MANIFEST
from robustemb.models import ADDITIVE_MODELS
from robustemb.normalizer import TextNormalizer
from robustemb.refinement.groups import form_groups
from robustemb.synonyms.language import warn_if_foreign
from robustemb.synonyms.table import union, words_of
from robustemb.threats import ThreatConfig, Threats
from robustemb.threats.base import (
    DEFAULT_EDITS,
    DEFAULT_THREATS,
    ThreatNames,
    check_sets_are_used,
    threat_names,
    use_sets,
)
from robustemb.training import presets
from robustemb.training.job import TrainingData, TrainingJob, TrainOutput, split
from robustemb.training.linear import fit_linear
from robustemb.training.presets import FitSettings


@takes_settings(FitSettings)
def fit(
    data: DataSource,
    vectors: "vector_sources.VectorSource | None" = None,
    output: StrPath | None = None,
    *,
    threats: ThreatNames = None,
    synonyms: synonym_sets.SynonymSources | None = None,
    validation: DataSource | None = None,
    sample_weight: Iterable[float] | None = None,
    distributed: bool = True,
    **settings: Any,
) -> Classifier:
    """Train a text classifier that is hard to evade.

    An option that is None gets the default of the model and the defense. One that does not apply to them is an error.

    Args:
        data: Labelled texts, as a file, a folder, a data frame, a `Dataset`, or a pair of texts and labels.
        vectors: A vector file, a pretrained name, or `Embeddings`. The default is the newest robust-glove.
        output: The folder to save the model in. A neural training that was cut short then resumes.
        threats: What the attacker may do, such as "typos" or ["synonyms", "padding"]. The default is "synonyms".
        synonyms: The synonym sets, as names, files or dicts. The default is those that the vectors were refined on.
        validation: Labelled texts to validate on, in place of a share of `data`.
        sample_weight: A weight for each row of `data`. A row of weight 0 is left out.
        distributed: Whether the processes that a launcher started train one model together.
        **settings: The options of `robustemb fit`.

    Returns:
        The classifier. Its `record` has the settings that it was trained with, and its validation figures.

    Example:
        >>> classifier = robustemb.fit("train.csv", output="model")
        >>> spam_filter = robustemb.fit("sms.csv", threats=["typos", "padding"], target_class="spam")
        >>> cnn = robustemb.fit("train.csv", defense="ascl", epochs=3)
    """
    options = FitSettings.of(settings)
    names = threat_names(threats) or DEFAULT_THREATS
    processes = SINGLE_PROCESS
    if distributed and ProcessGroup.from_environment().size > 1:
        processes = ProcessGroup.initialize(resolve_device(options.device), distributed=True)
    elif options.device != "auto":
        resolve_device(options.device)  # It refuses a device that is not there.
    if output is not None and processes.is_main:
        inputs = data, validation, vectors, options.encoder, *synonym_sets.as_list(synonyms)
        check_output(Path(output), inputs, marker=MANIFEST)

    job = _plan(_read(data, "train", sample_weight), validation, options, names, synonyms, vectors)
    written_texts = job.data.texts
    checkpoint = None if output is None else Path(f"{Path(output).resolve()}.checkpoint")
    job, trained = _train(job, options, validation is None, checkpoint, processes)
    classifier = _build_classifier(job, trained, replace(job.data, texts=written_texts))

    def save() -> None:
        if output is not None:
            classifier.save(output)
        if checkpoint and job.settings.model not in ADDITIVE_MODELS:
            checkpoint.unlink(missing_ok=True)

    processes.broadcast(save)
    return classifier


def _plan(
    dataset: Dataset,
    validation: DataSource | None,
    options: FitSettings,
    names: Sequence[str],
    synonyms: synonym_sets.SynonymSources | None,
    vectors: "vector_sources.VectorSource | None",
) -> TrainingJob:
    """Check the options, load the vectors and the synonyms, fill in the defaults, and split the data."""
    if len(labels := sorted(set(dataset.labels))) < 2:
        raise RobustembError(f"Every row has the label {preview(labels)}. A classifier needs at least two classes.")
    if options.target_class is not None:
        options = replace(options, target_class=labels[class_index(options.target_class, labels)])
    if validation is not None and options.validation_share:
        raise RobustembError("`validation_share=` does not apply beside `validation=`. Leave one of them out.")
    config = ThreatConfig(synonym_sets.load_all(synonyms), max_edits=options.max_edits or DEFAULT_EDITS)
    check_sets_are_used(names, config.sets)
    # The defaults depend on the vectors too, but a mistake in the options should show before those are loaded.
    settings = presets.resolve(options, Threats.of(names, config), dataset)

    if "transformer" not in presets.family_of(str(settings.model)):
        vectors = DEFAULT_VECTORS if vectors is None else vectors
    elif vectors is not None:
        raise RobustembError(
            f"{settings.model} has vectors of its own. Leave out `vectors=`; `encoder=` names the model."
        )
    embeddings = None if vectors is None else vector_sources.load(vectors)
    refined_on = embeddings.record.get("synonyms", ()) if embeddings else ()
    if use_sets(names) and not config.sets:
        sets = synonym_sets.default_sets(refined_on)[0]
        config = replace(config, sets=sets[: presets.MAX_DEFAULT_SETS.get(settings.defense)])
    if embeddings:
        warn_if_foreign(config.sets, embeddings)

    threats = Threats.of(names, config)
    settings = presets.resolve(options, threats, dataset, plain_vectors=bool(embeddings and not refined_on))
    data = split(dataset, None if validation is None else _read(validation, "dev"), settings)
    if options.epochs is None:
        settings = presets.with_min_steps(settings, len(data.training))
    return TrainingJob(data, settings, threats, config.sets, embeddings, _name(vectors) or _name(settings.encoder))


def _train(
    job: TrainingJob, options: FitSettings, was_split: bool, checkpoint: Path | None, processes: ProcessGroup
) -> tuple[TrainingJob, TrainOutput]:
    """Learn the normalizer and then the model. Return the job as it was carried out, and its result."""
    model, source = job.settings.model, f" on {job.source}" if job.source else ""
    log.info("Training %s%s by %s, against %s", model, source, job.settings.defense, ", ".join(job.threats.names))
    _warn_of_open_threats(job)
    if model in ADDITIVE_MODELS:
        if options.device.startswith("cuda"):
            log.info("%s trains on the CPU", model)
        job = _with_normalizer(job)
        return job, fit_linear(job)

    from robustemb.training import migration, neural  # They import torch.

    job = replace(job, settings=neural.with_precision(job.settings))
    if resumed := migration.resume(job, options, was_split, checkpoint, processes):
        return resumed
    job = _with_normalizer(job)
    return job, neural.fit_neural(job, checkpoint, processes)


def _read(data: DataSource, part: str, weights: Iterable[float] | None = None) -> Dataset:
    """Return the data without the rows of weight 0, which count as if they were not there."""
    dataset = as_dataset(data, part)
    log.info("Read %s", dataset)
    if weights is not None:
        if dataset.weights is not None or dataset.skipped:
            raise RobustembError(
                "`sample_weight=` cannot be matched to this data, which has weights of its own or rows that were "
                "skipped. Use `robustemb.read_dataset` with `weight_column=`, or take those rows out."
            )
        dataset = replace(dataset, weights=weights)  # type: ignore[arg-type]
    if dataset.weights is None or all(dataset.weights):
        return dataset
    if not any(dataset.weights):
        raise RobustembError("Every row's weight is zero, so there is nothing to learn from. Check the weights.")
    return dataset.subset(np.flatnonzero(dataset.weights).tolist())


def _name(source: object) -> str | None:
    """Return what a record calls vectors or an encoder. A file goes without its folder, which may name a person."""
    if not isinstance(source, str | os.PathLike):
        return None
    if Path(source).exists():
        return Path(source).resolve().name
    return os.fspath(source)


def _warn_of_open_threats(job: TrainingJob) -> None:
    model = job.settings.model
    for threat in job.threats:
        if threat.free_edits and model not in ("linear", "votes", "evidence"):
            warn(f'Nothing in {model} limits what {threat.name} can do. `model="linear"` does.')
        if threat.adds_text and (model not in ("linear", "evidence") or job.target is None):
            warn(f'Nothing in {model} limits what {threat.name} can do. `model="linear"` with `target_class=` does.')


def _with_normalizer(job: TrainingJob) -> TrainingJob:
    """Return the job with a normalizer and synonym groups. Both learn from the training texts alone."""
    data, threats = job.data, job.threats
    with progress_stage("Normalizing the texts"):
        texts, targets = data.part(data.training)
        normalizer = TextNormalizer.learn(
            texts,
            targets.tolist(),
            known=words_of(union(job.synonyms)),
            typos=not threats.needs_speller,  # The model's own speller, which has a bound, then corrects them.
            boundaries=not threats.free_edits,  # One edit must stay one word.
            eager="lookalikes" in threats.names,
        )
        data = replace(data, texts=normalizer.transform(data.texts))
    groups: dict[str, str] = {}
    if job.synonyms and (job.settings.coarseness or job.settings.defense == "readings"):
        with progress_stage("Grouping the synonyms"):
            vectors = job.vectors or vector_sources.load(DEFAULT_VECTORS)
            texts, targets = data.part(data.training)
            groups_at = cache(
                lambda level: form_groups(job.synonyms, vectors, texts, targets.tolist(), coarseness=level)
            )
            if job.settings.coarseness is None:
                from robustemb.defenses.readings import least_coarseness

                coarseness = least_coarseness(groups_at, union(job.synonyms), texts)
                job = replace(job, settings=replace(job.settings, coarseness=coarseness))
            groups = groups_at(job.settings.coarseness)
    return replace(job, data=data, normalizer=normalizer, groups=groups)


def _build_classifier(job: TrainingJob, trained: TrainOutput, raw: TrainingData) -> Classifier:
    """Wrap the model, set its threshold, and see how each class fares on the validation texts as they were written."""
    settings = job.settings
    record: Json = {
        "package": __version__,
        "settings": asdict(settings) | {"encoder": _name(settings.encoder)},
        "threats": job.threats.names,
        "vectors": _vectors_record(job.vectors, job.source),
        "synonyms": [synonym_set.identity() for synonym_set in job.synonyms],
        "refines_vectors": settings.model not in ADDITIVE_MODELS and DEFENSES[settings.defense].refines,
        "data": {
            "sha256": digest(raw.texts, raw.targets.tolist()),
            "training": len(raw.training),
            "validation": len(raw.validation),
        },
        "history": list(map(asdict, trained.history)),
        "best": asdict(trained.best or trained.history[-1]),
        "padding": {str(texts): share for texts, share in (trained.padding or {}).items()},
    }
    seen, _ = raw.part(raw.training)
    classifier = Classifier.from_training(trained.model, raw.labels, record, job.synonyms, job.normalizer, seen)
    texts, targets = raw.part(raw.validation)
    threshold = None
    if settings.min_precision and job.target is not None:
        logits = classifier.logits(texts)
        threshold = choose_threshold(logits, targets, job.target, min_precision=settings.min_precision)
        classifier = with_threshold(classifier, job.target, threshold)
    predictions = classifier.logits(texts).argmax(axis=1)
    figures = {"accuracy": float((predictions == targets).mean()), **class_report(targets, predictions, raw.labels)}
    classifier.record = record | {"threshold": threshold, "validation": figures}
    return classifier


def _vectors_record(vectors: Embeddings | None, name: str | None) -> Json:
    if vectors is None:
        return {"name": name, "sha256": None, "record": {}}
    checksum = hashlib.sha256(np.ascontiguousarray(vectors.vectors).data).hexdigest()
    return {"name": name, "sha256": checksum, "record": provenance(vectors)}
