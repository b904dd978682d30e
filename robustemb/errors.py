"""The library's exceptions and warnings, and helpers for their messages."""

import warnings
from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from typing import Any, Self


class RobustembError(Exception):
    """A fault that the user can fix. The message gives the place, the cause and the way out."""


class RequirementError(RobustembError):
    """An evaluation finished, and a figure is not as required. `result` holds the whole evaluation."""

    def __init__(self, message: str, result: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.result = result or {}


class RobustembWarning(UserWarning):
    """The work went on, but the result may not be what the user expects."""


class TruncationWarning(RobustembWarning):
    """Some texts were cut to the length that the model reads."""

    @classmethod
    def of(cls, texts: int) -> Self:
        """Return the warning for this number of texts."""
        return cls(f"{texts:,} text(s) are longer than the model reads. It answered on their first part.")


def warn(message: str) -> None:
    """Issue a `RobustembWarning`."""
    warnings.warn(message, RobustembWarning, stacklevel=3)


def require(module: str, extra: str | None = None) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        alternative = f", or robustemb's [{extra}] extra" if extra else ""
        raise RobustembError(f"This needs {package}: pip install {package}{alternative}.") from error


def first_line(error: Exception) -> str:
    """Return the cause in a library's error, without the advice that follows it."""
    return str(error).strip().partition("\n")[0]


def preview(items: Iterable[object], limit: int = 5) -> str:
    """Return the first few of a user's words or labels, quoted so that no control character reaches a terminal."""
    shown = [repr(str(item)[:60]) for item in islice(items, limit + 1)]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")
