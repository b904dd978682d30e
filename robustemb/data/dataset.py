"""Labelled texts in memory, and the classes that their labels stand for."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, TypeAlias

from robustemb._utils.files import StrPath, parse_list
from robustemb.errors import RobustembError, preview, warn
from robustemb.text import Text

_MAX_CLASSES_SHOWN = 200
_SURROGATE = re.compile("[\ud800-\udfff]")

MAX_CLASSES = 10_000

# R, pandas, Excel and databases write a missing value in these ways.
_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaT", "nan", "NaN", "None", "null", "NULL", "\\N"}
_SEPARATOR = re.compile(r"\s*[,;|]\s*")
# Only a list has a comma between two letters. Prose has a space after it, and a number has digits around it.
_TIGHT_COMMA = re.compile(r"[^\W\d],[^\W\d]")
_MULTI_LABEL_ADVICE = (
    "A classifier gives each text one class. Keep one label a row, name another column with `label_column=`, or "
    "wrap robustemb.sklearn.RobustClassifier in scikit-learn's OneVsRestClassifier."
)


@dataclass(repr=False)
class Dataset:
    """Texts with a label for each.

    Args:
        texts: Strings, or pairs of premise and hypothesis.
        labels: The class of each text, which is kept as a string. A row with None or NaN is skipped.
        skipped: How many rows were left out, by reason.
        weights: How much each row counts in training. By default all count the same.

    Example:
        >>> Dataset(["Win a prize", "See you soon"], ["spam", "ham"], weights=[2, 1])
        2 rows in 2 classes ('ham' 1, 'spam' 1)
    """

    texts: list[Text]
    labels: list[str]
    skipped: dict[str, int] = field(default_factory=dict)
    weights: list[float] | None = None

    def __post_init__(self) -> None:
        texts = as_texts(self.texts)
        labels = list(map(as_label, self.labels))
        if len(texts) != len(labels) or not any(labels):
            label_count = sum(map(bool, labels))
            raise RobustembError(f"Each text needs a label; got {len(texts)} texts and {label_count} labels.")
        self.texts = list(compress(texts, labels))
        self.labels = list(filter(None, labels))
        check_classes(set(self.labels), "The data")
        if missing := labels.count(""):
            warn(f"Skipped {missing:,} row(s) without a label.")
            self.skipped = self.skipped | {"without a label": missing}
        if self.weights is not None:
            weights = [as_weight(weight, f"Row {row}") for row, weight in enumerate(self.weights)]
            if len(weights) != len(texts):
                raise RobustembError(f"Each text needs a weight; got {len(texts)} texts and {len(weights)} weights.")
            self.weights = list(compress(weights, labels))

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        counts = Counter(self.labels)
        classes = [f"{preview([label])} {counts[label]:,}" for label in sorted(counts)]
        if len(classes) > _MAX_CLASSES_SHOWN:
            classes[_MAX_CLASSES_SHOWN:] = ["..."]
        noun = "classes" if len(counts) > 1 else "class"
        skipped = "".join(f"; skipped {count:,} {reason}" for reason, count in self.skipped.items())
        return f"{len(self):,} rows in {len(counts)} {noun} ({', '.join(classes)}){skipped}"

    @property
    def of_pairs(self) -> bool:
        """Return whether every text is a pair of premise and hypothesis."""
        return not any(isinstance(text, str) for text in self.texts)

    def subset(self, rows: Iterable[int]) -> "Dataset":
        """Return the rows with these numbers, with their weights."""
        rows = list(rows)
        weights = self.weights and [self.weights[row] for row in rows]
        return Dataset([self.texts[row] for row in rows], [self.labels[row] for row in rows], weights=weights)

    def targets(self, classes: Sequence[str]) -> list[int]:
        """Return the index of each label among a model's classes, whatever its letter case."""
        by_key = {label_key(name): index for index, name in enumerate(classes)}
        indexes = {label: by_key.get(label_key(label), -1) for label in set(self.labels)}
        indexes |= {name: index for index, name in enumerate(classes)}  # The exact spelling comes first.
        if unseen := sorted(label for label, index in indexes.items() if index < 0):
            raise RobustembError(
                f"The data has labels that the model was not trained on: {preview(unseen)}. "
                f"It knows {preview(classes, 12)}. Rename or remove those rows."
            )
        return [indexes[label] for label in self.labels]


Frame: TypeAlias = Any  # It is a pandas or polars frame, a Hugging Face data set, or a mapping of columns.
DataSource: TypeAlias = StrPath | Dataset | Frame | tuple[Iterable[Text], Iterable[object]]


def as_texts(texts: Iterable[Text]) -> list[Text]:
    """Return texts as a list of strings or of pairs of them, and refuse anything else."""
    if isinstance(texts, str | bytes):
        raise TypeError("Expected a list of texts, not one string.")
    # Iterating over a dict or a table would give the names of its columns, and a set has no order.
    is_table = hasattr(texts, "columns") or hasattr(texts, "column_names")
    is_iterable = isinstance(texts, Iterable) or hasattr(texts, "__getitem__")
    if is_table or not is_iterable or isinstance(texts, Mapping | set | frozenset):
        raise RobustembError(
            f"Expected a list of texts, not a {type(texts).__name__}. Of a dict or a table, pass the column of texts."
        )
    return [_as_text(text, number) for number, text in enumerate(texts)]


