"""Changing some rows of vectors that may be far too many to load.

A large text file is read twice. The first pass checks every line and parses those that are needed. The second copies
each line to the output, and prints anew only those that changed. A block with anything unusual in it, such as Windows
line ends or a repeated word, is parsed and printed whole.
"""

import hashlib
import io
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from robustemb._utils import files, filetypes
from robustemb._utils.files import StrPath
from robustemb._utils.progress import stage
from robustemb._utils.stored import Json
from robustemb.embeddings import Embeddings, Floats, Ints, formats
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.formats import text
from robustemb.embeddings.geometry import MEASURED_ROWS
from robustemb.errors import RobustembError
from robustemb.text.normalising import lower_case

T = TypeVar("T")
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
    if output is not None and _is_large_text(path) and files.is_utf8(encoding):
        format = formats.check_target(Path(output), format)
        if format in ("glove", "word2vec"):
            return StreamedExcerpt(path, wanted, Path(output), format)
    return Excerpt(formats.read(path, encoding), path, output, format)


class Excerpt:
    """Rows of a vocabulary; here, all of them.

    Attributes:
        embeddings: The rows, to be changed in place.
        ranks: The row that each has in the whole vocabulary.
        size: The number of words in the whole vocabulary.
        sha256: Returns the hash of the source, which a thread may still be computing.
    """

    def __init__(self, embeddings: Embeddings, path: Path | None, output: StrPath | None, format: str | None) -> None:
        self.embeddings, self.output, self.format = embeddings, output, format
        self.ranks: Ints = np.arange(len(embeddings))
        self.size = len(embeddings)
        if path and not path.is_dir():
            self.sha256 = _hash_in_background(path)
        else:
            running = hashlib.sha256("\n".join(embeddings.words).encode(errors="replace"))
            running.update(embeddings.vectors.data)
            self.sha256 = running.hexdigest

    def finish(self, record: Json) -> Embeddings:
        """Write the whole vocabulary if there is an output, and return it with this record."""
        self.embeddings.record = record
        if self.output is not None:
            formats.save(self.embeddings, self.output, self.format)
        return self.embeddings


class StreamedExcerpt(Excerpt):
    """Some lines of a large text file, whose other lines are copied to the output as they are."""

    output: Path
    format: str

    def __init__(self, path: Path, wanted: Wanted, output: Path, format: str) -> None:
        self.path, self.output, self.format = path, output, format
        self.sha256, self._modified = _hash_in_background(path), path.stat().st_mtime_ns
        # For each block, its rows in the excerpt and the spans of their numbers. Without spans, it is printed whole.
        self._blocks: list[tuple[slice, Ints | None]] = []
        with files.open_bytes(path) as stream, stage(f"Reading {path.name}", path.stat().st_size) as advance:
            reader, needed, ranks = text.Reader(stream, path, "utf-8"), None, []
            rows = reader.rows
            for block, lines in _prefetch((block, _plain_lines(block, reader.dim)) for block in reader.blocks):
                first_row, first_rank = len(rows.words), len(rows.seen)
                if needed is None and first_rank >= MEASURED_ROWS:
                    needed = wanted(rows.words)
                if lines and rows.seen.isdisjoint(lines.words):
                    picked = _pick(lines.words, needed)
                    rows.add([lines.words[n] for n in picked.tolist()], lines.parse(picked, reader.dim))
                    rows.seen.update(lines.words)
                    reader.line += len(lines.words)
                    spans = lines.spans[picked]
                else:
                    reader.add(block)
                    picked, spans = np.arange(len(rows.words) - first_row), None
                self._blocks.append((slice(first_row, len(rows.words)), spans))
                ranks.append(first_rank + picked)
                advance(len(block))
        self.embeddings, self.ranks, self.size = reader.finish(), np.concatenate(ranks), len(rows.seen)
        self._names = formats.without_spaces(rows.words, rows.seen, output)
        self._original = _row_hashes(self.embeddings.vectors)

    def finish(self, record: Json) -> Embeddings:
        if not self.path.is_file() or self.path.stat().st_mtime_ns != self._modified:
            raise RobustembError(f"{self.path} changed while it was in use. Try again.")
        shape = self.size, self.embeddings.dim
        formats.write_blocks(self.output, self.format, shape, _prefetch(self._new_blocks()))
        return LazyEmbeddings(self.output, shape, record)

    def _new_blocks(self) -> Iterator[bytes]:
        vectors = self.embeddings.vectors
        hashes = _row_hashes(vectors)
        printed: dict[int, bytes] = {}  # Synonyms share a vector, which is printed once.
        with files.open_bytes(self.path) as stream:
            for block, (rows, spans) in zip(text.Reader(stream, self.path, "utf-8").blocks, self._blocks, strict=True):
                if spans is None:
                    yield from text.format_lines(self._names[rows], vectors[rows])
                    continue
                changed = (hashes[rows] != self._original[rows]).nonzero()[0]
                keys = hashes[rows][changed].tolist()
                new = {key: row for key, row in zip(keys, changed, strict=True) if key not in printed}
                lines = b"".join(text.format_lines([""] * len(new), vectors[rows][list(new.values())]))
                printed.update(zip(new, (line[:-1] for line in io.BytesIO(lines)), strict=True))
                view, done = memoryview(block), 0
                pieces: list[bytes | memoryview] = []
                for key, (start, end) in zip(keys, spans[changed].tolist(), strict=True):
                    pieces += view[done:start], printed[key]
                    done = end
                yield b"".join([*pieces, view[done:]]) if pieces else block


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
    file = files.on_disk(path)
    if not file.is_file() or file.stat().st_size < _MIN_STREAMED_BYTES:
        return False
    with files.open_bytes(path) as stream:
        return files.type_of(stream) == filetypes.VECTOR_TEXT


def _plain_lines(block: bytes, dim: int) -> text.Lines | None:
    """Return a block's lines if they can be copied: distinct words, single spaces, Unix line ends, short numbers."""
    from robustemb.embeddings.formats import number_check  # This imports numba.

    lines = text.split_lines(block)
    if not lines or len(set(lines.words)) < len(lines.words):
        return None
    # The check reads a little past each line, so the last one is copied and padded.
    start = lines.spans[-1, 0]
    parts = (block, lines.spans[:-1]), (block[start:] + bytes(number_check.LOOKAHEAD), lines.spans[-1:] - start)
    if all(number_check.are_plain(np.frombuffer(part, np.uint8), spans, dim) for part, spans in parts):
        return lines
    return None


def _pick(words: list[str], needed: set[str] | None) -> Ints:
    if needed is None:
        return np.arange(len(words))
    lower = [word.lower() if word.isascii() else lower_case(word) for word in words]
    return np.fromiter(map(needed.__contains__, lower), bool).nonzero()[0]


def _row_hashes(vectors: Floats) -> Ints:
    return np.fromiter((hash(row.tobytes()) for row in vectors), np.int64)


def _prefetch(items: Iterator[T]) -> Iterator[T]:
    """Yield items, while a thread makes the next one."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, items, None)
        while (item := pending.result()) is not None:
            pending = pool.submit(next, items, None)
            yield item


def _hash_in_background(path: Path) -> Callable[[], str]:
    """Start hashing a file, and return the function that waits for the result. Ctrl-C does not wait for it."""
    future: Future[str] = Future()

    def run() -> None:
        try:
            future.set_result(files.sha256(path))
        except OSError as error:
            future.set_exception(RobustembError(f"Cannot read {path}: {error.strerror}."))

    threading.Thread(target=run, daemon=True).start()
    return future.result
