"""Runs the attacks and the certificate on one model and one data set. Each process takes its share of the texts."""

import time
from collections import Counter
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
from robustemb.attacks.goal_function import Attack, ConstraintViolation, GoalFunction
from robustemb.attacks.scorers import EditSpace, Target
from robustemb.embeddings import Ints
from robustemb.evaluation.checkpoint import Checkpoint, Key, Outcome
from robustemb.evaluation.metrics import mean, share
from robustemb.evaluation.results import AttackResult, ProofCounts, Robustness
from robustemb.evaluation.settings import EvaluateSettings
from robustemb.evaluation.trigger_words import TriggerWordFinder
from robustemb.inference.certification import provable, prove
from robustemb.inference.wrappers import ModelWrapper
from robustemb.text import Text, body_of, differences
from robustemb.threats import Threats, TriggerWords

_EDIT_COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 30, 50, 100, 200, 500, 1000)
_TEXTS_PER_STEP = 256  # of a progress bar

Outcomes = dict[int, Outcome]  # by row


class ThreatRun(NamedTuple):
    """The figures against some threats, and each attack's outcomes behind them."""

    threats: Threats
    robustness: Robustness
    outcomes: dict[str, Outcomes]


def shuffled(rows: Ints, seed: int) -> Ints:
    """Return the rows in the order in which samples are drawn, so that a larger sample holds a smaller one."""
    return rows[np.random.default_rng(seed).permutation(len(rows))]


