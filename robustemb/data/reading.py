"""Labelled texts from the files and frames that people have."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from robustemb._utils.files import StrPath, named, open_text
from robustemb._utils.progress import log
from robustemb.data import records
from robustemb.data.columns import Wanted, find_columns
from robustemb.data.dataset import Dataset, DataSource, Frame, as_texts
from robustemb.data.labels import classes_of
from robustemb.data.sheet import Sheet, filled
from robustemb.data.tables import read_table
from robustemb.errors import RobustembError, warn
from robustemb.text import Text


def as_dataset(source: DataSource, split: str) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | os.PathLike) or records.is_frame(source):
        return read_dataset(source, split=split)
    texts, labels = source
    return Dataset(as_texts(texts), list(map(str, labels)))


def read_dataset(
    path: StrPath | Frame,
    *,
    text_column: str | Sequence[str] = (),
    label_column: str | None = None,
    premise_column: str | None = None,
    weight_column: str | None = None,
    encoding: str = "utf-8",
    split: str = "train",
) -> Dataset:
    """A table, a folder with a subfolder of .txt files for each class, a data frame, or a Hugging Face data set.

    `split` picks from what holds several, such as the folder aclImdb.
    """
    wanted, skipped = Wanted.of(text_column, premise_column, label_column), Counter[str]()
    if records.is_frame(path):
        place = "The data"
        rows = _from_table(records.from_frame(path, split), place, wanted, skipped)
    elif (file := Path(path)).is_dir():
        place = str(file)
        rows = list(_from_folders(file / split if (file / split).is_dir() else file, encoding))
    else:
        place = named(file)
        rows = _from_table(read_table(file, wanted.known, encoding), place, wanted, skipped)
    classes = classes_of((label for _, label in rows), place, pairs=any(isinstance(row[0], tuple) for row in rows[:1]))
    texts, labels = [], []
    for text, label in rows:
        if not classes[label]:
            skipped["without a label"] += 1
        elif not (text if isinstance(text, str) else text[1]).strip():
            skipped["without a text"] += 1
        else:
            texts.append(text)
            labels.append(classes[label])
    if not texts:
        raise RobustembError(f"{place} has no row with both a text and a label.")
    weights = None
    if weight_column:
        options = {"label_column": label_column, "encoding": encoding, "split": split}
        weights = list(map(float, read_dataset(path, text_column=weight_column, **options).texts))  # type: ignore
    return Dataset(texts, labels, dict(skipped), weights)


def too_many_cells(table: Sheet, place: str, line: int) -> RobustembError:
    return RobustembError(
        f"{place}, line {line}: more cells than the {table.width} column(s). "
        "Put a text that holds the separator in double quotes."
    )


def _from_table(table: Sheet, place: str, wanted: Wanted, skipped: Counter[str]) -> list[tuple[Text, str]]:
    """A rare row with too many cells is counted in `skipped`."""
    columns = find_columns(table, place, wanted, labelled=True)
    log.info("%s: %s", place, columns)
    ragged = [line for line, cells in table.rows if filled(cells[table.width :])]
    if len(ragged) > len(table.rows) / 20:
        raise too_many_cells(table, place, ragged[0])
    if ragged:
        skipped[f"with too many cells (the first on line {ragged[0]})"] = len(ragged)
    rows = [(columns.text_of(cells), columns.label_of(cells)) for _, cells in table if not filled(cells[table.width :])]
    if not table.names and len(rows) > 20 and all(label != rows[0][1] for _, label in rows[1:]):
        warn(f"{place}: only the first row has the label {rows[0][1]!r:.60}. If it is a header, name the columns.")
    return rows


def _from_folders(folder: Path, encoding: str) -> Iterator[tuple[Text, str]]:
    files = sorted(file for file in folder.glob("*/*.txt") if file.parent.name != "unsup" and file.name[0] != ".")
    if not files:
        raise RobustembError(f"{folder} is a folder, but not one with a subfolder of .txt files for each class.")
    for file in files:
        with open_text(file, encoding) as stream:
            yield stream.read(), file.parent.name
