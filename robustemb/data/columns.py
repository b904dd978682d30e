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
Row = tuple[int, Cells]  # A row is the number of its last line, and its cells. A blank line has none.
Names = Container[str]  # A header is recognised by these column names.

_MAX_TITLE_ROWS = 30  # A header is looked for in this many rows.
_FORMULA = re.compile(r'"*(=|[-+@](?![\d.]*$))')  # A number such as -1 is no formula, and is often a label.

# These are the usual names of columns, in order of preference.
TEXTS = "text review review_text sentence content body comment comment_text message tweet document description".split()
TITLES = "title headline subject".split()
LABELS = (
    "label gold_label labels class class_index category sentiment target polarity topic intent y rating stars".split()
)
PAIRS = {"premise": "hypothesis", "sentence1": "sentence2", "text1": "text2", "text_a": "text_b"}
TEXT_NAMES = {*TEXTS, *TITLES, *PAIRS, *PAIRS.values()}
ALL_NAMES = {*TEXT_NAMES, *LABELS}

# Prose has two words, or is in a script that may need no spaces.
_PROSE = re.compile(r"[^\W\d]\S*\s+\S*[^\W\d]|[^\W\x00-\u024f]")

Options = dict[str, Cells]  # Each role maps to the columns that the user named for it.


@dataclass(frozen=True)
class RawTable:
    """A table of strings. Its `rows` are in memory, and the `rest` is unread. Without a header, `names` is empty."""

    names: Cells
    rows: list[Row]
    rest: Iterable[Row] = ()

    @classmethod
    def of(cls, rows: Iterator[Row], known: Names, ahead: int | None = None) -> "RawTable":
        """Find the header of a file, of which `ahead` rows are read now, or all of them."""
        opening = list(islice(rows, ahead))
        index = _find_header([cells for _, cells in opening[:1000]], known)
        if index is None:
            return cls([], _drop_title(opening), rows)
        _, names = opening[index]
        below = opening[index + 1 :]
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
            values = non_blank(map(str.lower, cells))
            if len(header) < 2 or sorted(values) != sorted(header):
                yield line, cells
            elif values != header:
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
    """Return the index of the header, or None if there is none.

    The header is the first row with a known column name that is not a title. A row needs one more known name if
    there is data above it, and one more if it seems to hold a label.
    """
    width = mode([len(non_blank(cells)) for cells in rows if non_blank(cells)] or [0])
    is_below_data = False
    for index, cells in enumerate(rows[:_MAX_TITLE_ROWS]):
        named = [column for column, cell in enumerate(cells) if normalize_name(cell) in known]
        is_title = width > 1 and not non_blank(cells[1:])
        has_label = width > 1 and (_has_class_number(cells) or any(_is_label(cells, column, rows) for column in named))
        if len(named) > is_below_data + has_label and not is_title:
            return index
        is_below_data = index > 2 or len(non_blank(cells)) >= width
    return None


def _is_label(cells: Cells, column: int, rows: list[Cells]) -> bool:
    """Return whether a cell such as `review` is a row's label, and not the name of its column."""
    others = [row[column] for row in rows if row != cells and column < len(row)]
    beside_prose = any(cell.count(" ") > 2 for cell in cells) and "label" not in cells[column].lower()
    return cells[column] in others or (beside_prose and is_categorical(others))


def _has_class_number(cells: Cells) -> bool:
    """Return whether a row starts or ends with a class number."""
    return any(is_integer(cell) and len(cell) < 4 for cell in cells[:1] + cells[-1:])


def _drop_title(rows: list[Row]) -> list[Row]:
    """Return the rows of a table without a header, less any lone cells above rows that have class numbers."""
    below = list(dropwhile(lambda row: not non_blank(row[1][1:]), rows))
    if RawTable([], rows).width > 1 and 0 < len(below) > len(rows) - _MAX_TITLE_ROWS and _has_class_number(below[0][1]):
        return below
    return rows


def _has_row_names(names: Cells, rows: list[Row]) -> bool:
    """Return whether each row starts with a name of its own that has no heading, as R's write.table has it."""
    data = [cells for _, cells in rows if cells]
    has_extra_cell = all(len(cells) == len(names) + 1 for cells in data) and any(cells[-1].strip() for cells in data)
    return has_extra_cell and len({cells[0] for cells in data if " " not in cells[0]}) == len(data)


def as_options(**names_by_role: str | Sequence[str] | None) -> Options:
    """Return the names that were given for each role as a list."""
    return {
        role: non_blank([names] if isinstance(names, str) else names or ()) for role, names in names_by_role.items()
    }


