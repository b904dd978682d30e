"""Runs the attacks and the certificate on one model and one data set. Each process takes its share of the texts."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from robustemb._utils.distributed import ProcessGroup
from robustemb._utils.files import digest
from robustemb._utils.progress import progress_stage
from robustemb.attacks import ATTACKS
from robustemb.attacks.edit_space import EditSpace
from robustemb.attacks.goal_function import Attack, ConstraintViolation, GoalFunction
from robustemb.attacks.scorers import Victim
from robustemb.data import Dataset
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError
from robustemb.evaluation.checkpoint import AttackOutcome, Checkpoint
from robustemb.evaluation.results import AttackResult, ProofCounts, Robustness, mean, proportion
from robustemb.evaluation.settings import EvaluateSettings
from robustemb.inference.certification import Certificate, provable, prove
from robustemb.inference.labels import class_index
from robustemb.inference.wrappers import ModelWrapper
from robustemb.text import Text, body_of, differences
from robustemb.threats import Threat, Threats, TriggerWords

_EDIT_COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 30, 50, 100, 200, 500, 1000)
_TEXTS_PER_STEP = 256  # of a progress bar

T = TypeVar("T")
AttackOutcomes = dict[int, AttackOutcome]  # by row


class AdversarialText(NamedTuple):
    """A text that an attack broke."""

    threats: Threats
    attack: str
    row: int
    outcome: AttackOutcome


class ThreatRun(NamedTuple):
    """The figures against some threats, and each attack's outcomes behind them."""

    robustness: Robustness
    outcomes: dict[str, AttackOutcomes]
    successes: list[AdversarialText]


def shuffled(rows: Ints, seed: int) -> Ints:
    """Return the rows in the order in which samples are drawn, so that a larger sample holds a smaller one."""
    return np.random.default_rng(seed).permutation(rows)


