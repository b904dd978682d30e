"""A run's result: its file, and the figure in it that each measure names. docs/formats.md describes the file."""

import json
from pathlib import Path
from typing import NamedTuple

import msgspec

from robustemb._utils.files import replacing
from robustemb._utils.stored import Json, StoredFormat
from robustemb.errors import RobustembError

FORMAT = StoredFormat("robustemb-result", version=2)
WORST = "worst"  # The measure of all attacks together.
TRANSFERRED = "_from_standard_"  # It stands between an attack and the model that it was run on.
PLAN_KEYS = "data", "model", "defense", "vectors", "synonyms", "sample", "train", "test", "encoder", "attacks"

_RENAMED_IN_VERSION_2 = {("ibp", "beta"): "worst_case_weight", ("adv", "alpha"): "epsilon"}


class Measured(NamedTuple):
    """A figure and, if it is a share, its 95% interval."""

    value: float
    interval: list[float] | None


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

    def figure(self, measure: str) -> Measured | None:
        """Return the figure that a measure names, if the run has it.

        A measure is `clean`, `certified`, `worst`, an attack, or a field of this class. An attack's name may go on with
        `_success_rate` or `_from_standard_MODEL`, and any may end in `@SYNONYMS`.
        """
        name, _, synonyms = measure.partition("@")
        name, _, source = name.partition(TRANSFERRED)
        figures = msgspec.structs.asdict(self) | self.evaluations.get(synonyms or self.plan["synonyms"], {})
        attacks = figures.get("attacks", {}) | {WORST: figures.get("worst_case")}
        if source:
            attacks = self.transfer.get(source, {})
        if found := attacks.get(name.removesuffix("_success_rate")):
            figures, name = found, "accuracy" if name in attacks else "success_rate"
        return None if figures.get(name) is None else Measured(figures[name], figures.get(f"{name}_interval"))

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
