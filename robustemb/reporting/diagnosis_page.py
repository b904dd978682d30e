"""A diagnosis as one self-contained page. It only draws what was measured."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robustemb.diagnostics.diagnosis import Diagnosis
from robustemb.diagnostics.distances import BINS
from robustemb.diagnostics.words import Point
from robustemb.reporting.diagnosis_text import tables
from robustemb.reporting.pages import write_page

SIGNATURE = rb": robustness to synonym swaps</title>"
WIDTH, HEIGHT = 480, 360  # of a map
_MARGIN = np.array([60, 24])
_LETTER, _LINE = 7.4, 13  # room that a label takes

Spot = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom


class Mark(NamedTuple):
    """The words at one spot of a map, and where their label fits, if anywhere."""

    x: float
    y: float
    colour: int
    words: list[str]
    label: str
    chosen: bool
    label_at: Spot | None


class Map(NamedTuple):
    marks: list[Mark]
    lines: list[tuple[float, float, float, float, int]]  # from a word to its synonym, and their colour


def write(result: Diagnosis, path: Path) -> None:
    views = ["before", "after"] if result.before else ["after"]
    write_page(
        "reporting/diagnosis.html",
        path,
        result=result,
        views=views,
        tables=tables(result),
        maps=_maps(result.map, views),
        bins=BINS,
        size=(WIDTH, HEIGHT),
    )


def _maps(points: Sequence[Point], views: Sequence[str]) -> dict[str, Map]:
    """Return each view's marks, and the lines from words to their synonyms. All views share one scale."""
    if not points:
        return {}
    positions = np.array([[getattr(point, view) for point in points] for view in views])
    low, high = positions.min(axis=1, keepdims=True), positions.max(axis=1, keepdims=True)
    size = np.array([WIDTH, HEIGHT])
    scale = ((size - 2 * _MARGIN) / (high - low).max(axis=0).clip(min=1e-6)).min()
    maps = {}
    for view, pixels in zip(views, ((positions - (low + high) / 2) * scale + size / 2).round(), strict=True):
        at = {point.word: (x, y) for point, (x, y) in zip(points, pixels.tolist(), strict=True)}
        colours = {owner: n for n, owner in enumerate(dict.fromkeys(point.of for point in points))}
        lines = [(*at[point.word], *at[point.of], colours[point.of]) for point in points]
        maps[view] = Map(_marks(points, at, colours), lines)
    return maps


def _marks(points: Sequence[Point], at: dict[str, Spot], colours: dict[str, int]) -> list[Mark]:
    spots: dict[Spot, list[Point]] = {}
    for point in points:
        spots.setdefault(at[point.word], []).append(point)
    taken, marks = [(x - 3, y - 3, x + 3, y + 3) for x, y in spots], []
    for (x, y), here in spots.items():
        words = [point.word for point in here]
        label = words[0][:20] + (f" +{len(words) - 1}" if len(words) > 1 else "")
        label_at = _place(x, y, len(label) * _LETTER, taken)
        marks.append(Mark(x, y, colours[here[0].of], words, label, words[0] in colours, label_at))
    return marks


def _place(x: float, y: float, width: float, taken: list[Box]) -> Spot | None:
    """Claim the first free place beside a point, and give the start of its baseline."""
    for top in (y - _LINE / 2, y - _LINE - 4, y + 4, y - 2 * _LINE, y + _LINE):
        for left in (x + 7, x - 7 - width, x - width / 2):
            right, bottom = left + width, top + _LINE
            free = not any(left < r and right > l and top < b and bottom > t for l, t, r, b in taken)  # noqa: E741
            if free and left >= 0 and right <= WIDTH:
                taken.append((left, top, right, bottom))
                return round(left, 1), bottom - 2.5
    return None
