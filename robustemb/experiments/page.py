"""The page of results, made from the runs' JSON files alone. It shows what was run, and names the rest."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from robustemb._utils.files import replacing
from robustemb.experiments.catalog import Cell, Experiment, Run, experiments, runs_of
from robustemb.experiments.results import FORMAT, Measured, RunResult

SIGNATURE = rb"`robustemb reproduce` wrote this page"

Results = Mapping[Run, RunResult]

_OPENING = """\
# Results

`robustemb reproduce` wrote this page from [the runs' JSON files](results/{size}), which also have each run's settings
and each figure's 95% interval. It needs the `report` extra, and for BERT the `bert` extra.

```sh
robustemb reproduce all --size {size} --data DATA --glove GLOVE
```

`DATA` has a folder for each data set, with `train` and `test` in it. The size `smoke` needs no data, and `paper` needs
GPUs. A finished run is skipped until its plan in `sizes.toml` changes. `--only 'snli-*'` divides the work, and
`--report-only` writes the page.

A cell reads ours / *published* in percent, by FTML (Yang, Wang and He 2022) and ASCL (Shi, Li and Zeng 2022). Attacks
are on a sample (seed 0), may change 25% of the words to `counter-fitted` synonyms unless others are named, and use no
language model or part of speech. Certificates are for any number of swaps."""
_SMOKE = "**This is a smoke run on generated data. Its figures mean nothing.**"
_EARLIER = "An earlier release, whose models had no normalizer and read at most 512 tokens, made {} of the {} runs."
_SETUP = """\
## Setup

The data are IMDB (Maas et al. 2011), AG News, Yelp-5 and Yahoo! Answers (Zhang, Zhao and LeCun 2015) and SNLI (Bowman
et al. 2015), with their authors' labels. The papers use larger models, whole training sets, and glove.840B or
bert-base-uncased."""

# Each claim is that one defense is above another in a measure.
_CLAIMS = [("ftml", "ascc", "pwws"), ("ascl", "ascc", "pwws"), ("ascl", "ascc", "inter_class")]
_HEADINGS = {"pwws": "PWWS", "textfooler": "TextFooler", "ga": "GA", "pso": "PSO", "hla": "HLA"}
_HEADINGS |= {"worst": "Worst of all attacks", "intra_class": "Within classes", "inter_class": "Between classes"}


def write_page(output: Path, size: str) -> Path:
    from robustemb.experiments.plots import PLOTS  # It needs matplotlib, which is optional.

    folder = output / "results" / size
    results = {run: result for run in runs_of("all") if (result := RunResult.load(folder / f"{run.name}.json"))}
    parts, not_run = [_OPENING.format(size=size)], []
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
            with replacing(folder / f"{name}.png") as new:
                PLOTS[experiment.plot](experiment, results).savefig(new, format="png", dpi=110)
            parts.append(f"![{experiment.title}](results/{size}/{name}.png)")
        if experiment.tables or not experiment.plot:
            parts.append(table_of(experiment, results))
    parts += ["## The papers' claims", "\n".join(_claims(results)), _SETUP]
    parts.append(_markdown(["Runs", "Vectors", "Trained on", "Tested", "Attacked", "Machine"], _setups(results)))
    parts.append(f"Not run: {', '.join([*not_run, *_missing(results)]) or 'nothing'}.")
    with replacing(output / "results.md", parents=True) as new:
        new.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return output / "results.md"


def figures_of(cell: Cell, results: Results) -> list[Measured]:
    """Return the cell's figure from each of its runs that was done."""
    return [found for run in cell.runs if run in results and (found := results[run].figure(cell.measure))]


def heading(measure: str) -> str:
    what, _, synonyms = measure.partition("@")
    first, _, rest = what.partition("_")
    words = _HEADINGS.get(what) or f"{_HEADINGS.get(first, first.capitalize())} {rest.replace('_', ' ')}".strip()
    return f"{words}, `{synonyms}`" if synonyms else words


def table_of(experiment: Experiment, results: Results) -> str:
    """Return the rows and columns that have a figure of ours, with each model's defenses together."""
    texts = {(cell.row, cell.measure): _text(cell, results) for cell in experiment.cells if figures_of(cell, results)}
    rows, columns = (list(dict.fromkeys(each)) for each in zip(*texts, strict=True))
    setups = [row[:2] for row in rows]
    rows.sort(key=lambda row: setups.index(row[:2]))
    lines = ([*row, *(texts.get((row, column), "") for column in columns)] for row in rows)
    return _markdown([*experiment.headings, *map(heading, columns)], lines)


def _text(cell: Cell, results: Results) -> str:
    found = figures_of(cell, results)
    text = _number(found[0])
    if len(found) > 1:
        values = [100 * each.value for each in found]
        text = f"{statistics.fmean(values):.1f} ± {statistics.stdev(values):.1f} over {len(found)} seeds"
    return f"{text} / *{cell.published}*" if cell.published else text


def _number(found: Measured) -> str:
    return f"{100 * found.value:.1f}" if found.interval else f"{found.value:.3f}"


def _claims(results: Results) -> Iterator[str]:
    for better, worse, measure in _CLAIMS:
        above, clearly = [], 0
        for run, result in results.items():
            rival = results.get(run._replace(defense=worse))
            if run.defense == better and not run.variant and rival:
                first, second = result.figure(measure), rival.figure(measure)
                if first and second:
                    above.append(first.value > second.value)
                    clearly += bool(first.interval and second.interval and first.interval[0] > second.interval[1])
        found = f"{sum(above)} of {len(above)} setups, and in {clearly} by more than the 95% intervals"
        yield f"- `{better}` is above `{worse}` ({heading(measure)}) in {found}."


def _setups(results: Results) -> Iterator[list[str]]:
    models = defaultdict[tuple[str, ...], dict[str, None]](dict)
    for run, result in results.items():
        tested = result.evaluations[result.plan["synonyms"]]
        counts = (f"{count:,}" for count in (result.data["training"], tested["texts"], tested["sample"]))
        vectors = "as shown" if run.ours else result.vectors["name"]
        kind = run.model + " sweeps" * bool(run.variant and not run.ours)
        models[run.data, _literal(vectors), *counts, _literal(result.machine)][kind] = None
    for (data, *rest), names in sorted(models.items()):
        yield [f"{data}: {', '.join(names)}", *rest]


def _missing(results: Results) -> Iterator[str]:
    """Name the papers' runs that were not done, each by as little as sets it apart from those that were."""
    done = {run[:length] for run in results for length in (1, 2, 3)}
    runs = [run for run in runs_of("all") if run[:3] not in done and not run.ours]
    return iter(dict.fromkeys(next("-".join(run[:n]) for n in (1, 2, 3) if run[:n] not in done) for run in runs))  # type: ignore[arg-type]


def _markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [headings, ["---"] * len(headings), *rows])


def _literal(text: str) -> str:
    """Escape text from a result, such as a file's name, so that it is not taken for Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", " ".join(text.split()))
