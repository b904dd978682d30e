"""Texts to be labelled, one for each row or line, read as they come."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from robustemb._utils.files import inner_suffix, named
from robustemb._utils.progress import log
from robustemb.data import records, tables
from robustemb.data.columns import TEXT_NAMES, USUAL, Wanted, find_columns
from robustemb.data.delimited import SEPARATORS
from robustemb.data.reading import too_many_cells
from robustemb.data.sheet import Sheet, filled, normal
from robustemb.errors import RobustembError, warn
from robustemb.text import Text

_AHEAD = 100  # rows of a table that are read before the first is given, to tell its form
_HEADING = re.compile(r"(\S+( \S+){0,3})?")
_BESIDE_A_TAB = re.compile(r"^\S+\t|\t\S+$")  # a label or an id, before or after the text


def read_texts(
    path: Path, text_column: str | Sequence[str] = (), premise_column: str | None = None, encoding: str = "utf-8"
) -> Iterator[Text]:
    """The text of each row of a table, or each line of any other file. `-` is standard input.

    Blank ones count, so that answers line up. Memory stays flat, but for Parquet, Excel and JSON that is not in lines.
    """
    wanted = Wanted.of(text_column, premise_column)
    with tables.open_content(path, wanted.known, encoding) as content:
        if not isinstance(content, Sheet):
            opening = list(islice(content, 1))
            if "".join(opening).strip() in ("text", "[", "{") and inner_suffix(path) != ".txt":
                opening += islice(content, 2)
            lines = chain(opening, content)
            if not (wanted.texts or wanted.premise or inner_suffix(path) in tables.SUFFIXES or _opens_table(opening)):
                yield from _from_lines(lines, named(path))
                return
            content = tables.from_lines(lines, path, wanted.known, _AHEAD)
        yield from _from_table(content, named(path), wanted)


def _opens_table(opening: list[str]) -> bool:
    """Whether a file with no telling name starts with a header or a record. A line of prose must never pass."""
    start = "".join(opening).strip()
    if re.match(r'\[?\s*\{\s*"', start):
        return any(normal(key) in TEXT_NAMES for key in re.findall(r'"([^"]+)"\s*:', start))
    if len(opening) > 1:
        return opening[0].strip() == "text"
    if len(start) > 10_000:
        return False
    for separator in SEPARATORS:
        cells = next(csv.reader([opening[0] if start else ""], delimiter=separator))
        names = set(map(normal, cells))
        if len(cells) > 1 and names & TEXT_NAMES and (len(names & USUAL) > 1 or all(map(_HEADING.fullmatch, cells))):
            return True
    return bool(records.FASTTEXT_LABEL.match(start) or re.fullmatch("sep=.", start))  # Excel's hint


def _from_lines(lines: Iterator[str], place: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if normal(line) in TEXT_NAMES if number == 1 else number <= 5 and _opens_table([line]):
            warn(f"{place}, line {number}: took {line.strip()!r:.60} as a text. If it is a header, set `text_column=`.")
        elif number == 1 and _BESIDE_A_TAB.search(line.strip()):
            warn(f"{place}: took each whole line as a text, tabs and all. If it is a table, set `text_column=`.")
        yield line.rstrip("\r\n")


def _from_table(table: Sheet, place: str, wanted: Wanted) -> Iterator[Text]:
    if not any(cells for _, cells in table.rows):
        raise RobustembError(f"{place} has no rows.")
    columns, blank_lines = find_columns(table, place, wanted, labelled=False), 0
    log.info("%s: %s", place, columns)
    for line, cells in table:
        if not cells or (len(cells) == 1 < table.width and not filled(cells)):
            blank_lines += table.width == 1  # in one column it is an empty text, unless it ends the file
            continue
        if filled(cells[table.width :]):
            raise too_many_cells(table, place, line)
        yield from [""] * blank_lines
        yield columns.text_of(cells)
        blank_lines = 0
