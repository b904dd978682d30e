"""Changing some rows of vectors that may be far too many to load.

A large text file is read twice. The first pass checks every line, and parses those that are needed. The second copies
each line to the output, and prints anew only those that changed. A file with anything unusual in it, such as tabs,
blank lines or a fault, is loaded as a small one is.
"""

import hashlib
import os
import re
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from robustemb._utils import files, filetypes
from robustemb._utils.files import StrPath
from robustemb._utils.progress import stage
from robustemb._utils.stored import Json
from robustemb.embeddings import Embeddings, Floats, formats
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.formats import text
from robustemb.embeddings.geometry import MEASURED_ROWS
from robustemb.errors import RobustembError
from robustemb.text.normalising import lower_case

Hash = Callable[[], str]
Wanted = Callable[[list[str]], set[str]]

_MIN_STREAMED_BYTES = 400 << 20  # The excerpt of a smaller file is most of it.


def excerpt(
    source: vector_sources.VectorSource, wanted: Wanted, output: StrPath | None, format: str | None, encoding: str
) -> "Excerpt":
    """Load the commonest rows and all spellings of some words, or more, to be changed in place and then written.

    Args:
        source: The vectors. Those in memory are copied.
        wanted: Is given the commonest words, and returns the lower-case words that are needed.
        output: Where `finish` writes the whole vocabulary, if anywhere.
        format: The output's format, if its suffix does not say.
        encoding: The encoding of a source file.
    """
    if not isinstance(source, str | os.PathLike):
        given = vector_sources.load(source)
        return Excerpt(Embeddings(given.words, given.vectors.copy(), language=given.language), None, output, format)
    path = vector_sources.locate(source)
    sha256 = _hash_in_background(path) if files.on_disk(path).is_file() else None
    if output is not None and sha256 and _is_large_text(path) and files.is_utf8(encoding):
        format = formats.format_of(Path(output), format)
        if format in ("glove", "word2vec") and (scanned := _scan(path, wanted)):
            return StreamedExcerpt(*scanned, sha256, Path(output), format)
    return Excerpt(formats.read(path, encoding), sha256, output, format)


class Excerpt:
    """Rows of a vocabulary; here, all of them.

    Attributes:
        embeddings: The rows, to be changed in place.
        ranks: The row that each has in the whole vocabulary.
        size: The number of words in the whole vocabulary.
        sha256: Returns the hash of the source's file, which a thread may still be computing, or else of its content.
    """

    def __init__(self, embeddings: Embeddings, sha256: Hash | None, output: StrPath | None, format: str | None) -> None:
        self.embeddings, self.output, self.format = embeddings, output, format
        self.size, self.ranks = len(embeddings), np.arange(len(embeddings))
        self.sha256 = sha256 or _hash_of_content(embeddings)

    def finish(self, record: Json) -> Embeddings:
        """Write the whole vocabulary if there is an output, and return it with this record."""
        self.embeddings.record = record
        if self.output is not None:
            formats.save(self.embeddings, self.output, self.format)
        return self.embeddings


class StreamedExcerpt(Excerpt):
    """The rows at some `indexes` of a large text file, whose other lines are copied to the output as they are."""

    output: Path
    format: str

    def __init__(self, reader: text.Reader, indexes: list[int], sha256: Hash, output: Path, format: str) -> None:
        super().__init__(reader.finish(), sha256, output, format)
        self.path, self.indexes, self.dropped = reader.path, indexes, list(reader.repeated)
        self.ranks = indexes - np.searchsorted(self.dropped, indexes)
        self.size = reader.count - len(self.dropped)
        self._original, self._modified = _row_hashes(self.embeddings.vectors), _modified(self.path)

    def finish(self, record: Json) -> Embeddings:
        if not files.on_disk(self.path).is_file() or _modified(self.path) != self._modified:
            raise RobustembError(f"{self.path} changed while it was in use. Try again.")
        shape = self.size, self.embeddings.dim
        formats.write_blocks(self.output, self.format, shape, self._new_lines())
        return LazyEmbeddings(self.output, shape, record)

    def _new_lines(self) -> Iterator[bytes]:
        words, vectors = self.embeddings.words, self.embeddings.vectors
        hashes = _row_hashes(vectors)
        changed = {self.indexes[row]: row for row, each in enumerate(hashes) if each != self._original[row]}
        # Synonyms share a vector, which is printed once.
        distinct = {hashes[row]: row for row in changed.values()}
        blocks = text.format_lines([""] * len(distinct), vectors[list(distinct.values())])
        printed = dict(zip(distinct, (line for block in blocks for line in block.splitlines(True)), strict=True))
        dropped = set(self.dropped)
        with files.open_bytes(self.path) as stream:
            for index, line in enumerate(chain.from_iterable(text.Reader(stream, self.path, "utf-8").batches)):
                if index in changed:
                    yield words[changed[index]].encode() + printed[hashes[changed[index]]]
                elif index not in dropped:
                    yield line


