"""Reads and checks `require=`: bounds that the figures of an evaluation must keep, such as `clean>=0.9`."""

import difflib
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass
from fnmatch import fnmatchcase
from types import UnionType
from typing import Any, Self, get_args, get_origin

from robustemb.errors import RobustembError, preview
from robustemb.evaluation.results import Estimate, Evaluation, RequirementResult, as_json

_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, ">": operator.gt, "<": operator.lt}
# The last comparison counts, since a label such as >50K may hold one too.
_FORM = re.compile(rf"\s*(.*[^\s<>=])\s*({'|'.join(_COMPARISONS)})\s*(\d+\.?\d*|\.\d+)\s*(%?)\s*", re.ASCII | re.DOTALL)
_NOT_SHARES = re.compile("queries|changed|weight")  # All other floats run from 0 to 1.


@dataclass(frozen=True)
class Requirement:
    """A bound on the number at one dotted key of the JSON."""

    written: str
    key: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, written: str) -> Self:
        """Read a requirement. It refuses a key that no result has, and also `false_alarms<=5`, which cannot fail."""
        if not (parts := _FORM.fullmatch(written)):
            raise RobustembError(
                f"Cannot read the requirement {written!r}. Write a key of the result, one of {' '.join(_COMPARISONS)}, "
                'and a number. In a shell it needs quotes: "certified>=0.8".'
            )
        key, comparison, number, percent = parts.groups()
        patterns = dict(number_keys(Evaluation))
        if not (pattern := next((pattern for pattern in patterns if fnmatchcase(key, pattern)), None)):
            (nearest,) = difflib.get_close_matches(key, patterns, 1, 0)
            raise RobustembError(f"The result has no figure {key!r}. Did you mean {nearest.replace('*', 'NAME')!r}?")
        bound = float(f"{number}e-2" if percent else number)
        if bound > 1 and patterns[pattern] is float and not _NOT_SHARES.search(pattern):
            way_out = "" if percent or bound > 100 else f" Write {bound / 100:g} or {number}%."
            raise RobustembError(f"In {written!r}, {key} is a share from 0 to 1.{way_out}")
        return cls(written.strip(), key, comparison, bound)

    @property
    def needs_proof(self) -> bool:
        """Whether its figure is there only if the texts are certified."""
        return any(part.startswith(("certified", "proofs")) for part in self.key.split("."))

    def check(self, result: Evaluation) -> RequirementResult:
        """Compare the figure with the bound. A figure that is not there fails."""
        by_key = dict(_flatten(as_json(result)))
        if isinstance(value := by_key.get(self.key), int | float):
            shown = value if round(value, 4) == self.bound else round(value, 4)
            met = _COMPARISONS[self.comparison](value, self.bound)
            return RequirementResult(self.written, value, met, f"it is {shown}")
        parent = self.key
        while parent not in by_key:
            parent = parent.rpartition(".")[0]
        reason = f"{parent} was not measured"
        if isinstance(by_key[parent], dict):
            reason = f"{parent} holds {preview(by_key[parent], 12) or 'nothing'}"
        elif self.needs_proof and result.certificate and result.certificate.not_covered:
            reason = f"no certificate of this model covers {', '.join(result.certificate.not_covered)}"
        return RequirementResult(self.written, None, False, reason)


def parse_requirements(written: str | Sequence[str] | None) -> list[Requirement]:
    """Read one requirement or several."""
    return [Requirement.parse(text) for text in ([written] if isinstance(written, str) else written or ())]


def number_keys(kind: Any, path: str = "") -> Iterator[tuple[str, type]]:
    """Yield the dotted path of each number in the JSON of a result of this type, with * for a name or a place."""
    if kind is Estimate:
        yield from [(path, float), (f"{path}_interval.[01]", float)]
    elif kind in (int, float):
        yield path, kind
    elif get_origin(kind) is UnionType:
        yield from number_keys(get_args(kind)[0], path)
    elif get_origin(kind) in (dict, list):
        yield from number_keys(get_args(kind)[-1], f"{path}.*")
    elif is_dataclass(kind):
        for field in fields(kind):
            yield from number_keys(field.type, f"{path}.{field.name}".removeprefix("."))


def _flatten(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield everything in a JSON value, under its dotted path."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}{key}", item
            yield from _flatten(item, f"{path}{key}.")
