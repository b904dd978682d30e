"""From what a column of labels says to the classes that it means."""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from robustemb.errors import RobustembError, listing, warn

MAX_CLASSES = 10_000

# How R, pandas, Excel and databases write a missing value.
_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaT", "nan", "NaN", "None", "null", "NULL", "\\N"}
_SEPARATOR = re.compile(r"\s*[,;|]\s*")
_TIGHT_COMMA = re.compile(r"[^\W\d],[^\W\d]")  # Prose has a space after a comma, and a number has digits around it.
_MULTI_LABEL_ADVICE = (
    "A classifier gives each text one class. Keep one label a row, name another column with `label_column=`, or "
    "wrap robustemb.sklearn.RobustClassifier in scikit-learn's OneVsRestClassifier."
)


def folded(label: str) -> str:
    """Return the form in which `Spam` and `spam`, or `1` and `1.0`, are the same."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFKC", label.casefold()))


def is_integer(cell: str) -> bool:
    """Return whether a cell could be a class number."""
    return re.fullmatch(r"-?\d+(\.0)?", cell) is not None


def as_label(value: Any, place: str = "The data") -> str:
    """Return a label as a string, which is empty for None and NaN. A list may hold one label."""
    if isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) > 0:
        if len(value) > 1:
            raise _multi_label(place, value)
        return as_label(next(iter(value), None))
    if not isinstance(value, str) and str(value) in _MISSING:
        return ""
    return str(value)


def check_classes(labels: Collection[str], place: str) -> None:
    """Refuse too many classes, and a label such as `spam,promo` that joins several.

    The parts of `Portland, OR` are no classes: they neither stand alone nor change places.
    """
    if len(labels) > MAX_CLASSES:
        raise RobustembError(
            f"{place} has {len(labels):,} different labels, over {MAX_CLASSES:,}. Set `label_column=`."
        )
    parts = {label: _SEPARATOR.split(folded(label)) for label in sorted(labels)}
    first = {each[0] for each in parts.values()}
    classes = {part for each in parts.values() for part in each[1:] or each if part in first}
    for label, each in parts.items():
        known = [part in classes for part in each]
        if len(each) > 1 and (all(known) or (any(known) and _TIGHT_COMMA.search(label))):
            raise _multi_label(place, label, " If that is one class, rename it.")


def classes_of(labels: Iterable[str], place: str, *, pairs: bool) -> dict[str, str]:
    """Return the class that each label of a file stands for, or "" where it says that there is none."""
    counts = Counter(labels)
    if len(counts) > MAX_CLASSES:
        check_classes(counts, place)
    single = {label: as_label(_literal_list(label), place).strip() for label, _ in counts.most_common()}
    names = set(single.values()) - {""}
    names -= _marks_for_no_label(names, place, pairs=pairs)
    check_classes(names, place)
    commonest: dict[str, str] = {}
    spelling = {name: commonest.setdefault(folded(name), name) for name in single.values() if name in names}
    # An accent written in two ways looks the same, and is not worth a warning.
    if merged := [f"{name} as {usual}" for name, usual in spelling.items() if _composed(name) != _composed(usual)]:
        warn(f"{place}: some labels are spelled in more than one way. Read {listing(merged)}.")
    if joined := sorted(filter(_TIGHT_COMMA.search, names)):
        warn(
            f"{place}: took {listing(joined)} as one class each, though that may be multi-label. {_MULTI_LABEL_ADVICE}"
        )
    if {"-1", "0", "1"} <= commonest.keys():
        warn(
            f'{place}: -1 beside 0 and 1 usually means "no label", as in a test set whose answers are hidden. '
            "It was kept as a class; to skip those rows, leave their label empty."
        )
    return {label: spelling.get(name, "") for label, name in single.items()}


def _composed(label: str) -> str:
    return unicodedata.normalize("NFC", label)


def _literal_list(label: str) -> object:
    """Return the list that JSON, pandas or numpy wrote in a cell, or else the cell."""
    if label.startswith("["):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(label.replace("' '", "', '"))
    return label


def _multi_label(place: str, label: object, more: str = "") -> RobustembError:
    return RobustembError(
        f"{place} is multi-label: a row has the labels {listing([label])}. {_MULTI_LABEL_ADVICE}{more}"
    )


def _marks_for_no_label(labels: set[str], place: str, *, pairs: bool) -> set[str]:
    """Beside numbers, `NA` can only mean no label. Beside words it may be a class, such as North America."""
    undecided = set()
    if pairs and "+" not in labels:
        undecided.add("-")  # This is SNLI's mark where its annotators did not agree.
    marks = labels & _MISSING
    if all(map(is_integer, labels - marks - undecided)):
        return marks | undecided
    if marks:
        warn(
            f"{place}: kept {listing(sorted(marks))} as a class, though it often means no label. "
            "To skip those rows, leave their label empty."
        )
    return undecided
