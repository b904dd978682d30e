"""The papers' figures, drawn from our results."""

from collections.abc import Callable

from matplotlib.figure import Figure

from robustemb.experiments.catalog import Experiment
from robustemb.experiments.page import Results, figures_of, heading


def sweep(experiment: Experiment, results: Results) -> Figure:
    """Plot each measure against one setting, with its interval."""
    picture = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes, values = picture.subplots(), list(dict.fromkeys(cell.row[0] for cell in experiment.cells))
    for measure in dict.fromkeys(cell.measure for cell in experiment.cells):
        cells = [cell for cell in experiment.cells if cell.measure == measure]
        points = [(values.index(c.row[0]), f.value, *(f.interval or ())) for c in cells for f in figures_of(c, results)]
        places, *shares = zip(*points, strict=True)
        middle, low, high = ([100 * share for share in each] for each in shares)
        axes.plot(places, middle, marker="o", label=heading(measure))
        axes.fill_between(places, low, high, alpha=0.15)
    axes.set_xticks(range(len(values)), values)
    axes.set(xlabel=experiment.headings[0], ylabel="Accuracy (%)")
    axes.legend(frameon=False)
    return picture


def tradeoff(experiment: Experiment, results: Results) -> Figure:
    """Plot one line for each defense, through its settings."""
    picture = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes, lines = picture.subplots(), dict[str, dict[str, list[float]]]()
    for cell in experiment.cells:
        for found in figures_of(cell, results):
            lines.setdefault(cell.row[0], {}).setdefault(cell.row[1], []).append(100 * found.value)
    for defense, found_at in lines.items():
        points = {value: point for value, point in found_at.items() if len(point) == 2}  # no right text, no rate
        axes.plot([x for _, x in points.values()], [y for y, _ in points.values()], marker="o", label=defense)
        for value, (y, x) in points.items():
            axes.annotate(f"{experiment.headings[1]} {value}", (x, y), (5, -9), textcoords="offset points", fontsize=8)
    axes.margins(0.15)
    axes.set(xlabel="Success rate of PWWS (%)", ylabel="Clean accuracy (%)")
    axes.legend(frameon=False)
    return picture


def classes(experiment: Experiment, results: Results) -> Figure:
    """Plot a t-SNE of the layer before the output, for each defense."""
    done = (run for cell in experiment.cells for run in cell.runs if run in results)
    layouts = {run: layout for run in done if (layout := results[run].tsne)}
    picture = Figure(figsize=(3.2 * len(layouts), 3.5), layout="constrained")
    for run, axes in zip(layouts, picture.subplots(1, len(layouts), squeeze=False)[0], strict=True):
        for label, (x, y) in layouts[run].items():
            axes.scatter(x, y, s=7, label=label.replace("$", r"\$"), linewidths=0)
        axes.set(title=run.defense, xticks=[], yticks=[])
    picture.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False, markerscale=2)
    return picture


PLOTS: dict[str, Callable[[Experiment, Results], Figure]] = {
    "sweep": sweep,
    "tradeoff": tradeoff,
    "classes": classes,
}
