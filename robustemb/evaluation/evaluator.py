"""Attacks and the certificate, on one model and one data set. Each process takes its share of the texts."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustemb._utils.files import digest
from robustemb._utils.processes import Processes
from robustemb._utils.progress import stage
from robustemb.attacks import ATTACKS
from robustemb.attacks.goal_function import ConstraintViolation
from robustemb.attacks.model_wrappers import ModelWrapper
from robustemb.embeddings import Ints
from robustemb.evaluation.figures import Figure, mean, share
from robustemb.evaluation.journal import Journal, Key
from robustemb.evaluation.outcomes import Match, Outcome, worst
from robustemb.evaluation.results import AttackResult, Proved, Robustness
from robustemb.evaluation.settings import EvaluateSettings
from robustemb.evaluation.trigger_words import TriggerWordFinder
from robustemb.text import Text
from robustemb.threats import Threats, TriggerWords

_EDIT_COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 30, 50, 100, 200, 500, 1000)

Outcomes = dict[int, Outcome]  # by row


class Finding(NamedTuple):
    threats: Threats
    robustness: Robustness
    outcomes: dict[str, Outcomes]  # by attack


def draw_sample(rows: Ints, size: int, seed: int) -> Ints:
    return np.sort(rows[np.random.default_rng(seed).permutation(len(rows))[:size]])


def rows_of(targets: Ints, target_class: int | None) -> Ints:
    return np.arange(len(targets)) if target_class is None else (targets == target_class).nonzero()[0]


class Evaluator:
    def __init__(
        self,
        wrapper: ModelWrapper,
        texts: list[Text],
        targets: Sequence[int],
        target_class: int | None,
        settings: EvaluateSettings,
        processes: Processes,
    ) -> None:
        self.wrapper, self.texts, self.targets = wrapper, texts, np.array(targets)
        self.settings, self.processes, self.journal = settings, processes, Journal()
        self.at_risk = rows_of(self.targets, target_class)
        self.sample = draw_sample(self.at_risk, settings.sample, settings.seed)
        with stage("Predicting"):
            mine = list(processes.my_share(range(len(texts))))
            scores = dict(
                processes.gather(list(zip(mine, wrapper.read(texts[n] for n in mine) if mine else [], strict=True)))
            )
        self.scores = np.array([scores[row] for row in range(len(texts))])
        self.correct = self.scores.argmax(axis=1) == self.targets
        self._proofs: dict[str, tuple[NDArray[np.bool_], Proved]] = {}

    def against(self, threats: Threats, attacks: Sequence[str], alone: Sequence[Finding] = ()) -> Finding:
        """What the threats do together. A text that one of them broke `alone` needs no second attack."""
        certified, proved = self.prove(threats)
        outcomes = {
            attack: self._attack(attack, threats, certified, [each.outcomes[attack] for each in alone])
            for attack in attacks
        }
        figures = {attack: self._figures(each, threats) for attack, each in outcomes.items()}
        worst_case = self._figures(_worst_of(list(outcomes.values())), threats) if attacks[1:] else None
        allows = "; and ".join(threat.allows for threat in threats)
        return Finding(threats, Robustness(allows, proved, figures, worst_case), outcomes)

    def prove(self, threats: Threats) -> tuple[NDArray[np.bool_], Proved]:
        """Which texts are certified. None is, unless the certificate covers every one of the threats."""
        predictor, certified = self.wrapper.predictor, np.zeros(len(self.texts), bool)
        if not (self.settings.certify and predictor and threats and all(map(predictor.proves, threats))):
            return certified, Proved(Figure())
        if (key := _key_of(threats)) not in self._proofs:
            mine = list(self.processes.my_share(self.at_risk[self.correct[self.at_risk]].tolist()))
            with stage(f"Certifying against {_title(threats)}"):
                asked = [self.texts[row] for row in mine], self.targets[mine].tolist(), threats
                found = predictor.radii(*asked) if threats.free_edits else predictor.certifies(*asked) - 1
            radii = np.full(len(self.texts), -1)
            for row, radius in self.processes.gather(list(zip(mine, found.tolist(), strict=True))):
                radii[row] = radius
            certified, counts = radii >= threats.free_edits, _counts_up_to(max(10, threats.free_edits))
            by_edits = {n: float((radii[self.at_risk] >= n).mean()) for n in counts} if threats.free_edits else None
            overall = share(int(certified.sum()), len(self.at_risk))
            self._proofs[key] = certified, Proved(overall, self._by_class(certified, self.at_risk), by_edits)
        return self._proofs[key]

    def truncated(self) -> int:
        """How many texts have more tokens than the model reads."""
        long = (text for text in self.texts if len("".join(text)) > self.wrapper.preprocessor.max_tokens // 2)
        return sum(self.wrapper.attacked_text(text).tokens.truncated for text in long)

    @cached_property
    def _lures(self) -> TriggerWordFinder:
        return TriggerWordFinder(self.wrapper, self.texts, self.targets, self.scores)

    def _attack(self, attack: str, threats: Threats, certified: NDArray[np.bool_], alone: list[Outcomes]) -> Outcomes:
        outcomes = _worst_of(alone) if alone else {row: Outcome() for row in self.sample.tolist() if self.correct[row]}
        spared = certified & (not self.settings.attack_certified)
        mine = list(self.processes.my_share(row for row, each in outcomes.items() if not each.won and not spared[row]))
        name, found = _key_of(threats), []
        with stage(f"Attacking by {attack} with {_title(threats)}", len(mine)) as advance:
            for row in mine:
                if (key := (name, attack, row)) not in self.journal.outcomes:
                    self.journal.add(key, self._play(key, threats))
                found.append((row, self.journal.outcomes[key]))
                advance(1)
        for row, outcome in self.processes.gather(found):
            outcomes[row] = worst([outcomes[row], outcome])
        for row in (row for row, outcome in outcomes.items() if outcome.won and certified[row]):
            raise ConstraintViolation(f"{attack} broke text {row}, which was certified. Please report this as a bug.")
        return outcomes

    def _play(self, key: Key, threats: Threats) -> Outcome:
        _, attack, row = key
        trigger_words = self._lures(row) if any(threat.uses_trigger_words for threat in threats) else TriggerWords()
        rules = self.settings.max_queries, (self.settings.seed, row)
        match = Match(self.wrapper, self.texts[row], int(self.targets[row]), trigger_words, *rules)
        if (choice := self.journal.choices.get(key)) is not None:
            with suppress(ConstraintViolation):  # it was made under older rules
                if (outcome := match.play(lambda _: np.array(choice), threats)).won:
                    return outcome
        return match.play(ATTACKS[attack], threats)

    def _figures(self, outcomes: Outcomes, threats: Threats) -> AttackResult:
        edits = {row: each.count for row, each in outcomes.items() if each.won}
        held = self.correct & ~np.isin(np.arange(len(self.texts)), list(edits))
        words = {row: max(1, len(self.wrapper.attacked_text(self.texts[row]).words)) for row in edits}
        counts = np.array(list(edits.values()))
        return AttackResult(
            accuracy=share(len(outcomes) - len(edits), len(self.sample)),
            success_rate=share(len(edits), len(outcomes)),
            changed=mean([count / words[row] for row, count in edits.items()]),
            queries=mean([each.queries for each in outcomes.values()]),
            out_of_queries=sum(each.out_of_queries for each in outcomes.values()),
            by_edits={
                n: (len(outcomes) - int((counts <= n).sum())) / len(self.sample)
                for n in _counts_up_to(max([threats.free_edits or 10, *edits.values()]))
            },
            by_class=self._by_class(held, self.sample),
        )

    def _by_class(self, hits: NDArray[np.bool_], rows: Ints) -> dict[str, float]:
        classes = self.targets[rows]
        return {self.wrapper.labels[n]: float(hits[rows[classes == n]].mean()) for n in np.unique(classes)}


def _worst_of(several: list[Outcomes]) -> Outcomes:
    return {row: worst([each[row] for each in several]) for row in several[0]}


def _counts_up_to(most: int) -> list[int]:
    return [*(n for n in _EDIT_COUNTS if n < most), most]


def _key_of(threats: Threats) -> str:
    return digest([part for threat in threats for part in threat.identity()])[:16]


def _title(threats: Threats) -> str:
    return " + ".join(threat.title for threat in threats)
