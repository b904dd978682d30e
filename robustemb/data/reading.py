"""Reading labelled texts from files and frames, and streaming the texts that `predict` answers."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from robustemb._utils.files import StrPath, display_name, inner_suffix
from robustemb.data import records, tables
from robustemb.data.columns import (
    ALL_NAMES,
    TEXT_NAMES,
    Columns,
    Lines,
    Options,
    RawTable,
    as_options,
    header_names,
    non_blank,
    normalize_name,
)
from robustemb.data.dataset import Dataset, DataSource, Frame, as_weight, classes_of
from robustemb.errors import RobustembError, warn
from robustemb.text import Text

_SNIFFED_ROWS = 100  # A streamed table's form is told from these, before the first text is given.
_HEADING = re.compile(r"(\S+( \S+){0,3})?")  # A column's name has at most four words.
_BESIDE_A_TAB = re.compile(r"^\S+\t|\t\S+$")  # A label or an id stands before or after the text.


def as_dataset(source: DataSource, split: str) -> Dataset:
    """Return a `data=` argument as a Dataset. `split` picks from a source that holds several."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | os.PathLike) or records.is_frame(source):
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
    options = as_options(premise=premise_column, text=text_column, label=label_column, weight=weight_column)
    if records.is_frame(path):
        place = "The data"
        table = records.as_table(records.from_frame(path, split))
    elif (file := Path(path)).is_dir():
        place = str(file)
        folder = file / split if (file / split).is_dir() else file
        table = records.as_table(records.from_folders(folder, encoding))
        options |= {"premise": [], "text": [], "label": []}  # These name the columns of a file.
    else:
        place = display_name(file)
        table = tables.read_table(file, header_names(options), encoding)
    return _build_dataset(Columns(table, place, options))


def read_texts(
    path: Path, text_column: str | Sequence[str] = (), premise_column: str | None = None, encoding: str = "utf-8"
) -> Iterator[Text]:
    """Yield the text of each row of a table, or each line of any other file. `-` is standard input.

    Blank ones count, so that answers line up. Memory stays flat, but for Parquet, Excel and JSON that is not in lines.
    """
    options = as_options(premise=premise_column, text=text_column)
    known = header_names(options)
    with tables.open_content(path, known, encoding) as content:
        if not isinstance(content, RawTable):
            start, lines = tables.peek(content, r"\[|\{")
            if not _is_table(start, inner_suffix(path), options):
                yield from _read_lines(lines, display_name(path))
                return
            content = tables.from_lines(lines, path, known, _SNIFFED_ROWS)
        yield from _read_rows(Columns(content, display_name(path), options))


def _build_dataset(columns: Columns) -> Dataset:
    """Return the rows that have a text and a label. Up to 5% may have too many cells, and are skipped too."""
    table, place = columns.table, columns.place
    skipped = Counter[str]()
    rows, ragged = [], []
    for line, cells in table.read(place):
        if non_blank(cells[table.width :]):
            ragged.append(line)
        elif non_blank(cells):
            rows.append((line, cells, columns.cell("label", cells).strip()))
    if len(ragged) * 19 > len(rows):
        raise _too_many_cells_error(columns, ragged[0])
    if ragged:
        skipped[f"with too many cells (the first on line {ragged[0]})"] = len(ragged)
    raw_labels = [label for *_, label in rows]
    if not table.names and len(raw_labels) > 20 and raw_labels.count(raw_labels[0]) == 1:
        warn(f"{place}: only the first row has the label {raw_labels[0]!r:.60}. If it is a header, name the columns.")
    classes = classes_of(raw_labels, place, pairs=bool(columns.roles["premise"]))

    texts, labels, weights = [], [], []
    for line, cells, label in rows:
        if not classes[label]:
            skipped["without a label"] += 1
        elif not columns.cell("text", cells).strip():
            skipped["without a text"] += 1
        else:
            texts.append(columns.text(cells))
            labels.append(classes[label])
            if columns.roles["weight"]:
                weights.append(as_weight(columns.cell("weight", cells), f"{place}, line {line}"))
    if not texts:
        raise RobustembError(f"{place} has no row with both a text and a label.")
    return Dataset(texts, labels, dict(skipped), weights or None)


def _is_table(start: str, suffix: str, options: Options) -> bool:
    """Return whether a file is a table: by the options, by its suffix, or by how it starts."""
    if any(options.values()) or suffix in (".csv", ".tsv", *tables.JSON_SUFFIXES):
        return True
    return _starts_table(start) or (start.strip() == "text" and suffix != ".txt")


def _starts_table(start: str) -> bool:
    """Return whether a text is a header or a record. A line of prose must never pass."""
    if tables.JSON_START.match(start):
        return any(normalize_name(key) in TEXT_NAMES for key in re.findall(r'"([^"]+)"\s*:', start))
    cells = re.split(r"[\t,;|]", start.strip().replace('"', ""))
    names = set(map(normalize_name, cells))
    looks_like_names = len(names & ALL_NAMES) > 1 or all(map(_HEADING.fullmatch, cells))
    if len(cells) > 1 and names & TEXT_NAMES and looks_like_names:
        return True
    return bool(re.match(r"__label__|sep=.\s*$", start))  # Excel takes `sep=;` as a hint.


def _read_lines(lines: Lines, place: str) -> Lines:
    """Yield each line as a text, with a warning if the file looks like a table after all."""
    for number, line in enumerate(lines, 1):
        if (number == 1 and normalize_name(line) in TEXT_NAMES) or (number <= 5 and _starts_table(line)):
            warn(f"{place}, line {number}: took {line.strip()!r:.60} as a text. If it is a header, set `text_column=`.")
        elif number == 1 and _BESIDE_A_TAB.search(line.strip()):
            warn(f"{place}: took each whole line as a text, tabs and all. If it is a table, set `text_column=`.")
        yield line.rstrip("\r\n")


def _read_rows(columns: Columns) -> Iterator[Text]:
    width = columns.table.width
    blank_lines = 0
    for line, cells in columns.table.read(columns.place):
        if non_blank(cells[width:]):
            raise _too_many_cells_error(columns, line)
        if non_blank(cells) or len(cells) >= min(width, 2):
            yield from [""] * blank_lines
            yield columns.text(cells)
            blank_lines = 0
        elif width == 1:
            blank_lines += 1  # In one column a blank line is an empty text, unless it ends the file.


def _too_many_cells_error(columns: Columns, line: int) -> RobustembError:
    return RobustembError(
        f"{columns.place}, line {line}: more cells than the {columns.table.width} column(s). "
        "Put a text that holds the separator in double quotes."
    )