class Evaluator:
    """Predicts every text when it is made, and then measures against one set of threats after another.

    Attributes:
        at_risk: The rows that may be attacked, in the order in which they are drawn.
        sample: The rows that are attacked.
        to_certify: The rows that the certificate is tried on.
    """

    def __init__(
        self,
        wrapper: ModelWrapper,
        texts: list[Text],
        targets: Sequence[int],
        target_class: int | None,
        settings: EvaluateSettings,
        processes: Processes,
    ) -> None:
        self.wrapper, self.target, self.texts, self.targets = wrapper, Target.of(wrapper), texts, np.array(targets)
        self.settings, self.processes, self.checkpoint = settings, processes, Checkpoint()
        rows = np.arange(len(texts))
        self.at_risk = shuffled(rows if target_class is None else rows[self.targets == target_class], settings.seed)
        self.sample = self.to_certify = self.at_risk
        self.max_queries = settings.max_queries

        mine, answered = list(processes.my_share(np.array_split(rows, 1 + len(rows) // _TEXTS_PER_STEP))), []
        start = time.perf_counter()
        with stage("Predicting", len(mine)) as advance:
            for part in mine:
                answered.append((part, wrapper.answer(texts[row] for row in part)))
                advance(1)
        self.predict_seconds = (time.perf_counter() - start) * processes.size
        self.scores, self.predictions = np.empty((len(texts), len(wrapper.labels))), np.empty_like(self.targets)
        for part, answers in processes.gather(answered):
            self.scores[part], self.predictions[part] = answers
        self.correct = self.predictions == self.targets
        self._proofs: dict[str, dict[int, tuple[str, int | None]]] = {}

    def run(self, threats: Threats, attacks: Sequence[str], alone: Sequence[ThreatRun] = ()) -> ThreatRun:
        """Measure what the threats do together. A text that one of them broke `alone` needs no second attack."""
        shares = {threat.share for threat in threats if not (threat.free_edits or threat.adds_text)}
        robustness = Robustness("; and ".join(threat.allows for threat in threats), None)
        if len(shares) == 1:
            robustness.budget = shares.pop()
        proved = np.zeros(len(self.texts), bool)
        if self.settings.certify and threats and len(self.provable(threats)) == len(threats):
            proved = self._certify(threats, robustness)
        outcomes = {
            name: self._attack(name, threats, proved, [run.outcomes[name] for run in alone]) for name in attacks
        }
        robustness.attacks = {name: self._attack_result(each, threats) for name, each in outcomes.items()}
        if len(attacks) > 1:
            robustness.worst_case = self._attack_result(_worst_by_row(list(outcomes.values())), threats)
        return ThreatRun(threats, robustness, outcomes)

    def provable(self, threats: Threats) -> Threats:
        return provable(self.wrapper, threats)

    def words(self, row: int) -> list[str]:
        """Return the words of a text that may be edited, in lower case."""
        return [word.lower for word in self.target.attacked_text(self.texts[row]).words]

    @cached_property
    def trigger_words(self) -> TriggerWordFinder:
        return TriggerWordFinder(self.wrapper, self.texts, self.targets, self.scores)

    def _certify(self, threats: Threats, robustness: Robustness) -> NDArray[np.bool_]:
        """Fill in the certified figures, and return which texts are proved."""
        if (key := _key_of(threats)) not in self._proofs:
            mine, found = list(self.processes.my_share(self.to_certify[self.correct[self.to_certify]].tolist())), []
            with stage(f"Certifying against {_title(threats)}", len(mine)) as advance:
                for start in range(0, len(mine), _TEXTS_PER_STEP):
                    rows = mine[start : start + _TEXTS_PER_STEP]
                    proofs = prove(self.wrapper, [self.texts[row] for row in rows], threats)
                    found += [(row, (each.status, each.radius)) for row, each in zip(rows, proofs, strict=True)]
                    advance(len(rows))
            self._proofs[key] = dict(self.processes.gather(found))
        proofs_by_row, total = self._proofs[key], len(self.to_certify)
        counts = Counter(status for status, _ in proofs_by_row.values())
        proved = np.zeros(len(self.texts), bool)
        proved[[row for row, (status, _) in proofs_by_row.items() if status == "proved"]] = True
        robustness.certified = share(counts["proved"], total)
        robustness.proofs = ProofCounts(
            total, counts["proved"], counts["broken"], counts["undecided"], total - len(proofs_by_row)
        )
        robustness.certified_by_class = self._by_class(proved, self.to_certify)
        if threats.free_edits:
            radii = np.array([radius or 0 for _, radius in proofs_by_row.values()])
            edit_counts = _counts_up_to(max(10, threats.free_edits))
            robustness.certified_by_edits = {n: int((radii >= n).sum()) / total for n in edit_counts}
        return proved

    def _attack(self, attack: str, threats: Threats, proved: NDArray[np.bool_], alone: list[Outcomes]) -> Outcomes:
        outcomes = {row: Outcome() for row in self.sample.tolist() if self.correct[row]}
        if alone:
            outcomes = _worst_by_row(alone)
        spared = proved & (not self.settings.attack_certified)
        mine = list(self.processes.my_share(row for row, each in outcomes.items() if not (each.won or spared[row])))
        threats_key, found = _key_of(threats), []
        with stage(f"Attacking by {attack} with {_title(threats)}", len(mine)) as advance:
            for row in mine:
                if (key := (threats_key, attack, row)) not in self.checkpoint.outcomes:
                    self.checkpoint.add(key, self._resume_or_search(key, threats))
                found.append((row, self.checkpoint.outcomes[key]))
                advance(1)
        for row, outcome in self.processes.gather(found):
            outcomes[row] = _worst([outcomes[row], outcome])
        for row in (row for row, outcome in outcomes.items() if outcome.won and proved[row]):
            raise ConstraintViolation(f"{attack} broke text {row}, which was certified. Please report this as a bug.")
        return outcomes

    def _resume_or_search(self, key: Key, threats: Threats) -> Outcome:
        _, attack, row = key
        if choice := self.checkpoint.choices.get(key):
            with suppress(ConstraintViolation):  # It was made under older rules.
                if (outcome := self._search(lambda _: np.array(choice), threats, row)).won:
                    return outcome
        return self._search(ATTACKS[attack], threats, row)

    def _search(self, attack: Attack, threats: Threats, row: int) -> Outcome:
        """Attack one text. Each threat goes on from the most harmful text that was found with the one before."""
        text, queries, count, trigger_words = self.texts[row], 0, 0, TriggerWords()
        if any(threat.uses_trigger_words for threat in threats):
            trigger_words = self.trigger_words(row)
        for threat in threats:
            space = EditSpace.of(self.target.attacked_text(text, trigger_words), threat)
            left = self.max_queries and self.max_queries - queries
            result = GoalFunction(self.target, space, self.targets[row], left, (self.settings.seed, row)).run(attack)
            edits, text = space.edits(result.choice), space.render(result.choice)
            queries, count = queries + result.queries, count + len(edits)
            if result.out_of_queries:
                return Outcome(queries, out_of_queries=True)
            if result.flipped_to is not None:
                if space.attacked_text.text != self.texts[row]:
                    edits = differences(body_of(self.texts[row]), body_of(text))
                return Outcome(queries, False, result.flipped_to, count, edits)
        return Outcome(queries)

    def _attack_result(self, outcomes: Outcomes, threats: Threats) -> AttackResult:
        edits = {row: each.count for row, each in outcomes.items() if each.won}
        held = self.correct & ~np.isin(np.arange(len(self.texts)), list(edits))
        counts = np.array(list(edits.values()))
        return AttackResult(
            accuracy=share(len(outcomes) - len(edits), len(self.sample)),
            success_rate=share(len(edits), len(outcomes)),
            changed=mean([count / max(1, len(self.words(row))) for row, count in edits.items()]),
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


def _worst(outcomes: Sequence[Outcome]) -> Outcome:
    """Of several attacks on one text, return the success with the fewest edits, at the cost of them all."""
    ran_out = Outcome(out_of_queries=any(each.out_of_queries for each in outcomes))
    best = min((each for each in outcomes if each.won), key=lambda each: each.count, default=ran_out)
    return best._replace(queries=sum(each.queries for each in outcomes))


def _worst_by_row(several: list[Outcomes]) -> Outcomes:
    return {row: _worst([each[row] for each in several]) for row in several[0]}


def _counts_up_to(most: int) -> list[int]:
    return [*(n for n in _EDIT_COUNTS if n < most), most]


def _key_of(threats: Threats) -> str:
    return digest([part for threat in threats for part in threat.identity()])[:16]


def _title(threats: Threats) -> str:
    return " + ".join(threat.title for threat in threats)
