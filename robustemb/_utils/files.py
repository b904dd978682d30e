"""Opening users' files, and writing ours so that a failure loses nothing."""

import gzip
import hashlib
import io
import json
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from robustemb._utils import kinds
from robustemb.errors import RobustembError, listing

StrPath = str | os.PathLike[str]

_SCRATCH = ".robustemb-"


def on_disk(path: Path) -> Path:
    """The file that holds `path`: the archive for `glove.6B.zip/glove.6B.50d.txt`, else the path itself."""
    return next((parent for parent in path.parents if parent.suffix.lower() == ".zip" and parent.is_file()), path)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a plain, .gz or .zip file, or standard input for `-`. What goes wrong becomes an error that names it."""
    file = on_disk(path)
    try:
        if str(path) == "-":
            piped: Any = sys.stdin.buffer
            yield piped if hasattr(piped, "peek") else io.BufferedReader(piped)
        elif file.suffix.lower() == ".zip":
            with zipfile.ZipFile(file) as archive, archive.open(_member(archive, file, path)) as stream:
                yield stream
        else:
            with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as plain:
                yield cast(IO[bytes], plain)
    except (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile) as error:
        with file.open("rb") as raw:
            head = raw.read(kinds.HEAD_BYTES)
        kinds.refuse_stand_in(file, head)
        if kinds.sniff(head) in (kinds.GZIP_OR_ZIP, kinds.WORKBOOK):
            raise RobustembError(f"{file}: the file looks cut off or damaged; download it again.") from error
        raise RobustembError(f"{file} is not compressed, despite its name. Remove {file.suffix} from it.") from error
    except UnicodeError as error:
        raise _wrong_encoding(path, getattr(error, "encoding", "valid")) from error
    except OSError as error:
        raise RobustembError(f"Cannot read {path}: {error.strerror or error}.") from error


def kind_of(stream: IO[bytes]) -> kinds.Kind:
    """What a stream from `open_bytes` holds. Nothing of it is used up."""
    return kinds.sniff(cast(io.BufferedReader, stream).peek(kinds.HEAD_BYTES)[: kinds.HEAD_BYTES])


@contextmanager
def open_text(path: Path, encoding: str = "utf-8") -> Iterator[IO[str]]:
    with open_bytes(path) as stream, as_text(stream, path, encoding) as text:
        yield text


@contextmanager
def as_text(stream: IO[bytes], path: Path, encoding: str, advice: str = "Save it as plain text.") -> Iterator[IO[str]]:
    check_text(kind_of(stream), path, encoding, advice)
    text = io.TextIOWrapper(stream, "utf-8-sig" if is_utf8(encoding) else encoding, newline="")
    try:
        yield text
    finally:
        text.detach()  # or it would close standard input


def check_text(kind: kinds.Kind, path: Path, encoding: str, advice: str) -> None:
    """Refuse what is not text as what it is, before a decoder can blame its encoding."""
    if is_utf8(encoding) and kind is kinds.WIDE_TEXT:
        raise _wrong_encoding(path, "utf-8")
    unmarked_wide_text = kind is kinds.BINARY and b"\0" in " ".encode(encoding)
    if kind not in kinds.TEXTS and not unmarked_wide_text:
        raise kind.refusal(named(path), advice)


def named(path: Path) -> str:
    return "Standard input" if str(path) == "-" else str(path)


def is_utf8(encoding: str) -> bool:
    try:
        return "é".encode(encoding, "ignore").endswith("é".encode())
    except LookupError:
        raise RobustembError(f"Unknown encoding {encoding!r}. Try utf-8, latin-1, cp1252 or utf-16.") from None


def inner_suffix(path: Path) -> str:
    """The suffix that says what a file holds: `.csv` for `train.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz").removesuffix(".zip")).suffix


def stem(path: Path) -> str:
    """A vector file's name without its suffixes: `glove.6B.50d` for `glove.6B.50d.txt.gz`."""
    return re.sub(r"(\.(txt|vec|bin|h5|tsv))?(\.gz|\.zip)?$", "", path.name, flags=re.IGNORECASE)


def sha256(path: Path) -> str:
    with on_disk(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """The SHA-256 of plain data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def check_output(
    path: Path,
    inputs: Iterable[object] = (),
    *,
    marker: str | None = None,
    signature: bytes | Callable[[Path], bool] | None = None,
) -> None:
    """Refuse, before the work starts, an output that cannot be written or that would destroy something.

    What is already at `path` may be replaced only if it is empty, or is recognised as the same kind of output.

    Args:
        path: The file or folder to be written.
        inputs: What the command reads. Items that are not paths are ignored.
        marker: For a folder, the name of a file that only this kind of output holds.
        signature: For a file, a regular expression that only this kind of output has in its first 4 KB, or a
            function that recognises such a file. Without one, no existing file is replaced.
    """
    if path.exists():
        for source in (on_disk(Path(item)) for item in inputs if isinstance(item, str | os.PathLike)):
            if source.exists() and (path.samefile(source) or source.resolve().is_relative_to(path.resolve())):
                raise RobustembError(f"Writing {path} would overwrite the input {source}. Choose another output.")
        if marker is None:
            _check_file(path, signature)
        elif Path.cwd().is_relative_to(path.resolve()):
            raise RobustembError(f"{path} is the current folder, or holds it. Choose a new folder as the output.")
        elif not (path.is_dir() and ((path / marker).is_file() or not any(path.iterdir()))):
            raise RobustembError(f"{path} exists and holds something else. Choose a new folder as the output.")
    with scratch_beside(path):
        pass


def _check_file(path: Path, signature: bytes | Callable[[Path], bool] | None) -> None:
    if not path.is_file():
        raise RobustembError(f"{path} is a folder or a device. Give a file name as the output.")
    replaceable = not path.stat().st_size
    with suppress(RobustembError):  # A file that cannot be read is not ours.
        if callable(signature):
            replaceable |= signature(path)
        elif signature:
            with open_bytes(path) as stream:
                replaceable |= bool(re.search(signature, stream.read(kinds.HEAD_BYTES)))
    if not replaceable:
        raise RobustembError(f"{path} exists and holds something else. Choose another output, or delete it first.")


@contextmanager
def replacing(path: Path, *, parents: bool = False) -> Iterator[Path]:
    """Yield a temporary path for a file or folder, which takes the place of `path` once the block has succeeded.

    Whatever else the user kept in an earlier folder moves into the new one.
    """
    target = path.resolve()
    with scratch_beside(path, parents=parents) as scratch:
        new, old = scratch / "new", scratch / "old"
        yield new
        _set_permissions(new, target)
        try:
            if new.is_dir() and target.is_dir():
                target.rename(old)
            new.replace(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            elif old.exists():
                for entry in list(old.iterdir()):
                    if not os.path.lexists(target / entry.name):
                        entry.rename(target / entry.name)


@contextmanager
def scratch_beside(path: Path, *, parents: bool = False) -> Iterator[Path]:
    """A temporary folder on the same disk as `path`. A failure to write in it becomes an error that names `path`.

    It is locked while in use, so that a later run can tell, and clear, one whose process was killed.
    """
    from filelock import FileLock

    try:
        if parents:
            path.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(folder := path.resolve().parent)
        with (
            # Once the lock is released, another run may be clearing it too.
            tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder, ignore_cleanup_errors=True) as scratch,
            FileLock(Path(scratch, "lock")),
        ):
            Path(scratch, "work").mkdir()
            yield Path(scratch, "work")
    except FileNotFoundError as error:
        raise RobustembError(f"Cannot write {path}: the folder {path.parent} does not exist.") from error
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise RobustembError(f"Cannot write {path}: {cause}. Nothing was changed.") from error


def _set_permissions(new: Path, target: Path) -> None:
    """Give new files the umask's permissions, which safetensors does not. A replaced output keeps those it had."""
    ordinary = new.parent.stat().st_mode & 0o666
    with suppress(OSError):  # Some file systems have no permissions.
        for file in filter(Path.is_file, [new, *new.rglob("*")]):
            file.chmod(ordinary)
        if target.exists():
            shutil.copymode(target, new)


def _clear_abandoned(folder: Path) -> None:
    from filelock import FileLock

    for work in list(folder.glob(f"{_SCRATCH}*/work")):  # made once the lock is held
        with suppress(OSError):  # in use, or somebody else's
            with FileLock(work.with_name("lock"), timeout=0):
                if (work / "old").exists():  # killed between two renames: this may be the only copy of a user's folder
                    continue
                shutil.rmtree(work, ignore_errors=True)
            shutil.rmtree(work.parent)


def _wrong_encoding(path: Path, encoding: str) -> RobustembError:
    return RobustembError(
        f"{named(path)} is not {encoding.upper()} text. Save it as UTF-8, or name its encoding with `encoding=` "
        "(such as latin-1, cp1252 or utf-16)."
    )


def _member(archive: zipfile.ZipFile, file: Path, path: Path) -> str:
    names = [name for name in archive.namelist() if not name.endswith(("/", ".DS_Store")) and "__MACOSX" not in name]
    if not names:
        raise RobustembError(f"{file} is an empty archive.")
    wanted = names[0] if path == file and len(names) == 1 else path.relative_to(file).as_posix()
    if wanted not in names:
        raise RobustembError(f"{file} holds {listing(names, 12)}. Pick one by its path, as in {file / names[0]}")
    if archive.getinfo(wanted).flag_bits & 1:
        raise RobustembError(f"{file} is encrypted. Unpack it first.")
    return wanted
