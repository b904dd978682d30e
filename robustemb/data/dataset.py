"""Labelled texts in memory."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from robustemb._utils.files import StrPath
from robustemb.errors import RobustembError, listing
from robustemb.text import Text

_LISTED_CLASSES = 200


@dataclass(frozen=True, repr=False)
class Dataset:
    """Texts, or pairs of premise and hypothesis, and a label for each."""

    texts: list[Text]
    labels: list[str]
    skipped: dict[str, int] = field(default_factory=dict)  # rows left out, by reason
    weights: list[float] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "texts", as_texts(self.texts))
        object.__setattr__(self, "labels", [str(label) for label in self.labels])
        if len(self.texts) != len(self.labels) or not self.texts:
            raise RobustembError(f"Each text needs a label; got {len(self.texts)} texts and {len(self.labels)} labels.")
        if self.weights is not None:
            object.__setattr__(self, "weights", _as_weights(self.weights, len(self.texts)))

    def subset(self, rows: Iterable[int]) -> "Dataset":
        """Return the rows with these numbers, with their weights."""
        rows = list(rows)
        weights = self.weights and [self.weights[row] for row in rows]
        return Dataset([self.texts[row] for row in rows], [self.labels[row] for row in rows], weights=weights)

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def of_pairs(self) -> bool:
        return not any(isinstance(text, str) for text in self.texts)

    def __repr__(self) -> str:
        counts = Counter(self.labels)
        classes = ", ".join(f"{listing([label])} {counts[label]:,}" for label in sorted(counts)[:_LISTED_CLASSES])
        more = ", ..." * (len(counts) > _LISTED_CLASSES)
        skipped = "".join(f"; skipped {count:,} {reason}" for reason, count in self.skipped.items())
        return f"{len(self):,} rows in {len(counts)} class{'es' * (len(counts) > 1)} ({classes}{more}){skipped}"

    def targets(self, classes: Sequence[str]) -> list[int]:
        """The index of each label among a model's classes."""
        index = {folded(name): n for n, name in enumerate(classes)} | {name: n for n, name in enumerate(classes)}
        found = {label: index.get(label, index.get(folded(label), -1)) for label in set(self.labels)}
        if unseen := sorted(label for label, n in found.items() if n < 0):
            raise RobustembError(
                f"The data has labels that the model was not trained on: {listing(unseen)}. "
                f"It knows {listing(classes, 12)}. Rename or remove those rows."
            )
        return [found[label] for label in self.labels]


Frame: TypeAlias = Any  # pandas' or polars', a Hugging Face data set, or a mapping of columns
DataSource: TypeAlias = StrPath | Dataset | Frame | tuple[Iterable[Text], Iterable[object]]


def as_texts(texts: Iterable[Text]) -> list[Text]:
    """Return texts as a list of plain strings or pairs of them, and refuse anything else."""
    if isinstance(texts, str | bytes):
        raise TypeError("Expected a list of texts, not one string.")
    # Iterating over a dict or a data frame would give the names of its columns.
    is_table = isinstance(texts, Mapping) or hasattr(texts, "columns") or hasattr(texts, "column_names")
    if is_table or isinstance(texts, Set) or not (isinstance(texts, Iterable) or hasattr(texts, "__getitem__")):
        raise RobustembError(
            f"Expected a list of texts, not a {type(texts).__name__}. Of a dict or a table, pass the texts' column."
        )
    return [text if type(text) is str else _as_text(text, number) for number, text in enumerate(texts)]


def _as_text(text: Any, number: int) -> Text:
    if hasattr(text, "tolist"):  # numpy's strings, and rows of them
        text = text.tolist()
    if isinstance(text, str):
        return text
    if isinstance(text, list | tuple) and len(text) == 2 and all(isinstance(part, str) for part in text):
        return str(text[0]), str(text[1])
    raise RobustembError(f"Text {number} is {text!r:.60}, neither a string nor a pair of strings.")


def _as_weights(values: Iterable[Any], rows: int) -> list[float]:
    weights = list(map(float, values))
    if len(weights) != rows or not all(0 <= weight < float("inf") for weight in weights):
        raise RobustembError(f"Each of the {rows} texts needs a weight, which is a finite number of at least 0.")
    return weights


def folded(label: str) -> str:
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFKC", label.casefold()))
