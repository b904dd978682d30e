"""Opening a table of texts, in whichever format its content says."""

import io
import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

from robustemb._utils import kinds
from robustemb._utils.files import as_text, inner_suffix, kind_of, named, open_bytes
from robustemb.data import delimited, records
from robustemb.data.sheet import Sheet, as_cell, filled
from robustemb.errors import RobustembError, listing, warn

LARGEST_FILE = 4 << 30
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", *_JSON_SUFFIXES)

_ADVICE = "Texts are read from CSV, TSV, JSON, Parquet and Excel files."


def read_table(path: Path, known: Container[str], encoding: str) -> Sheet:
    """A whole table, without its blank rows. Its header is the row with a `known` name in it."""
    with open_content(path, known, encoding) as content:
        table = content if isinstance(content, Sheet) else from_lines(_limited(content, path), path, known, None)
    if not (rows := [row for row in table.rows if filled(row[1])]):
        raise RobustembError(f"{named(path)} has no rows.")
    return Sheet(table.names, rows)


@contextmanager
def open_content(path: Path, known: Container[str], encoding: str) -> Iterator[Sheet | Iterator[str]]:
    """The table in a Parquet file or a workbook, or the lines of a text file as they come."""
    with open_bytes(path) as stream:
        kind = kind_of(stream)
        if kind is kinds.PARQUET:
            yield _from_parquet(stream, path)
        elif kind is kinds.WORKBOOK or (kind is kinds.GZIP_OR_ZIP and inner_suffix(path) == ".xlsx"):
            yield _from_workbook(stream, path, known)
        else:
            with as_text(stream, path, encoding, _ADVICE) as text:
                yield (line.removeprefix("\ufeff") for line in text)  # each of several joined files has its mark


def from_lines(lines: Iterator[str], path: Path, known: Container[str], ahead: int | None) -> Sheet:
    """`ahead` rows are read now, or all of them."""
    opening = []
    for line in lines:
        opening.append(line)
        if line.strip() not in ("", "[", "{", "[{"):
            break
    start, lines = "".join(opening).strip(), chain(opening, lines)
    if inner_suffix(path) in _JSON_SUFFIXES or re.match(r'\[?\s*\{\s*"', start):
        return records.from_json(lines, named(path), ahead)
    if records.FASTTEXT_LABEL.search(start):
        return records.from_fasttext(lines, ahead)
    return Sheet.of(delimited.rows_of(lines, known, named(path), ahead), known, named(path), ahead)


def _limited(lines: Iterator[str], path: Path) -> Iterator[str]:
    size = 0
    for line in lines:
        if (size := size + len(line)) > LARGEST_FILE:
            raise RobustembError(f"{named(path)} is over {LARGEST_FILE >> 30} GB of text. Take a sample of its rows.")
        yield line


def _from_parquet(stream: IO[bytes], path: Path) -> Sheet:
    import polars as pl

    try:
        return records.from_frame(pl.read_parquet(io.BytesIO(stream.read())))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise RobustembError(f"{named(path)} is a Parquet table that looks cut off or damaged ({error}).") from error


def _from_workbook(stream: IO[bytes], path: Path, known: Container[str]) -> Sheet:
    import fastexcel

    try:
        book = fastexcel.read_excel(stream.read())
        sheets = {name: book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names}
        grids = {name: sheet.to_polars().rows() for name, sheet in sheets.items() if sheet.height}
    except fastexcel.FastExcelError as error:
        cause = "is damaged, has a password, or is an Office document of another kind"
        raise RobustembError(f"{named(path)} does not open as a workbook: it {cause}. {_ADVICE}") from error
    tables = {
        name: Sheet.of(enumerate((list(map(as_cell, row)) for row in grid), 1), known, named(path), None)
        for name, grid in grids.items()
    }
    first, *others = sorted(tables, key=lambda name: not tables[name].names) or [""]  # those with a header first
    if others:
        warn(f"{named(path)}: read the sheet {first!r}, and not {listing(others)}. Save a sheet alone to read it.")
    return tables.get(first, Sheet([], []))
