"""The index of a published folder. docs/formats.md describes it."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import msgspec

from robustemb._utils import filetypes
from robustemb._utils.files import sha256
from robustemb._utils.versions import Json, StoredFormat
from robustemb.embeddings import Embeddings
from robustemb.errors import RobustembError, preview

FORMAT = StoredFormat("robustemb-index", version=2)
FILE = "index.json"
MAX_BYTES = 16 << 20
VECTORS, ENCODER = "vectors", "encoder"

# An index may come from anyone, and its names become paths and URLs.
SAFE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")

_LISTS = {VECTORS: "vectors", ENCODER: "encoders"}  # Version 1 has only the first.


class Entry(msgspec.Struct, frozen=True):
    """One published file of vectors, or one encoder."""

    name: str
    file: str
    card: str
    sha256: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]
    bytes: int
    words: int
    dim: int
    synonyms: list[str]
    kind: str = VECTORS

    @classmethod
    def of(cls, name: str, path: Path, embeddings: Embeddings) -> "Entry":
        """Return the entry for a file that holds these vectors."""
        size = path.stat().st_size
        synonyms = set_names(embeddings.record)
        return cls(name, path.name, f"{name}.md", sha256(path), size, len(embeddings), embeddings.dim, synonyms)


def set_names(record: Json) -> list[str]:
    """Return the names of the synonym sets in a record."""
    return [without_folder(identity["name"]) for identity in record.get("synonyms", [])]


def without_folder(name: str) -> str:
    """Return a file's name alone. Earlier releases recorded the whole path, which may say who its owner is."""
    return re.split(r"[/\\]", name)[-1]


def dumps(entries: Collection[Entry]) -> str:
    """Return the text of an index."""
    lists = {key: [entry for entry in entries if entry.kind == kind] for kind, key in _LISTS.items()}
    return json.dumps(FORMAT.header | msgspec.to_builtins(lists), indent=2) + "\n"


def loads(content: bytes, place: str) -> dict[str, Entry]:
    """Return the entries of an index of any version, by name."""
    file_type = filetypes.detect(content[: filetypes.HEAD_BYTES])
    if file_type in (filetypes.WEB_PAGE, filetypes.LFS_POINTER):
        raise filetypes.wrong_type(place, file_type)
    try:
        index = json.loads(content)
        FORMAT.version_in(index, place)
        listed = [entry | {"kind": kind} for kind, key in _LISTS.items() for entry in index.get(key, [])]
        entries = msgspec.convert(listed, list[Entry])
    except (ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise RobustembError(f"{place} is not an index written by `robustemb publish`, or is damaged.") from error
    names = (name for entry in entries for name in (entry.name, entry.file, entry.card))
    if unsafe := [name for name in names if not SAFE_NAME.fullmatch(name)]:
        raise RobustembError(f"{place} names {preview(unsafe)}, which is not a plain file name inside its folder.")
    return {entry.name: entry for entry in entries}


def read(folder: Path) -> dict[str, Entry]:
    """Return the entries of a published folder, by name."""
    path = folder / FILE
    try:
        with path.open("rb") as stream:
            return loads(stream.read(MAX_BYTES), str(path))
    except OSError as error:
        raise RobustembError(f"Cannot read {path}: {error.strerror}. `robustemb publish` writes it.") from error
