"""`measure`: clean accuracy, accuracy under attack and certified accuracy, as a typed result."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from robustemb import synonyms as synonym_sets
from robustemb._utils.devices import resolve_device
from robustemb._utils.distributed import ProcessGroup
from robustemb._utils.downloads import cache_folder
from robustemb._utils.files import StrPath, check_output, digest
from robustemb._utils.progress import log
from robustemb.attacks import ATTACKS
from robustemb.data import Dataset, DataSource, as_dataset
from robustemb.errors import RobustembError, warn
from robustemb.evaluation import checkpoint as checkpoints
from robustemb.evaluation import examples, results, validity, workload
from robustemb.evaluation.evaluator import Evaluator
from robustemb.evaluation.requirements import parse_requirements
from robustemb.evaluation.results import CertificateScope, Evaluation, HeldOut, SynonymCoverage
from robustemb.evaluation.settings import DEFAULT_ATTACK, EvaluateSettings
from robustemb.evaluation.validity import coverage, held_out_set, trained_sets
from robustemb.inference import Classifier
from robustemb.inference.certification import choose_threats
from robustemb.inference.labels import class_index
from robustemb.inference.wrappers import ModelSource, open_model
from robustemb.threats import THREATS, Synonyms, ThreatConfig, Threats
from robustemb.threats.base import DEFAULT_SHARE, ThreatNames, check_sets_are_used, threat_names

_FIRST_RELEASE = "0.1.0"  # It is part of every stored hash of a run, so it must not follow the package's version.
_STANDARD_ERRORS = 3  # by which the share of trained-on texts must stand out from chance


def measure(
    model: ModelSource,
    data: DataSource,
    *,
    attacks: str | Sequence[str] = DEFAULT_ATTACK,
    threats: ThreatNames = None,
    synonyms: synonym_sets.SynonymSources | None = None,
    labels: Sequence[object] | None = None,
    save: StrPath | None = None,
    transfer: StrPath | None = None,
    require: str | Sequence[str] | None = None,
    checkpoint: StrPath | None = None,
    distributed: bool = False,
    explain_examples: bool = False,
    **options: Any,
) -> Evaluation:
    """Measure a classifier. `robustemb.evaluate` describes the arguments. An unmet requirement raises nothing here."""
    settings, attacks, named = EvaluateSettings.of(options), _attack_names(attacks), threat_names(threats)
    requirements, device = parse_requirements(require), resolve_device(settings.device)
    settings = replace(settings, device=device)
    processes = ProcessGroup.initialize(device, distributed=distributed)
    inputs = data, transfer, *synonym_sets.as_list(synonyms)
    if save is not None and processes.is_main:
        examples.separator_for(Path(save))
        check_output(Path(save), inputs, signature=examples.SIGNATURE)
    if checkpoint is not None:
        check_output(Path(checkpoint), inputs, signature=checkpoints.SIGNATURE)

    dataset = as_dataset(data, "test")
    log.info("Read %s", dataset)
    wrapper = open_model(
        model,
        labels=labels,
        device=device,
        precision=settings.precision,
        data_labels=dataset.labels,
        target_class=settings.target_class,
    )
    classifier = wrapper.classifier
    names, config = choose_threats(named, synonyms, settings.max_edits, classifier)
    check_sets_are_used(names, config.sets)
    config = replace(config, share=settings.budget, masked_lm=settings.masked_lm, device=device)
    chosen = _prepare_threats(names, config)
    asked_for_proof = bool(settings.certify) or any(each.needs_proof for each in requirements)
    if settings.certify is None:
        has_bounds = classifier is not None and any(each.provable and classifier.model.bounds(each) for each in chosen)
        settings = replace(settings, certify=asked_for_proof or has_bounds)
    if classifier and classifier.target_class is not None and settings.target_class is None and not named:
        own = wrapper.labels[class_index(classifier.target_class, classifier.labels)]
        settings = replace(settings, target_class=own)

    evaluator = Evaluator(wrapper, dataset, settings, processes)
    transferred = None if transfer is None else list(examples.transfer(evaluator, Path(transfer)))
    matrix = results.confusion_matrix(evaluator.targets, evaluator.predictions, len(wrapper.labels))
    warned, flat = _warn(validity.about_answers(matrix, wrapper.labels)), wrapper.has_flat_scores(evaluator.scores)
    if flat and attacks and "hla" not in attacks:
        attacks.append("hla")
        warned += _warn([validity.FLAT_SCORES])

    listed = next((threat for threat in chosen if isinstance(threat, Synonyms)), None)
    known = trained_sets(classifier) if classifier and listed else None
    unseen = None
    wants_held_out = listed and settings.held_out and (attacks or settings.certify)
    if wants_held_out and (other_set := held_out_set([*config.sets, *(known or ())])):
        unseen = Synonyms(replace(config, sets=[other_set]))
    planned = [Threats([threat]) for threat in filter(None, [*chosen, unseen])]
    workload.plan(evaluator, planned + [chosen] * (len(chosen) > 1), attacks, certify_all=asked_for_proof)

    with checkpoints.open_checkpoint(*_checkpoint_of(evaluator, checkpoint, attacks)) as evaluator.checkpoint:
        alone = {threat.name: evaluator.run(Threats([threat]), attacks) for threat in chosen}
        runs = list(alone.values())
        if len(runs) > 1:
            runs.append(evaluator.run(chosen, attacks, runs))
        words = [word for row in evaluator.sample for word in evaluator.words(row)]
        result = Evaluation(
            **vars(runs[-1].robustness),
            **vars(coverage(evaluator.victim, words, listed, known) if listed else SynonymCoverage()),
            clean=results.proportion(evaluator.correct.sum(), len(dataset)),
            sample_clean=results.proportion(evaluator.correct[evaluator.sample].sum(), len(evaluator.sample)),
            texts=len(dataset),
            truncated=sum(wrapper.truncated(dataset.texts)),
            unknown_words=evaluator.victim.unknown_share(words),
            trained_on=_trained_on(classifier, dataset),
            flat_scores=flat,
            sample=len(evaluator.sample),
            seed=settings.seed,
            max_edits=config.max_edits,
            max_queries=evaluator.max_queries,
            target_class=evaluator.target_class,
            certificate=_certificate_scope(evaluator, chosen) if settings.certify else None,
            threats={name: run.robustness for name, run in alone.items()},
            not_covered=sorted(THREATS.keys() - alone),
            classes=results.class_scores(matrix, wrapper.labels, evaluator.targets[evaluator.sample]),
            confusions=results.commonest_confusions(matrix, wrapper.labels),
            transfer=transferred,
        )
        for run in alone.values():
            result.examples += examples.pick_examples(evaluator, run.successes, explained=explain_examples)
        if unseen:
            runs.append(evaluator.run(Threats([unseen]), attacks))
            result.held_out = HeldOut(
                **vars(runs[-1].robustness), **vars(coverage(evaluator.victim, words, unseen, known))
            )
        result.warnings = warned + _warn(validity.about_figures(result, settings.attack_certified))
        result.requirements = [each.check(result) for each in requirements]
        if save is not None and processes.is_main:
            examples.save(evaluator, [each for run in runs for each in run.successes], Path(save))
        processes.all_gather([])  # No process goes on before the file is there.
    return result


def _attack_names(attacks: str | Sequence[str]) -> list[str]:
    meanings = {"all": list(ATTACKS), "none": []} | {name: [name] for name in ATTACKS}
    given = [attacks] if isinstance(attacks, str) else list(attacks)
    for name in set(given) - set(meanings):
        raise RobustembError(f"Unknown attack {name!r}. Use {', '.join(meanings)}.")
    return list(dict.fromkeys(attack for name in given for attack in meanings[name]))


def _prepare_threats(names: list[str], config: ThreatConfig) -> Threats:
    """Return the threats, ready to attack with. If all were asked for, one that cannot load is left out."""
    ready = []
    for threat in Threats.of(names, config):
        try:
            threat.prepare()
            ready.append(threat)
        except RobustembError as error:
            if len(names) < len(THREATS):
                raise
            warn(f"{threat.name} is left out. {error}")
    return Threats(ready)


def _checkpoint_of(evaluator: Evaluator, path: StrPath | None, attacks: list[str]) -> tuple[Path | None, str]:
    """Return the checkpoint's path and the hash of the run. Only a model that can be known again has a default path."""
    if not attacks:
        return None, ""
    settings, model, rank = evaluator.settings, evaluator.wrapper.fingerprint(), evaluator.processes.rank
    budget = DEFAULT_SHARE if settings.budget is None else settings.budget
    rules = budget, evaluator.max_queries, settings.seed, settings.precision.replace("auto", "float32")
    run = digest(_FIRST_RELEASE, model, evaluator.texts, evaluator.targets.tolist(), evaluator.correct.tolist(), rules)
    if path is None and model:
        path = cache_folder() / "evaluations" / f"{run[:32]}.jsonl"
    if path is None:
        return None, run
    return Path(f"{path}.{rank}" if rank else path), run


def _certificate_scope(evaluator: Evaluator, threats: Threats) -> CertificateScope:
    covered = evaluator.provable(threats)
    others, found = [name for name in threats.names if name not in covered.names], evaluator.run(covered, []).robustness
    return CertificateScope(covered.names, others, found.certified, found.proofs)


def _trained_on(classifier: Classifier | None, data: Dataset) -> int | None:
    """Estimate how many of the texts the model was trained on. It is 0 unless that stands out from chance."""
    if not (classifier and (found := classifier.trained_share(data.texts))):
        return None
    estimate, error = found
    return round(estimate * len(data)) if estimate >= _STANDARD_ERRORS * error else 0


def _warn(messages: Iterable[str]) -> list[str]:
    listed = list(messages)
    for message in listed:
        warn(message)
    return listed
