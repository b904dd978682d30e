"""The cells of CSV, TSV and their kin.

The standard library cuts them, because polars refuses an inch mark in an unquoted cell, gives no line with an error,
and cannot read a pipe as it fills.
"""

import csv
import re
from collections import Counter
from collections.abc import Container, Iterator
from itertools import chain, islice, tee

from robustemb.data.sheet import Row, normal
from robustemb.errors import RobustembError

SEPARATORS = "\t,;|"
_MAX_CELL = 1 << 28
_SNIFFED_LINES = 30
_ALL_QUOTED = re.compile(r'"[^"]*"(?:([\t ])"[^"]*")+\s*')  # R writes a header like this.


def read_rows(lines: Iterator[str], known: Container[str], place: str, ahead: int | None) -> Iterator[Row]:
    """Return the rows of some lines. Up to `ahead` are read in advance, to tell whether a TSV file quotes its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    opening = list(islice(lines, _SNIFFED_LINES))
    lines = chain(opening, lines)
    if opening and (header := _ALL_QUOTED.fullmatch(opening[0])):
        return _quoted(lines, header[1], place)
    scores = {mark: _score(opening, mark, known) for mark in SEPARATORS}
    separator = max(scores, key=scores.__getitem__) if any(map(any, scores.values())) else ","
    if separator != "\t":
        return _quoted(lines, separator, place)
    lines, probe = tee(lines)
    quoted = all(holds for _, holds in islice(_tab_separated(probe, quoted=True), ahead))
    return (row for row, _ in _tab_separated(lines, quoted=quoted))


def _score(opening: list[str], separator: str, known: Container[str]) -> tuple[bool, int]:
    """Return whether a separator reveals a header, and how many rows it cuts alike if that is at least half."""
    quote = None if separator == "\t" else '"'  # In a TSV file it may be text, and would swallow lines.
    rows = [cells for cells in csv.reader(opening, delimiter=separator, quotechar=quote) if cells]
    headed = any(len(cells) > 1 and normal(cell.strip('"')) in known for cells in rows[:5] for cell in cells)
    alike = max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)
    return headed, alike if 2 * alike >= len(rows) else 0


def _quoted(lines: Iterator[str], separator: str, place: str) -> Iterator[Row]:
    reader, done = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True), 0
    try:
        for cells in reader:
            yield (done := reader.line_num), cells
    except csv.Error as error:
        raise RobustembError(
            f"{place}, line {done + 1}: a quoted cell is not closed where it should be ({error}). "
            'Inside quotes, write " as "".'
        ) from error


def _tab_separated(lines: Iterator[str], *, quoted: bool) -> Iterator[tuple[Row, bool]]:
    """Yield each row of a TSV file, and whether quoting still holds. pandas and Excel quote cells; few others do.

    It stops holding at a quote that is not closed, or that joins lines each of which is a whole row.
    """
    lines, again = tee(lines)
    reader, done = csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True), 0
    taken: list[str] = []
    try:
        for cells in reader if quoted else ():
            taken = list(islice(again, reader.line_num - done))
            if len(taken) > 1 and all(line.count("\t") >= max(1, len(cells) - 1) for line in taken if line.strip()):
                break
            done, taken = reader.line_num, []
            yield (done, cells), True
    except csv.Error:
        pass
    del lines, reader  # `tee` would otherwise keep every later line for them.
    for number, line in enumerate(chain(taken, again), done + 1):
        yield (number, line.rstrip("\r\n").split("\t") if line.strip("\r\n") else []), False
