"""Words a diagnosis as tables, and draws it as a page."""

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
_MAP_SIZE, _LABEL_WIDTH, _LABEL_HEIGHT = 300, 70, 13  # in pixels


class Mark(NamedTuple):
    """The words at one spot of a map, and the height at which their label covers no other."""

    x: float
    y: float
    points: list[Point]
    label_y: float


def write(result: Diagnosis, path: Path) -> None:
    """Write the page."""
    edges = [f"{edge:.2g}" for edge in BINS]
    histograms = {
        name: {view: dict(zip(edges, stats.histogram, strict=False)) for view, stats in found.views.items()}
        for name, found in _pairs(result).items()
        if found.after
    }
    maps = _maps(result.map) if result.map else {}
    write_page("diagnosis.html", path, result=result, tables=tables(result), histograms=histograms, maps=maps)


def tables(result: Diagnosis, most: int | None = None) -> list[Table]:
    """Return the tables of all that was measured. Each ranking is cut after `most` rows."""
    return [table for table in [*_closeness(result, most), *_damage(result, most)] if table.rows]


def _pairs(result: Diagnosis) -> dict[str, BeforeAfter[Any]]:
    synonyms: dict[str, BeforeAfter[Any]] = {f"Synonyms: {each.name}": each for each in result.synonyms}
    return synonyms | {title: result.contrasts[kind] for kind, title in _CONTRASTS.items()}


def _changes(found: BeforeAfter[Any], **styles: str) -> list[str]:
    """Format each of these figures as `before → after`, or only the latter."""
    figures = {key: [getattr(view, key) for view in found.views.values()] for key in styles}
    return [_change(figures[key], style) for key, style in styles.items()]


def _change(values: Sequence[float | None], style: str) -> str:
    return " → ".join(format(value, style) for value in values if value is not None) or "-"


def _closeness(result: Diagnosis, most: int | None) -> Iterator[Table]:
    if result.task:
        yield Table(
            "Fused words that matter to your labels",
            "Each with the label that sets it apart most, and that label's share of its texts.",
            ["Word", "Shares a vector with", "Texts"],
            [[each.one, each.other, each.one.texts + each.other.texts] for each in result.task.fused[:most]],
            left=2,
        )
    yield Table(
        "Coverage",
        "Running text is estimated from the order of the rows.",
        ["Set", "Words", "Swaps", "Of its words", "Of running text"],
        [[each.name, each.words, each.pairs, each.in_vocabulary, each.text_share] for each in result.synonyms],
    )
    styles = {"distance": ".2f", "weighted_distance": ".2f", "fused": ".0%", "weighted_fused": ".0%"}
    yield Table(
        "Distances",
        "1 is the mean distance between random words of the file. Fused is closer than 0.05.",
        ["Pairs", "Mean", "By frequency", "Fused", "By frequency"],
        [[name, *_changes(found, **styles)] for name, found in _pairs(result).items()],
    )
    yield Table(
        "Triplet violations",
        "How often another word is closer to a word than its synonym is.",
        ["Set", "A random word", "A near non-synonym"],
        [[each.name, *_changes(each, random_violations=".1%", near_violations=".1%")] for each in result.synonyms],
    )
    for found in result.words:
        views = found.views.values()
        rows = [[word, _change([view.synonyms[word] for view in views], ".2f")] for word in found.after.synonyms]
        yield Table(f"Synonyms of {found.word}", "", ["Word", "Distance"], rows)
        rows = [[name, ", ".join(view.neighbors)] for name, view in found.views.items()]
        yield Table(f"Neighbours of {found.word}", "", ["", "Nearest by cosine"], rows, left=2)
    for each in result.synonyms:
        rows = [[spot.word, spot.synonym, f"{spot.distance:.2f}"] for spot in each.weak_spots[:most]]
        note = "Frequent words with a synonym that is still far away."
        yield Table(f"Weak spots: {each.name}", note, ["Word", "Synonym", "Distance"], rows, left=2)


def _damage(result: Diagnosis, most: int | None) -> Iterator[Table]:
    damage = result.damage
    rows: list[list[Any]] = [
        [
            f"Spearman on {each.name} ({each.pairs:,} pairs; {each.missing:,} lack a vector)",
            _change([each.before, each.after], ".3f"),
        ]
        for each in result.similarity
    ]
    if result.before:
        rows.append(["Of a word's 10 nearest neighbours, still there", result.neighbors_kept])
    yield Table("Meaning", "", ["Measure", "Value"], rows)
    rows = [[kind, each.count, ", ".join(map(" = ".join, each.pairs[:8]))] for kind, each in damage.fused.items()]
    yield Table("Fused by mistake", "English words only.", ["Kind", "Pairs", "Commonest"], rows, left=3)
    rows = [[group.size, ", ".join(group.words)] for group in damage.largest_groups]
    yield Table("Largest groups", "Words that a classifier cannot tell apart.", ["Size", "Commonest"], rows, left=2)
    rows = [[each.word, f"{each.distance:.2f}"] for each in damage.moved_most[:most]]
    yield Table("Moved most", "Among the common words.", ["Word", "Distance"], rows)


def _maps(points: Sequence[Point]) -> dict[str, list[Mark]]:
    """Return each view's marks. All views share one scale."""
    positions = np.array([list(point.views.values()) for point in points])  # [points, views, 2]
    positions -= (positions.min(axis=0) + positions.max(axis=0)) / 2
    pixels = (positions * _MAP_SIZE / max(np.ptp(positions), 1e-6)).round().transpose(1, 0, 2).tolist()
    maps: dict[str, list[Mark]] = {}
    for view, spots in zip(points[0].views, pixels, strict=True):
        marks = maps[view] = []
        for x, y in sorted(set(map(tuple, spots)), key=lambda spot: spot[1]):
            above = [mark.label_y + _LABEL_HEIGHT for mark in marks if abs(mark.x - x) < _LABEL_WIDTH]
            here = [point for point, spot in zip(points, spots, strict=True) if spot == [x, y]]
            marks.append(Mark(x, y, here, max([y, *above])))
    return maps
