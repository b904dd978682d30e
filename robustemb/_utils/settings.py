"""Typed settings. Each field of a frozen dataclass holds its default, range and help, for Python and for the CLI."""

import dataclasses
import difflib
import inspect
import math
import numbers
import os
import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from typing import Any, Self, TypeVar

import numpy as np

from robustemb.errors import RobustembError

Function = TypeVar("Function", bound=Callable[..., Any])


def setting(
    default: Any,
    help: str,
    low: float = 0,
    high: float = math.inf,
    choices: Collection[str] = (),
    is_label: bool = False,
) -> Any:
    """Declare a field of a `Settings` class.

    Args:
        default: Its value unless the user gives one.
        help: What `--help` and the function's docstring say of it.
        low: The lowest number that it takes.
        high: The highest number that it takes.
        choices: The names that it takes. A registry is looked at on each call, so that later additions count.
        is_label: Whether it names a class. A label may be of any type, and is kept as text.
    """
    rules = {"low": low, "high": high, "choices": choices, "is_label": is_label}
    return dataclasses.field(default=default, metadata={"help": help, **rules})


def kind(field: dataclasses.Field[Any]) -> type:
    """Return the field's type, without `| None`."""
    return getattr(field.type, "__args__", [field.type])[0]


@dataclasses.dataclass(frozen=True)
class Settings:
    """The base of a function's settings. It checks each value against its field's type and range."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Build the settings from keyword arguments, and suggest a name for one that is misspelled."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in given.keys() - known:
            raise TypeError(f"No setting {name!r}. Did you mean {difflib.get_close_matches(name, known, 1, 0)[0]!r}?")
        return cls(**given)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is None and field.default is None:
                continue
            if isinstance(value, os.PathLike):
                value = os.fspath(value)
            if isinstance(value, np.generic):
                value = value.item()
            if field.metadata["is_label"]:
                if isinstance(value, list | tuple | set | np.ndarray):
                    raise RobustembError(f"`{field.name}=` takes one class, not {value!r:.60}.")
                value = str(value)
            if expected := _unmet(field, value):
                raise RobustembError(f"{field.name} must be {expected}, not {value!r}.")
            object.__setattr__(self, field.name, kind(field)(value))


def takes_settings(settings: type[Settings]) -> Callable[[Function], Function]:
    """Make `help` and `inspect.signature` show each field as a keyword parameter, in place of `**settings`.

    The docstring's line `**settings: ...` under "Args" is replaced by the fields' help.
    """
    fields = dataclasses.fields(settings)

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        named = {name: each for name, each in signature.parameters.items() if each.kind is not each.VAR_KEYWORD}
        added = [field for field in fields if field.name not in named]
        keywords = [
            inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
            for field in added
        ]
        function.__signature__ = signature.replace(parameters=[*named.values(), *keywords])
        lines = "\n".join(f"{field.name}: {field.metadata['help']}" for field in added)
        function.__doc__ = re.sub(
            r"(?m)^( *)\*\*\w+:.*", lambda line: textwrap.indent(lines, line[1]), function.__doc__ or ""
        )
        return function

    return decorate


def _unmet(field: dataclasses.Field[Any], value: object) -> str | None:
    """Return what the value should have been, or None if it is allowed."""
    low, high, choices = (field.metadata[key] for key in ("low", "high", "choices"))
    if choices:
        allowed, expected = isinstance(value, str) and value in choices, f"one of {', '.join(choices)}"
    elif kind(field) in (bool, str):
        allowed, expected = isinstance(value, kind(field)), f"a {kind(field).__name__}"
    else:
        noun, number = {int: ("a whole number", numbers.Integral), float: ("a number", numbers.Real)}[kind(field)]
        allowed = isinstance(value, number) and math.isfinite(value) and low <= value <= high  # type: ignore[arg-type, operator]
        expected = f"{noun} of at least {low}" if high == math.inf else f"{noun} from {low} to {high}"
    return None if allowed else expected
