"""Opening a file of texts, in whichever format its content says."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from robustemb._utils import filetypes
from robustemb._utils.files import as_text, inner_suffix, named, open_bytes, type_of
from robustemb.data import delimited, records
from robustemb.data.delimited import Lines
from robustemb.data.sheet import Names, Sheet
from robustemb.errors import RobustembError, listing, warn

MAX_FILE_SIZE = 4 << 30
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
JSON_START = re.compile(r'\s*\[?\s*\{\s*"')

_ADVICE = "Texts are read from CSV, TSV, JSON, Parquet and Excel files."


def read_table(path: Path, known: Names, encoding: str) -> Sheet:
    """Return a whole table."""
    with open_content(path, known, encoding) as content:
        if isinstance(content, Sheet):
            return content
        return from_lines(_limited(content, path), path, known)


@contextmanager
def open_content(path: Path, known: Names, encoding: str) -> Iterator[Sheet | Lines]:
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


def from_lines(lines: Lines, path: Path, known: Names, ahead: int | None = None) -> Sheet:
    """Return the table in JSON, fastText's lines or delimited text. `ahead` rows are read now, or all of them."""
    start, lines = start_of(lines, r"\[?\{?")
    if inner_suffix(path) in JSON_SUFFIXES or JSON_START.match(start):
        return records.as_sheet(records.of_json(lines, named(path)), ahead)
    if re.search(r"(?<!\S)__label__", start):
        return records.as_sheet(records.of_fasttext(lines), ahead)
    return Sheet.of(delimited.read_rows(lines, known, named(path), ahead), known, ahead)


def _limited(lines: Lines, path: Path) -> Lines:
    size = 0
    for line in lines:
        if (size := size + len(line)) > MAX_FILE_SIZE:
            raise RobustembError(f"{path} is over 4 GB of text. Take a sample of its rows.")
        yield line


def _from_parquet(content: bytes, path: Path) -> Sheet:
    import polars as pl

    try:
        return records.as_sheet(records.of_frame(pl.read_parquet(content)))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise RobustembError(f"{path} is a Parquet table that looks cut off or damaged ({error}).") from error


def _from_workbook(content: bytes, path: Path, known: Names) -> Sheet:
    import fastexcel

    sheets = {}
    try:
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            if rows := book.load_sheet(name, header_row=None, dtypes="string").to_polars().fill_null("").rows():
                sheets[name] = Sheet.of(enumerate(map(list, rows), 1), known)
    except fastexcel.FastExcelError as error:
        cause = "is damaged, has a password, or is an Office document of another kind"
        raise RobustembError(f"{path} does not open as a workbook: it {cause}. {_ADVICE}") from error
    first, *others = sorted(sheets, key=lambda name: not sheets[name].names) or [""]  # Those with a header come first.
    if others:
        warn(f"{path}: read the sheet {first!r}, and not {listing(others)}. Save a sheet alone to read it.")
    return sheets.get(first, Sheet([], []))
