"""Everything that an evaluation measures, in the order in which it does."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from robustemb.attacks.registry import SEES_ONLY_LABELS
from robustemb.errors import warn
from robustemb.evaluation import cautions, classes, examples, sets
from robustemb.evaluation.evaluator import Evaluator, Finding
from robustemb.evaluation.figures import share
from robustemb.evaluation.results import Certificate, ClassResult, Evaluation, HeldOut, Robustness, SetCoverage
from robustemb.evaluation.scope import Scope
from robustemb.inference import Classifier
from robustemb.threats import THREATS, Synonyms, Threats
from robustemb.threats.base import DEFAULT_SHARE


def examine(
    examination: Evaluator, scope: Scope, attacks: list[str], classifier: Classifier | None
) -> tuple[Evaluation, list[Finding]]:
    """The result, and the findings that hold its adversarial texts."""
    wrapper, settings, threats = examination.wrapper, examination.settings, scope.threats
    matrix = classes.confusion_matrix(examination.targets, examination.scores.argmax(axis=1), len(wrapper.labels))
    flat = wrapper.is_flat(examination.scores)
    if adds_attack := bool(flat and attacks and SEES_ONLY_LABELS not in attacks):
        attacks = [*attacks, SEES_ONLY_LABELS]
    warnings = _warned(cautions.about_answers(matrix, wrapper.labels, adds_attack))

    alone = [examination.against(Threats([threat]), attacks) for threat in threats]
    together = examination.against(threats, attacks, alone) if alone[1:] else alone[0]
    findings, coverage, held_out = [*alone, together] if alone[1:] else alone, SetCoverage([]), None
    for listed in (threat for threat in threats if isinstance(threat, Synonyms)):
        known = sets.trained_on(classifier) if classifier else None
        coverage = sets.coverage(examination, listed, known)
        wanted = settings.held_out and (attacks or settings.certify)
        if wanted and (other := sets.held_out([*scope.config.sets, *(known or ())])):
            unseen = Synonyms(replace(scope.config, sets=[other]))
            findings = [*findings, examination.against(Threats([unseen]), attacks)]
            held_out = HeldOut(sets.coverage(examination, unseen, known), findings[-1].robustness)

    drawn = Counter(examination.targets[examination.sample].tolist())
    result = Evaluation(
        clean=share(int(examination.correct.sum()), len(examination.texts)),
        sample_clean=share(int(examination.correct[examination.sample].sum()), len(examination.sample)),
        texts=len(examination.texts),
        truncated=examination.truncated(),
        unknown_words=cautions.unknown_words(examination),
        trained_on=cautions.repeats(classifier, examination.texts),
        flat_scores=flat,
        sample=len(examination.sample),
        seed=settings.seed,
        budget=DEFAULT_SHARE if settings.budget is None else settings.budget,
        max_edits=scope.config.max_edits,
        max_queries=settings.max_queries,
        target_class=None if scope.target_class is None else wrapper.labels[scope.target_class],
        coverage=coverage,
        together=together.robustness,
        certificate=_certificate(examination, threats),
        threats={name: each.robustness for name, each in zip(threats.names, alone, strict=True)},
        not_covered=sorted(THREATS.keys() - set(threats.names)),
        classes={
            label: _class_result(label, scores, drawn[n], together.robustness)
            for n, (label, scores) in enumerate(classes.by_class(matrix, wrapper.labels).items())
        },
        confusions=classes.commonest_confusions(matrix, wrapper.labels),
        held_out=held_out,
        transfer=None,
        examples=examples.shown(examination, alone),
    )
    warnings += _warned(cautions.about_figures(result, settings.attack_certified))
    return replace(result, warnings=warnings), findings


def _warned(messages: Iterable[str]) -> list[str]:
    for message in (listed := list(messages)):
        warn(message)
    return listed


def _certificate(examination: Evaluator, threats: Threats) -> Certificate | None:
    if not (examination.settings.certify and examination.wrapper.predictor):
        return None
    covered = examination.wrapper.predictor.provable(threats)
    others = [name for name in threats.names if name not in covered.names]
    return Certificate(covered.names, others, examination.prove(covered)[1])


def _class_result(label: str, scores: classes.ClassScores, drawn: int, robustness: Robustness) -> ClassResult:
    attack = robustness.worst_case or next(iter(robustness.attacks.values()), None)
    certified = robustness.proved.certified_by_class or {}
    return ClassResult(scores, certified.get(label), drawn, attack.by_class.get(label) if attack else None)
