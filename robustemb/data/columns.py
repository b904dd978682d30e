"""A table as rows of strings: where its header is, and which columns hold the text, the label and the weight."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, dropwhile, islice
from statistics import mode

from robustemb._utils.progress import log
from robustemb.data.dataset import is_integer, label_key, replace_surrogates
from robustemb.errors import RobustembError, preview, warn
from robustemb.text import Text

Lines = Iterator[str]
Cells = list[str]
Row = tuple[int, Cells]  # The line on which a row ends, and its cells. A blank line has none.
Names = Container[str]  # The column names by which a header is recognised.

_MAX_TITLE_ROWS = 30
_FORMULA = re.compile(r'"*(=|[-+@](?![\d.]*$))')  # -1 is a number, and often a label.

# The usual names, in order of preference.
TEXTS = "text review review_text sentence content body comment comment_text message tweet document description".split()
TITLES = "title headline subject".split()
LABELS = (
    "label gold_label labels class class_index category sentiment target polarity topic intent y rating stars".split()
)
PAIRS = {"premise": "hypothesis", "sentence1": "sentence2", "text1": "text2", "text_a": "text_b"}
TEXT_NAMES = {*TEXTS, *TITLES, *PAIRS, *PAIRS.values()}
ALL_NAMES = {*TEXT_NAMES, *LABELS}

_PROSE = re.compile(r"[^\W\d]\S*\s+\S*[^\W\d]|[^\W\x00-\u024f]")  # Two words, or a script that may need no spaces.

Options = dict[str, Cells]  # The columns that the user named for each role.


@dataclass(frozen=True)
class RawTable:
    """A table. Its `rows` are in memory, and the `rest` is unread. Without a header, `names` is empty."""

    names: Cells
    rows: list[Row]
    rest: Iterable[Row] = ()

    @classmethod
    def of(cls, rows: Iterator[Row], known: Names, ahead: int | None = None) -> "RawTable":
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
        return len(self.names) or mode([len(cells) for _, cells in self.rows if non_blank(cells)] or [1])

    def values(self, column: int) -> Cells:
        """Return the cells of a column that are not blank."""
        return non_blank(cells[column] for _, cells in self.rows if column < len(cells))

    def read(self, place: str) -> Iterator[Row]:
        """Yield all rows but the header that joined files repeat. With one column, that cannot be told from a text."""
        header = non_blank(map(str.lower, self.names))
        for line, cells in chain(self.rows, self.rest):
            found = non_blank(map(str.lower, cells))
            if len(header) < 2 or sorted(found) != sorted(header):
                yield line, cells
            elif found != header:
                raise RobustembError(f"{place}, line {line}: the header again, in another order. Join files by column.")


def normalize_name(name: str) -> str:
    """Return a column's name without its capitals and spacing: `Review Text` is `review_text`."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def non_blank(cells: Iterable[str]) -> Cells:
    """Return the cells that are not blank, stripped."""
    return list(filter(None, map(str.strip, cells)))


def is_categorical(values: Cells) -> bool:
    """Return whether a column has a few short values that come again and again, as labels do."""
    distinct = set(values)
    return len(distinct) < len(values) and len(distinct) <= max(3, len(values) / 2) and max(map(len, distinct)) <= 64


def escape_formula(cell: str) -> str:
    """Return a cell that a spreadsheet will not run as a formula. After a space it is text with the same tokens."""
    return f" {cell}" if _FORMULA.match(cell) else cell


def _find_header(rows: list[Cells], known: Names) -> int | None:
    """Return the header's index. Each sign that a row is data takes one more known name to outweigh."""
    usual = mode([len(non_blank(cells)) for cells in rows if non_blank(cells)] or [0])
    below_data = False
    for index, cells in enumerate(rows[:_MAX_TITLE_ROWS]):
        named = [column for column, cell in enumerate(cells) if normalize_name(cell) in known]
        is_title = usual > 1 and not non_blank(cells[1:])
        is_labelled = usual > 1 and (_is_numbered(cells) or any(_is_label(cells, column, rows) for column in named))
        if len(named) > below_data + is_labelled and not is_title:
            return index
        below_data = index > 2 or len(non_blank(cells)) >= usual
    return None


def _is_label(cells: Cells, column: int, rows: list[Cells]) -> bool:
    """Return whether a cell such as `review` is a row's label, and not the name of its column."""
    others = [row[column] for row in rows if row != cells and column < len(row)]
    beside_prose = any(cell.count(" ") > 2 for cell in cells) and "label" not in cells[column].lower()
    return cells[column] in others or (beside_prose and is_categorical(others))


def _is_numbered(cells: Cells) -> bool:
    """Return whether a row starts or ends with a class number."""
    return any(is_integer(cell) and len(cell) < 4 for cell in cells[:1] + cells[-1:])


def _without_title(rows: list[Row]) -> list[Row]:
    """Drop lone cells above rows that have class numbers."""
    below = list(dropwhile(lambda row: not non_blank(row[1][1:]), rows))
    if RawTable([], rows).width > 1 and 0 < len(below) > len(rows) - _MAX_TITLE_ROWS and _is_numbered(below[0][1]):
        return below
    return rows


