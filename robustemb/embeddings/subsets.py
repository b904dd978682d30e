"""Changing some rows of vectors that may be far too many to load.

A large text file is read twice. The first pass checks every line, and parses those that are needed. The second copies
each line to the output, and prints anew only those that changed. A file with anything unusual in it, such as tabs,
blank lines or a fault, is loaded as a small one is.
"""

import base64
import hashlib
import os
import re
import threading
import unicodedata
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from robustemb._utils import files, filetypes
from robustemb._utils.files import StrPath
from robustemb._utils.progress import progress_stage
from robustemb._utils.versions import Json
from robustemb.embeddings import Embeddings, Floats, Ints, formats
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.formats import text
from robustemb.embeddings.geometry import MEASURED_ROWS, cosines
from robustemb.errors import RobustembError
from robustemb.text.strings import lower_case

Hash = Callable[[], str]
Wanted = Callable[[list[str]], set[str]]

_MIN_STREAMED_BYTES = 400 << 20  # Of a smaller file, most rows are needed anyway.

# A case variant takes its word's new vector if the cosine between their old vectors is at least this.
CASE_RULES = {"close": 0.5, "all": -np.inf, "none": np.inf}
_BATCH_ROWS = 1024  # This many variants are compared at once. One at a time is slow, and all at once takes much memory.

_LANDMARKS = 8  # A patch recognises its original file by the vectors of this many words.
_TOLERANCE = 0.02  # A landmark may be off by this share of its length. Rounding is less, and another training far more.


def load_subset(
    source: vector_sources.VectorSource, wanted: Wanted, output: StrPath | None, format: str | None, encoding: str
) -> "VectorSubset":
    """Load the commonest rows and all spellings of some words, or more, to be changed in place and then written.

    Args:
        source: The vectors. Those in memory are copied.
        wanted: A function that is given the commonest words, and returns the lower-case words that are needed.
        output: Where `finish` writes the whole vocabulary, if anywhere.
        format: The output's format, if its suffix does not say.
        encoding: The encoding of a source file.
    """
    if not isinstance(source, str | os.PathLike):
        original = vector_sources.load(source)
        copy = Embeddings(original.words, original.vectors.copy(), language=original.language)
        return VectorSubset(copy, None, output, format)
    path = vector_sources.locate(source)
    sha256 = _hash_in_background(path) if files.containing_file(path).is_file() else None
    if output is not None and sha256 and _is_large_text(path) and files.is_utf8(encoding):
        format = formats.format_of(Path(output), format)
        if format in ("glove", "word2vec") and (reader := _scan(path, wanted)):
            return StreamedSubset(reader, sha256, Path(output), format)
    return VectorSubset(formats.read(path, encoding), sha256, output, format)


class VectorSubset:
    """Some rows of a vocabulary. This base class holds all of them in memory.

    Attributes:
        embeddings: The rows, to be changed in place.
        ranks: The row that each has in the whole vocabulary.
        size: The number of words in the whole vocabulary.
        sha256: A function that returns the hash of the source's file, or of its content if it has no file.
    """

    def __init__(self, embeddings: Embeddings, sha256: Hash | None, output: StrPath | None, format: str | None) -> None:
        self.embeddings = embeddings
        self.output = output
        self.format = format
        self.size = len(embeddings)
        self.ranks = np.arange(self.size)
        self.sha256 = sha256 or _hash_of_content(embeddings)

    def finish(self, record: Json) -> Embeddings:
        """Write the whole vocabulary if there is an output, and return it with this record."""
        self.embeddings.record = record
        if self.output is not None:
            formats.save(self.embeddings, self.output, self.format)
        return self.embeddings


