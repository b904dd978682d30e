"""A table of methods by name, which lists them without importing them, so that `--help` needs no torch."""

from collections import UserDict
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, TypeVar

from robustemb.errors import RobustembError

T = TypeVar("T")


class Registry(UserDict[str, T]):
    """Each built-in method is given as `module:object`, with the module in `package`, and is imported on first use."""

    def __init__(self, package: str, built_in: Mapping[str, str]) -> None:
        self.data: dict[str, Any] = {name: f"{package}.{path}" for name, path in built_in.items()}

    def register(self, name: str, method: T) -> None:
        """Add a method from outside the package. A later one of the same name replaces it, as in a notebook."""
        if isinstance(self.data.get(name), str):
            raise RobustembError(f"{name!r} is the name of a built-in method. Choose another.")
        self.data[name] = method

    def __getitem__(self, name: str) -> T:
        entry = self.data[name]
        return resolve_name(entry) if isinstance(entry, str) else entry
