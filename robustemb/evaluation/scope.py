"""Whom an evaluation is against. What the user leaves unsaid is as the model was trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from robustemb import synonyms as synonym_sets
from robustemb._utils.progress import log
from robustemb.attacks import ATTACKS
from robustemb.errors import RobustembError, warn
from robustemb.evaluation.labels import class_index
from robustemb.evaluation.settings import EvaluateSettings
from robustemb.inference import Classifier
from robustemb.inference.predictor import check_certifiable
from robustemb.threats import THREATS, ThreatConfig, Threats
from robustemb.threats.base import DEFAULT_EDITS
from robustemb.threats.combination import DEFAULT_THREATS, threat_names, use_sets


@dataclass(frozen=True)
class Scope:
    threats: Threats
    config: ThreatConfig
    target_class: int | None
    certify: bool

    @classmethod
    def of(
        cls,
        named: list[str],
        synonyms: synonym_sets.SynonymSources | None,
        settings: EvaluateSettings,
        classifier: Classifier | None,
        labels: list[str],
        needs_proof: bool = False,
    ) -> Self:
        trained = classifier.threats if classifier else DEFAULT_THREATS
        sets = synonym_sets.load_all(synonyms)
        names = named or threat_names([*trained, *DEFAULT_THREATS] if sets else trained)
        if use_sets(names):
            sets = sets or (classifier and classifier.synonyms) or synonym_sets.default_sets()[0]
        elif sets:
            raise RobustembError('`synonyms=` is of no use to these threats. Add `threats="synonyms"`.')
        edits = settings.max_edits or (classifier.max_edits if classifier else DEFAULT_EDITS)
        config = ThreatConfig(sets, settings.budget, edits, settings.masked_lm, settings.device)

        target = None if settings.target_class is None else class_index(settings.target_class, labels)
        if target is None and classifier and (own := classifier.target_class) is not None:
            if named:
                log.info(
                    "Attacking every class. `target_class=%r` attacks only the one that it was trained to hold", own
                )
            else:
                target = class_index(own, classifier.labels)
        model = type(classifier.predictor.model) if classifier else None
        if settings.certify:
            check_certifiable(model)
        wanted = needs_proof or named or (classifier and "threats" in classifier.record)
        expected = bool(model and model.has_bounds() and wanted)
        return cls(
            _available(names, config), config, target, expected if settings.certify is None else settings.certify
        )


def _available(names: list[str], config: ThreatConfig) -> Threats:
    """If all were asked for, one that cannot be had does not stop the others."""
    found = []
    for threat in Threats.of(names, config):
        try:
            threat.prepare()
            found.append(threat)
        except RobustembError as error:
            if len(names) < len(THREATS):
                raise
            warn(f"{threat.name} is left out. {error}")
    return Threats(found)


def attack_names(attacks: str | Sequence[str]) -> list[str]:
    meanings = {"all": list(ATTACKS), "none": []} | {name: [name] for name in ATTACKS}
    given = [attacks] if isinstance(attacks, str) else attacks
    for name in set(given) - set(meanings):
        raise RobustembError(f"Unknown attack {name!r}. Use {', '.join(meanings)}.")
    return list(dict.fromkeys(attack for name in given for attack in meanings[name]))
