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
_SNIFFED_LINES = 30  # The separator is told from this many lines.
_R_HEADER = re.compile(r'"[^"]*"( "[^"]*")+\s*[\r\n]')  # R's write.table starts like this.


def read_table(path: Path, known: Names, encoding: str) -> RawTable:
    """Return a whole table."""
    with open_content(path, known, encoding) as content:
        if isinstance(content, RawTable):
            return content
        return from_lines(_limit_size(content, path), path, known)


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
                yield (line.removeprefix("\ufeff") for line in text)  # Joined files each have a byte-order mark.


def peek(lines: Lines, skipped: str) -> tuple[str, Lines]:
    """Return the text up to and with the first line that does not match `skipped`, and all lines from the start."""
    opening = []
    for line in lines:
        opening.append(line)
        if not re.fullmatch(skipped, line.strip()):
            break
    return "".join(opening), chain(opening, lines)


def from_lines(lines: Lines, path: Path, known: Names, ahead: int | None = None) -> RawTable:
    """Return the table in JSON, fastText's lines or delimited text. `ahead` rows are read now, or all of them."""
    start, lines = peek(lines, r"\[?\{?")
    if inner_suffix(path) in JSON_SUFFIXES or JSON_START.match(start):
        return records.as_table(records.from_json(lines, display_name(path)), ahead)
    if re.search(r"(?<!\S)__label__", start):
        return records.as_table(records.from_fasttext(lines), ahead)
    return RawTable.of(_delimited_rows(lines, known, display_name(path), ahead), known, ahead)


def _limit_size(lines: Lines, path: Path) -> Lines:
    size = 0
    for line in lines:
        size += len(line)
        if size > MAX_FILE_SIZE:
            raise RobustembError(f"{path} is over 4 GB of text. Take a sample of its rows.")
        yield line


def _from_parquet(content: bytes, path: Path) -> RawTable:
    import polars as pl

    try:
        return records.as_table(records.from_frame(pl.read_parquet(content)))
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
    separator = _sniff_separator(opening, known)
    if separator != "\t":
        return _csv_rows(lines, separator, place)
    lines, probe = tee(lines)
    quoted = all(is_quoted for _, is_quoted in islice(_tsv_rows(probe, quoted=True), ahead))
    return (row for row, _ in _tsv_rows(lines, quoted=quoted))


def _sniff_separator(opening: list[str], known: Names) -> str:
    """Return the separator that shows a known column name, or else that gives at least half of the rows one width."""
    if _R_HEADER.match("".join(opening)):
        return " "
    best, best_score = ",", (False, 0)
    for separator in "\t,;|":
        quote = None if separator == "\t" else '"'  # In a TSV file it may be text, and would swallow lines.
        rows = list(filter(None, csv.reader(opening, delimiter=separator, quotechar=quote)))
        split_rows = [cells for cells in rows if len(cells) > 1]
        has_header = any(normalize_name(cell.strip('"')) in known for cells in split_rows[:5] for cell in cells)
        same_width = max(Counter(map(len, split_rows)).values(), default=0)
        score = has_header, same_width
        if (has_header or 2 * same_width >= len(rows)) and score > best_score:
            best, best_score = separator, score
    return best


def _csv_rows(lines: Lines, separator: str, place: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)
    lines_read = 0
    try:
        for cells in reader:
            lines_read = reader.line_num
            yield lines_read, cells
    except csv.Error as error:
        raise RobustembError(
            f"{place}, line {lines_read + 1}: a quoted cell is not closed where it should be ({error}). "
            'Inside quotes, write " as "".'
        ) from error


def _tsv_rows(lines: Lines, *, quoted: bool) -> Iterator[tuple[Row, bool]]:
    """Yield each row of a TSV file, and whether it was read with quoting. pandas and Excel quote cells; few others do.

    Quoting is given up at a quote that is not closed, or that joins lines each of which is a whole row. From that
    row on, lines are only split at tabs.
    """
    lines, raw_lines = tee(lines)
    reader = csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True)
    lines_read = 0
    pending: list[str] = []
    with suppress(csv.Error):
        for cells in reader if quoted else ():
            pending = list(islice(raw_lines, reader.line_num - lines_read))
            tabs = max(1, len(cells) - 1)
            if len(pending) > 1 and all(line.count("\t") >= tabs for line in pending if line.strip()):
                break
            lines_read = reader.line_num
            pending = []
            yield (lines_read, cells), True
    del lines, reader  # `tee` would otherwise keep every later line for them.
    for number, line in enumerate(chain(pending, raw_lines), lines_read + 1):
        yield (number, line.rstrip("\r\n").split("\t")), False