class StreamedSubset(VectorSubset):
    """Some rows of a large text file, whose other lines are copied to the output as they are."""

    output: Path
    format: str

    def __init__(self, reader: text.Reader, sha256: Hash, output: Path, format: str) -> None:
        super().__init__(reader.finish(), sha256, output, format)
        self.size = len(reader.ranks)
        self.ranks = np.array([reader.ranks[word] for word in reader.words])
        self.path = reader.path
        self._repeated = reader.repeated
        self._original_hashes = _row_hashes(self.embeddings.vectors)
        self._mtime = _mtime(self.path)

    def finish(self, record: Json) -> Embeddings:
        """Write the output, and return vectors that are read from it on first use."""
        if not files.containing_file(self.path).is_file() or _mtime(self.path) != self._mtime:
            raise RobustembError(f"{self.path} changed while it was in use. Try again.")
        shape = self.size, self.embeddings.dim
        formats.write_blocks(self.output, self.format, shape, self._output_lines())
        return LazyEmbeddings(self.output, shape, record)

    def _output_lines(self) -> Iterator[bytes]:
        words, vectors = self.embeddings.words, self.embeddings.vectors
        hashes = _row_hashes(vectors)
        changed = np.flatnonzero(hashes != self._original_hashes)
        # Printing numbers is slow, and synonyms share a vector, so each distinct vector is printed only once.
        _, distinct, inverse = np.unique(hashes[changed], return_index=True, return_inverse=True)
        blocks = text.format_lines([""] * len(distinct), vectors[changed[distinct]])
        numbers = [line for block in blocks for line in block.splitlines(keepends=True)]
        new_lines = (words[row].encode() + numbers[index] for row, index in zip(changed, inverse, strict=True))
        changed_ranks = set(self.ranks[changed].tolist())
        with files.open_bytes(self.path) as stream:
            lines = chain.from_iterable(text.Reader(stream, self.path, "utf-8").batches)
            for rank, line in enumerate(line for index, line in enumerate(lines) if index not in self._repeated):
                yield next(new_lines) if rank in changed_ranks else line


class LazyEmbeddings(Embeddings):
    """A text file that is read when its words or vectors are first used. It is held open, so it may be moved."""

    def __init__(self, path: Path, shape: tuple[int, int], record: Json) -> None:
        self.record = record
        self._path = path
        self._shape = shape
        self._mtime = _mtime(path)
        self._stream = path.open("rb")
        self._close = weakref.finalize(self, self._stream.close)

    def __getattr__(self, name: str) -> Any:
        if name not in ("words", "vectors"):
            raise AttributeError(name)
        if os.fstat(self._stream.fileno()).st_mtime_ns != self._mtime:
            raise RobustembError(f"{self._path} was changed before its vectors were used. Load it again.")
        self._stream.seek(0)
        with progress_stage(f"Reading {self._path.name}") as advance:
            loaded = text.read(files.decompressed(self._stream, self._path), self._path, "utf-8", advance)
        self.words, self.vectors = loaded.words, loaded.vectors
        self._close()
        return getattr(loaded, name)

    def __len__(self) -> int:
        return self._shape[0]

    @property
    def dim(self) -> int:
        return self._shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Embeddings, (self.words, self.vectors, self.record)


def _is_large_text(path: Path) -> bool:
    with files.open_bytes(path) as stream:
        is_large = files.containing_file(path).stat().st_size >= _MIN_STREAMED_BYTES
        return is_large and files.type_of(stream) == filetypes.VECTOR_TEXT


def _scan(path: Path, wanted: Wanted) -> text.Reader | None:
    """Return a reader that has kept the commonest rows and the wanted ones, or None if a line cannot be copied."""
    from robustemb.embeddings.formats.number_check import are_plain  # This imports numba.

    with files.open_bytes(path) as stream, progress_stage(f"Reading {path.name}", files.size_of(stream)) as advance:
        reader = text.Reader(stream, path, "utf-8")
        needed = None
        for lines in reader.batches:
            words, numbers = text.split([line.rstrip(b" \n") for line in lines])
            if not all(words) or re.search(r"[\t\r\f\v]", "".join(words)) or not are_plain(numbers, reader.dim):
                return None
            if needed is None and len(reader.words) >= MEASURED_ROWS:
                needed = wanted(reader.words)
            if rows := [row for row in reader.register(words) if needed is None or lower_case(words[row]) in needed]:
                reader.keep([words[row] for row in rows], text.parse([numbers[row] for row in rows], reader.dim))
            advance(sum(map(len, lines)))
    return reader


