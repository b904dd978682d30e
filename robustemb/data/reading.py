"""Labelled texts from the files and frames that people have, and texts to be labelled as they come."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from robustemb._utils.files import StrPath, inner_suffix, named, open_text
from robustemb._utils.progress import log
from robustemb.data import tables
from robustemb.data.columns import ALL_NAMES, TEXT_NAMES, Options, find_columns, header_names
from robustemb.data.dataset import Dataset, DataSource, Frame, as_weight
from robustemb.data.delimited import SEPARATORS
from robustemb.data.labels import classes_of
from robustemb.data.sheet import Sheet, filled, normal
from robustemb.errors import RobustembError, warn
from robustemb.text import Text

_SNIFFED_ROWS = 100  # A streamed table's form is told from these, before the first text is given.
_HEADING = re.compile(r"(\S+( \S+){0,3})?")
_BESIDE_A_TAB = re.compile(r"^\S+\t|\t\S+$")  # A label or an id stands before or after the text.


def as_dataset(source: DataSource, split: str) -> Dataset:
    """Return a `data=` argument as a Dataset. `split` picks from a source that holds several."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | os.PathLike) or tables.is_frame(source):
        return read_dataset(source, split=split)
    if not isinstance(source, tuple | list) or len(source) != 2 or isinstance(source[1], str):
        raise RobustembError(f"`data=` takes a path, a data frame, a Dataset or (texts, labels), not {source!r:.60}.")
    return Dataset(*source)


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
    """Read labelled texts. Columns are given by name, or by number from 1; the usual names need not be given.

    Args:
        path: A CSV, TSV, JSON, Parquet, Excel or fastText file, a folder with a subfolder of .txt files for each
            class, a pandas or polars frame, or a Hugging Face data set.
        text_column: The column of texts, or several to be joined.
        label_column: The column of labels.
        premise_column: For pairs, the column of first texts.
        weight_column: A column that says how much each row counts in training.
        encoding: The encoding of a text file.
        split: Which part to take of a source that holds several, such as the folder aclImdb.

    Returns:
        The rows that have both a text and a label. Its `skipped` counts the others.

    Example:
        >>> data = robustemb.read_dataset("reviews.csv", text_column=["title", "body"], label_column="stars")
    """
    options: Options = {"premise": premise_column, "text": text_column, "label": label_column, "weight": weight_column}
    if tables.is_frame(path):
        place, table = "The data", tables.from_frame(path, split)
    elif (file := Path(path)).is_dir():
        place, table = str(file), _from_folders(file / split if (file / split).is_dir() else file, encoding)
        options |= {"premise": None, "text": "text", "label": "label"}
    else:
        place, table = named(file), tables.read_table(file, header_names(options), encoding)
    columns, skipped = find_columns(table, place, options), Counter[str]()
    log.info("%s: %s", place, columns)

    ragged = [line for line, cells in table if filled(cells[table.width :])]
    if len(ragged) > len(table.rows) / 20:
        raise _too_many_cells(table, place, ragged[0])
    if ragged:
        skipped[f"with too many cells (the first on line {ragged[0]})"] = len(ragged)
    rows = [row for row in table if not filled(row[1][table.width :])]
    found = [columns.cell("label", cells).strip() for _, cells in rows]
    if not table.names and len(found) > 20 and found.count(found[0]) == 1:
        warn(f"{place}: only the first row has the label {found[0]!r:.60}. If it is a header, name the columns.")
    classes = classes_of(found, place, pairs=bool(columns.roles["premise"]))

    texts, labels, weights = [], [], []
    for (line, cells), label in zip(rows, found, strict=True):
        if not classes[label]:
            skipped["without a label"] += 1
        elif not columns.cell("text", cells).strip():
            skipped["without a text"] += 1
        else:
            texts.append(columns.text(cells))
            labels.append(classes[label])
            if weight_column:
                weights.append(as_weight(columns.cell("weight", cells), f"{place}, line {line}"))
    if not texts:
        raise RobustembError(f"{place} has no row with both a text and a label.")
    return Dataset(texts, labels, dict(skipped), weights or None)


