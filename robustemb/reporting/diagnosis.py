"""Turns a diagnosis into tables, and into a page."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robustemb.diagnostics.diagnosis import Diagnosis
from robustemb.diagnostics.distances import BINS, BeforeAfter
from robustemb.diagnostics.words import Point
from robustemb.reporting import Table, write_page

SIGNATURE = rb": robustness to synonym swaps</title>"

_CONTRASTS = {"antonyms": "Antonyms", "near": "Near non-synonyms", "random": "Random words"}

# These sizes are in pixels.
_MAP_SIZE = 300
_LABEL_WIDTH = 70
_LABEL_HEIGHT = 13


class Mark(NamedTuple):
    """The words at one spot of a map, and the height at which their label covers no other."""

    x: float
    y: float
    points: list[Point]
    label_y: float


def write(result: Diagnosis, path: Path) -> None:
    """Write the page."""
    ticks = [f"{edge:.2g}" for edge in BINS]
    histograms = {
        title: {view: dict(zip(ticks, stats.histogram, strict=False)) for view, stats in figures.views.items()}
        for title, figures in _distances_by_title(result).items()
        if figures.after
    }
    maps = _lay_out_maps(result.map) if result.map else {}
    write_page("diagnosis.html", path, result=result, tables=tables(result), histograms=histograms, maps=maps)


def tables(result: Diagnosis, max_rows: int | None = None) -> list[Table]:
    """Return the tables of all that was measured. Each ranking is cut after `max_rows` rows."""
    return [table for table in [*_distance_tables(result, max_rows), *_damage_tables(result, max_rows)] if table.rows]


def _distances_by_title(result: Diagnosis) -> dict[str, BeforeAfter[Any]]:
    synonyms: dict[str, BeforeAfter[Any]] = {f"Synonyms: {stats.name}": stats for stats in result.synonyms}
    return synonyms | {title: result.contrasts[kind] for kind, title in _CONTRASTS.items()}


def _format_fields(figures: BeforeAfter[Any], **styles: str) -> list[str]:
    """Format the change in each of the named fields, in its style."""
    views = figures.views.values()
    return [_format_change([getattr(view, field) for view in views], style) for field, style in styles.items()]


def _format_change(values: Sequence[float | None], style: str) -> str:
    """Format a figure as `before → after`, or as only one of them if the other is missing."""
    return " → ".join(format(value, style) for value in values if value is not None) or "-"


def _distance_tables(result: Diagnosis, max_rows: int | None) -> Iterator[Table]:
    if result.task:
        yield Table(
            "Fused words that matter to your labels",
            "Each with the label that sets it apart most, and that label's share of its texts.",
            ["Word", "Shares a vector with", "Texts"],
            [[pair.one, pair.other, pair.one.texts + pair.other.texts] for pair in result.task.fused[:max_rows]],
            left=2,
        )
    yield Table(
        "Coverage",
        "Running text is estimated from the order of the rows.",
        ["Set", "Words", "Swaps", "Of its words", "Of running text"],
        [[stats.name, stats.words, stats.pairs, stats.in_vocabulary, stats.text_share] for stats in result.synonyms],
    )
    yield Table(
        "Distances",
        "1 is the mean distance between random words of the file. Fused is closer than 0.05.",
        ["Pairs", "Mean", "By frequency", "Fused", "By frequency"],
        [
            [title, *_format_fields(stats, distance=".2f", weighted_distance=".2f", fused=".0%", weighted_fused=".0%")]
            for title, stats in _distances_by_title(result).items()
        ],
    )
    yield Table(
        "Triplet violations",
        "How often another word is closer to a word than its synonym is.",
        ["Set", "A random word", "A near non-synonym"],
        [
            [stats.name, *_format_fields(stats, random_violations=".1%", near_violations=".1%")]
            for stats in result.synonyms
        ],
    )
    for word in result.words:
        rows = [
            [synonym, _format_change([view.synonyms[synonym] for view in word.views.values()], ".2f")]
            for synonym in word.after.synonyms
        ]
        yield Table(f"Synonyms of {word.word}", "", ["Word", "Distance"], rows)
        rows = [[name, ", ".join(view.neighbors)] for name, view in word.views.items()]
        yield Table(f"Neighbours of {word.word}", "", ["", "Nearest by cosine"], rows, left=2)
    for stats in result.synonyms:
        rows = [[spot.word, spot.synonym, f"{spot.distance:.2f}"] for spot in stats.weak_spots[:max_rows]]
        note = "Frequent words with a synonym that is still far away."
        yield Table(f"Weak spots: {stats.name}", note, ["Word", "Synonym", "Distance"], rows, left=2)


def _damage_tables(result: Diagnosis, max_rows: int | None) -> Iterator[Table]:
    damage = result.damage
    rows: list[list[Any]] = [
        [
            f"Spearman on {file.name} ({file.pairs:,} pairs; {file.missing:,} lack a vector)",
            _format_change([file.before, file.after], ".3f"),
        ]
        for file in result.similarity
    ]
    if result.before:
        rows.append(["Of a word's 10 nearest neighbours, still there", result.neighbors_kept])
    yield Table("Meaning", "", ["Measure", "Value"], rows)
    rows = [[kind, fused.count, ", ".join(map(" = ".join, fused.pairs[:8]))] for kind, fused in damage.fused.items()]
    yield Table("Fused by mistake", "English words only.", ["Kind", "Pairs", "Commonest"], rows, left=3)
    rows = [[group.size, ", ".join(group.words)] for group in damage.largest_groups]
    yield Table("Largest groups", "Words that a classifier cannot tell apart.", ["Size", "Commonest"], rows, left=2)
    rows = [[move.word, f"{move.distance:.2f}"] for move in damage.moved_most[:max_rows]]
    yield Table("Moved most", "Among the common words.", ["Word", "Distance"], rows)


def _lay_out_maps(points: Sequence[Point]) -> dict[str, list[Mark]]:
    """Return the marks of the map before and of the map after. Both are centred, and share one scale."""
    positions = np.array([list(point.views.values()) for point in points])  # It is shaped [points, views, 2].
    positions -= (positions.min(axis=0) + positions.max(axis=0)) / 2
    pixels = (positions * _MAP_SIZE / max(np.ptp(positions), 1e-6)).round().transpose(1, 0, 2).tolist()
    maps = {}
    for view, spots in zip(points[0].views, pixels, strict=True):
        marks: list[Mark] = []
        # From the top down, each label goes below those that it would cover.
        for x, y in sorted(set(map(tuple, spots)), key=lambda spot: spot[1]):
            free_from = [mark.label_y + _LABEL_HEIGHT for mark in marks if abs(mark.x - x) < _LABEL_WIDTH]
            here = [point for point, spot in zip(points, spots, strict=True) if spot == [x, y]]
            marks.append(Mark(x, y, here, max([y, *free_from])))
        maps[view] = marks
    return maps