def replace_surrogates(text: str) -> str:
    """Return a text with U+FFFD for each lone surrogate, such as half an emoji, which no encoder accepts."""
    return str(text) if text.isascii() else _SURROGATE.sub("\ufffd", text)


def as_weight(value: Any, place: str) -> float:
    """Return a row's weight as a number."""
    with suppress(TypeError, ValueError):
        if 0 <= float(value) < math.inf:
            return float(value)
    raise RobustembError(f"{place}: the weight {preview([value])} is not a number of at least 0, such as 1 or 0.5.")


def _as_text(text: Any, number: int) -> Text:
    if isinstance(text, str):
        return replace_surrogates(text)
    parts = text.tolist() if hasattr(text, "tolist") else text
    if isinstance(parts, list | tuple) and len(parts) == 2 and all(isinstance(part, str) for part in parts):
        return replace_surrogates(parts[0]), replace_surrogates(parts[1])
    raise RobustembError(f"Text {number} is {text!r:.60}, neither a string nor a pair of strings.")


def label_key(label: str) -> str:
    """Return the form in which `Spam` and `spam`, or `1` and `1.0`, are the same."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFKC", label.casefold()))


def is_integer(cell: str) -> bool:
    """Return whether a cell could be a class number."""
    return re.fullmatch(r"-?\d+(\.0)?", cell) is not None


def as_label(value: Any, place: str = "The data") -> str:
    """Return a label as a string, which is empty for None and NaN. A list may hold one label."""
    if isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) > 0:
        if len(value) > 1:
            raise _multi_label_error(place, value)
        return as_label(next(iter(value), None))
    if not isinstance(value, str) and str(value) in _MISSING:
        return ""
    return str(value)


def check_classes(labels: Collection[str], place: str) -> None:
    """Refuse too many classes, and a label such as `spam,promo` that joins several.

    A part of a label counts as a class if it is a label by itself, or if it starts one label and follows in another.
    So `Portland, OR` beside `Salem, OR` is one class.
    """
    if len(labels) > MAX_CLASSES:
        raise RobustembError(
            f"{place} has {len(labels):,} different labels, over {MAX_CLASSES:,}. Set `label_column=`."
        )
    parts_of = {label: _SEPARATOR.split(label_key(label)) for label in sorted(labels)}
    first_parts = {parts[0] for parts in parts_of.values()}
    classes = first_parts & {part for parts in parts_of.values() for part in parts[1:] or parts}
    for label, parts in parts_of.items():
        is_class = [part in classes for part in parts]
        if len(parts) > 1 and (all(is_class) or (any(is_class) and _TIGHT_COMMA.search(label))):
            raise _multi_label_error(place, label, " If that is one class, rename it.")


def classes_of(labels: Iterable[str], place: str, *, pairs: bool) -> dict[str, str]:
    """Return the class that each label of a file stands for, or "" where it says that there is none."""
    counts = Counter(labels)
    if len(counts) > MAX_CLASSES:
        check_classes(counts, place)  # A column of texts is refused before each of its cells is parsed.
    name_of = {}
    for label, _ in counts.most_common():
        listed = parse_list(label)
        name_of[label] = as_label(label if listed is None else listed, place).strip()
    names = set(name_of.values()) - {""}
    names -= _marks_for_no_label(names, place, pairs=pairs)
    check_classes(names, place)
    commonest: dict[str, str] = {}
    spelling = {name: commonest.setdefault(label_key(name), name) for name in name_of.values() if name in names}
    # An accent written in two ways looks the same, and is not worth a warning.
    if merged := [f"{name} as {usual}" for name, usual in spelling.items() if _nfc(name) != _nfc(usual)]:
        warn(f"{place}: some labels are spelled in advice than one way. Read {preview(merged)}.")
    if joined := sorted(filter(_TIGHT_COMMA.search, names)):
        warn(
            f"{place}: took {preview(joined)} as one class each, though that may be multi-label. {_MULTI_LABEL_ADVICE}"
        )
    if {"-1", "0", "1"} <= commonest.keys():
        warn(
            f'{place}: -1 beside 0 and 1 usually means "no label", as in a test set whose answers are hidden. '
            "It was kept as a class; to skip those rows, leave their label empty."
        )
    return {label: spelling.get(name, "") for label, name in name_of.items()}


def _nfc(label: str) -> str:
    return unicodedata.normalize("NFC", label)


def _multi_label_error(place: str, label: object, advice: str = "") -> RobustembError:
    return RobustembError(
        f"{place} is multi-label: a row has the labels {preview([label])}. {_MULTI_LABEL_ADVICE}{advice}"
    )


def _marks_for_no_label(labels: set[str], place: str, *, pairs: bool) -> set[str]:
    """Return the labels that mean "no label". Beside numbers `NA` is one. Beside words it may be North America."""
    undecided = set()
    if pairs and "+" not in labels:
        undecided.add("-")  # This is SNLI's mark where its annotators did not agree.
    marks = labels & _MISSING
    if all(map(is_integer, labels - marks - undecided)):
        return marks | undecided
    if marks:
        warn(
            f"{place}: kept {preview(sorted(marks))} as a class, though it often means no label. "
            "To skip those rows, leave their label empty."
        )
    return undecided
