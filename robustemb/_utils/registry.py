"""A table of methods by name, which lists them without importing them, so that `--help` needs no torch."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import TypeVar

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """Each row is a name and `module:object`, where the module is in `package`."""

    def __init__(self, package: str, rows: Mapping[str, str]) -> None:
        self._package, self._rows = package, rows

    def __getitem__(self, name: str) -> T:
        return resolve_name(f"{self._package}.{self._rows[name]}")

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
