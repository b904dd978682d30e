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
from robustemb.evaluation.checkpoint import AttackOutcome, Checkpoint, Key
from robustemb.evaluation.results import AttackResult, ProofCounts, Robustness, confusion_matrix, mean, proportion
from robustemb.evaluation.settings import EvaluateSettings
from robustemb.inference.certification import Certificate, certify_texts, provable_threats
from robustemb.inference.labels import class_index
from robustemb.inference.wrappers import ModelWrapper
from robustemb.text import Text, body_of, differences
from robustemb.threats import Threat, Threats, TriggerWords

_EDIT_COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 30, 50, 100, 200, 500, 1000)
_TEXTS_PER_STEP = 256  # A progress bar moves on after this many.

T = TypeVar("T")
AttackOutcomes = dict[int, AttackOutcome]  # The key is the text's row.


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
        threats: All the threats that the user chose.
        attackable: The rows that may be attacked, in the order in which they are drawn.
        sample: The rows that are attacked.
        to_certify: The rows that the certificate is tried on.
    """

    def __init__(
        self,
        wrapper: ModelWrapper,
        data: Dataset,
        threats: Threats,
        settings: EvaluateSettings,
        processes: ProcessGroup,
    ) -> None:
        self.wrapper = wrapper
        self.victim = Victim.of(wrapper)
        self.texts = data.texts
        self.targets = np.array(data.targets(wrapper.labels))
        self.threats = threats
        self.settings = settings
        self.processes = processes
        self.max_queries = settings.max_queries
        self.checkpoint = Checkpoint()
        self._certificates: dict[str, dict[int, Certificate]] = {}  # The key is a hash of the threats.

        self.target_class = None
        rows = np.arange(len(data))
        if settings.target_class is not None:
            index = class_index(settings.target_class, wrapper.labels)
            self.target_class = wrapper.labels[index]
            rows = rows[self.targets == index]
            if not len(rows):
                raise RobustembError(f"No text of the data has the target class, {self.target_class!r}.")
        self.attackable = self.sample = self.to_certify = shuffled(rows, settings.seed)

        start = time.perf_counter()
        answers = self._map(
            "Predicting", range(len(data)), lambda rows: zip(*wrapper.answer(self._texts(rows)), strict=True)
        )
        self.predict_seconds = (time.perf_counter() - start) * processes.size
        self.scores, predictions = map(np.array, zip(*answers.values(), strict=True))
        self.correct = predictions == self.targets
        self.confusion_matrix = confusion_matrix(self.targets, predictions, len(wrapper.labels))
        self.has_flat_scores = wrapper.has_flat_scores(self.scores)

    def run(self, threats: Threats, attacks: Sequence[str], alone: Sequence[ThreatRun] = ()) -> ThreatRun:
        """Measure what the threats do together. A text that one of them broke `alone` needs no second attack."""
        shares = {threat.share for threat in threats if not (threat.free_edits or threat.adds_text)}
        robustness = Robustness(
            allows="; and ".join(threat.allows for threat in threats), budget=shares.pop() if len(shares) == 1 else None
        )
        proved = set()
        if self.settings.certify and threats and threats == provable_threats(self.wrapper, threats):
            proved = self._certify(threats, robustness)
        outcomes = {}
        successes = []
        for attack in attacks:
            outcomes[attack] = self._attack(attack, threats, proved, alone)
            robustness.attacks[attack] = self._attack_result(outcomes[attack], threats)
            for row, outcome in outcomes[attack].items():
                if outcome.won:
                    if row in proved:
                        raise ConstraintViolation(
                            f"{attack} broke text {row}, which was certified. Please report this as a bug."
                        )
                    successes.append(AdversarialText(threats, attack, row, outcome))
        if len(attacks) > 1:
            robustness.worst_case = self._attack_result(_worst_case(*outcomes.values()), threats)
        return ThreatRun(robustness, outcomes, successes)

    @cached_property
    def sample_words(self) -> list[str]:
        """The words of the sample that may be edited. It must not be read before the sample is drawn."""
        return [word for row in self.sample for word in self._words(row)]

    def _words(self, row: int) -> list[str]:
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
        shard = list(self.processes.shard(rows))
        results: list[tuple[int, T]] = []
        with progress_stage(title, len(shard)) as advance:
            for start in range(0, len(shard), step):
                batch = shard[start : start + step]
                results += zip(batch, work(batch), strict=True)
                advance(len(batch))
        return dict(sorted(self.processes.all_gather(results)))

    def _certify(self, threats: Threats, robustness: Robustness) -> set[int]:
        """Fill in the certified figures, and return the rows that are proved."""
        if (key := _key_of(threats)) not in self._certificates:
            self._certificates[key] = self._map(
                f"Certifying against {_title(threats)}",
                self.to_certify[self.correct[self.to_certify]].tolist(),
                lambda rows: certify_texts(self.wrapper, self._texts(rows), threats),
            )
        certificates = self._certificates[key]
        total = len(self.to_certify)
        proved = {row for row, certificate in certificates.items() if certificate.certified}
        counts = Counter[str](certificate.status for certificate in certificates.values())
        robustness.certified = proportion(len(proved), total)
        robustness.proofs = ProofCounts(total, **counts, misclassified=total - len(certificates))
        robustness.certified_by_class = self._by_class(proved, self.to_certify)
        if threats.free_edits:
            radii = [certificate.radius or 0 for certificate in certificates.values()]
            robustness.certified_by_edits = {
                edits: sum(radius >= edits for radius in radii) / total
                for edits in _counts_up_to(max(10, threats.free_edits))
            }
        return proved

    def _attack(self, attack: str, threats: Threats, proved: set[int], alone: Sequence[ThreatRun]) -> AttackOutcomes:
        """Return an attack's outcome on each text of the sample that was right to begin with."""
        earlier = [run.outcomes[attack] for run in alone]
        outcomes = {row: AttackOutcome() for row in self.sample.tolist() if self.correct[row]}
        skipped = set() if self.settings.attack_certified else proved
        rows = [row for row, outcome in _worst_case(outcomes, *earlier).items() if not (outcome.won or row in skipped)]
        title = f"Attacking by {attack} with {_title(threats)}"
        key = _key_of(threats)
        outcomes |= self._map(title, rows, lambda batch: [self._outcome((key, attack, batch[0]), threats)], step=1)
        return _worst_case(*earlier, outcomes)

    def _outcome(self, key: Key, threats: Threats) -> AttackOutcome:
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
        text = self.texts[row]
        queries = count = 0
        for threat in threats:
            space = self.edit_space(text, threat, row)
            limit = self.max_queries and self.max_queries - queries
            result = GoalFunction(self.victim, space, self.targets[row], limit, (self.settings.seed, row)).run(attack)
            edits = space.edits(result.choice)
            text = space.render(result.choice)
            queries += result.queries
            count += len(edits)
            if result.out_of_queries:
                return AttackOutcome(queries, out_of_queries=True)
            if result.flipped_to is not None:
                if count > len(edits):  # An earlier threat has edited the text too.
                    edits = differences(body_of(self.texts[row]), body_of(text))
                return AttackOutcome(queries, False, result.flipped_to, count, edits)
        return AttackOutcome(queries)

    def _attack_result(self, outcomes: AttackOutcomes, threats: Threats) -> AttackResult:
        edits = {row: outcome.count for row, outcome in outcomes.items() if outcome.won}
        return AttackResult(
            accuracy=proportion(len(outcomes) - len(edits), len(self.sample)),
            success_rate=proportion(len(edits), len(outcomes)),
            changed=mean([count / max(1, len(self._words(row))) for row, count in edits.items()]),
            queries=mean([outcome.queries for outcome in outcomes.values()]),
            out_of_queries=sum(outcome.out_of_queries for outcome in outcomes.values()),
            by_edits={
                limit: (len(outcomes) - sum(count <= limit for count in edits.values())) / len(self.sample)
                for limit in _counts_up_to(max([threats.free_edits or 10, *edits.values()]))
            },
            by_class=self._by_class(outcomes.keys() - edits, self.sample),
        )

    def _by_class(self, robust: set[int], rows: Ints) -> dict[str, float]:
        """Return for each class the share of its `rows` that are among the `robust` ones."""
        hits = Counter(self.targets[list(robust)])
        totals = Counter(self.targets[rows])
        return {self.wrapper.labels[index]: hits[index] / totals[index] for index in sorted(totals)}


def _worst_case(*runs: AttackOutcomes) -> AttackOutcomes:
    """Keep for each text the success with the fewest edits, and count the queries of all the runs."""
    worst = {}
    for row in runs[0]:
        outcomes = [run[row] for run in runs]
        best = min(outcomes, key=lambda outcome: (not outcome.won, outcome.count, not outcome.out_of_queries))
        worst[row] = best._replace(queries=sum(outcome.queries for outcome in outcomes))
    return worst


def _counts_up_to(limit: int) -> list[int]:
    """Return the numbers of edits at which accuracy is reported."""
    return [count for count in _EDIT_COUNTS if count < limit] + [limit]


def _key_of(threats: Threats) -> str:
    return digest([part for threat in threats for part in threat.identity()])[:16]


def _title(threats: Threats) -> str:
    return " + ".join(threat.title for threat in threats)
