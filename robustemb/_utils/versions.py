"""The version of the package, and of each stored format. docs/formats.md describes the formats."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from robustemb.errors import RobustembError

__version__ = "0.1.0"

Json = dict[str, Any]  # This is only for what a file holds or a public function returns.


class StoredFormat(NamedTuple):
    """The name of a stored format, and the version that is written. Every earlier version is still read."""

    name: str
    version: int

    @property
    def header(self) -> dict[str, str | int]:
        """Return the keys with which a file of this format starts."""
        return {"format": self.name, "version": self.version}

    def version_in(self, header: Mapping[str, Any], place: object) -> int:
        """Return a file's version. Another format raises KeyError, TypeError or ValueError, as a damaged file does."""
        if header["format"] != self.name:
            raise ValueError(f"its format is not {self.name}")
        version = int(header["version"])
        if version > self.version:
            raise RobustembError(f"{place} has format version {version}, newer than {self.version}. Upgrade robustemb.")
        return version
