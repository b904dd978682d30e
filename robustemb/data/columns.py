"""Which columns of a table hold the text, the label and the weight."""

import re
from collections.abc import Sequence

from robustemb._utils.progress import log
from robustemb.data.dataset import well_formed
from robustemb.data.labels import folded, is_integer
from robustemb.data.sheet import Cells, Sheet, filled, normal, recurs
from robustemb.errors import RobustembError, listing, warn
from robustemb.text import Text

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


def as_options(**given: str | Sequence[str] | None) -> Options:
    """Return the names that were given for each role as a list."""
    return {role: filled([names] if isinstance(names, str) else names or ()) for role, names in given.items()}


def header_names(options: Options) -> set[str]:
    """Return the names by which a header is recognised."""
    return ALL_NAMES | {normal(name) for names in options.values() for name in names if not name.isdecimal()}


class Columns:
    """The columns that serve as "premise", "text", "label" and "weight": those in `options`, or else the usual ones."""

    def __init__(self, table: Sheet, place: str, options: Options) -> None:
        first = next((cells for _, cells in table.rows if filled(cells)), None)
        if first is None:
            raise RobustembError(f"{place} has no rows.")
        self.table, self.place, self.names = table, place, list(map(normal, table.names))
        self.present = f"Its columns are {listing(table.names, 12)}" if self.names else f"It starts {listing(first)}"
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
        return well_formed(" ".join([cells[column] for column in self.roles[role] if column < len(cells)]))

    def text(self, cells: Cells) -> Text:
        """Return a row's text, or its pair of texts."""
        text = self.cell("text", cells)
        if not self.names:
            text = text.replace("\\n", "\n")  # This is how AG News, Yelp and Yahoo! Answers write a line break.
        return (self.cell("premise", cells), text) if self.roles["premise"] else text

    def _find(self, name: str) -> int:
        if self.names.count(normal(name)) > 1:
            raise RobustembError(f"{self.place} has more than one column {name!r}. Pick one by its number, from 1.")
        if normal(name) in self.names:
            return self.names.index(normal(name))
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
        recurring = [column for column in values if recurs(values[column])]
        # A first value that never comes again is a heading that we do not know.
        if not any(folded(values[column][0]) in map(folded, values[column][1:]) for column in recurring):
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
        return recurs(values) or all(map(is_integer, values))

    def _is_prose(self, column: int) -> bool:
        return any(map(_PROSE.search, self.table.values(column)[:1000]))

    def _titles(self, columns: list[int], separator: str = " + ") -> str:
        return separator.join(listing([self.table.names[n]]) if self.names else f"column {n + 1}" for n in columns)
