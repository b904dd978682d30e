"""Opening a table of texts: a file in whichever format its content says, or a data frame."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from robustemb._utils import filetypes
from robustemb._utils.files import as_text, inner_suffix, named, open_bytes, type_of
from robustemb.data import delimited
from robustemb.data.sheet import Row, Sheet, filled, normal
from robustemb.errors import RobustembError, listing, warn

MAX_FILE_SIZE = 4 << 30
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
JSON_START = re.compile(r'\[?\s*\{\s*"')
FASTTEXT_LABEL = re.compile(r"(?<![^\s,])__label__([^\s,]+)\s*,?")

_ADVICE = "Texts are read from CSV, TSV, JSON, Parquet and Excel files."


def read_table(path: Path, known: Container[str], encoding: str) -> Sheet:
    """Return a whole table without its blank rows. Its header is the row with a `known` name in it."""
    with open_content(path, known, encoding) as table:
        if not isinstance(table, Sheet):
            table = from_lines(_limited(table, path), path, known, None)
    if not (rows := [row for row in table.rows if filled(row[1])]):
        raise RobustembError(f"{named(path)} has no rows.")
    return Sheet(table.names, rows)


@contextmanager
def open_content(path: Path, known: Container[str], encoding: str) -> Iterator[Sheet | Iterator[str]]:
    """Yield the table in a Parquet file or a workbook, or else the lines of a text file as they come."""
    with open_bytes(path) as stream:
        file_type = type_of(stream)
        if file_type == filetypes.PARQUET:
            yield _from_parquet(stream.read(), named(path))
        elif file_type == filetypes.WORKBOOK or (file_type == filetypes.ZIP and inner_suffix(path) == ".xlsx"):
            yield _from_workbook(stream.read(), named(path), known)
        else:
            with as_text(stream, path, encoding, _ADVICE) as text:
                yield (line.removeprefix("\ufeff") for line in text)  # Each of several joined files has its mark.


def from_lines(lines: Iterator[str], path: Path, known: Container[str], ahead: int | None) -> Sheet:
    """Return the table in JSON, fastText's lines or delimited text. `ahead` rows are read now, or all of them."""
    opening, place = [], named(path)
    for line in lines:
        opening.append(line)
        if line.strip() not in ("", "[", "{", "[{"):
            break
    start, lines = "".join(opening).strip(), chain(opening, lines)
    if inner_suffix(path) in JSON_SUFFIXES or JSON_START.match(start):
        return _from_records(_json_records(lines, place), ahead)
    if re.search(r"(?<!\S)__label__", start):
        return _from_records(_fasttext_records(lines), ahead)
    return Sheet.of(delimited.read_rows(lines, known, place, ahead), known, place, ahead)


def is_frame(source: object) -> bool:
    """Return whether `from_frame` takes something."""
    return isinstance(source, Mapping) or any(hasattr(source, name) for name in ("lazy", "itertuples", "features"))


def from_frame(frame: Any, split: str = "train") -> Sheet:
    """Return the table in a pandas or polars frame, a Hugging Face data set, or a mapping of columns."""
    if isinstance(frame, Mapping) and any(hasattr(part, "features") for part in frame.values()):
        part = next((name for name in (split, split.replace("dev", "validation")) if name in frame), None)
        if part is None:
            raise RobustembError(f"The data set has no split {split!r}, only {listing(frame)}. Pass one of those.")
        frame = frame[part]
    if hasattr(frame, "itertuples"):
        names, rows = frame.columns, frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    elif hasattr(frame, "lazy"):
        frame = frame.lazy().collect()
        names, rows = frame.columns, frame.iter_rows()
    elif isinstance(frame, Mapping):
        if len({len(column) for column in frame.values()}) > 1:
            raise RobustembError(f"The columns {listing(frame)} are not equally long.")
        names, rows = frame, zip(*frame.values(), strict=True)
    else:
        features, records = frame.features or {}, list(frame.with_format(None))
        names = records[0] if records else []
        rows = ([_class_name(record[name], features.get(name)) for name in names] for record in records)
    return Sheet(list(map(str, names)), list(_as_rows(rows)))


def _class_name(value: Any, feature: Any) -> object:
    """Return the name of a Hugging Face ClassLabel, in which -1 is a hidden label. Any other value stays as it is."""
    if isinstance(value, list):
        return [_class_name(each, getattr(feature, "feature", None)) for each in value]
    if value is None or not hasattr(feature, "names"):
        return value
    return feature.names[value] if value >= 0 else None


