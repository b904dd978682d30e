"""What every stored format has: a name and a version. docs/formats.md describes each."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from robustemb.errors import RobustembError

Json = dict[str, Any]  # only at the edge: what a file holds, or a public function gives


class StoredFormat(NamedTuple):
    name: str
    version: int  # the one that is written. Every earlier one is still read

    @property
    def header(self) -> dict[str, str | int]:
        return {"format": self.name, "version": self.version}

    def version_in(self, header: Mapping[str, Any], place: object) -> int:
        """The version of a file. A header of anything else raises what damage does: KeyError, TypeError, ValueError."""
        if header["format"] != self.name:
            raise ValueError(f"its format is not {self.name}")
        if (found := int(header["version"])) > self.version:
            raise RobustembError(f"{place} has format version {found}, newer than {self.version}. Upgrade robustemb.")
        return found
