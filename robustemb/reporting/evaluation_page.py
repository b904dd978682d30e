"""Draws an evaluation as one self-contained page."""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from robustemb.evaluation.results import Evaluation, Robustness
from robustemb.reporting import evaluation_text
from robustemb.reporting.pages import write_page
from robustemb.threats import THREATS, ThreatConfig

SIGNATURE = rb": how hard it is to evade</title>"

_MOST_CLASSES = 200
_CONTEXT, _LONGEST_EDIT = 150, 120  # characters that are kept at each end
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 296, 12, 132  # of a chart's plot
_MOST_TICKS, _MOST_NAMES = 8, 4


class Point(NamedTuple):
    x: float
    y: float
    edits: int
    share: float


class Chart(NamedTuple):
    attacked: list[Point]
    certified: list[Point]
    ticks: list[Point]


class Piece(NamedTuple):
    """Characters as they were written or, with a `meaning`, a sign for some that cannot be shown."""

    text: str
    meaning: str = ""


def write(result: Evaluation, model: str, path: Path) -> None:
    """Write the page, under the model's name."""
    clean = result.sample_clean.value or 0
    write_page(
        "reporting/evaluation.html",
        path,
        result=result,
        model=model,
        text=evaluation_text,
        most_classes=_MOST_CLASSES,
        charts={name: chart for name, row in result.rows.items() if (chart := _chart(row, clean))},
        plot=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        examples=[(each, _runs(each.pieces), _disguises(each.pieces)) for each in result.examples],
        spelled=_spelled,
        not_covered={name: THREATS[name](ThreatConfig()).allows for name in result.not_covered},
    )


def _chart(row: Robustness, clean: float) -> Chart | None:
    """Set the counts of edits evenly apart. A certificate that is for any number of edits is a level line."""
    attacked = {0: clean} | row.strongest.by_edits if row.strongest else {}
    certified = row.certified_by_edits or {}
    counts = sorted({0, *attacked, *certified})
    if len(counts) == 1:
        return None
    if not certified and row.certified.value is not None:
        certified = dict.fromkeys((0, counts[-1]), row.certified.value)

    def points(shares: dict[int, float]) -> list[Point]:
        step = (_RIGHT - _LEFT) / (len(counts) - 1)
        return [
            Point(round(_LEFT + step * counts.index(n), 1), round(_BOTTOM - (_BOTTOM - _TOP) * share, 1), n, share)
            for n, share in shares.items()
        ]

    apart = math.ceil(len(counts) / _MOST_TICKS)
    ticks = [*counts[:-apart:apart], counts[-1]]
    return Chart(points(attacked), points(certified), points(dict.fromkeys(ticks, 0)))


def _runs(pieces: list[tuple[str, str | None]]) -> Iterator[tuple[str, list[Piece]]]:
    """Yield a text's parts, each under the name of the element that marks it."""
    for old, new in pieces:
        if new is None:
            yield "span", _spelled(old, _CONTEXT)
        else:
            yield from ((tag, _spelled(text, _LONGEST_EDIT)) for tag, text in (("del", old), ("ins", new)) if text)


def _spelled(text: str, ends: int) -> list[Piece]:
    """Cut out the middle of a long text, and put a dot for each character that shows nothing."""
    if (cut := len(text) - 2 * ends) > ends:
        gap = Piece(f"{cut:,} more characters", "left out of this page")
        return [*_spelled(text[:ends], ends), gap, *_spelled(text[-ends:], ends)]
    groups = ((invisible, "".join(each)) for invisible, each in groupby(text, evaluation_text.is_invisible))
    return [Piece("·" * len(each), _names(each)) if invisible else Piece(each) for invisible, each in groups]


def _disguises(pieces: list[tuple[str, str | None]]) -> str:
    """Name the characters beyond ASCII that replacements brought in, since many look like others."""
    return _names(each for old, new in pieces if old and new for each in new if not (each.isascii() or each in old))


def _names(characters: Iterable[str]) -> str:
    names = [unicodedata.name(each, "").lower() or f"U+{ord(each):04X}" for each in dict.fromkeys(characters)]
    return ", ".join(names[:_MOST_NAMES]) + ", and more" * (len(names) > _MOST_NAMES)
