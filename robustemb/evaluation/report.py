"""An evaluation as one self-contained page. It only draws what was measured."""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from robustemb._utils.pages import write_page
from robustemb._utils.stored import Json
from robustemb.evaluation import wording
from robustemb.threats import THREATS, ThreatConfig

_MOST_CLASSES = 200
_CONTEXT, _LONGEST_EDIT = 150, 120  # characters that are kept at each end
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 296, 12, 132  # of a chart's plot
_MOST_TICKS, _MOST_NAMES = 8, 4


class Point(NamedTuple):
    x: float
    y: float
    edits: str
    share: float


class Chart(NamedTuple):
    attacked: list[Point]
    certified: list[Point]
    ticks: list[Point]


class Piece(NamedTuple):
    """Characters as they were written or, with a `meaning`, a sign for some that cannot be shown."""

    text: str
    meaning: str = ""


def write(result: Json, model: str, path: Path) -> None:
    fronts = wording.fronts(result)
    recalls = {name: found for name, front in fronts.items() if (found := wording.by_class(front))}
    at_risk = {label: each["attacked"] for label, each in result["classes"].items()}
    at_risk = {label: worst for label, worst in at_risk.items() if any(label in each for each in recalls.values())}
    write_page(
        "evaluation/report.html",
        path,
        result=result,
        model=model,
        wording=wording,
        classes=wording.classes(result, _MOST_CLASSES),
        recalls=recalls,
        labels=wording.weakest(at_risk, _MOST_CLASSES),
        charts={name: chart for name, front in fronts.items() if (chart := _chart(front, result["sample_clean"]))},
        plot=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        examples=[(each, _runs(each["pieces"]), _disguises(each["pieces"])) for each in result["examples"]],
        not_covered={name: THREATS[name](ThreatConfig()).allows for name in result["not_covered"]},
    )


def _chart(front: Json, clean: float) -> Chart | None:
    """The counts of edits stand evenly apart. A certificate that is for any number of edits is a level line."""
    attack, by_edits = wording.strongest(front), front["certified_by_edits"] or {}
    attacked = {"0": clean} | attack["by_edits"] if attack else {}
    if not (counts := sorted({"0", *attacked, *by_edits}, key=int))[1:]:
        return None
    level = {n: front["certified"] for n in (counts[0], counts[-1]) if front["certified"] is not None}

    def points(shares: dict[str, float]) -> list[Point]:
        step = (_RIGHT - _LEFT) / (len(counts) - 1)
        return [
            Point(round(_LEFT + step * counts.index(n), 1), round(_BOTTOM - (_BOTTOM - _TOP) * share, 1), n, share)
            for n, share in shares.items()
        ]

    apart = math.ceil(len(counts) / _MOST_TICKS)
    ticks = [*counts[:-apart:apart], counts[-1]]
    return Chart(points(attacked), points(by_edits or level), points(dict.fromkeys(ticks, 0)))


def _runs(pieces: list[tuple[str, str | None]]) -> Iterator[tuple[str, list[Piece]]]:
    """A text's parts, each under the name of the element that marks it."""
    for old, new in pieces:
        if new is None:
            yield "span", _spelled(old, _CONTEXT)
        else:
            yield from ((tag, _spelled(text, _LONGEST_EDIT)) for tag, text in (("del", old), ("ins", new)) if text)


def _spelled(text: str, ends: int) -> list[Piece]:
    """With the middle of a long text cut out, and a dot for each character that shows nothing."""
    if (cut := len(text) - 2 * ends) > ends:
        gap = Piece(f"{cut:,} more characters", "left out of this page")
        return [*_spelled(text[:ends], ends), gap, *_spelled(text[-ends:], ends)]
    groups = ((unseen, "".join(each)) for unseen, each in groupby(text, wording.is_unseen))
    return [Piece("·" * len(each), _names(each)) if unseen else Piece(each) for unseen, each in groups]


def _disguises(pieces: list[tuple[str, str | None]]) -> str:
    """The characters beyond ASCII that replacements brought in, since many look like others."""
    return _names(each for old, new in pieces if old and new for each in new if not (each.isascii() or each in old))


def _names(characters: Iterable[str]) -> str:
    names = [unicodedata.name(each, "").lower() or f"U+{ord(each):04X}" for each in dict.fromkeys(characters)]
    return ", ".join(names[:_MOST_NAMES]) + ", and more" * (len(names) > _MOST_NAMES)
