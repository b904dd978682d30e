"""`require=`: bounds that the figures of an evaluation must keep, such as `classes.spam.recall>=0.9`."""

import difflib
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass
from fnmatch import fnmatchcase
from types import NoneType, UnionType
from typing import Annotated, Any, Self, get_args, get_origin

from robustemb._utils.stored import Json
from robustemb.errors import RobustembError, listing
from robustemb.evaluation.figures import Figure
from robustemb.evaluation.results import Evaluation, Verdict

_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, ">": operator.gt, "<": operator.lt}
# The last comparison counts, since a label such as >50K may hold one too.
_FORM = re.compile(rf"\s*(.*[^\s<>=])\s*({'|'.join(_COMPARISONS)})\s*(\d+\.?\d*|\.\d+)\s*(%?)\s*", re.ASCII | re.DOTALL)
_NO_SHARES = ("*queries*", "*changed*")  # all other floats run from 0 to 1


@dataclass(frozen=True)
class Requirement:
    written: str
    key: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, written: str) -> Self:
        """Refuses a key that no result has, and a share above 1, by which `false_alarms<=5` could never fail."""
        if not (parts := _FORM.fullmatch(written)):
            raise RobustembError(
                f"Cannot read the requirement {written!r}. Write a key of the result, one of {' '.join(_COMPARISONS)}, "
                'and a number. In a shell it needs quotes: "certified>=0.8".'
            )
        key, comparison, number, percent = parts.groups()
        forms = dict(number_keys(Evaluation))
        if not (form := next((form for form in forms if fnmatchcase(key, form)), None)):
            (nearest,) = difflib.get_close_matches(key, forms, 1, 0)
            raise RobustembError(f"The result has no figure {key!r}. Did you mean {nearest.replace('*', 'NAME')!r}?")
        bound = float(f"{number}e-2" if percent else number)
        if bound > 1 and forms[form] is float and not any(fnmatchcase(form, each) for each in _NO_SHARES):
            way_out = "" if percent or bound > 100 else f" Write {bound / 100:g} or {number}%."
            raise RobustembError(f"In {written!r}, {key} is a share from 0 to 1.{way_out}")
        return cls(written.strip(), key, comparison, bound)

    @property
    def needs_proof(self) -> bool:
        return any(part.startswith("certified") for part in self.key.split("."))

    def judge(self, result: Json) -> Verdict:
        """A figure that is not there fails."""
        found = dict(_flat(result))
        if not isinstance(value := found.get(self.key), int | float):
            return Verdict(self.written, None, False, self._why_missing(result, found))
        met = _COMPARISONS[self.comparison](value, self.bound)
        rounded = round(value, 4)
        return Verdict(self.written, value, met, f"it is {value if rounded == self.bound else rounded}")

    def _why_missing(self, result: Json, found: Json) -> str:
        parts = self.key.split(".")
        last = next(path for n in range(len(parts), 0, -1) if (path := ".".join(parts[:n])) in found)
        if (there := found[last]) is not None:
            held = listing(there, 12) if isinstance(there, dict) else ""
            return f"the result has no such figure; {last} holds {held or 'none of that name'}"
        certificate = result["certificate"]
        if self.needs_proof and not certificate:
            return "nothing was certified, which takes one of robustemb's own models with bounds, and `certify=`"
        if self.needs_proof and certificate["not_covered"] and parts[0] != "held_out":
            others = f"; certificate.certified is the share for {' + '.join(certificate['covers'])}"
            none = f"no certificate of this model covers {', '.join(certificate['not_covered'])}"
            return none + (others if certificate["covers"] else "")
        return f"{last} was not measured"


def parse_all(written: str | Sequence[str] | None) -> list[Requirement]:
    return [Requirement.parse(each) for each in ([written] if isinstance(written, str) else written or ())]


def number_keys(kind: Any, path: str = "") -> Iterator[tuple[str, type]]:
    """The dotted path of each number in the JSON of a result of this type, with * for a name or a place."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Figure:
        yield from [(path, float), (f"{path}_interval.[01]", float)]
    elif kind in (int, float):
        yield path, kind
    elif origin in (UnionType, Annotated):
        yield from number_keys(next(each for each in arguments if each is not NoneType), path)
    elif origin in (dict, list):
        yield from number_keys(arguments[-1], f"{path}.*")
    elif is_dataclass(kind):
        for each in fields(kind):
            inner = path if get_origin(each.type) is Annotated else f"{path}.{each.name}".removeprefix(".")
            yield from number_keys(each.type, inner)


def _flat(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Everything in a JSON value, under its dotted path."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield f"{path}{key}", item
        yield from _flat(item, f"{path}{key}.")
