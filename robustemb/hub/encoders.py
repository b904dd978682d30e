"""A hardened encoder's folder, and the one archive that carries it through `publish` and `download`."""

import json
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from robustemb._utils.files import atomic_write, sha256
from robustemb._utils.versions import Json, StoredFormat
from robustemb.errors import RobustembError, preview
from robustemb.hub.cards import escape
from robustemb.hub.index import ENCODER, Entry, set_names

FORMAT = StoredFormat("robustemb-encoder", version=1)
RECORD, CARD = "hardened.json", "README.md"

# An archive may come from anyone: its files stay inside the folder, and none is code or a pickle.
_DATA_FILE = re.compile(r"(\w[\w.-]*/)*\w[\w.-]*\.(json|safetensors|md|txt|jinja)", re.ASCII)


def is_hardened(path: Path) -> bool:
    """Return whether `harden` wrote a folder."""
    return (path / RECORD).is_file()


@contextmanager
def atomic_write_encoder(output: Path) -> Iterator[Path]:
    """Work like `atomic_write`, but delete the earlier encoder's files, which a library would read with the new."""
    earlier = _listed_files(output) if is_hardened(output) else []
    with atomic_write(output) as folder:
        yield folder
        outdated = [file for file in earlier if not (folder / file).exists()]
    for file in outdated:
        (output / file).unlink(missing_ok=True)


def pack(name: str, folder: Path, scratch: Path, licence: str | None) -> Entry:
    """Put the card and the archive in `scratch`. Of the folder, only the files that `harden` wrote go in."""
    with _open_record(folder) as record:
        tokens, dim = int(record["tokens"]), int(record["dim"])
        synonyms = set_names(record)
    files = _listed_files(folder)
    if missing := [file for file in (*files, CARD) if not (folder / file).is_file()]:
        raise RobustembError(f"{folder} lacks {preview(missing[:1])}. Run `robustemb harden` again.")

    card = scratch / f"{name}.md"
    path = scratch / f"{name}.zip"
    terms = f"\n## Licence\n\n{escape(licence)}\n" if licence else ""
    card.write_bytes((folder / CARD).read_bytes() + terms.encode())
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            # A bare ZipInfo has no date, so that the same folder always has the same hash.
            member = archive.open(zipfile.ZipInfo(file), "w", force_zip64=True)
            with member, (card if file == CARD else folder / file).open("rb") as stream:
                shutil.copyfileobj(stream, member)
    digest = sha256(path)
    path = path.rename(scratch / f"{name}-{digest[:12]}.zip")
    return Entry(name, path.name, card.name, digest, path.stat().st_size, tokens, dim, synonyms, kind=ENCODER)


def unpack(path: Path, entry: Entry, output: Path) -> None:
    """Write an encoder's folder from its archive."""
    try:
        with zipfile.ZipFile(path) as archive, atomic_write_encoder(output) as folder:
            files = _check_names(archive.namelist(), entry.file)
            # `pack` does not compress, so an archive that grows on unpacking is not one of ours.
            if RECORD not in files or sum(info.file_size for info in archive.infolist()) > path.stat().st_size:
                raise zipfile.BadZipFile
            archive.extractall(folder)
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise RobustembError(f"{entry.file} is not an encoder that `robustemb publish` wrote.") from error


@contextmanager
def _open_record(folder: Path) -> Iterator[Json]:
    """Yield a folder's record. A key that the block finds missing or malformed becomes an error too."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        FORMAT.version_in(record, folder / RECORD)
        yield record
    except (ValueError, KeyError, TypeError) as error:
        raise RobustembError(f"{folder / RECORD} is damaged. Run `robustemb harden` into a new folder.") from error


def _listed_files(folder: Path) -> list[str]:
    with _open_record(folder) as record:
        return _check_names([*record["files"], RECORD], folder)


def _check_names(files: list[str], place: object) -> list[str]:
    if unsafe := [file for file in files if not _DATA_FILE.fullmatch(file)]:
        raise RobustembError(f"{place} names {preview(unsafe)}, which is not a data file inside an encoder's folder.")
    return files