class Evaluator:
    """Predicts every text when it is made, and then measures against one set of threats after another.

    Attributes:
        at_risk: The rows that may be attacked, in the order in which they are drawn.
        sample: The rows that are attacked.
        to_certify: The rows that the certificate is tried on.
    """

    def __init__(
        self, wrapper: ModelWrapper, data: Dataset, settings: EvaluateSettings, processes: ProcessGroup
    ) -> None:
        self.wrapper, self.settings, self.processes = wrapper, settings, processes
        self.victim, self.texts, self.targets = Victim.of(wrapper), data.texts, np.array(data.targets(wrapper.labels))
        rows, self.target_class = np.arange(len(data)), None
        if settings.target_class is not None:
            index = class_index(settings.target_class, wrapper.labels)
            rows, self.target_class = rows[self.targets == index], wrapper.labels[index]
            if not len(rows):
                raise RobustembError(f"No text of the data has the target class, {self.target_class!r}.")
        self.attackable = self.sample = self.to_certify = shuffled(rows, settings.seed)
        self.max_queries, self.checkpoint = settings.max_queries, Checkpoint()
        self._proofs: dict[str, dict[int, Certificate]] = {}

        start = time.perf_counter()
        answers = self._map(
            "Predicting", range(len(data)), lambda rows: zip(*wrapper.answer(self._texts(rows)), strict=True)
        )
        self.predict_seconds = (time.perf_counter() - start) * processes.size
        self.scores, self.predictions = map(np.array, zip(*answers.values(), strict=True))
        self.correct = self.predictions == self.targets

    def run(self, threats: Threats, attacks: Sequence[str], alone: Sequence[ThreatRun] = ()) -> ThreatRun:
        """Measure what the threats do together. A text that one of them broke `alone` needs no second attack."""
        shares = {threat.share for threat in threats if not (threat.free_edits or threat.adds_text)}
        robustness = Robustness(
            allows="; and ".join(threat.allows for threat in threats), budget=shares.pop() if len(shares) == 1 else None
        )
        proved = set()
        if self.settings.certify and 0 < len(threats) == len(self.provable(threats)):
            proved = self._certify(threats, robustness)
        outcomes = {name: self._attack(name, threats, proved, alone) for name in attacks}
        robustness.attacks = {name: self._attack_result(each, threats) for name, each in outcomes.items()}
        if len(attacks) > 1:
            robustness.worst_case = self._attack_result(_worst(list(outcomes.values())), threats)
        successes = [
            AdversarialText(threats, name, row, each)
            for name in attacks
            for row, each in outcomes[name].items()
            if each.won
        ]
        for _, name, row, _ in successes:
            if row in proved:
                raise ConstraintViolation(f"{name} broke text {row}, which was certified. Please report this as a bug.")
        return ThreatRun(robustness, outcomes, successes)

    def provable(self, threats: Threats) -> Threats:
        """Return those of the threats that this model can be certified against."""
        return provable(self.wrapper, threats)

    def words(self, row: int) -> list[str]:
        """Return the words of a text that may be edited, in lower case."""
        return [word.lower for word in self.victim.attacked_text(self.texts[row]).words]

    def edit_space(self, text: Text, threat: Threat, row: int) -> EditSpace:
        """Return what a threat may do to a text, which is the one in this row or a version of it."""
        attacked_text = self.victim.attacked_text(text)
        if threat.uses_trigger_words:
            attacked_text = replace(attacked_text, trigger_words=self._trigger_words(row))
        return EditSpace.of(attacked_text, threat)

    @cached_property
    def _trigger_words(self) -> Callable[[int], TriggerWords]:
        from robustemb.evaluation.trigger_words import TriggerWordFinder  # It needs scikit-learn, which loads slowly.

        return TriggerWordFinder(self.wrapper, self.texts, self.targets, self.scores)

    def _texts(self, rows: list[int]) -> list[Text]:
        return [self.texts[row] for row in rows]

    def _map(
        self, title: str, rows: Iterable[int], work: Callable[[list[int]], Iterable[T]], step: int = _TEXTS_PER_STEP
    ) -> dict[int, T]:
        """Return a result for each row. The processes share the rows, and `work` gets `step` of them at a time."""
        mine, found = list(self.processes.shard(rows)), list[tuple[int, T]]()
        with progress_stage(title, len(mine)) as advance:
            for start in range(0, len(mine), step):
                part = mine[start : start + step]
                found += zip(part, work(part), strict=True)
                advance(len(part))
        return dict(sorted(self.processes.all_gather(found)))

    def _certify(self, threats: Threats, robustness: Robustness) -> set[int]:
        """Fill in the certified figures, and return the rows that are proved."""
        if (key := _key_of(threats)) not in self._proofs:
            self._proofs[key] = self._map(
                f"Certifying against {_title(threats)}",
                self.to_certify[self.correct[self.to_certify]].tolist(),
                lambda rows: prove(self.wrapper, self._texts(rows), threats),
            )
        proofs, total = self._proofs[key], len(self.to_certify)
        proved = {row for row, proof in proofs.items() if proof.certified}
        counts = Counter[str](proof.status for proof in proofs.values())
        robustness.certified = proportion(len(proved), total)
        robustness.proofs = ProofCounts(total, **counts, misclassified=total - len(proofs))
        robustness.certified_by_class = self._by_class(proved, self.to_certify)
        if threats.free_edits:
            radii = [proof.radius or 0 for proof in proofs.values()]
            robustness.certified_by_edits = {
                n: sum(radius >= n for radius in radii) / total for n in _counts_up_to(max(10, threats.free_edits))
            }
        return proved

    def _attack(self, attack: str, threats: Threats, proved: set[int], alone: Sequence[ThreatRun]) -> AttackOutcomes:
        earlier = [run.outcomes[attack] for run in alone]
        outcomes = {row: AttackOutcome() for row in self.sample.tolist() if self.correct[row]}
        spared = set() if self.settings.attack_certified else proved
        rows = [row for row, each in _worst([outcomes, *earlier]).items() if not (each.won or row in spared)]
        title, key = f"Attacking by {attack} with {_title(threats)}", _key_of(threats)
        outcomes |= self._map(title, rows, lambda part: [self._outcome((key, attack, part[0]), threats)], step=1)
        return _worst([*earlier, outcomes])

    def _outcome(self, key: tuple[str, str, int], threats: Threats) -> AttackOutcome:
        """Return what the checkpoint holds of one attack on one text, or else run that attack."""
        _, attack, row = key
        if key not in self.checkpoint.outcomes:
            outcome = AttackOutcome()
            if choice := self.checkpoint.choices.get(key):
                with suppress(ConstraintViolation):  # It was made under older rules.
                    outcome = self._search(lambda _: np.array(choice), threats, row)
            self.checkpoint.add(key, outcome if outcome.won else self._search(ATTACKS[attack], threats, row))
        return self.checkpoint.outcomes[key]

    def _search(self, attack: Attack, threats: Threats, row: int) -> AttackOutcome:
        """Attack one text. Each threat goes on from the most harmful text that was found with the one before."""
        text, queries, count = self.texts[row], 0, 0
        for threat in threats:
            space, left = self.edit_space(text, threat, row), self.max_queries and self.max_queries - queries
            result = GoalFunction(self.victim, space, self.targets[row], left, (self.settings.seed, row)).run(attack)
            edits, text = space.edits(result.choice), space.render(result.choice)
            queries, count = queries + result.queries, count + len(edits)
            if result.out_of_queries:
                return AttackOutcome(queries, out_of_queries=True)
            if result.flipped_to is not None:
                if count > len(edits):
                    edits = differences(body_of(self.texts[row]), body_of(text))
                return AttackOutcome(queries, False, result.flipped_to, count, edits)
        return AttackOutcome(queries)

    def _attack_result(self, outcomes: AttackOutcomes, threats: Threats) -> AttackResult:
        edits = {row: each.count for row, each in outcomes.items() if each.won}
        return AttackResult(
            accuracy=proportion(len(outcomes) - len(edits), len(self.sample)),
            success_rate=proportion(len(edits), len(outcomes)),
            changed=mean([count / max(1, len(self.words(row))) for row, count in edits.items()]),
            queries=mean([each.queries for each in outcomes.values()]),
            out_of_queries=sum(each.out_of_queries for each in outcomes.values()),
            by_edits={
                n: (len(outcomes) - sum(count <= n for count in edits.values())) / len(self.sample)
                for n in _counts_up_to(max([threats.free_edits or 10, *edits.values()]))
            },
            by_class=self._by_class(outcomes.keys() - edits, self.sample),
        )

    def _by_class(self, held: set[int], rows: Ints) -> dict[str, float]:
        hits, totals = Counter(self.targets[list(held)]), Counter(self.targets[rows])
        return {self.wrapper.labels[n]: hits[n] / totals[n] for n in sorted(totals)}


def _worst(several: list[AttackOutcomes]) -> AttackOutcomes:
    """Of several attacks on each text, keep the success with the fewest edits, at the cost of them all."""
    worst = {}
    for row in several[0]:
        outcomes = [each[row] for each in several]
        best = min(outcomes, key=lambda each: (not each.won, each.count, not each.out_of_queries))
        worst[row] = best._replace(queries=sum(each.queries for each in outcomes))
    return worst


def _counts_up_to(most: int) -> list[int]:
    return [*(n for n in _EDIT_COUNTS if n < most), most]


def _key_of(threats: Threats) -> str:
    return digest([part for threat in threats for part in threat.identity()])[:16]


def _title(threats: Threats) -> str:
    return " + ".join(threat.title for threat in threats)
