"""The experiments of catalog.toml, the runs that they need, and each run's result. A run is one classifier."""

import csv
import json
import tomllib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from robustemb._utils.files import atomic_write
from robustemb._utils.versions import Json, StoredFormat
from robustemb.errors import RobustembError

SIZES = ("smoke", "cpu", "paper")
_FOLDER = Path(__file__).parent

FORMAT = StoredFormat("robustemb-result", version=2)
WORST = "worst"  # This measure is the accuracy under all attacks together.
TRANSFERRED = "_from_standard_"  # In a measure's name, it stands between an attack and the model that was attacked.
# These keys of a plan describe the run. Its other keys are options of `fit`.
PLAN_KEYS = "data", "model", "defense", "vectors", "synonyms", "sample", "train", "test", "encoder", "attacks"

_RENAMED_IN_VERSION_2 = {("ibp", "beta"): "worst_case_weight", ("adv", "alpha"): "epsilon"}


class Run(NamedTuple):
    """One classifier to train and measure.

    Attributes:
        variant: The vectors or the settings of `fit` that set it apart from other runs of its defense.
        ours: Whether it is a recipe of ours, and not a setup of the papers.
    """

    data: str
    model: str
    defense: str
    variant: tuple[tuple[str, Any], ...] = ()
    ours: bool = False

    @property
    def name(self) -> str:
        name = "-".join([self.data, self.model, self.defense, *(f"{key}={value}" for key, value in self.variant)])
        return f"ours-{name}" if self.ours else name

    @property
    def prefixes(self) -> list[str]:
        """The names of its data set, of its model on that, and of its defense for that."""
        return [self.data, f"{self.data}-{self.model}", f"{self.data}-{self.model}-{self.defense}"]

    def plan(self, size: str) -> Json | None:
        """Return all that decides the run's result, as sizes.toml explains it, or None if this size skips the run."""
        plan: Json = {"data": self.data, "model": self.model, "defense": self.defense}
        for rule in _read_toml("sizes.toml")["every"] + _read_toml("sizes.toml")[size]:
            if any(fnmatchcase(self.name, pattern) for pattern in rule["runs"]):
                plan |= rule
        del plan["runs"]
        return None if "skip" in plan else plan | dict(self.variant)


class Cell(NamedTuple):
    """One figure of a table. It has several runs if they differ in their seed."""

    row: tuple[str, ...]
    measure: str
    runs: tuple[Run, ...]
    published: str | None = None


class _Rows(msgspec.Struct):
    """An entry of `rows` in catalog.toml, which explains the fields."""

    defenses: str
    measures: str = "clean pwws"
    data: str = "imdb"
    model: str = "cnn"
    sweep: dict[str, list[Any]] = {}
    vectors: str | None = None
    options: Json = {}
    seeds: int = 1

    def runs(self, defense: str) -> Iterator[tuple[tuple[str, ...], tuple[Run, ...]]]:
        """Yield the labels and the runs of each row."""
        setup = self.data, self.model, defense
        if self.vectors:
            options = {"defense": defense} | self.options
            flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in options.items())
            variant = ("vectors", self.vectors), *self.options.items()
            runs = tuple(Run(*setup, (*variant, ("seed", seed)), ours=True) for seed in range(self.seeds))
            yield (self.vectors, f"`{flags}`"), runs
        elif not self.sweep:
            yield setup, (Run(*setup),)
        for setting, values in self.sweep.items():
            for value in values:
                yield (defense, str(value)), (Run(*setup, ((setting, value),)),)


class Experiment(msgspec.Struct):
    """A table of catalog.toml, which is a section of the page."""

    title: str
    about: str
    headings: tuple[str, ...] = ("Data", "Model", "Defense")
    plot: str | None = None
    tables: list[tuple[str, str]] = []
    with_clean: bool = False
    rows: list[_Rows] = []

    @property
    def cells(self) -> list[Cell]:
        """The experiment's cells, of which each row has one for each measure."""
        cells = [cell for table in self.tables for cell in _published_cells()[table]]
        if self.with_clean:
            cells = [Cell(cell.row, "clean", cell.runs) for cell in cells] + cells
        for rows in self.rows:
            for defense in rows.defenses.split():
                for labels, runs in rows.runs(defense):
                    cells += (Cell(labels[-len(self.headings) :], measure, runs) for measure in rows.measures.split())
        return list({(cell.row, cell.measure): cell for cell in cells}.values())


def experiments() -> dict[str, Experiment]:
    """Return the experiments by name, in the order of the page."""
    return msgspec.convert(_read_toml("catalog.toml"), dict[str, Experiment])


def runs_of(names: str | Sequence[str]) -> list[Run]:
    """Return the runs of the experiments with these names, or of `all`."""
    known = experiments()
    if isinstance(names, str):
        names = [names]
    for name in names:
        if name != "all" and name not in known:
            raise RobustembError(f"No experiment {name!r}. Use all, or any of {', '.join(known)}.")
    cells = (cell for name in (known if "all" in names else names) for cell in known[name].cells)
    return list(dict.fromkeys(run for cell in cells for run in cell.runs))


def measures_of(run: Run) -> list[str]:
    """Return what all the experiments together ask of a run."""
    cells = (cell for experiment in experiments().values() for cell in experiment.cells)
    return sorted({cell.measure for cell in cells if run in cell.runs})


@cache
def _read_toml(name: str) -> Json:
    return tomllib.loads((_FOLDER / name).read_text(encoding="utf-8"))


@cache
def _published_cells() -> dict[tuple[str, str], list[Cell]]:
    """Return the cells of published.csv, by paper and table."""
    tables: dict[tuple[str, str], list[Cell]] = {}
    lines = (_FOLDER / "published.csv").read_text().splitlines()
    for paper, table, data, model, defense, measure, value in csv.reader(lines[1:]):
        cell = Cell((data, model, defense), measure, (Run(data, model, defense),), value)
        tables.setdefault((paper, table), []).append(cell)
    return tables


class Measured(NamedTuple):
    """A figure and, if it is a share, its 95% interval."""

    value: float
    interval: list[float] | None


class RunResult(msgspec.Struct):
    """What a run's JSON file holds. The `Json` fields are as the classifier's record and `evaluate` gave them.

    Attributes:
        evaluations: The result of `evaluate` for each synonym set.
        transfer: The figures on the texts made against another model, by that model and then by attack.
        tsne: The x and the y of each class's points.
    """

    plan: Json
    measures: list[str]
    machine: str
    vectors: Json
    settings: Json
    data: Json
    history: list[Json]
    minutes_per_epoch: float
    evaluations: dict[str, Json]
    transfer: dict[str, dict[str, Json]]
    intra_class: float | None = None
    inter_class: float | None = None
    tsne: dict[str, list[list[float]]] = {}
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
        if attack := attacks.get(name.removesuffix("_success_rate")):
            figures = attack
            name = "accuracy" if name in attacks else "success_rate"
        return None if figures.get(name) is None else Measured(figures[name], figures.get(f"{name}_interval"))

    def save(self, path: Path) -> None:
        with atomic_write(path, parents=True) as temporary:
            temporary.write_text(json.dumps(FORMAT.header | msgspec.to_builtins(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "RunResult | None":
        """Return the result in a file of any version, or None if there is no such file."""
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