def header_names(options: Options) -> set[str]:
    """Return the names by which a header is recognised."""
    return ALL_NAMES | {normalize_name(name) for names in options.values() for name in names if not name.isdecimal()}


class Columns:
    """The columns that have each role: those named in `options`, or else the usual ones.

    Attributes:
        roles: The column numbers of "premise" and "text", and of "label" and "weight" if `options` has those keys.
        place: The table's name in messages.
    """

    def __init__(self, table: RawTable, place: str, options: Options) -> None:
        first = next((cells for _, cells in table.rows if non_blank(cells)), None)
        if first is None:
            raise RobustembError(f"{place} has no rows.")
        self.table = table
        self.place = place
        self.names = list(map(normalize_name, table.names))
        self._description = (
            f"Its columns are {preview(table.names, 12)}" if self.names else f"It starts {preview(first)}"
        )
        self.roles = roles = {role: list(map(self._find, names)) for role, names in options.items()}

        self._unused = set(range(table.width)).difference(*roles.values())
        labels = roles.get("label") or self._guess_labels()
        self._unused -= set(labels)
        roles["text"] = roles["text"] or self._guess_texts(labels)
        if "label" in roles:
            roles["label"] = labels[:1]
        if missing := [role for role in ("text", "label") if roles.get(role) == []]:
            advice = " and ".join(f"`{role}_column=`" for role in missing)
            raise RobustembError(
                f"{place}: cannot tell which column holds the {' or '.join(missing)}. "
                f"{self._description}. Set {advice}."
            )
        if "label" in roles and labels[1:]:
            warn(
                f"{place}: took the labels from {self._describe(labels[:1])}, "
                f"but {self._describe(labels[1:], ' or ')} may hold them too. Choose with `label_column=`."
            )
        sources = (f"{role} from {self._describe(columns)}" for role, columns in roles.items() if columns)
        log.info("%s: %s", place, ", ".join(sources))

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
        """Return the index of the column with this name, or with this number from 1."""
        key = normalize_name(name)
        if self.names.count(key) > 1:
            raise RobustembError(f"{self.place} has more than one column {name!r}. Pick one by its number, from 1.")
        if key in self.names:
            return self.names.index(key)
        if name in map(str, range(1, self.table.width + 1)):
            return int(name) - 1
        raise RobustembError(f"{self.place} has no column {name!r}. {self._description}.")

    def _find_unused(self, names: Cells) -> list[int]:
        return [self._find(name) for name in names if name in self.names and self.names.index(name) in self._unused]

    def _guess_labels(self) -> list[int]:
        """Return the columns that may hold the labels, likeliest first.

        Without a header they are the columns whose few values recur, or else a first or last column of class numbers.
        """
        if self.names or self.table.width == 1:
            return self._find_unused(LABELS)
        values = {column: self.table.values(column) for column in sorted(self._unused)}
        ends = 0, self.table.width - 1
        numbered = [end for end in ends if values.get(end) and all(map(is_integer, values[end]))]
        recurring = [column for column in values if is_categorical(values[column])]
        # A first value that never comes again is a heading that we do not know.
        if not any(label_key(values[column][0]) in map(label_key, values[column][1:]) for column in recurring):
            return [end for end in numbered if len(set(values[end])) <= 10][:1]
        if len(recurring) == self.table.width:
            recurring = [column for column in recurring if not self._is_prose(column)]
        return sorted(recurring, key=lambda column: column not in numbered)

    def _guess_texts(self, labels: list[int]) -> list[int]:
        """Return the columns of the text. For a pair, that of the premise is set too."""
        for premise, hypothesis in PAIRS.items():
            if premise in self.names and hypothesis in self.names:
                self.roles["premise"] = [self._find(premise)]
                return [self._find(hypothesis)]
        if self.names:
            title, body = self._find_unused(TITLES)[:1], self._find_unused(TEXTS)[:1]
            # A title is never read alone beside a body whose name is unknown.
            if body or not any(map(self._is_prose, self._unused.difference(title))):
                return title + body
        elif labels or self.table.width == 1:
            return sorted([column for column in self._unused if not self._is_label_or_number(column)] or self._unused)
        return []

    def _is_label_or_number(self, column: int) -> bool:
        """Return whether a column holds more labels, or numbers. In the text, they would give the answer away."""
        values = self.table.values(column)
        return is_categorical(values) or all(map(is_integer, values))

    def _is_prose(self, column: int) -> bool:
        return any(map(_PROSE.search, self.table.values(column)[:1000]))

    def _describe(self, columns: list[int], separator: str = " + ") -> str:
        if self.names:
            return separator.join(preview([self.table.names[column]]) for column in columns)
        return separator.join(f"column {column + 1}" for column in columns)