def _as_rows(rows: Iterable[Iterable[object]]) -> Iterator[Row]:
    return enumerate((list(map(_as_cell, row)) for row in rows), 1)


def _as_cell(value: Any) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or value != value:  # pandas has NaN for a missing value.
        return ""
    return json.dumps(value, default=str) if isinstance(value, int | float | list | tuple | dict) else str(value)


def _limited(lines: Iterator[str], path: Path) -> Iterator[str]:
    size = 0
    for line in lines:
        if (size := size + len(line)) > MAX_FILE_SIZE:
            raise RobustembError(f"{named(path)} is over {MAX_FILE_SIZE >> 30} GB of text. Take a sample of its rows.")
        yield line


def _from_parquet(content: bytes, place: str) -> Sheet:
    import polars as pl

    try:
        return from_frame(pl.read_parquet(content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise RobustembError(f"{place} is a Parquet table that looks cut off or damaged ({error}).") from error


def _from_workbook(content: bytes, place: str, known: Container[str]) -> Sheet:
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        grids = {name: book.load_sheet(name, header_row=None, dtypes="string").to_polars() for name in book.sheet_names}
    except fastexcel.FastExcelError as error:
        cause = "is damaged, has a password, or is an Office document of another kind"
        raise RobustembError(f"{place} does not open as a workbook: it {cause}. {_ADVICE}") from error
    tables = {name: Sheet.of(_as_rows(grid.rows()), known, place, None) for name, grid in grids.items() if len(grid)}
    first, *others = sorted(tables, key=lambda name: not tables[name].names) or [""]  # Those with a header come first.
    if others:
        warn(f"{place}: read the sheet {first!r}, and not {listing(others)}. Save a sheet alone to read it.")
    return tables.get(first, Sheet([], []))


def _from_records(records: Iterator[tuple[int, Any]], ahead: int | None) -> Sheet:
    first = list(islice(records, ahead))
    names = list(dict.fromkeys(name for _, record in first[:1000] for name in record))
    rows = ((line, [_as_cell(record.get(name)) for name in names]) for line, record in chain(first, records))
    return Sheet(names, list(islice(rows, ahead)), rows)


def _fasttext_records(lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, {"label": FASTTEXT_LABEL.findall(line), "text": FASTTEXT_LABEL.sub("", line).strip()}


def _json_records(lines: Iterator[str], place: str) -> Iterator[tuple[int, Any]]:
    """Yield the objects of JSON Lines, of any other run of objects or lists, or of a table as pandas writes it."""
    values = _json_values(lines, place)
    opening = list(islice(values, 2))
    if len(opening) == 1 and isinstance(opening[0][1], dict):
        opening = [(opening[0][0], _as_records(opening[0][1]))]
    for line, value in chain(opening, values):
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise RobustembError(f'{place}, line {line}: expected an object such as {{"text": "...", "label": 1}}.')
            yield line, {normal(key): cell for key, cell in record.items()}


def _json_values(lines: Iterator[str], place: str) -> Iterator[tuple[int, Any]]:
    """Yield each value with the line on which it ends. If one is not whole on its line, all the rest is read."""
    decoder, not_blank = json.JSONDecoder(), re.compile(r"\S")
    for line, content in enumerate(lines, 1):
        done = 0
        while start := not_blank.search(content, done):
            try:
                value, end = decoder.raw_decode(content, start.start())
            except (ValueError, RecursionError) as error:
                if rest := "".join(lines):
                    content += rest
                    continue
                line += content.count("\n", done, start.start())
                cause = getattr(error, "msg", "it nests too deeply, or a number is too long")
                raise RobustembError(f"{place}, line {line}: not valid JSON ({cause}).") from error
            line, done = line + content.count("\n", done, end), end
            yield line, value


def _as_records(whole: dict[str, Any]) -> object:
    """Return the rows of a file that is one object: a table in any of pandas' orientations, or else a single row."""
    if isinstance(rows := whole.get("data"), list):
        if isinstance(whole.get("columns"), list) and all(isinstance(row, list) for row in rows):
            return [dict(zip(map(str, whole["columns"]), row, strict=False)) for row in rows]
        return rows
    columns = {name: dict(enumerate(cells)) if isinstance(cells, list) else cells for name, cells in whole.items()}
    if not all(isinstance(cells, dict) for cells in columns.values()):
        return whole
    if all(map(str.isdecimal, whole)):
        return list(whole.values())
    keys = dict.fromkeys(chain.from_iterable(columns.values()))
    return [{name: cells.get(key) for name, cells in columns.items()} for key in keys]
