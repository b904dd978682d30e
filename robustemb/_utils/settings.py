"""Settings are frozen dataclasses. Each field holds its default, range and help, for Python and the command line."""

import dataclasses
import difflib
import math
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

from robustemb.errors import RobustembError


def setting(
    default: Any, help: str, low: float = 0, high: float = math.inf, choices: Sequence[str] = (), is_label: bool = False
) -> Any:
    """A label may be of any type, and is kept as text."""
    rules = {"low": low, "high": high, "choices": choices, "is_label": is_label}
    return dataclasses.field(default=default, metadata={"help": help, **rules})


def kind(field: dataclasses.Field[Any]) -> type:
    """The field's type, without `| None`."""
    return getattr(field.type, "__args__", [field.type])[0]


@dataclasses.dataclass(frozen=True)
class Settings:
    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        known = [field.name for field in dataclasses.fields(cls)]
        for name in given.keys() - known:
            raise TypeError(f"No setting {name!r}. Did you mean {difflib.get_close_matches(name, known, 1, 0)[0]!r}?")
        return cls(**given)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is None and field.default is None:
                continue
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
            value = str(value) if field.metadata["is_label"] else value
            if expected := _unmet(field, value):
                raise RobustembError(f"{field.name} must be {expected}, not {value!r}.")
            object.__setattr__(self, field.name, kind(field)(value))  # NumPy's numbers do not go into JSON


def _unmet(field: dataclasses.Field[Any], value: object) -> str | None:
    """What the value should have been, if it is not that."""
    low, high, choices = (field.metadata[key] for key in ("low", "high", "choices"))
    if choices:
        return None if value in choices else f"one of {', '.join(choices)}"
    if kind(field) in (bool, str):
        return None if isinstance(value, kind(field)) else f"a {kind(field).__name__}"
    noun, number = ("a whole number", numbers.Integral) if kind(field) is int else ("a number", numbers.Real)
    if isinstance(value, number) and math.isfinite(value) and low <= value <= high:  # type: ignore[arg-type]
        return None
    return f"{noun} of at least {low}" if high == math.inf else f"{noun} from {low} to {high}"
