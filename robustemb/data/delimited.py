"""The cells of CSV, TSV and their kin.

The standard library cuts them, because polars refuses an inch mark in an unquoted cell, gives no line with an error,
and cannot read a pipe as it fills.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, tee

from robustemb.data.sheet import Names, Row, normal
from robustemb.errors import RobustembError

Lines = Iterator[str]

_MAX_CELL = 1 << 28
_SNIFFED_LINES = 30
_SPACED_HEADER = re.compile(r'"[^"]*"( "[^"]*")+\s*[\r\n]')  # R's write.table starts like this.


def read_rows(lines: Lines, known: Names, place: str, ahead: int | None) -> Iterator[Row]:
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
        headed = any(normal(cell.strip('"')) in known for cells in cut[:5] for cell in cells)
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
