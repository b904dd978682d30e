"""Labelled texts in memory."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, TypeAlias

from robustemb._utils.files import StrPath
from robustemb.data.labels import as_label, check_classes, folded
from robustemb.errors import RobustembError, listing, warn
from robustemb.text import Text

_LISTED_CLASSES = 200
_SURROGATE = re.compile("[\ud800-\udfff]")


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
        texts, labels = as_texts(self.texts), list(map(as_label, self.labels))
        if len(texts) != len(labels) or not any(labels):
            found = sum(map(bool, labels))
            raise RobustembError(f"Each text needs a label; got {len(texts)} texts and {found} labels.")
        self.texts, self.labels = list(compress(texts, labels)), list(filter(None, labels))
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
        classes = ", ".join(f"{listing([label])} {counts[label]:,}" for label in sorted(counts)[:_LISTED_CLASSES])
        more = ", ..." * (len(counts) > _LISTED_CLASSES)
        skipped = "".join(f"; skipped {count:,} {reason}" for reason, count in self.skipped.items())
        return f"{len(self):,} rows in {len(counts)} class{'es' * (len(counts) > 1)} ({classes}{more}){skipped}"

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
        index = {folded(name): n for n, name in enumerate(classes)} | {name: n for n, name in enumerate(classes)}
        found = {label: index.get(label, index.get(folded(label), -1)) for label in set(self.labels)}
        if unseen := sorted(label for label, n in found.items() if n < 0):
            raise RobustembError(
                f"The data has labels that the model was not trained on: {listing(unseen)}. "
                f"It knows {listing(classes, 12)}. Rename or remove those rows."
            )
        return [found[label] for label in self.labels]


Frame: TypeAlias = Any  # A pandas or polars frame, a Hugging Face data set, or a mapping of columns.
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


def well_formed(text: str) -> str:
    """Return a text with U+FFFD for each lone surrogate, such as half an emoji, which no encoder accepts."""
    return str(text) if text.isascii() else _SURROGATE.sub("\ufffd", text)


def as_weight(value: Any, place: str) -> float:
    """Return a row's weight as a number."""
    try:
        if 0 <= (weight := float(value)) < math.inf:
            return weight
    except (TypeError, ValueError):
        pass
    raise RobustembError(f"{place}: the weight {listing([value])} is not a number of at least 0, such as 1 or 0.5.")


def _as_text(text: Any, number: int) -> Text:
    if isinstance(text, str):
        return well_formed(text)
    parts = text.tolist() if hasattr(text, "tolist") else text
    if isinstance(parts, list | tuple) and len(parts) == 2 and all(isinstance(part, str) for part in parts):
        return well_formed(parts[0]), well_formed(parts[1])
    raise RobustembError(f"Text {number} is {text!r:.60}, neither a string nor a pair of strings.")
