"""Labelled texts from the files that people have."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from robustemb.datasets.columns import USUAL, Columns, find_columns
from robustemb.datasets.tables import Table, normal, read_table
from robustemb.errors import RobustembError, listing, warn
from robustemb.files import StrPath, open_text
from robustemb.text import Text

MOST_CLASSES = 10_000


@dataclass(frozen=True, repr=False)
class Dataset:
    """Texts, or pairs of premise and hypothesis, and a label for each."""

    texts: list[Text]
    labels: list[str]
    skipped: dict[str, int] = field(default_factory=dict)  # rows left out, by reason

    def __post_init__(self) -> None:
        object.__setattr__(self, "texts", as_texts(self.texts))
        object.__setattr__(self, "labels", [str(label) for label in self.labels])
        if len(self.texts) != len(self.labels) or not self.texts:
            raise RobustembError(f"Each text needs a label; got {len(self.texts)} texts and {len(self.labels)} labels.")

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        counts = Counter(self.labels)
        classes = ", ".join(f"{listing([label])} {counts[label]:,}" for label in sorted(counts)[:8])
        skipped = "".join(f"; skipped {count:,} {reason}" for reason, count in self.skipped.items())
        return f"{len(self):,} rows in {len(counts)} classes ({classes}{', ...' * (len(counts) > 8)}){skipped}"

    def targets(self, classes: Sequence[str]) -> list[int]:
        """The index of each label among a model's classes."""
        index = {_folded(name): n for n, name in enumerate(classes)} | {name: n for n, name in enumerate(classes)}
        found = {label: index.get(label, index.get(_folded(label), -1)) for label in set(self.labels)}
        if unseen := sorted(label for label, n in found.items() if n < 0):
            raise RobustembError(
                f"The data has labels that the model was not trained on: {listing(unseen)}. "
                f"It knows {listing(classes, 12)}. Rename or remove those rows."
            )
        return [found[label] for label in self.labels]


DataSource = StrPath | Dataset | tuple[Iterable[Text], Iterable[object]]


def as_texts(texts: Iterable[Text]) -> list[Text]:
    if isinstance(texts, str):
        raise TypeError("Expected a list of texts, not one string.")
    listed = [tuple(text) if isinstance(text, list) else text for text in texts]
    for number, text in enumerate(listed):
        if not isinstance(text, str) and not (isinstance(text, tuple) and list(map(type, text)) == [str, str]):
            raise RobustembError(f"Text {number} is {text!r:.60}, neither a string nor a pair of strings.")
    return listed  # type: ignore[return-value]


def as_dataset(source: DataSource, split: str) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | os.PathLike):
        return read_dataset(source, split=split)
    texts, labels = source
    return Dataset(as_texts(texts), list(map(str, labels)))


def read_dataset(
    path: StrPath,
    *,
    text_column: str | Sequence[str] = (),
    label_column: str | None = None,
    premise_column: str | None = None,
    encoding: str = "utf-8",
    split: str = "train",
) -> Dataset:
    """A CSV, TSV or JSON Lines file, or a folder with one subfolder of .txt files for each class.

    A folder such as aclImdb, which holds `train` and `test`, is read from its subfolder `split`.
    """
    path = Path(path)
    skipped: Counter[str] = Counter()
    if path.is_dir():
        rows = _from_folders(path / split if (path / split).is_dir() else path, encoding)
    else:
        table, columns = _open(path, text_column, label_column, premise_column, encoding, labelled=True)
        rows = _from_table(table, columns, path, skipped)
    texts, labels = [], []
    for text, label in rows:
        if label in ("", "-"):  # SNLI's mark for a pair on which its annotators did not agree
            skipped["without a label"] += 1
        elif not (text if isinstance(text, str) else text[1]).strip():
            skipped["without a text"] += 1
        else:
            texts.append(text)
            labels.append(label)
    if not texts:
        raise RobustembError(f"{path} has no row with both a text and a label.")
    return Dataset(texts, _one_spelling(labels, path), dict(skipped))


def read_texts(
    path: Path, text_column: Sequence[str] = (), premise_column: str | None = None, encoding: str = "utf-8"
) -> list[Text]:
    """The text of every row of a table, labelled or not."""
    table, columns = _open(path, text_column, None, premise_column, encoding, labelled=False)
    return [text for text, _ in _from_table(table, columns, path, None)]


def _open(
    path: Path, texts: str | Sequence[str], label: str | None, premise: str | None, encoding: str, *, labelled: bool
) -> tuple[Table, Columns]:
    texts = [texts] if isinstance(texts, str) else texts
    given = {normal(name) for name in (*texts, label, premise) if name and not name.isdecimal()}
    table = read_table(path, USUAL | given, encoding)
    return table, find_columns(table, path, texts, label, premise, labelled=labelled)


def _from_table(table: Table, columns: Columns, path: Path, skipped: Counter[str] | None) -> Iterator[tuple[Text, str]]:
    """A row with too many cells is counted in `skipped`. It is an error if that is None, or if many rows are so."""
    width = table.width
    ragged = [line for line, cells in table.rows if any(map(str.strip, cells[width:]))]
    if ragged and (skipped is None or len(ragged) > len(table.rows) / 20):
        raise RobustembError(
            f"{path}, line {ragged[0]}: more cells than the {width} columns, as in {len(ragged):,} row(s) in all. "
            "Put a text that holds the separator in double quotes."
        )
    if ragged and skipped is not None:
        skipped[f"with too many cells (the first on line {ragged[0]})"] = len(ragged)
    for _, cells in table.rows:
        if not any(map(str.strip, cells[width:])):
            cells = cells + [""] * (width - len(cells))
            text = " ".join(cells[column] for column in columns.texts)
            if not table.names:
                text = text.replace("\\n", "\n")  # how AG News, Yelp and Yahoo! Answers write a line break
            label = "" if columns.label is None else cells[columns.label].strip()
            yield text if columns.premise is None else (cells[columns.premise], text), label


def _from_folders(folder: Path, encoding: str) -> Iterator[tuple[Text, str]]:
    files = sorted(file for file in folder.glob("*/*.txt") if file.parent.name != "unsup" and file.name[0] != ".")
    if not files:
        raise RobustembError(f"{folder} is a folder, but not one with a subfolder of .txt files for each class.")
    for file in files:
        with open_text(file, encoding) as stream:
            yield stream.read(), file.parent.name


def _one_spelling(labels: list[str], path: Path) -> list[str]:
    """`Spam` and `spam`, or `1` and `1.0`, are one class, under its commonest spelling."""
    commonest: dict[str, str] = {}
    spelling = {label: commonest.setdefault(_folded(label), label) for label, _ in Counter(labels).most_common()}
    if len(commonest) > MOST_CLASSES:
        raise RobustembError(
            f"{path} has {len(commonest):,} different labels, over {MOST_CLASSES:,}. Set --label-column."
        )
    if merged := [f"{label} as {usual}" for label, usual in spelling.items() if label != usual]:
        warn(f"{path}: some labels are spelled in more than one way. Read {listing(merged)}.")
    return [spelling[label] for label in labels]


def _folded(label: str) -> str:
    return re.sub(r"^(-?\d+)\.0$", r"\1", label.casefold())
