"""Typed settings. Each field of a frozen dataclass holds its default, range and help, for Python and for the CLI."""

import dataclasses
import difflib
import inspect
import math
import os
import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Any, Self, TypeVar

import numpy as np

from robustemb.errors import RobustembError

Function = TypeVar("Function", bound=Callable[..., Any])

_TYPE_NAMES = {bool: "a bool", str: "a str", int: "a whole number", float: "a number"}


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
    metadata = {"help": help, "low": low, "high": high, "choices": choices, "is_label": is_label}
    return dataclasses.field(default=default, metadata=metadata)


def field_type(field: dataclasses.Field[Any]) -> type:
    """Return the field's type, without `| None`."""
    return getattr(field.type, "__args__", [field.type])[0]


@dataclasses.dataclass(frozen=True)
class Settings:
    """The base of a function's settings. It checks each value against its field's type and range."""

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Build the settings from keyword arguments, and suggest a name for one that is misspelled."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in keywords:
            if name not in known:
                closest = difflib.get_close_matches(name, known, n=1, cutoff=0)[0]
                raise TypeError(f"No setting {name!r}. Did you mean {closest!r}?")
        return cls(**keywords)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _validate(field, value))


def takes_settings(settings: type[Settings]) -> Callable[[Function], Function]:
    """Make `help` and `inspect.signature` show each field as a keyword parameter, in place of `**settings`.

    The docstring's line `**settings: ...` under "Args" is replaced by the fields' help.
    """
    fields = dataclasses.fields(settings)

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        parameters = [
            parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD
        ]
        added = [field for field in fields if field.name not in signature.parameters]
        keywords = [
            inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
            for field in added
        ]
        function.__signature__ = signature.replace(parameters=parameters + keywords)
        lines = "\n".join(f"{field.name}: {field.metadata['help']}" for field in added)
        function.__doc__ = re.sub(
            r"(?m)^( *)\*\*\w+:.*", lambda line: textwrap.indent(lines, line[1]), function.__doc__ or ""
        )
        return function

    return decorate


def _validate(field: dataclasses.Field[Any], value: Any) -> Any:
    """Return a value in its field's type, or raise an error that says what the field takes."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, np.generic):
        value = value.item()
    if field.metadata["is_label"]:
        if isinstance(value, list | tuple | set | np.ndarray):
            raise RobustembError(f"`{field.name}=` takes one class, not {value!r:.60}.")
        return str(value)
    value_type = field_type(field)
    is_valid = isinstance(value, Real if value_type is float else value_type)
    expected = _TYPE_NAMES[value_type]
    if choices := field.metadata["choices"]:
        is_valid = is_valid and value in choices
        expected = f"one of {', '.join(choices)}"
    elif value_type in (int, float):
        low, high = field.metadata["low"], field.metadata["high"]
        is_valid = is_valid and math.isfinite(value) and low <= value <= high
        expected += f" of at least {low}" if high == math.inf else f" from {low} to {high}"
    if not is_valid:
        raise RobustembError(f"{field.name} must be {expected}, not {value!r}.")
    return value_type(value)
