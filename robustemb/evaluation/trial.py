"""Attacks and the certificate, on one model and one data set."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from robustemb.attacks import ATTACKS
from robustemb.attacks.referee import Referee
from robustemb.attacks.victims import Target, Victim
from robustemb.classifier import BATCH_SIZE, Classifier
from robustemb.embeddings import Ints
from robustemb.evaluation import examples, intervals
from robustemb.fit_settings import EvaluateSettings
from robustemb.models.batch import BLANK, Batcher, Corpus
from robustemb.progress import stage
from robustemb.synonyms.table import SynonymSet, Table, union
from robustemb.text import Text


@dataclass
class Trial:
    victim: Victim
    classifier: Classifier | None  # the victim, when it is one of ours
    texts: list[Text]
    corpus: Corpus
    targets: list[int]
    correct: NDArray[np.bool_]
    sample: Ints
    settings: EvaluateSettings
    found: list[dict[str, Any]] = field(default_factory=list)  # the adversarial texts so far

    def against(self, sets: Sequence[SynonymSet], attacks: Sequence[str]) -> dict[str, Any]:
        """Every figure that depends on the synonyms."""
        table, name = union(sets), " + ".join(each.name for each in sets)
        result: dict[str, Any] = {"synonyms": [each.identity() for each in sets]}
        certified = self._certify(self.classifier, table, name) if self.classifier and self.settings.certify else None
        result |= intervals.share("certified", *((0, 0) if certified is None else (certified, len(self.texts))))
        targets = {row: Target.of(self.texts[row], table, self.victim.max_tokens) for row in self.sample.tolist()}
        result |= self._coverage(list(targets.values()))
        attacked = {row: target for row, target in targets.items() if self.correct[row]}
        return result | {"attacks": {attack: self._attack(attack, attacked, name) for attack in attacks}}

    def _coverage(self, targets: Sequence[Target]) -> dict[str, float | None]:
        """How much of the sample an attack can touch, and how often it would put in a word that has no vector."""
        swappable = sum(len(target.positions) for target in targets) / max(1, sum(target.words for target in targets))
        words = [word for target in targets for options in target.options for word in options]
        if self.classifier is None or not words:
            return {"swappable": swappable, "unknown_replacements": None}
        rows = list(map(self.classifier._vocabulary.row, words))
        return {"swappable": swappable, "unknown_replacements": rows.count(BLANK) / len(rows)}

    @torch.no_grad()
    def _certify(self, classifier: Classifier, table: Table, name: str) -> int:
        model, data, proved = classifier._model, Batcher(self.corpus, classifier._vocabulary, table, self.targets), 0
        with stage(f"Certifying against {name}", int(self.correct.sum())) as advance:
            for indices, batch in data.in_order_of_length(BATCH_SIZE, self.correct.nonzero()[0]):
                proved += int(model.certifies(batch.to(model.device)).sum())
                advance(len(indices))
        return proved

    def _attack(self, attack: str, targets: dict[int, Target], name: str) -> dict[str, Any]:
        settings, labels = self.settings, self.victim.labels
        outcomes, changed = [], []
        with stage(f"Attacking by {attack} with {name}", len(targets)) as advance:
            for row, target in targets.items():
                referee = Referee(self.victim, target, self.targets[row], settings.budget, settings.max_queries)
                outcomes.append(outcome := referee.judge(ATTACKS[attack]))
                if outcome.choice is not None:
                    changed.append(np.count_nonzero(outcome.choice) / target.words)
                    verdict = {"label": labels[self.targets[row]], "prediction": labels[outcome.prediction]}
                    origin = {"row": row, "attack": attack, "synonyms": name}
                    self.found.append(origin | verdict | examples.describe(target, outcome.choice))
                advance(1)
        return {
            **intervals.share("accuracy", len(targets) - len(changed), len(self.sample)),
            **intervals.share("success_rate", len(changed), len(targets)),
            **intervals.mean("changed", changed),
            **intervals.mean("queries", [outcome.queries for outcome in outcomes]),
            "out_of_queries": sum(outcome.out_of_queries for outcome in outcomes),
        }
