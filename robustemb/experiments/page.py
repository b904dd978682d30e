"""The page of results and its plots, made from the runs' JSON files alone. It names what was not run."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from robustemb._utils.files import atomic_write
from robustemb.experiments.catalog import (
    FORMAT,
    TRANSFERRED,
    WORST,
    Cell,
    Experiment,
    Measured,
    Run,
    RunResult,
    experiments,
    runs_of,
)
from robustemb.hub.cards import escape
from robustemb.reporting import format_cell

SIGNATURE = rb"`robustemb reproduce` wrote this page"

Results = Mapping[Run, RunResult]

_OPENING = """\
# Results

`robustemb reproduce all --size {size} --data DATA --glove GLOVE` made [these runs](results/{size}), whose JSON files
have their settings and 95% intervals, and `robustemb reproduce` wrote this page. `DATA` has a folder for each data set,
with `train` and `test` in it. It needs the `report` extra, and for BERT the `bert` extra.

A cell reads ours / *published* in percent, by FTML (Yang, Wang and He 2022) and ASCL (Shi, Li and Zeng 2022). Attacks
are on a sample (seed 0), and may change 25% of the words to `counter-fitted` synonyms unless others are named.
Certificates are for any number of swaps."""
_SMOKE = "**This is a smoke run on generated data. Its figures mean nothing.**"
_EARLIER = "An earlier release, whose models had no normalizer and read at most 512 tokens, made {} of the {} runs."
_SETUP = """\
## Setup

The data are IMDB (Maas et al. 2011), AG News, Yelp-5 and Yahoo! Answers (Zhang, Zhao and LeCun 2015) and SNLI (Bowman
et al. 2015), with their authors' labels. The papers use larger models, whole training sets, and glove.840B or
bert-base-uncased."""

_HEADINGS = {"pwws": "PWWS", "textfooler": "TextFooler", "ga": "GA", "pso": "PSO", "hla": "HLA", WORST: "worst attack"}


def write_page(output: Path, size: str) -> Path:
    """Write `results.md` and its plots from the results of this size in `output`, and return its path."""
    folder = output / "results" / size
    results = {run: result for run in runs_of("all") if (result := RunResult.load(folder / f"{run.name}.json"))}
    parts = [_OPENING.format(size=size)]
    not_run = []
    if size == "smoke":
        parts.append(_SMOKE)
    if earlier := sum(result.version < FORMAT.version for result in results.values()):
        parts.append(_EARLIER.format(earlier, len(results)))
    for name, experiment in experiments().items():
        if not any(figures_of(cell, results) for cell in experiment.cells):
            not_run.append(f"`{name}`")
            continue
        parts += [f"## {experiment.title}", f"{experiment.about} (`{name}`)"]
        if experiment.plot:
            with atomic_write(folder / f"{name}.png") as temporary:
                PLOTS[experiment.plot](experiment, results).savefig(temporary, format="png", dpi=110)
            parts.append(f"![{experiment.title}](results/{size}/{name}.png)")
        if experiment.tables or not experiment.plot:
            parts.append(table_of(experiment, results))
    parts += [_SETUP, _setup_table(results)]
    parts.append(f"Not run: {', '.join([*not_run, *_missing_runs(results)]) or 'nothing'}.")
    with atomic_write(output / "results.md", parents=True) as temporary:
        temporary.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return output / "results.md"


def figures_of(cell: Cell, results: Results) -> list[Measured]:
    """Return the cell's figure from each of its runs that was done."""
    return [figure for run in cell.runs if run in results and (figure := results[run].figure(cell.measure))]


def heading_of(measure: str) -> str:
    """Return a measure's name as a heading."""
    words = re.split("_| ", measure.replace("@", " with ").replace(TRANSFERRED, " of "))
    return " ".join(_HEADINGS.get(word, word) for word in words)


