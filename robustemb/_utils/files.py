"""Opening users' files, and writing ours so that a failure loses nothing."""

import ast
import hashlib
import io
import json
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from robustemb._utils import filetypes
from robustemb.errors import RobustembError, preview

StrPath = str | os.PathLike[str]
Signature = bytes | Callable[[Path], bool] | None

# Each compression's suffix maps to a regular expression for its first bytes.
COMPRESSIONS: dict[Any, bytes] = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh\d1AY",
    "xz": rb"\xfd7zXZ",
    "zst": rb"\x28\xb5\x2f\xfd",
}
BUFFER_BYTES = 1 << 18
_COMPRESSED_SUFFIX = r"(\.(gz|bz2|xz|zst|zip))?$"
_DAMAGED = "the file looks cut off or damaged; download it again."
_TEMPORARY_PREFIX = ".robustemb-"


def containing_file(path: Path) -> Path:
    """Return the file that holds `path`: the archive for `glove.6B.zip/glove.6B.50d.txt`, or else the path itself."""
    return next((parent for parent in path.parents if parent.suffix.lower() == ".zip" and parent.is_file()), path)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a plain, compressed or zipped file, or standard input for `-`. A failure becomes an error that names it."""
    file = containing_file(path)
    try:
        with ExitStack() as stack:
            stream: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(file.open("rb", BUFFER_BYTES))
            if not hasattr(stream, "peek"):  # A program may have put an unbuffered stream in place of standard input.
                stream = io.BufferedReader(stream)
            if file.suffix.lower() == ".zip" and stream.peek().startswith(b"PK"):
                stream = io.BufferedReader(_Decompressed(_open_member(stream, file, path), file))
            yield decompressed(stream, file)
    except zipfile.BadZipFile as error:
        raise RobustembError(f"{file}: {_DAMAGED}") from error
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "valid").upper()
        raise RobustembError(f"{display_name(path)} is not {encoding} text. {filetypes.ENCODING_ADVICE}") from error
    except OSError as error:
        raise RobustembError(f"Cannot read {path}: {error.strerror or error}.") from error


def decompressed(stream: Any, path: Path) -> IO[bytes]:
    """Return a buffered stream as it is, or its content if it is compressed."""
    for compression, signature in COMPRESSIONS.items():
        if re.match(signature, stream.peek()):
            from xopen import xopen

            return io.BufferedReader(_Decompressed(xopen(stream, "rb", format=compression, threads=0), path))
    return stream


class _Decompressed(io.RawIOBase):
    """A decompressor's stream. Each library has exceptions of its own for damage, which become one error here."""

    def __init__(self, stream: Any, path: Path) -> None:
        self.stream, self.path = stream, path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self.stream.readinto(buffer)
        except Exception as error:
            raise RobustembError(f"{self.path}: {_DAMAGED}") from error


def _open_member(stream: IO[bytes], file: Path, path: Path) -> IO[bytes]:
    """Open the member of the zip `file` that `path` names, or its only member."""
    archive = zipfile.ZipFile(stream)
    names = [name for name in archive.namelist() if not name.endswith(("/", ".DS_Store")) and "__MACOSX" not in name]
    if not names:
        raise RobustembError(f"{file} is an empty archive.")
    member = path.relative_to(file).as_posix()
    if path == file and len(names) == 1:
        member = names[0]
    if member not in names:
        raise RobustembError(f"{file} holds {preview(names, 12)}. Pick one by its path, as in {file / names[0]}")
    try:
        return archive.open(member)
    except RuntimeError as error:
        raise RobustembError(f"{file} is encrypted, or compressed in an unusual way. Unpack it first.") from error


def type_of(stream: IO[bytes]) -> str:
    """Return the file type of a stream from `open_bytes`, without using up any of it."""
    return filetypes.detect(cast(io.BufferedReader, stream).peek()[: filetypes.HEAD_BYTES])


def size_of(stream: IO[bytes]) -> int | None:
    """Return the length in bytes of a stream from `open_bytes`, or None if it cannot seek."""
    return os.fstat(stream.fileno()).st_size if stream.seekable() else None


@contextmanager
def open_text(path: Path, encoding: str = "utf-8") -> Iterator[IO[str]]:
    """Open a user's text file as `open_bytes` does, and refuse one that is not text."""
    with open_bytes(path) as stream, as_text(stream, path, encoding) as text:
        yield text


@contextmanager
def as_text(stream: IO[bytes], path: Path, encoding: str, advice: str = "Save it as plain text.") -> Iterator[IO[str]]:
    """Decode a stream from `open_bytes`, without a byte-order mark and with its line ends as they are."""
    if is_utf8(encoding):
        encoding = "utf-8-sig"
    check_text(stream, path, encoding, advice)
    text = io.TextIOWrapper(stream, encoding, newline="")
    try:
        yield text
    finally:
        text.detach()  # It would otherwise close standard input.


def check_text(stream: IO[bytes], path: Path, encoding: str, advice: str) -> None:
    """Refuse a file that is not text, and name its type. A decoder would wrongly blame the encoding."""
    file_type = type_of(stream)
    is_wide_encoding = b"\0" in " ".encode(encoding)
    if file_type not in (filetypes.TEXT, filetypes.VECTOR_TEXT) and not is_wide_encoding:
        raise filetypes.wrong_type(display_name(path), file_type, advice)


