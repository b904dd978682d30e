"""Measures clean accuracy, accuracy under attack and certified accuracy, and gathers them in one typed result."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from robustemb._utils.devices import resolve_device
from robustemb._utils.distributed import ProcessGroup
from robustemb._utils.downloads import cache_folder
from robustemb._utils.files import StrPath, digest
from robustemb._utils.progress import log
from robustemb.attacks import ATTACKS
from robustemb.data import DataSource, as_dataset
from robustemb.errors import RobustembError, warn
from robustemb.evaluation import examples, results, validity, workload
from robustemb.evaluation.checkpoint import open_checkpoint
from robustemb.evaluation.evaluator import AdversarialText, Evaluator
from robustemb.evaluation.results import CertificateScope, Evaluation, HeldOut
from robustemb.evaluation.settings import DEFAULT_ATTACK, EvaluateSettings
from robustemb.inference.any_model import ModelSource, open_model
from robustemb.inference.certification import choose_threats, provable_threats
from robustemb.synonyms import SynonymSources
from robustemb.threats import THREATS, Threats
from robustemb.threats.base import DEFAULT_SHARE, ThreatNames, check_sets_are_used, threat_names

_FIRST_RELEASE = "0.1.0"  # It is part of every stored hash of a run, so it must not follow the package's version.


def measure(
    model: ModelSource,
    data: DataSource,
    *,
    attacks: str | Sequence[str] = DEFAULT_ATTACK,
    threats: ThreatNames = None,
    synonyms: SynonymSources | None = None,
    labels: Sequence[object] | None = None,
    save: StrPath | None = None,
    transfer: StrPath | None = None,
    checkpoint: StrPath | None = None,
    distributed: bool = False,
    explain_examples: bool = False,
    **options: Any,
) -> Evaluation:
    """Measure a classifier. `robustemb.evaluate` describes the arguments, and checks the outputs beforehand."""
    settings = EvaluateSettings.of(options)
    attacks = _attack_names(attacks)
    evaluator = _open_evaluator(model, data, labels, threat_names(threats), synonyms, settings, distributed)
    transfers = None if transfer is None else list(examples.transfer(evaluator, Path(transfer)))

    warnings = _warn(validity.answer_warnings(evaluator.confusion_matrix, evaluator.wrapper.labels))
    if evaluator.has_flat_scores and attacks and "hla" not in attacks:
        attacks.append("hla")
        warnings += _warn([validity.FLAT_SCORES])
    synonym_check = validity.SynonymCheck(evaluator, hold_out=bool(attacks or evaluator.settings.certify))
    workload.plan(evaluator, attacks, synonym_check.held_out, certify_all=bool(settings.certify))

    with open_checkpoint(*_checkpoint_of(evaluator, checkpoint, attacks)) as evaluator.checkpoint:
        result, successes = _run_threats(evaluator, attacks, synonym_check, explain_examples)
        result.transfer = transfers
        result.warnings = warnings + _warn(validity.figure_warnings(result, settings.attack_certified))
        if save is not None and evaluator.processes.is_main:
            examples.save(evaluator, successes, Path(save))
        evaluator.processes.all_gather([])  # No process goes on before the file is there.
    return result


def _open_evaluator(
    model: ModelSource,
    data: DataSource,
    labels: Sequence[object] | None,
    names: list[str],
    synonyms: SynonymSources | None,
    settings: EvaluateSettings,
    distributed: bool,
) -> Evaluator:
    """Load the data, the model and the threats of these names. What the user left unsaid is taken from the model."""
    device = resolve_device(settings.device)
    processes = ProcessGroup.initialize(device, distributed=distributed)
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
    threats = choose_threats(
        wrapper, names, synonyms, settings.max_edits, share=settings.budget, masked_lm=settings.masked_lm, device=device
    )
    check_sets_are_used(threats.names, threats[0].config.sets)
    threats = _prepare_threats(threats)
    if settings.certify is None and wrapper.model:
        has_bounds = any(threat.provable and wrapper.model.bounds(threat) for threat in threats)
        settings = replace(settings, certify=has_bounds)
    if settings.target_class is None and not names:
        settings = replace(settings, target_class=wrapper.target_class)
    return Evaluator(wrapper, dataset, threats, settings, processes)


def _run_threats(
    evaluator: Evaluator, attacks: list[str], synonym_check: validity.SynonymCheck, explain_examples: bool
) -> tuple[Evaluation, list[AdversarialText]]:
    """Run each threat alone, then all together, then the held-out synonyms. Return the figures and the broken texts."""
    alone = {threat.name: evaluator.run(Threats([threat]), attacks) for threat in evaluator.threats}
    runs = list(alone.values())
    if len(runs) > 1:
        runs.append(evaluator.run(evaluator.threats, attacks, runs))
    wrapper, sample = evaluator.wrapper, evaluator.sample
    result = Evaluation(
        **vars(runs[-1].robustness),
        **synonym_check.coverage(synonym_check.threat),
        clean=results.proportion(evaluator.correct.sum(), len(evaluator.texts)),
        sample_clean=results.proportion(evaluator.correct[sample].sum(), len(sample)),
        texts=len(evaluator.texts),
        truncated=sum(wrapper.truncated(evaluator.texts)),
        unknown_words=evaluator.victim.unknown_share(evaluator.sample_words),
        trained_on=validity.count_trained_on(wrapper, evaluator.texts),
        flat_scores=evaluator.has_flat_scores,
        sample=len(sample),
        seed=evaluator.settings.seed,
        max_edits=evaluator.threats[0].config.max_edits,
        max_queries=evaluator.max_queries,
        target_class=evaluator.target_class,
        certificate=_certificate_scope(evaluator),
        threats={name: run.robustness for name, run in alone.items()},
        not_covered=sorted(THREATS.keys() - alone),
        classes=results.class_scores(evaluator.confusion_matrix, wrapper.labels, evaluator.targets[sample]),
        confusions=results.commonest_confusions(evaluator.confusion_matrix, wrapper.labels),
    )
    for run in alone.values():
        result.examples += examples.pick_examples(evaluator, run.successes, explained=explain_examples)
    if held_out := synonym_check.held_out:
        runs.append(evaluator.run(Threats([held_out]), attacks))
        result.held_out = HeldOut(**vars(runs[-1].robustness), **synonym_check.coverage(held_out))
    return result, [success for run in runs for success in run.successes]


def _attack_names(attacks: str | Sequence[str]) -> list[str]:
    """Return the attacks that the user names, each once, with `all` and `none` spelled out."""
    meanings = {"all": list(ATTACKS), "none": []} | {name: [name] for name in ATTACKS}
    names = []
    for name in [attacks] if isinstance(attacks, str) else attacks:
        if name not in meanings:
            raise RobustembError(f"Unknown attack {name!r}. Use {', '.join(meanings)}.")
        names += meanings[name]
    return list(dict.fromkeys(names))


def _prepare_threats(threats: Threats) -> Threats:
    """Return the threats, ready to attack with. If all were asked for, one that cannot load is left out."""
    ready = []
    for threat in threats:
        try:
            threat.prepare()
            ready.append(threat)
        except RobustembError as error:
            if len(threats) < len(THREATS):
                raise
            warn(f"{threat.name} is left out. {error}")
    return Threats(ready)


def _checkpoint_of(evaluator: Evaluator, path: StrPath | None, attacks: list[str]) -> tuple[Path | None, str]:
    """Return the checkpoint's path and the hash of the run. Only a model with a fingerprint has a default path."""
    if not attacks:
        return None, ""
    settings = evaluator.settings
    model = evaluator.wrapper.fingerprint()
    budget = DEFAULT_SHARE if settings.budget is None else settings.budget
    rules = budget, evaluator.max_queries, settings.seed, settings.precision.replace("auto", "float32")
    run = digest(_FIRST_RELEASE, model, evaluator.texts, evaluator.targets.tolist(), evaluator.correct.tolist(), rules)
    if path is None and model:
        path = cache_folder() / "evaluations" / f"{run[:32]}.jsonl"
    if path is None:
        return None, run
    rank = evaluator.processes.rank
    return Path(f"{path}.{rank}" if rank else path), run


def _certificate_scope(evaluator: Evaluator) -> CertificateScope | None:
    """Return which of the threats a certificate covers, and what it proves against those alone."""
    if not evaluator.settings.certify:
        return None
    covered = provable_threats(evaluator.wrapper, evaluator.threats)
    not_covered = [name for name in evaluator.threats.names if name not in covered.names]
    robustness = evaluator.run(covered, []).robustness
    return CertificateScope(covered.names, not_covered, robustness.certified, robustness.proofs)


def _warn(messages: Iterable[str]) -> list[str]:
    """Give each message as a warning now, and return them for the result."""
    messages = list(messages)
    for message in messages:
        warn(message)
    return messages
