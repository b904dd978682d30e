"""Which columns of a table hold the text, the label and the weight."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from robustemb.data.dataset import well_formed
from robustemb.data.labels import folded, is_integer
from robustemb.data.sheet import Sheet, filled, normal, recurs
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

Options = dict[str, str | Sequence[str] | None]  # The columns that the user named for each role.


@dataclass(frozen=True)
class Columns:
    """The columns of a table that serve as "premise", "text", "label" and "weight". A role may have none."""

    table: Sheet
    roles: dict[str, list[int]]

    def cell(self, role: str, cells: list[str]) -> str:
        """Return what a row has in a role's columns, joined."""
        return well_formed(" ".join([cells[column] if column < len(cells) else "" for column in self.roles[role]]))

    def text(self, cells: list[str]) -> Text:
        """Return a row's text, or its pair of texts."""
        text = self.cell("text", cells)
        if not self.table.names:
            text = text.replace("\\n", "\n")  # This is how AG News, Yelp and Yahoo! Answers write a line break.
        return (self.cell("premise", cells), text) if self.roles["premise"] else text

    def __str__(self) -> str:
        return ", ".join(f"{role} from {_titles(self.table, at, ' + ')}" for role, at in self.roles.items() if at)


def header_names(options: Options) -> set[str]:
    """Return the names by which a header is recognised."""
    return ALL_NAMES | {normal(name) for names in options.values() for name in _as_list(names) if not name.isdecimal()}


def find_columns(table: Sheet, place: str, options: Options) -> Columns:
    """Return the columns that the user named, and the usual ones for the other roles in `options`."""
    names = [normal(name) for name in table.names]
    present = f"Its columns are {listing(table.names, 12)}"
    if not names:
        present = f"It starts {listing(next(cells for _, cells in table.rows if cells), 12)}"

    def find(name: str) -> int:
        if names.count(normal(name)) > 1:
            raise RobustembError(f"{place} has more than one column {name!r}. Pick one by its number, from 1.")
        if normal(name) in names:
            return names.index(normal(name))
        if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= table.width:
            return int(name) - 1
        raise RobustembError(f"{place} has no column {name!r}. {present}.")

    def usual(choices: Iterable[str]) -> list[int]:
        return [find(name) for name in choices if name in names and find(name) in free]

    roles = {role: list(map(find, _as_list(given))) for role, given in options.items()}
    free = [column for column in range(table.width) if not any(column in taken for taken in roles.values())]
    labels = roles.get("label") or (usual(LABELS) if names else _label_columns(table, free))
    free = [column for column in free if column not in labels]
    premise = next((name for name in PAIRS if {name, PAIRS[name]} <= set(names)), None)
    if not roles["text"]:
        if premise:
            roles["premise"], roles["text"] = [find(premise)], [find(PAIRS[premise])]
        elif names:
            title, body = usual(TITLES)[:1], usual(TEXTS)[:1]
            # A title is never read alone beside a body whose name is unknown.
            if body or not any(_is_prose(table.values(column)) for column in free if column not in title):
                roles["text"] = title + body
        elif labels or table.width == 1:
            roles["text"] = [column for column in free if not _is_code(table.values(column))] or free
    if "label" in roles:
        roles["label"] = labels[:1]
    if missing := [role for role in ("text", "label") if roles.get(role) == []]:
        advice = " and ".join(f"`{role}_column=`" for role in missing)
        raise RobustembError(
            f"{place}: cannot tell which column holds the {' or '.join(missing)}. {present}. Set {advice}."
        )
    if "label" in roles and labels[1:]:
        warn(
            f"{place}: took the labels from {_titles(table, labels[:1])}, but {_titles(table, labels[1:], ' or ')} "
            "may hold them too. Choose with `label_column=`."
        )
    return Columns(table, roles)


def _as_list(names: str | Sequence[str] | None) -> Sequence[str]:
    return filled([names]) if isinstance(names, str) else names or []


def _label_columns(table: Sheet, free: list[int]) -> list[int]:
    """Return the columns of a headerless table whose few values recur, with class numbers at either end first."""
    if table.width == 1:
        return []
    values = [table.values(column) for column in range(table.width)]
    numbered = [end for end in (0, table.width - 1) if values[end] and all(map(is_integer, values[end]))]
    recurring = [column for column, found in enumerate(values) if recurs(found)]
    # A first value that never comes again is a heading that we do not know.
    if not any(folded(values[column][0]) in map(folded, values[column][1:]) for column in recurring):
        recurring = []
    if len(recurring) == table.width:
        recurring = [column for column in recurring if not _is_prose(values[column])]
    few_numbers = [end for end in numbered if len(set(values[end])) <= 10]
    found = sorted(recurring, key=lambda column: column not in numbered) or few_numbers[:1]
    return [column for column in found if column in free]


def _is_code(values: list[str]) -> bool:
    """Return whether a column holds more labels, or numbers. Joined to the text, they would give the answer away."""
    return recurs(values) or all(map(is_integer, values))


def _is_prose(values: list[str]) -> bool:
    return any(map(_PROSE.search, values[:1000]))


def _titles(table: Sheet, columns: list[int], separator: str = "") -> str:
    return separator.join(listing([table.names[n]]) if table.names else f"column {n + 1}" for n in columns)