def read_texts(
    path: Path, text_column: str | Sequence[str] = (), premise_column: str | None = None, encoding: str = "utf-8"
) -> Iterator[Text]:
    """Yield the text of each row of a table, or each line of any other file. `-` is standard input.

    Blank ones count, so that answers line up. Memory stays flat, but for Parquet, Excel and JSON that is not in lines.
    """
    options: Options = {"premise": premise_column, "text": text_column}
    known, place, suffix = header_names(options), named(path), inner_suffix(path)
    with tables.open_content(path, known, encoding) as content:
        if not isinstance(content, Sheet):
            opening = list(islice(content, 1))
            if "".join(opening).strip() in ("text", "[", "{") and suffix != ".txt":
                opening += islice(content, 2)
            lines = chain(opening, content)
            if not (any(options.values()) or suffix in (".csv", ".tsv", *tables.JSON_SUFFIXES) or _is_table(opening)):
                yield from _texts_of_lines(lines, place)
                return
            content = tables.from_lines(lines, path, known, _SNIFFED_ROWS)
        yield from _texts_of_table(content, place, options)


def _from_folders(folder: Path, encoding: str) -> Sheet:
    files = sorted(file for file in folder.glob("*/*.txt") if file.parent.name != "unsup" and file.name[0] != ".")
    if not files:
        raise RobustembError(f"{folder} is a folder, but not one with a subfolder of .txt files for each class.")
    rows = []
    for file in files:
        with open_text(file, encoding) as stream:
            rows.append([stream.read(), file.parent.name])
    return Sheet(["text", "label"], list(enumerate(rows, 1)))


def _is_table(opening: list[str]) -> bool:
    """Return whether a file with no telling name starts with a header or a record. A line of prose must never pass."""
    start = "".join(opening).strip()
    if tables.JSON_START.match(start):
        return any(normal(key) in TEXT_NAMES for key in re.findall(r'"([^"]+)"\s*:', start))
    if len(opening) > 1:
        return opening[0].strip() == "text"
    if not 0 < len(start) <= 10_000:
        return False
    for separator in SEPARATORS:
        cells = next(csv.reader(opening, delimiter=separator))
        names = set(map(normal, cells))
        if (
            len(cells) > 1
            and names & TEXT_NAMES
            and (len(names & ALL_NAMES) > 1 or all(map(_HEADING.fullmatch, cells)))
        ):
            return True
    return bool(re.match(r"__label__|sep=.$", start))  # The second is Excel's hint.


def _texts_of_lines(lines: Iterator[str], place: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if (number == 1 and normal(line) in TEXT_NAMES) or (number <= 5 and _is_table([line])):
            warn(f"{place}, line {number}: took {line.strip()!r:.60} as a text. If it is a header, set `text_column=`.")
        elif number == 1 and _BESIDE_A_TAB.search(line.strip()):
            warn(f"{place}: took each whole line as a text, tabs and all. If it is a table, set `text_column=`.")
        yield line.rstrip("\r\n")


def _texts_of_table(table: Sheet, place: str, options: Options) -> Iterator[Text]:
    if not any(cells for _, cells in table.rows):
        raise RobustembError(f"{place} has no rows.")
    columns, blank_lines = find_columns(table, place, options), 0
    log.info("%s: %s", place, columns)
    for line, cells in table:
        if not cells or (len(cells) == 1 < table.width and not filled(cells)):
            blank_lines += table.width == 1  # In one column a blank line is an empty text, unless it ends the file.
            continue
        if filled(cells[table.width :]):
            raise _too_many_cells(table, place, line)
        yield from [""] * blank_lines
        yield columns.text(cells)
        blank_lines = 0


def _too_many_cells(table: Sheet, place: str, line: int) -> RobustembError:
    return RobustembError(
        f"{place}, line {line}: more cells than the {table.width} column(s). "
        "Put a text that holds the separator in double quotes."
    )
