"""A table of methods by name, which lists them without importing them, so that `--help` needs no torch."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import TypeVar

from robustemb.errors import RobustembError

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """Each built-in entry is given as `module:object`, where the module is in `package`."""

    def __init__(self, package: str, built_in: Mapping[str, str]) -> None:
        self._paths = {name: f"{package}.{path}" for name, path in built_in.items()}
        self._added: dict[str, T] = {}

    def register(self, name: str, entry: T) -> None:
        """Add an entry from outside the package. A later one of the same name replaces it, as in a notebook."""
        if name in self._paths:
            raise RobustembError(f"{name!r} is the name of a built-in method. Choose another.")
        self._added[name] = entry

    def __getitem__(self, name: str) -> T:
        if name in self._added:
            return self._added[name]
        return resolve_name(self._paths[name])

    def __contains__(self, name: object) -> bool:
        return name in self._paths or name in self._added

    def __iter__(self) -> Iterator[str]:
        return iter([*self._paths, *self._added])

    def __len__(self) -> int:
        return len(self._paths) + len(self._added)
