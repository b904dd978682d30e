"""Opening a table of texts, in whichever format its content says.

The standard library parses CSV and TSV, because polars refuses an inch mark in an unquoted cell, gives no line with an
error, and cannot read a pipe as it fills.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice, tee
from pathlib import Path

from robustemb._utils import filetypes
from robustemb._utils.files import as_text, display_name, inner_suffix, open_bytes, type_of
from robustemb.data import records
from robustemb.data.columns import Lines, Names, RawTable, Row, normalize_name
from robustemb.errors import RobustembError, preview, warn

MAX_FILE_SIZE = 4 << 30
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
JSON_START = re.compile(r'\s*\[?\s*\{\s*"')

_ADVICE = "Texts are read from CSV, TSV, JSON, Parquet and Excel files."

_MAX_CELL = 1 << 28
_SNIFFED_LINES = 30
_SPACED_HEADER = re.compile(r'"[^"]*"( "[^"]*")+\s*[\r\n]')  # R's write.table starts like this.


def read_table(path: Path, known: Names, encoding: str) -> RawTable:
    """Return a whole table."""
    with open_content(path, known, encoding) as content:
        if isinstance(content, RawTable):
            return content
        return from_lines(_limited(content, path), path, known)


@contextmanager
def open_content(path: Path, known: Names, encoding: str) -> Iterator[RawTable | Lines]:
    """Yield the table in a Parquet file or a workbook, or else the lines of a text file as they come."""
    with open_bytes(path) as stream:
        file_type = type_of(stream)
        if file_type == filetypes.PARQUET:
            yield _from_parquet(stream.read(), path)
        elif file_type == filetypes.WORKBOOK or (file_type == filetypes.ZIP and inner_suffix(path) == ".xlsx"):
            yield _from_workbook(stream.read(), path, known)
        else:
            with as_text(stream, path, encoding, _ADVICE) as text:
                yield (line.removeprefix("\ufeff") for line in text)  # Each of several joined files has its mark.


def start_of(lines: Lines, passing: str) -> tuple[str, Lines]:
    """Return the text up to the first line that does not match `passing`, and all lines again."""
    opening = []
    for line in lines:
        opening.append(line)
        if not re.fullmatch(passing, line.strip()):
            break
    return "".join(opening), chain(opening, lines)


def from_lines(lines: Lines, path: Path, known: Names, ahead: int | None = None) -> RawTable:
    """Return the table in JSON, fastText's lines or delimited text. `ahead` rows are read now, or all of them."""
    start, lines = start_of(lines, r"\[?\{?")
    if inner_suffix(path) in JSON_SUFFIXES or JSON_START.match(start):
        return records.as_table(records.of_json(lines, display_name(path)), ahead)
    if re.search(r"(?<!\S)__label__", start):
        return records.as_table(records.of_fasttext(lines), ahead)
    return RawTable.of(_delimited_rows(lines, known, display_name(path), ahead), known, ahead)


def _limited(lines: Lines, path: Path) -> Lines:
    size = 0
    for line in lines:
        if (size := size + len(line)) > MAX_FILE_SIZE:
            raise RobustembError(f"{path} is over 4 GB of text. Take a sample of its rows.")
        yield line


def _from_parquet(content: bytes, path: Path) -> RawTable:
    import polars as pl

    try:
        return records.as_table(records.of_frame(pl.read_parquet(content)))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise RobustembError(f"{path} is a Parquet table that looks cut off or damaged ({error}).") from error


def _from_workbook(content: bytes, path: Path, known: Names) -> RawTable:
    import fastexcel

    sheets = {}
    try:
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            if rows := book.load_sheet(name, header_row=None, dtypes="string").to_polars().fill_null("").rows():
                sheets[name] = RawTable.of(enumerate(map(list, rows), 1), known)
    except fastexcel.FastExcelError as error:
        cause = "is damaged, has a password, or is an Office document of another kind"
        raise RobustembError(f"{path} does not open as a workbook: it {cause}. {_ADVICE}") from error
    first, *others = sorted(sheets, key=lambda name: not sheets[name].names) or [""]  # Those with a header come first.
    if others:
        warn(f"{path}: read the sheet {first!r}, and not {preview(others)}. Save a sheet alone to read it.")
    return sheets.get(first, RawTable([], []))


def _delimited_rows(lines: Lines, known: Names, place: str, ahead: int | None) -> Iterator[Row]:
    """Return the rows of some lines. Up to `ahead` are read in advance, to tell whether a TSV file quotes its cells."""
    csv.field_size_limit(_MAX_CELL)
    opening = list(islice(lines, _SNIFFED_LINES))
    lines = chain(opening, lines)
    separator = _separator(opening, known)
    if separator != "\t":
        return _quoted(lines, separator, place)
    lines, probe = tee(lines)
    quoted = all(holds for _, holds in islice(_tab_separated(probe, quoted=True), ahead))
    return (row for row, _ in _tab_separated(lines, quoted=quoted))


def _separator(opening: list[str], known: Names) -> str:
    """Return the separator that reveals a header, or else that cuts most rows alike, if that is at least half."""
    if _SPACED_HEADER.match("".join(opening)):
        return " "
    best, best_score = ",", (False, 0)
    for separator in "\t,;|":
        quote = None if separator == "\t" else '"'  # In a TSV file it may be text, and would swallow lines.
        rows = list(filter(None, csv.reader(opening, delimiter=separator, quotechar=quote)))
        cut = [cells for cells in rows if len(cells) > 1]
        headed = any(normalize_name(cell.strip('"')) in known for cells in cut[:5] for cell in cells)
        alike = max(Counter(map(len, cut)).values(), default=0)
        if (headed or 2 * alike >= len(rows)) and (headed, alike) > best_score:
            best, best_score = separator, (headed, alike)
    return best


def _quoted(lines: Lines, separator: str, place: str) -> Iterator[Row]:
    reader, done = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True), 0
    try:
        for cells in reader:
            yield (done := reader.line_num), cells
    except csv.Error as error:
        raise RobustembError(
            f"{place}, line {done + 1}: a quoted cell is not closed where it should be ({error}). "
            'Inside quotes, write " as "".'
        ) from error


def _tab_separated(lines: Lines, *, quoted: bool) -> Iterator[tuple[Row, bool]]:
    """Yield each row of a TSV file, and whether quoting still holds. pandas and Excel quote cells; few others do.

    It stops holding at a quote that is not closed, or that joins lines each of which is a whole row.
    """
    lines, again = tee(lines)
    reader, done = csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True), 0
    taken: list[str] = []
    with suppress(csv.Error):
        for cells in reader if quoted else ():
            taken = list(islice(again, reader.line_num - done))
            if len(taken) > 1 and all(line.count("\t") >= max(1, len(cells) - 1) for line in taken if line.strip()):
                break
            done, taken = reader.line_num, []
            yield (done, cells), True
    del lines, reader  # `tee` would otherwise keep every later line for them.
    for number, line in enumerate(chain(taken, again), done + 1):
        yield (number, line.rstrip("\r\n").split("\t")), False
