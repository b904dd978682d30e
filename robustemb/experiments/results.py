"""A run's result: its file, and the figure in it that each measure names. docs/formats.md describes the file."""

import json
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from robustemb._utils.files import replacing
from robustemb._utils.stored import Json, StoredFormat
from robustemb.errors import RobustembError

FORMAT = StoredFormat("robustemb-result", version=2)
WORST = "worst"  # The measure of all attacks together.
PLAN_KEYS = "data", "model", "defense", "vectors", "synonyms", "sample", "train", "test", "encoder", "attacks"

_RENAMED_IN_VERSION_2 = {("ibp", "beta"): "worst_case_weight", ("adv", "alpha"): "epsilon"}


class Measure(NamedTuple):
    """A measure is named `WHAT[_success_rate][_from_DEFENSE_MODEL][@SYNONYMS]`, as in `pwws_from_standard_cnn`.

    Attributes:
        what: clean, certified, worst, an attack, minutes_per_epoch, intra_class or inter_class.
        success_rate: Whether it is the attack's success rate, in place of the accuracy after it.
        source: The model and the defense that were attacked, if the attack's texts are transferred.
        synonyms: The synonym set, if it is another than the run's own.
    """

    what: str
    success_rate: bool
    source: tuple[str, str] | None
    synonyms: str

    @classmethod
    def named(cls, name: str) -> Self:
        name, _, synonyms = name.partition("@")
        name, _, source = name.partition("_from_")
        defense, _, model = source.partition("_")
        what = name.removesuffix("_success_rate")
        return cls(what, what != name, (model, defense) if source else None, synonyms)


class Measured(NamedTuple):
    value: float
    interval: list[float] | None = None  # Only a share has one.


class RunResult(msgspec.Struct):
    """The fields that are `Json` are kept whole, as the classifier's record and `evaluate` gave them."""

    plan: Json
    measures: list[str]
    machine: str
    vectors: Json
    settings: Json
    data: Json
    history: list[Json]
    minutes_per_epoch: float
    evaluations: dict[str, Json]  # The keys are the synonym sets.
    transfer: dict[str, dict[str, Json]]  # The keys are the attacked model, and then the attack.
    intra_class: float | None = None
    inter_class: float | None = None
    tsne: dict[str, list[list[float]]] = {}  # It holds the x and the y of each class's points.
    version: int = FORMAT.version

    def figure(self, name: str) -> Measured | None:
        """Return the figure that a measure names, if the run has it."""
        measure = Measure.named(name)
        if measure.what in ("minutes_per_epoch", "intra_class", "inter_class"):
            value = getattr(self, measure.what)
            return None if value is None else Measured(value)
        evaluation = self.evaluations.get(measure.synonyms or self.plan["synonyms"], {})
        if measure.what in ("clean", "certified"):
            return _share(evaluation, measure.what)
        attacks = evaluation.get("attacks", {}) | {WORST: evaluation.get("worst_case") or {}}
        if measure.source:
            attacks = self.transfer.get(measure.source[0], {})
        return _share(attacks.get(measure.what, {}), "success_rate" if measure.success_rate else "accuracy")

    def save(self, path: Path) -> None:
        with replacing(path, parents=True) as new:
            new.write_text(json.dumps(FORMAT.header | msgspec.to_builtins(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "RunResult | None":
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            FORMAT.version_in(stored, path)
            result = msgspec.convert(stored, cls)
            defense = result.plan["defense"]
            result.plan = {_RENAMED_IN_VERSION_2.get((defense, key), key): value for key, value in result.plan.items()}
        except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
            raise RobustembError(f"{path} is damaged. Delete it to run it again.") from error
        return result


def _share(found: Json, key: str) -> Measured | None:
    return None if found.get(key) is None else Measured(found[key], found[f"{key}_interval"])
