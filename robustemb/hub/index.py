"""The index of a published folder. docs/formats.md describes it."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from robustemb._utils import filetypes
from robustemb._utils.files import sha256
from robustemb._utils.stored import Json, StoredFormat
from robustemb.embeddings import Embeddings
from robustemb.errors import RobustembError, listing

FORMAT = StoredFormat("robustemb-index", version=2)
FILE = "index.json"
LARGEST = 16 << 20
VECTORS, ENCODER = "vectors", "encoder"

# An index may come from anyone, and its names become paths and URLs.
SAFE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")


@dataclass(frozen=True)
class Entry:
    name: str
    file: str
    card: str
    sha256: str
    bytes: int
    words: int
    dim: int
    synonyms: list[str]
    kind: str = VECTORS

    @classmethod
    def of(cls, name: str, path: Path, embeddings: Embeddings) -> "Entry":
        sets = [identity["name"] for identity in embeddings.record.get("synonyms", [])]
        size = path.stat().st_size
        return cls(name, path.name, f"{name}.md", sha256(path), size, len(embeddings), embeddings.dim, sets)


def dumps(entries: Sequence[Entry]) -> str:
    """An index without encoders stays at version 1, which every release reads."""
    vectors, encoders = (
        [_stored(asdict(each)) for each in entries if each.kind == kind] for kind in (VECTORS, ENCODER)
    )
    index = FORMAT.header | {"vectors": vectors} | ({"encoders": encoders} if encoders else {"version": 1})
    return json.dumps(index, indent=2) + "\n"


def loads(content: bytes, place: str) -> dict[str, Entry]:
    if (file_type := filetypes.detect(content[: filetypes.HEAD_BYTES])) in (filetypes.WEB_PAGE, filetypes.LFS_POINTER):
        raise filetypes.wrong_type(place, file_type)
    try:
        index = json.loads(content)
        encoders = index["encoders"] if FORMAT.version_in(index, place) > 1 else []
        lists = {VECTORS: index["vectors"], ENCODER: encoders}
        entries = [Entry(**_stored(each), kind=kind) for kind, listed in lists.items() for each in listed]
        for entry in entries:
            _check(entry, place)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise RobustembError(f"{place} is not an index written by `robustemb publish`, or is damaged.") from error
    return {entry.name: entry for entry in entries}


def read(folder: Path) -> dict[str, Entry]:
    try:
        with (folder / FILE).open("rb") as stream:
            return loads(stream.read(LARGEST), str(folder / FILE))
    except OSError as error:
        raise RobustembError(
            f"Cannot read {folder / FILE}: {error.strerror}. `robustemb publish` writes it."
        ) from error


def _stored(entry: Json) -> Json:
    """The keys that an index holds. The kind is told by the list that the entry is in."""
    return {field.name: entry[field.name] for field in fields(Entry) if field.name != "kind"}


def _check(entry: Entry, place: str) -> None:
    if unsafe := [name for name in (entry.name, entry.file, entry.card) if not SAFE_NAME.fullmatch(name)]:
        raise RobustembError(f"{place} names {listing(unsafe)}, which is not a plain file name inside its folder.")
    counted = all(isinstance(number, int) for number in (entry.bytes, entry.words, entry.dim))
    if not (counted and re.fullmatch("[0-9a-f]{64}", entry.sha256) and all(isinstance(s, str) for s in entry.synonyms)):
        raise ValueError("a malformed entry")