def display_name(path: Path) -> str:
    """Return a path as a message names it."""
    return "Standard input" if str(path) == "-" else str(path)


def is_utf8(encoding: str) -> bool:
    """Return whether an encoding is UTF-8 under any of its names, and refuse an unknown one."""
    try:
        return "é".encode(encoding, "ignore").endswith("é".encode())
    except LookupError:
        raise RobustembError(f"Unknown encoding {encoding!r}. Try utf-8, latin-1, cp1252 or utf-16.") from None


def inner_suffix(path: Path) -> str:
    """Return the suffix that says what a file holds: `.csv` for `train.CSV.gz`."""
    return Path(re.sub(_COMPRESSED_SUFFIX, "", path.name.lower())).suffix


def stem(path: Path) -> str:
    """Return a vector file's name without its suffixes: `glove.6B.50d` for `glove.6B.50d.txt.gz`."""
    return re.sub(rf"(?i)(\.(txt|vec|bin|h5|tsv))?{_COMPRESSED_SUFFIX}", "", path.name)


def parse_list(cell: str) -> Any:
    """Return the list or set that JSON, pandas or numpy wrote into a table's cell, or None if it holds neither."""
    if cell.startswith(("[", "{'")):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(cell.replace("' '", "', '"))  # numpy writes no commas.
    return None


def sha256(path: Path) -> str:
    """Return the SHA-256 of a file, or of the archive that holds it."""
    # With the small buffer of `hashlib.file_digest`, a background thread would mostly wait for the GIL.
    hasher = hashlib.sha256()
    with containing_file(path).open("rb") as stream:
        while block := stream.read(16 << 20):
            hasher.update(block)
    return hasher.hexdigest()


def digest(*parts: object) -> str:
    """Return the SHA-256 of data that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def check_output(
    path: Path,
    inputs: Iterable[object] = (),
    *,
    marker: str | None = None,
    signature: Signature = None,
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
        for source in (containing_file(Path(item)) for item in inputs if isinstance(item, str | os.PathLike)):
            if source.exists() and (path.samefile(source) or source.resolve().is_relative_to(path.resolve())):
                raise RobustembError(f"Writing {path} would overwrite the input {source}. Choose another output.")
        if marker is None:
            _check_replaceable(path, signature)
        elif Path.cwd().is_relative_to(path.resolve()):
            raise RobustembError(f"{path} is the current folder, or holds it. Choose a new folder as the output.")
        elif not path.is_dir() or (any(path.iterdir()) and not (path / marker).is_file()):
            raise RobustembError(f"{path} exists and holds something else. Choose a new folder as the output.")
    with temporary_sibling(path):
        pass


def _check_replaceable(path: Path, signature: Signature) -> None:
    if not path.is_file():
        raise RobustembError(f"{path} is a folder or a device. Give a file name as the output.")
    with suppress(RobustembError), open_bytes(path) as stream:  # A file that cannot be read is not ours.
        head = stream.read(filetypes.HEAD_BYTES)
        if not head or (signature(path) if callable(signature) else signature and re.search(signature, head)):
            return
    raise RobustembError(f"{path} exists and holds something else. Choose another output, or delete it first.")


@contextmanager
def atomic_write(path: Path, *, parents: bool = False) -> Iterator[Path]:
    """Yield a temporary path for a file or folder, which takes the place of `path` once the block has succeeded.

    Whatever else the user kept in an earlier folder moves into the new one.
    """
    target = path.resolve()
    with temporary_sibling(path, parents=parents) as scratch:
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
def temporary_sibling(path: Path, *, parents: bool = False) -> Iterator[Path]:
    """Yield a temporary folder on the same disk as `path`. A failure to write becomes an error that names `path`.

    It is locked while in use, so that a later run can recognise and delete one whose process was killed.
    """
    from filelock import FileLock

    try:
        if parents:
            path.parent.mkdir(parents=True, exist_ok=True)
        folder = path.resolve().parent
        _clear_abandoned(folder)
        with (
            # Once the lock is released, another run may be clearing it too.
            tempfile.TemporaryDirectory(prefix=_TEMPORARY_PREFIX, dir=folder, ignore_cleanup_errors=True) as scratch,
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
    mode = new.parent.stat().st_mode & 0o666
    with suppress(OSError):  # Some file systems have no permissions.
        for file in filter(Path.is_file, [new, *new.rglob("*")]):
            file.chmod(mode)
        if target.exists():
            shutil.copymode(target, new)


def _clear_abandoned(folder: Path) -> None:
    """Delete the temporary folders that killed processes left in `folder`."""
    from filelock import FileLock

    for work in list(folder.glob(f"{_TEMPORARY_PREFIX}*/work")):  # This folder is made only once the lock is held.
        with suppress(OSError):  # The folder is in use, or belongs to another user.
            with FileLock(work.with_name("lock"), timeout=0):
                # After a kill between two renames, this may be the only copy of a user's folder.
                if (work / "old").exists():
                    continue
                shutil.rmtree(work, ignore_errors=True)
            shutil.rmtree(work.parent)
