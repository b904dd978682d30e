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
    earlier = _files(output) if is_hardened(output) else []
    with atomic_write(output) as folder:
        yield folder
        outdated = [file for file in earlier if not (folder / file).exists()]
    for file in outdated:
        (output / file).unlink(missing_ok=True)


def pack(name: str, folder: Path, scratch: Path, licence: str | None) -> Entry:
    """Put the card and the archive in `scratch`. Of the folder, only the files that `harden` wrote go in."""
    with _record(folder) as record:
        facts = int(record["tokens"]), int(record["dim"]), set_names(record)
    files = _files(folder)
    if missing := [file for file in (*files, CARD) if not (folder / file).is_file()]:
        raise RobustembError(f"{folder} lacks {preview(missing[:1])}. Run `robustemb harden` again.")

    card, path = scratch / f"{name}.md", scratch / f"{name}.zip"
    terms = f"\n## Licence\n\n{escape(licence)}\n" if licence else ""
    card.write_bytes((folder / CARD).read_bytes() + terms.encode())
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            # Without dates, so that the same folder always has the same hash.
            inside = archive.open(zipfile.ZipInfo(file), "w", force_zip64=True)
            with inside, (card if file == CARD else folder / file).open("rb") as stream:
                shutil.copyfileobj(stream, inside)
    digest = sha256(path)
    path = path.rename(scratch / f"{name}-{digest[:12]}.zip")
    return Entry(name, path.name, card.name, digest, path.stat().st_size, *facts, kind=ENCODER)


def unpack(path: Path, entry: Entry, output: Path) -> None:
    """Write an encoder's folder from its archive."""
    try:
        with zipfile.ZipFile(path) as archive, atomic_write_encoder(output) as folder:
            files = _checked(archive.namelist(), entry.file)
            if RECORD not in files or sum(each.file_size for each in archive.infolist()) > path.stat().st_size:
                raise zipfile.BadZipFile
            archive.extractall(folder)
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise RobustembError(f"{entry.file} is not an encoder that `robustemb publish` wrote.") from error


@contextmanager
def _record(folder: Path) -> Iterator[Json]:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        FORMAT.version_in(record, folder / RECORD)
        yield record
    except (ValueError, KeyError, TypeError) as error:
        raise RobustembError(f"{folder / RECORD} is damaged. Run `robustemb harden` into a new folder.") from error


def _files(folder: Path) -> list[str]:
    with _record(folder) as record:
        return _checked([*record["files"], RECORD], folder)


def _checked(files: list[str], place: object) -> list[str]:
    if odd := [file for file in files if not _DATA_FILE.fullmatch(file)]:
        raise RobustembError(f"{place} names {preview(odd)}, which is not a data file inside an encoder's folder.")
    return files