class LazyEmbeddings(Embeddings):
    """A text file that is read when its words or vectors are first used. It is held open, so it may be moved."""

    def __init__(self, path: Path, shape: tuple[int, int], record: Json) -> None:
        self._path, self._shape, self.record = path, shape, record
        self._stream, self._modified = path.open("rb"), path.stat().st_mtime_ns
        self._close = weakref.finalize(self, self._stream.close)

    def __getattr__(self, name: str) -> Any:
        if name not in ("words", "vectors"):
            raise AttributeError(name)
        if os.fstat(self._stream.fileno()).st_mtime_ns != self._modified:
            raise RobustembError(f"{self._path} was changed before its vectors were used. Load it again.")
        self._stream.seek(0)
        with stage(f"Reading {self._path.name}") as advance:
            whole = text.read(files.decompressed(self._stream, self._path), self._path, "utf-8", advance)
        self.words, self.vectors = whole.words, whole.vectors
        self._close()
        return getattr(whole, name)

    def __len__(self) -> int:
        return self._shape[0]

    @property
    def dim(self) -> int:
        return self._shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Embeddings, (self.words, self.vectors, self.record)


def _is_large_text(path: Path) -> bool:
    with files.open_bytes(path) as stream:
        is_large = files.on_disk(path).stat().st_size >= _MIN_STREAMED_BYTES
        return is_large and files.type_of(stream) == filetypes.VECTOR_TEXT


def _scan(path: Path, wanted: Wanted) -> tuple[text.Reader, list[int]] | None:
    """Return a reader that has kept the needed rows, and their indexes. Returns None if a line cannot be copied."""
    from robustemb.embeddings.formats.number_check import are_plain  # This imports numba.

    with files.open_bytes(path) as stream, stage(f"Reading {path.name}", files.size_of(stream)) as advance:
        reader, indexes, needed = text.Reader(stream, path, "utf-8"), list[int](), None
        for lines in reader.batches:
            words, numbers = text.split([line.rstrip(b" \n") for line in lines])
            if not all(words) or re.search(r"[\t\r\f\v]", "".join(words)) or not are_plain(numbers, reader.dim):
                return None
            if needed is None and len(indexes) >= MEASURED_ROWS:
                needed = wanted(reader.words)
            first = reader.count
            picked = [n for n in reader.see(words) if needed is None or lower_case(words[n]) in needed]
            if picked:
                reader.keep([words[n] for n in picked], text.parse([numbers[n] for n in picked], reader.dim))
            indexes += [first + n for n in picked]
            advance(sum(map(len, lines)))
    return reader, indexes


def _modified(path: Path) -> int:
    return files.on_disk(path).stat().st_mtime_ns


def _row_hashes(vectors: Floats) -> list[int]:
    return [hash(row.tobytes()) for row in vectors]


def _hash_of_content(embeddings: Embeddings) -> Hash:
    running = hashlib.sha256("\n".join(embeddings.words).encode(errors="replace"))
    running.update(embeddings.vectors.data)
    return running.hexdigest


def _hash_in_background(path: Path) -> Hash:
    """Start hashing a file, and return the function that waits for the result. Ctrl-C does not wait for it."""
    future: Future[str] = Future()

    def run() -> None:
        try:
            future.set_result(files.sha256(path))
        except OSError as error:
            future.set_exception(RobustembError(f"Cannot read {path}: {error.strerror}."))

    threading.Thread(target=run, daemon=True).start()
    return future.result