def _mtime(path: Path) -> int:
    return files.containing_file(path).stat().st_mtime_ns


def _row_hashes(vectors: Floats) -> Ints:
    return np.array([hash(row.tobytes()) for row in vectors])


def _hash_of_content(embeddings: Embeddings) -> Hash:
    hasher = hashlib.sha256("\n".join(embeddings.words).encode(errors="replace"))
    hasher.update(embeddings.vectors.data)
    return hasher.hexdigest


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


def replace_vectors(embeddings: Embeddings, rows: Mapping[str, int], new: Floats, rule: str) -> int:
    """Give the lower-case words at `rows` the vectors `new`, in place. Returns how many case variants followed them."""
    vectors = embeddings.vectors
    indices = {word: index for index, word in enumerate(rows)}
    variants = []
    for row, word in enumerate(embeddings.words):
        lower = unicodedata.normalize("NFC", word.lower())
        if lower in rows and row != rows[lower]:
            variants.append((row, rows[lower], indices[lower]))
    followed = 0
    for start in range(0, len(variants), _BATCH_ROWS):
        variant_rows, word_rows, new_rows = np.transpose(variants[start : start + _BATCH_ROWS])
        follows = cosines(vectors[variant_rows], vectors[word_rows]) >= CASE_RULES[rule]
        vectors[variant_rows[follows]] = new[new_rows[follows]]
        followed += int(follows.sum())
    vectors[list(rows.values())] = new
    return followed


@dataclass(frozen=True)
class Patch:
    """What is needed to put refined vectors into another copy of the file that they came from.

    Attributes:
        landmarks: The original vectors of a few common lower-case words, by which a copy is recognised.
        rows: The rows that were refined, not counting case variants.
    """

    landmarks: dict[str, Floats]
    rows: Ints

    @classmethod
    def of(cls, original: Embeddings, rows: Ints) -> "Patch":
        """Return the patch for vectors, not yet changed, whose `rows` are to be refined."""
        words = islice((word for word in original.words if word.isalpha() and word == word.lower()), _LANDMARKS)
        return cls({word: original[word].copy() for word in words}, np.sort(rows))

    @classmethod
    def from_record(cls, entry: Mapping[str, Any], size: int) -> "Patch":
        """Return the patch in the record of vectors with `size` rows."""
        landmarks = {word: np.frombuffer(base64.b64decode(text), "<f4") for word, text in entry["landmarks"].items()}
        bits = zlib.decompressobj().decompress(base64.b64decode(entry["rows"]), size // 8 + 1)
        return cls(landmarks, np.unpackbits(np.frombuffer(bits, np.uint8))[:size].nonzero()[0])

    def to_record(self) -> dict[str, Any]:
        """Return the patch as JSON data. The rows are a compressed bit mask, and msgspec writes bytes in base64."""
        landmarks = {word: vector.astype("<f4").tobytes() for word, vector in self.landmarks.items()}
        bits = np.packbits(np.bincount(self.rows)).tobytes()
        return msgspec.to_builtins({"landmarks": landmarks, "rows": zlib.compress(bits)})

    def mismatch(self, base: Embeddings) -> str | None:
        """Return why `base` is not a copy of the original vectors, if it is not."""
        shared = {word: vector for word, vector in self.landmarks.items() if word in base}
        if 2 * len(shared) <= len(self.landmarks):
            return f"it lacks common words such as {', '.join(self.landmarks)}"
        for word, vector in shared.items():
            if len(vector) != base.dim:
                return f"it has {base.dim} dimensions, not {len(vector)}"
            if np.linalg.norm(base[word] - vector) > _TOLERANCE * np.linalg.norm(vector):
                return f"its vector for {word!r} is another"
        return None


def provenance(embeddings: Embeddings) -> dict[str, Any]:
    """Return the record for quoting in another, without the patch, whose rows mean nothing there."""
    return {key: value for key, value in embeddings.record.items() if key != "patch"}