def _has_row_names(names: Cells, rows: list[Row]) -> bool:
    """Return whether each row starts with a name of its own that has no heading, as R's write.table has it."""
    data = [cells for _, cells in rows if cells]
    longer = all(len(cells) == len(names) + 1 for cells in data) and any(cells[-1].strip() for cells in data)
    return longer and len({cells[0] for cells in data if " " not in cells[0]}) == len(data)


def as_options(**given: str | Sequence[str] | None) -> Options:
    """Return the names that were given for each role as a list."""
    return {role: non_blank([names] if isinstance(names, str) else names or ()) for role, names in given.items()}


def header_names(options: Options) -> set[str]:
    """Return the names by which a header is recognised."""
    return ALL_NAMES | {normalize_name(name) for names in options.values() for name in names if not name.isdecimal()}


class Columns:
    """The columns that serve as "premise", "text", "label" and "weight": those in `options`, or else the usual ones."""

    def __init__(self, table: RawTable, place: str, options: Options) -> None:
        first = next((cells for _, cells in table.rows if non_blank(cells)), None)
        if first is None:
            raise RobustembError(f"{place} has no rows.")
        self.table, self.place, self.names = table, place, list(map(normalize_name, table.names))
        self.present = f"Its columns are {preview(table.names, 12)}" if self.names else f"It starts {preview(first)}"
        self.roles = roles = {role: list(map(self._find, names)) for role, names in options.items()}

        self.free = set(range(table.width)).difference(*roles.values())
        labels = roles.get("label") or self._labels()
        self.free -= set(labels)
        roles["text"] = roles["text"] or self._texts(labels)
        if "label" in roles:
            roles["label"] = labels[:1]
        if missing := [role for role in ("text", "label") if roles.get(role) == []]:
            advice = " and ".join(f"`{role}_column=`" for role in missing)
            raise RobustembError(
                f"{place}: cannot tell which column holds the {' or '.join(missing)}. {self.present}. Set {advice}."
            )
        if "label" in roles and labels[1:]:
            warn(
                f"{place}: took the labels from {self._titles(labels[:1])}, but {self._titles(labels[1:], ' or ')} "
                "may hold them too. Choose with `label_column=`."
            )
        log.info("%s: %s", place, ", ".join(f"{role} from {self._titles(at)}" for role, at in roles.items() if at))

    def cell(self, role: str, cells: Cells) -> str:
        """Return what a row has in a role's columns, joined."""
        return replace_surrogates(" ".join([cells[column] for column in self.roles[role] if column < len(cells)]))

    def text(self, cells: Cells) -> Text:
        """Return a row's text, or its pair of texts."""
        text = self.cell("text", cells)
        if not self.names:
            text = text.replace("\\n", "\n")  # This is how AG News, Yelp and Yahoo! Answers write a line break.
        return (self.cell("premise", cells), text) if self.roles["premise"] else text

    def _find(self, name: str) -> int:
        if self.names.count(normalize_name(name)) > 1:
            raise RobustembError(f"{self.place} has more than one column {name!r}. Pick one by its number, from 1.")
        if normalize_name(name) in self.names:
            return self.names.index(normalize_name(name))
        if name in map(str, range(1, self.table.width + 1)):
            return int(name) - 1
        raise RobustembError(f"{self.place} has no column {name!r}. {self.present}.")

    def _usual(self, choices: Cells) -> list[int]:
        return [self._find(name) for name in choices if name in self.names and self.names.index(name) in self.free]

    def _labels(self) -> list[int]:
        """Return the columns that may hold the labels. Without a header, their few values recur."""
        if self.names or self.table.width == 1:
            return self._usual(LABELS)
        values = {column: self.table.values(column) for column in sorted(self.free)}
        ends = 0, self.table.width - 1
        numbered = [end for end in ends if values.get(end) and all(map(is_integer, values[end]))]
        recurring = [column for column in values if is_categorical(values[column])]
        # A first value that never comes again is a heading that we do not know.
        if not any(label_key(values[column][0]) in map(label_key, values[column][1:]) for column in recurring):
            return [end for end in numbered if len(set(values[end])) <= 10][:1]
        if len(recurring) == self.table.width:
            recurring = [column for column in recurring if not self._is_prose(column)]
        return sorted(recurring, key=lambda column: column not in numbered)

    def _texts(self, labels: list[int]) -> list[int]:
        """Return the columns of the text. For a pair, that of the premise is set too."""
        for first, second in PAIRS.items():
            if first in self.names and second in self.names:
                self.roles["premise"] = [self._find(first)]
                return [self._find(second)]
        if self.names:
            title, body = self._usual(TITLES)[:1], self._usual(TEXTS)[:1]
            # A title is never read alone beside a body whose name is unknown.
            if body or not any(map(self._is_prose, self.free.difference(title))):
                return title + body
        elif labels or self.table.width == 1:
            return sorted([column for column in self.free if not self._is_code(column)] or self.free)
        return []

    def _is_code(self, column: int) -> bool:
        """Return whether a column holds more labels, or numbers. In the text, they would give the answer away."""
        values = self.table.values(column)
        return is_categorical(values) or all(map(is_integer, values))

    def _is_prose(self, column: int) -> bool:
        return any(map(_PROSE.search, self.table.values(column)[:1000]))

    def _titles(self, columns: list[int], separator: str = " + ") -> str:
        return separator.join(preview([self.table.names[n]]) if self.names else f"column {n + 1}" for n in columns)
