"""The papers' figures, drawn from our results."""

from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from robustemb.experiments.catalog import Experiment
from robustemb.experiments.page import Results, figures_of, heading


def sweep(experiment: Experiment, results: Results) -> Figure:
    """Plot each measure against one setting, with its interval. Each defense has lines of its own."""
    lines = defaultdict(list)
    for cell in experiment.cells:
        *defense, setting = cell.row
        for value, interval in figures_of(cell, results):
            lines[", ".join([*defense, heading(cell.measure)])].append((setting, [value, *(interval or ())]))
    picture = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes = picture.subplots()
    for label, points in lines.items():
        settings, shares = zip(*points, strict=True)
        middle, low, high = 100 * np.transpose(shares)
        axes.plot(settings, middle, marker="o", label=label)
        axes.fill_between(settings, low, high, alpha=0.15)
    axes.set(xlabel=experiment.headings[-1], ylabel="%")
    axes.legend(frameon=False)
    return picture


def classes(experiment: Experiment, results: Results) -> Figure:
    """Plot a t-SNE of the layer before the output, for each defense."""
    layouts = {run: results[run].tsne for cell in experiment.cells for run in cell.runs if run in results}
    picture = Figure(figsize=(3.2 * len(layouts), 3.5), layout="constrained")
    for run, axes in zip(layouts, picture.subplots(1, len(layouts), squeeze=False)[0], strict=True):
        for label, (x, y) in layouts[run].items():
            axes.scatter(x, y, s=7, label=label.replace("$", r"\$"), linewidths=0)
        axes.set(title=run.defense, xticks=[], yticks=[])
    picture.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False, markerscale=2)
    return picture


PLOTS = {"sweep": sweep, "classes": classes}