def table_of(experiment: Experiment, results: Results) -> str:
    """Return the rows and columns that have a figure of ours, with each model's defenses together."""
    texts = {
        (cell.row, cell.measure): _format_figures(figures, cell.published)
        for cell in experiment.cells
        if (figures := figures_of(cell, results))
    }
    rows = list(dict.fromkeys(row for row, _ in texts))
    columns = list(dict.fromkeys(measure for _, measure in texts))
    setups = [row[:2] for row in rows]
    rows.sort(key=lambda row: setups.index(row[:2]))
    lines = ([*row, *(texts.get((row, column), "") for column in columns)] for row in rows)
    return _markdown_table([*experiment.headings, *map(heading_of, columns)], lines)


def _format_figures(figures: list[Measured], published: str | None) -> str:
    """Return the text of a cell: our figure, or its mean over seeds, and then the published one."""
    if len(figures) > 1:
        values = [100 * figure.value for figure in figures]
        text = f"{statistics.fmean(values):.1f} ± {statistics.stdev(values):.1f} over {len(values)} seeds"
    else:
        value, interval = figures[0]
        text = f"{100 * value:.1f}" if interval else f"{value:.3f}"
    return f"{text} / *{published}*" if published else text


def _setup_table(results: Results) -> str:
    """Return the table of the runs' sizes, and the machines that they ran on."""
    rows = set()
    for run, result in results.items():
        tested = result.evaluations[result.plan["synonyms"]]
        name = f"{run.data}: {run.model}"
        if run.variant and not run.ours:
            name += ", sweeps"
        vectors = "as shown" if run.ours else escape(result.vectors["name"])
        counts = map(format_cell, [result.data["training"], tested["texts"], tested["sample"]])
        rows.add((name, vectors, *counts))
    machines = "; ".join(sorted({escape(result.machine) for result in results.values()}))
    table = _markdown_table(["Runs", "Vectors", "Trained on", "Tested", "Attacked"], sorted(rows))
    return f"{table}\n\nRun on: {machines}."


def _missing_runs(results: Results) -> list[str]:
    """Name the papers' runs that were not done, each by as little as sets it apart from those that were."""
    done = {name for run in results for name in run.prefixes}
    missing = ([name for name in run.prefixes if name not in done] for run in runs_of("all") if not run.ours)
    return list(dict.fromkeys(names[0] for names in missing if names))


def _markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    header, *body = (f"| {' | '.join(line)} |" for line in [headings, *rows])
    return "\n".join([header, "|-" * len(headings) + "|", *body])


def plot_sweep(experiment: Experiment, results: Results) -> Figure:
    """Plot each measure against one setting, with its interval. Each defense has lines of its own."""
    lines = defaultdict(list)
    for cell in experiment.cells:
        *defense, setting = cell.row
        for value, interval in figures_of(cell, results):
            lines[", ".join([*defense, heading_of(cell.measure)])].append((setting, [value, *(interval or ())]))
    figure = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for label, points in lines.items():
        settings, shares = zip(*points, strict=True)
        middle, low, high = 100 * np.transpose(shares)
        axes.plot(settings, middle, marker="o", label=label)
        axes.fill_between(settings, low, high, alpha=0.15)
    axes.set(xlabel=experiment.headings[-1], ylabel="%")
    axes.legend(frameon=False)
    return figure


def plot_classes(experiment: Experiment, results: Results) -> Figure:
    """Plot a t-SNE of the layer before the output, for each defense."""
    layouts = {run: results[run].tsne for cell in experiment.cells for run in cell.runs if run in results}
    figure = Figure(figsize=(3.2 * len(layouts), 3.5), layout="constrained")
    for run, axes in zip(layouts, figure.subplots(1, len(layouts), squeeze=False)[0], strict=True):
        for label, (x, y) in layouts[run].items():
            axes.scatter(x, y, s=7, label=label.replace("$", r"\$"), linewidths=0)
        axes.set(title=run.defense, xticks=[], yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False, markerscale=2)
    return figure


PLOTS = {"sweep": plot_sweep, "classes": plot_classes}
