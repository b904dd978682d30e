"""`publish` puts vectors and hardened encoders into a folder that any static host can serve."""

import filecmp
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from robustemb._utils.files import StrPath, atomic_write, check_output, stem, temporary_sibling
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.formats import hdf5
from robustemb.errors import RobustembError, preview
from robustemb.hub import cards, encoders, index
from robustemb.hub.index import Entry

_CHECKSUMS = "SHA256SUMS"
_LOCK = ".publish.lock"
_PENDING = ".publish.pending"  # It lists the files that a publication adds or outdates, while that is under way.


def publish(
    vectors: StrPath | Sequence[StrPath], folder: StrPath, *, licence: str | None = None, encoding: str = "utf-8"
) -> list[dict[str, Any]]:
    """Add vector files or hardened encoders to a published folder, or start one.

    Args:
        vectors: Files, pretrained names, or encoders' folders. Each is named after its file, and replaces an earlier
            one of that name. A Markdown file of the same name beside a vector file becomes its card.
        folder: Where to put them. Several publications into one folder take turns.
        licence: The terms to state on the cards.
        encoding: The encoding of a text file of vectors.

    Returns:
        Their entries in the index, as `available` gives them.

    Example:
        >>> entries = robustemb.publish("mine.h5", "site", licence="CC0")
    """
    from filelock import FileLock

    sources = [vectors] if isinstance(vectors, str | os.PathLike) else list(vectors)
    folder = Path(folder)
    paths = {_entry_name(path): path for path in map(vector_sources.locate, sources)}
    if len({name.lower() for name in paths}) < len(sources):
        raise RobustembError(f"Two of {preview(sources)} would have the same name. Rename one.")
    if folder.is_file():
        raise RobustembError(f"{folder} is a file. Name a folder to publish to.")
    # Everything is prepared aside, and the index changes last, so a reader never sees half a publication.
    with temporary_sibling(folder) as scratch:
        added = {name: _prepare(name, path, scratch, licence, encoding) for name, path in paths.items()}
        folder.mkdir(exist_ok=True)
        with FileLock(folder / _LOCK):
            _clean_up(folder)  # An earlier publication may have been killed.
            try:
                _install(added, scratch, folder)
            finally:
                _clean_up(folder)
    return list(map(asdict, added.values()))


def _install(added: dict[str, Entry], scratch: Path, folder: Path) -> None:
    """Move the prepared files into the folder, and then replace its index."""
    earlier = _read_index(folder)
    check_output(folder / _CHECKSUMS, signature=lambda _: bool(earlier))
    for name in {entry.card for entry in added.values()} - {entry.card for entry in earlier.values()}:
        if (folder / name).exists() and not filecmp.cmp(folder / name, scratch / name, shallow=False):
            raise RobustembError(f"{folder / name} exists, and is not a card of this index. Move it away.")
    new = [file.name for file in scratch.iterdir() if not (folder / file.name).exists()]
    _write_text(folder / _PENDING, "\n".join([*new, *(entry.file for entry in earlier.values())]))
    for file in list(scratch.iterdir()):
        shutil.move(file, folder / file.name)
    _write_text(folder / index.FILE, index.dumps((earlier | added).values()))


def _clean_up(folder: Path) -> None:
    """End a publication at any stage: write the index's checksums, and delete the pending files that it lacks."""
    if not (folder / _PENDING).exists():
        return
    entries = _read_index(folder).values()
    _write_text(folder / _CHECKSUMS, "".join(f"{entry.sha256}  {entry.file}\n" for entry in entries))
    pending = set(filter(index.SAFE_NAME.fullmatch, (folder / _PENDING).read_text("utf-8", "replace").split()))
    for name in pending - {name for entry in entries for name in (entry.file, entry.card)}:
        (folder / name).unlink(missing_ok=True)
    (folder / _PENDING).unlink()


def _read_index(folder: Path) -> dict[str, Entry]:
    return index.read(folder) if (folder / index.FILE).exists() else {}


def _write_text(path: Path, text: str) -> None:
    with atomic_write(path) as new:
        new.write_bytes(text.encode())


def _entry_name(path: Path) -> str:
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", stem(path)).strip("._-")[:100]
    if not name:
        raise RobustembError(f"{path} gives no name that fits in a URL. Rename it with Latin letters or digits.")
    return name


def _prepare(name: str, source: Path, scratch: Path, licence: str | None, encoding: str) -> Entry:
    """Write the file and the card of one source into `scratch`, and return their entry."""
    if encoders.is_hardened(source):
        return encoders.pack(name, source, scratch, licence)
    embeddings = vector_sources.load(source, encoding=encoding)
    file = scratch / f"{name}.h5"
    record = _strip_folders(embeddings.record)
    if record and record == embeddings.record:  # Only our own format has a record, and a compact file stays compact.
        shutil.copyfile(source, file)
    else:
        embeddings.record = record
        hdf5.write(embeddings, file)
    entry = Entry.of(name, file, embeddings)
    # With the hash in its name, a new version never overwrites the file that an older index points to.
    entry = replace(entry, file=file.rename(scratch / f"{name}-{entry.sha256[:12]}.h5").name)
    users_card = source.with_name(f"{stem(source)}.md")
    if users_card.is_file():
        shutil.copyfile(users_card, scratch / entry.card)
    else:
        if licence:
            record = record | {"licence": licence}
        (scratch / entry.card).write_text(cards.card(entry, record), encoding="utf-8")
    return entry


def _strip_folders(record: Any, key: str = "") -> Any:
    """Return a record in which entry `name`, at any depth, has lost its folder."""
    if isinstance(record, dict):
        return {key: _strip_folders(value, key) for key, value in record.items()}
    if isinstance(record, list):
        return list(map(_strip_folders, record))
    return index.without_folder(record) if key == "name" and isinstance(record, str) else record
