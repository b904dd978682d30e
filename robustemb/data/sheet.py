"""A table as rows of strings, whatever it was read from, and where its header is."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, dropwhile, islice
from statistics import mode

from robustemb.data.labels import is_integer
from robustemb.errors import RobustembError

Cells = list[str]
Row = tuple[int, Cells]  # The line on which a row ends, and its cells. A blank line has none.
Names = Container[str]  # The column names by which a header is recognised.

_MAX_TITLE_ROWS = 30
_FORMULA = re.compile(r'"*(=|[-+@](?![\d.]*$))')  # -1 is a number, and often a label.


@dataclass(frozen=True)
class Sheet:
    """A table. Its `rows` are in memory, and the `rest` is unread. Without a header, `names` is empty."""

    names: Cells
    rows: list[Row]
    rest: Iterable[Row] = ()

    @classmethod
    def of(cls, rows: Iterator[Row], known: Names, ahead: int | None = None) -> "Sheet":
        """Find the header of a file, of which `ahead` rows are read now, or all of them."""
        opening = list(islice(rows, ahead))
        at = _find_header([cells for _, cells in opening[:1000]], known)
        if at is None:
            return cls([], _without_title(opening), rows)
        names, below = opening[at][1], opening[at + 1 :]
        if _has_row_names(names, below):
            names = ["", *names]
        return cls(names, below, rows)

    @cached_property
    def width(self) -> int:
        """Return the number of columns."""
        return len(self.names) or mode([len(cells) for _, cells in self.rows if filled(cells)] or [1])

    def values(self, column: int) -> Cells:
        """Return the cells of a column that are not blank."""
        return filled(cells[column] for _, cells in self.rows if column < len(cells))

    def read(self, place: str) -> Iterator[Row]:
        """Yield all rows but the header that joined files repeat. With one column, that cannot be told from a text."""
        header = filled(map(str.lower, self.names))
        for line, cells in chain(self.rows, self.rest):
            found = filled(map(str.lower, cells))
            if len(header) < 2 or sorted(found) != sorted(header):
                yield line, cells
            elif found != header:
                raise RobustembError(f"{place}, line {line}: the header again, in another order. Join files by column.")


def normal(name: str) -> str:
    """Return a column's name without its capitals and spacing: `Review Text` is `review_text`."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def filled(cells: Iterable[str]) -> Cells:
    """Return the cells that are not blank, stripped."""
    return list(filter(None, map(str.strip, cells)))


def recurs(values: Cells) -> bool:
    """Return whether a column has a few short values that come again and again, as labels do."""
    distinct = set(values)
    return len(distinct) < len(values) and len(distinct) <= max(3, len(values) / 2) and max(map(len, distinct)) <= 64


def inert(cell: str) -> str:
    """Return a cell that a spreadsheet will not run as a formula. After a space it is text with the same tokens."""
    return f" {cell}" if _FORMULA.match(cell) else cell


def _find_header(rows: list[Cells], known: Names) -> int | None:
    """Return the header's index. Each sign that a row is data takes one more known name to outweigh."""
    usual = mode([len(filled(cells)) for cells in rows if filled(cells)] or [0])
    below_data = False
    for index, cells in enumerate(rows[:_MAX_TITLE_ROWS]):
        named = [column for column, cell in enumerate(cells) if normal(cell) in known]
        is_title = usual > 1 and not filled(cells[1:])
        is_labelled = usual > 1 and (_is_numbered(cells) or any(_is_label(cells, column, rows) for column in named))
        if len(named) > below_data + is_labelled and not is_title:
            return index
        below_data = index > 2 or len(filled(cells)) >= usual
    return None


def _is_label(cells: Cells, column: int, rows: list[Cells]) -> bool:
    """Return whether a cell such as `review` is a row's label, and not the name of its column."""
    others = [row[column] for row in rows if row != cells and column < len(row)]
    beside_prose = any(cell.count(" ") > 2 for cell in cells) and "label" not in cells[column].lower()
    return cells[column] in others or (beside_prose and recurs(others))


def _is_numbered(cells: Cells) -> bool:
    """Return whether a row starts or ends with a class number."""
    return any(is_integer(cell) and len(cell) < 4 for cell in cells[:1] + cells[-1:])


def _without_title(rows: list[Row]) -> list[Row]:
    """Drop lone cells above rows that have class numbers."""
    below = list(dropwhile(lambda row: not filled(row[1][1:]), rows))
    if Sheet([], rows).width > 1 and 0 < len(below) > len(rows) - _MAX_TITLE_ROWS and _is_numbered(below[0][1]):
        return below
    return rows


def _has_row_names(names: Cells, rows: list[Row]) -> bool:
    """Return whether each row starts with a name of its own that has no heading, as R's write.table has it."""
    data = [cells for _, cells in rows if cells]
    longer = all(len(cells) == len(names) + 1 for cells in data) and any(cells[-1].strip() for cells in data)
    return longer and len({cells[0] for cells in data if " " not in cells[0]}) == len(data)
