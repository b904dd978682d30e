"""Our own HDF5 format, the only one that keeps the record of how the vectors were made. See docs/formats.md."""

import io
import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from robustemb._utils.versions import StoredFormat
from robustemb.embeddings import Embeddings
from robustemb.embeddings.formats.rows import check_memory
from robustemb.errors import RobustembError

FORMAT = StoredFormat("robustemb-vectors", version=1)

_CHUNK_NUMBERS = 1 << 18  # HDF5 stores and checks the vectors in chunks of about this many numbers.
_LIBRARY_VERSION = ("v110", "v110")  # From this version on, HDF5 has checksums on its own structures too.


def read(path: Path) -> Embeddings:
    """Read a file of any version, plain or compact."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            name = file.attrs.get("checked_format", b"").decode() or file.attrs.get("format")
            if name != FORMAT.name:
                raise RobustembError(f"{path} is an HDF5 file, but not one of word vectors written by robustemb.")
            FORMAT.version_in({"format": name, "version": file.attrs["version"]}, path)
            words = json.loads(_read_dataset(file, "words", path).tobytes())
            record = json.loads(_read_dataset(file, "record", path).tobytes())
            vectors = _read_dataset(file, "vectors", path)
            if "scales" in file:
                vectors = vectors * _read_dataset(file, "scales", path)[:, None]
            if "rows" in file:
                check_memory(path, len(file["rows"]) * vectors[0].nbytes, f"it holds {len(file['rows']):,} rows")
                vectors = vectors[_read_dataset(file, "rows", path)]
            for identity in record.get("synonyms", ()):
                if not (isinstance(identity["name"], str) and isinstance(identity["sha256"], str)):
                    raise ValueError("its record is malformed")
            return Embeddings(words, vectors, record, file.attrs.get("language", b"").decode() or None)
    except (OSError, RuntimeError, LookupError, ValueError, TypeError, AttributeError) as error:
        raise RobustembError(f"{path} looks cut off or damaged ({error}). Download or write it again.") from error


def write(embeddings: Embeddings, path: Path, *, levels: int | None = None) -> None:
    """Write a file. With `levels`, equal vectors are stored once, and each number as an integer up to that size."""
    import h5py

    with _DeferredErrorFile(path, "w+") as stream, h5py.File(stream, "w", libver=_LIBRARY_VERSION) as file:
        file.attrs.update(FORMAT.header)
        # A `str` goes to HDF5's heap, which has no checksum, and where damage can make it loop for ever. Bytes do not.
        file.attrs["checked_format"] = np.bytes_(FORMAT.name)
        if embeddings.language:
            file.attrs["language"] = np.bytes_(embeddings.language)
        store = partial(file.create_dataset, fletcher32=True)
        for name, value in ("words", embeddings.words), ("record", embeddings.record):
            store(name, data=np.frombuffer(json.dumps(value).encode(), np.uint8), compression="gzip")
        if levels is None:
            chunk_rows = min(len(embeddings), max(1, _CHUNK_NUMBERS // embeddings.dim))
            store("vectors", data=embeddings.vectors, chunks=(chunk_rows, embeddings.dim))
            return
        distinct, rows = np.unique(embeddings.vectors, axis=0, return_inverse=True)
        rows = rows.ravel().astype(np.int32)  # numpy 2.0.0 gives a column.
        scales = np.abs(distinct).max(axis=1).clip(min=1e-30) / np.float32(levels)
        codes = np.rint(distinct / scales[:, None]).astype(np.int8)
        for name, data in ("vectors", codes), ("scales", scales), ("rows", rows):
            store(name, data=data, compression="gzip", shuffle=True, chunks=data.shape)


class _DeferredErrorFile(io.FileIO):
    """A file that raises a failed write only when it is closed. HDF5 crashes the process if it sees a full disk."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return size or 0

    def __exit__(self, *_: object) -> None:
        self.close()
        if self.failure:
            raise self.failure


def _read_dataset(file: Any, name: str, path: Path) -> np.ndarray:
    import h5py

    # HDF5 can point a dataset at any other file on the reader's disk.
    if not isinstance(file.get(name, getlink=True), h5py.HardLink) or file[name].external or file[name].is_virtual:
        raise KeyError(f"it does not hold {name!r}")
    check_memory(path, file[name].nbytes, f"it promises {name} of shape {file[name].shape}")
    return file[name][()]
