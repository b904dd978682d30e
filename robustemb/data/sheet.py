"""A table as rows of strings, whatever it was read from, and where its header is."""

import re
import statistics
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, dropwhile, islice

from robustemb.data.labels import is_integer
from robustemb.errors import RobustembError

Row = tuple[int, list[str]]  # The line on which a row ends, and its cells. A blank line has none.

_MAX_TITLE_ROWS = 30
_FORMULA = re.compile(r'"*(=|[-+@](?![\d.]*$))')  # -1 is a number, and often a label.


@dataclass(frozen=True)
class Sheet:
    """A table. Its `rows` are in memory, and the `rest` is unread. Without a header, `names` is empty."""

    names: list[str]
    rows: list[Row]
    rest: Iterable[Row] = ()

    @classmethod
    def of(cls, rows: Iterator[Row], known: Container[str], place: str, ahead: int | None) -> "Sheet":
        """Read `ahead` rows of a file now, or all of them. Its header is the row with a `known` name in it."""
        opening = list(islice(rows, ahead))
        at = _find_header(opening[:1000], known)
        if at is None:
            return cls([], _without_title(opening), rows)
        names = opening[at][1]
        below = list(_without_repeats(opening[at + 1 :], names, place))
        return cls([""] * _has_row_names(names, below) + names, below, _without_repeats(rows, names, place))

    def __iter__(self) -> Iterator[Row]:
        return chain(self.rows, self.rest)

    @cached_property
    def width(self) -> int:
        """Return the number of columns."""
        return len(self.names) or statistics.mode([len(cells) for _, cells in self.rows if filled(cells)] or [1])

    def values(self, column: int) -> list[str]:
        """Return the cells of a column that are not blank."""
        return filled(cells[column] for _, cells in self.rows if column < len(cells))


def normal(name: str) -> str:
    """Return a column's name without its capitals and spacing: `Review Text` is `review_text`."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def filled(cells: Iterable[str]) -> list[str]:
    """Return the cells that are not blank, stripped."""
    return list(filter(None, map(str.strip, cells)))


def recurs(values: list[str]) -> bool:
    """Return whether a column has a few short values that come again and again, as labels do."""
    distinct = set(values)
    return len(distinct) < len(values) and len(distinct) <= max(3, len(values) / 2) and max(map(len, distinct)) <= 64


def inert(cell: object) -> object:
    """Return a cell that a spreadsheet will not run as a formula. After a space it is text with the same tokens."""
    return f" {cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _find_header(rows: list[Row], known: Container[str]) -> int | None:
    """Return the header's index. Each sign that a row is data takes one more known name to outweigh."""
    usual = statistics.mode([len(filled(cells)) for _, cells in rows if filled(cells)] or [0])
    below_data = after_title = False
    for index, (_, cells) in enumerate(rows[:_MAX_TITLE_ROWS]):
        found = filled(cells)
        named = [column for column, cell in enumerate(cells) if normal(cell) in known]
        if len(found) > 1:
            is_labelled = _is_numbered(found) or any(_is_label(cells, column, rows) for column in named)
            if len(named) > below_data + is_labelled:
                return index
            below_data |= is_labelled or len(found) >= usual
        # A lone heading comes first, or after a title and a blank line. pandas' index beside it has no name.
        elif named and index < 4 and not after_title and (usual == 1 or named[0]):
            return index
        after_title = bool(found)
    return None


def _is_label(cells: list[str], column: int, rows: list[Row]) -> bool:
    """Return whether a cell such as `review` is a row's label, and not the name of its column."""
    own = filled(map(str.lower, cells))
    others = Sheet([], [row for row in rows if filled(map(str.lower, row[1])) != own]).values(column)
    value = cells[column].strip().lower()
    beside_prose = max(len(cell.split()) for cell in cells) > 3 and "label" not in value
    return value in map(str.lower, others) or (beside_prose and recurs(others))


def _is_numbered(cells: list[str]) -> bool:
    """Return whether a row starts or ends with a class number."""
    return any(is_integer(cell) and len(cell) < 4 for cell in cells[:1] + cells[-1:])


def _without_title(rows: list[Row]) -> list[Row]:
    """Drop lone cells above rows that have class numbers."""
    below = list(dropwhile(lambda row: not filled(row[1][1:]), rows))
    is_table = below and len(rows) - len(below) < _MAX_TITLE_ROWS and Sheet([], rows).width > 1
    return below if is_table and _is_numbered(filled(below[0][1])) else rows


def _without_repeats(rows: Iterable[Row], names: list[str], place: str) -> Iterator[Row]:
    """Drop the header where joined files repeat it. With one column, that cannot be told from a text."""
    header = filled(map(str.lower, names))
    for line, cells in rows:
        found = filled(map(str.lower, cells)) if len(header) > 1 and sum(map(len, cells)) < 40 * len(names) else []
        if sorted(found) != sorted(header):
            yield line, cells
        elif found != header:
            raise RobustembError(f"{place}, line {line}: the header again, in another order. Join files by column.")


def _has_row_names(names: list[str], rows: list[Row]) -> bool:
    """Return whether each row starts with a name of its own that has no heading, as R's write.table has it."""
    data = [cells for _, cells in rows if cells]
    longer = all(len(cells) == len(names) + 1 for cells in data) and any(cells[-1].strip() for cells in data)
    return longer and len({cells[0] for cells in data if " " not in cells[0]}) == len(data)
