"""The page of results, made from the runs' JSON files alone."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from robustemb._utils.files import replacing
from robustemb.experiments import claims
from robustemb.experiments.catalog import Experiment, experiments, runs_of
from robustemb.experiments.plots import PLOTS
from robustemb.experiments.results import RunResult
from robustemb.experiments.runs import Run
from robustemb.experiments.tables import RunResults, figures_of, literal, markdown, table_of

_OPENING = """\
# Results

`robustemb reproduce` wrote this page from [the runs' JSON files](results/{size}).

```sh
robustemb reproduce all --size {size} --data DATA --glove GLOVE
```

Accuracies are in percent. A cell reads ours (95% interval) / *published*, and `±` is the standard deviation over
seeds. Clean and certified accuracy are on all the texts tested, and attacks on a sample of them (seed 0), so a figure
after attack can lie above the clean one or below the certified one. An attack may change 25% of the words, with no
query limit, from the `counter-fitted` synonyms unless others are named. [Setup](#setup) lists what differs from the
papers, FTML (Yang, Wang and He 2022) and ASCL (Shi, Li and Zeng 2022)."""

_SMOKE = "**This is a smoke run on generated data. Its figures mean nothing.**"

_WEAKER = """\
**The runs marked † under Setup may flatter their models after attack.** Their attacks searched on probabilities, which
a confident model saturates, and left texts of three words or fewer alone. Their clean and certified figures stand."""

_SETUP = """\
## Setup

The data are IMDB (Maas et al. 2011), AG News, Yelp-5 and Yahoo! Answers (Zhang, Zhao and LeCun 2015) and SNLI (Bowman
et al. 2015), with their authors' labels. The papers train on all of each: 25,000 texts of IMDB, 120,000 of AG News and
549,367 of SNLI, with the whole glove.840B (2,196,017 words) or bert-base-uncased. Ours hold out a part to pick the best
epoch. In every run, the attacks use no language model, sentence encoder or part of speech, `pso` mutates at a few
places instead of all, and Adam's rate decays to 0.

Settings that are not shown are the defaults of `fit`, and a run's name adds its own."""


def write_page(output: Path, size: str) -> Path:
    folder = output / "results" / size
    found = {run: result for run in runs_of("all") if (result := RunResult.load(folder / f"{run.name}.json"))}
    named = {run.name: result for run, result in found.items()}
    parts = [_OPENING.format(size=size), *[_SMOKE] * (size == "smoke")]
    parts += [_WEAKER] * any(result.has_weaker_attacks for result in found.values())
    for name, experiment in experiments().items():
        parts += [f"## {experiment.title}", f"{experiment.about} (`{name}`)", table_of(experiment, named)]
        if experiment.plot and any(figures_of(cell, named) for cell in experiment.cells):
            _draw(experiment, named, folder / f"{name}.png")
            parts.append(f"![{experiment.title}](results/{size}/{name}.png)")
    headings = ["Runs", "Vectors", "Trained on", "Tested", "Attacked", "Settings", "Machine"]
    parts += ["## The papers' claims", claims.table(named), _SETUP, markdown(headings, _setups(found))]
    with replacing(output / "results.md", parents=True) as new:
        new.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return output / "results.md"


def _draw(experiment: Experiment, named: RunResults, path: Path) -> None:
    with replacing(path) as new:
        PLOTS[str(experiment.plot)](experiment, named).savefig(new, format="png", dpi=110)


def _setups(found: dict[Run, RunResult]) -> Iterator[list[str]]:
    """One row for the runs of a model on the same texts, with the settings that they share, and then each one's own."""
    alike = defaultdict[tuple[str, ...], dict[str, list[str]]](dict)
    for run, result in found.items():
        vectors, tested = result.vectors, result.evaluations[result.plan.synonyms]
        source = f"{vectors.name} ({vectors.words:,} words)" if vectors.words else vectors.name
        counts = (f"{count:,}" for count in (result.data["training"], tested["texts"], tested["sample"]))
        setup = "ours, " * run.ours + f"{run.data}, {run.model}", source, *counts, result.machine
        swept = "" if run.ours else "".join(f" by {key}" for key, _ in run.variant)
        alike[setup][f"`{run.defense}`{swept}" + " †" * result.has_weaker_attacks] = [
            literal(f"{key} {value}") for key, value in result.plan.settings.items() if key not in dict(run.variant)
        ]
    for (group, *rest, machine), settings in sorted(alike.items()):
        yield [f"{group}: {', '.join(settings)}", *map(literal, rest), _shared_first(settings), literal(machine)]


def _shared_first(settings: dict[str, list[str]]) -> str:
    shared = [each for each in next(iter(settings.values())) if all(each in other for other in settings.values())]
    users = defaultdict[str, list[str]](list)
    for name, own in settings.items():
        users[", ".join(each for each in own if each not in shared)].append(name)
    parts = [", ".join(shared), *(f"{', '.join(names)}: {own}" for own, names in users.items() if own)]
    return "; ".join(filter(None, parts))
