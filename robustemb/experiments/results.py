"""A run's result: its file, and the figure in it that each measure names. docs/formats.md describes the file."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import NamedTuple

from robustemb._utils.files import replacing
from robustemb._utils.stored import Json, StoredFormat
from robustemb.errors import RobustembError
from robustemb.experiments.measures import WORST, Measure
from robustemb.experiments.runs import Plan

FORMAT = StoredFormat("robustemb-result", version=1)


class Measured(NamedTuple):
    value: float
    interval: list[float] | None = None  # only a share has one


@dataclass(frozen=True)
class VectorsUsed:
    """An encoder has only its name."""

    name: str
    sha256: str | None = None
    words: int | None = None
    dim: int | None = None

    def as_json(self) -> Json:
        return {key: value for key, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class ClassLayout:
    intra_class: float
    inter_class: float
    tsne: dict[str, list[list[float]]]  # the x and the y of each class's points


@dataclass(frozen=True)
class RunResult:
    """What is `Json` here is kept whole, as the classifier's record and `evaluate` gave it."""

    plan: Plan
    measures: list[str]
    machine: str
    vectors: VectorsUsed
    settings: Json
    data: Json
    history: list[Json]
    minutes_per_epoch: float
    evaluations: dict[str, Json]  # by synonyms
    transfer: dict[str, dict[str, Json]]  # by the model that was attacked, and the attack
    layout: ClassLayout | None = None

    @property
    def has_weaker_attacks(self) -> bool:
        """Those of the releases that knew only one threat."""
        return any(each["attacks"] and "not_covered" not in each for each in self.evaluations.values())

    def figure(self, name: str) -> Measured | None:
        measure = Measure.named(name)
        numbers = {"minutes_per_epoch": self.minutes_per_epoch, **(vars(self.layout) if self.layout else {})}
        if measure.what in numbers:
            return Measured(numbers[measure.what])
        evaluation = self.evaluations.get(measure.synonyms or self.plan.synonyms, {})
        if measure.what in ("clean", "certified"):
            return _share(evaluation, measure.what)
        if measure.source:
            attacks = self.transfer.get(measure.source[0], {})
        else:
            attacks = {**evaluation.get("attacks", {}), WORST: evaluation.get("worst_case") or {}}
        return _share(attacks.get(measure.what, {}), "success_rate" if measure.success_rate else "accuracy")

    def save(self, path: Path) -> None:
        stored = {**FORMAT.header, **vars(self), "plan": self.plan.as_json(), "vectors": self.vectors.as_json()}
        stored |= asdict(layout) if (layout := stored.pop("layout")) else {}
        with replacing(path, parents=True) as new:
            new.write_text(json.dumps(stored, indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "RunResult | None":
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            FORMAT.version_in(stored, path)
            stored |= {
                "plan": Plan.of(stored["plan"]),
                "vectors": VectorsUsed(**stored["vectors"]),
                "layout": ClassLayout(*(stored[each.name] for each in fields(ClassLayout)))
                if "tsne" in stored
                else None,
            }
            return cls(*(stored[each.name] for each in fields(cls)))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise RobustembError(f"{path} is damaged. Delete it to run it again.") from error


def _share(found: Json, key: str) -> Measured | None:
    return None if found.get(key) is None else Measured(found[key], found[f"{key}_interval"])
