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

_MIN_STREAMED_BYTES = 400 << 20  # The excerpt of a smaller file is most of it.

# The least cosine between a word and its case variant, before any change, at which the variant follows the word.
CASE_RULES = {"close": 0.5, "all": -np.inf, "none": np.inf}

_CHUNK = 1024  # These rows fit in the processor's cache.
_LANDMARKS = 8
_TOLERANCE = 0.02  # of a landmark's length: room for rounding, and far below what parts two trainings


def load_subset(
    source: vector_sources.VectorSource, wanted: Wanted, output: StrPath | None, format: str | None, encoding: str
) -> "VectorSubset":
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
        return VectorSubset(
            Embeddings(given.words, given.vectors.copy(), language=given.language), None, output, format
        )
    path = vector_sources.locate(source)
    sha256 = _hash_in_background(path) if files.containing_file(path).is_file() else None
    if output is not None and sha256 and _is_large_text(path) and files.is_utf8(encoding):
        format = formats.format_of(Path(output), format)
        if format in ("glove", "word2vec") and (scanned := _scan(path, wanted)):
            return StreamedSubset(*scanned, sha256, Path(output), format)
    return VectorSubset(formats.read(path, encoding), sha256, output, format)


class VectorSubset:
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


class StreamedSubset(VectorSubset):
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
        if not files.containing_file(self.path).is_file() or _modified(self.path) != self._modified:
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
        with progress_stage(f"Reading {self._path.name}") as advance:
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
        is_large = files.containing_file(path).stat().st_size >= _MIN_STREAMED_BYTES
        return is_large and files.type_of(stream) == filetypes.VECTOR_TEXT


def _scan(path: Path, wanted: Wanted) -> tuple[text.Reader, list[int]] | None:
    """Return a reader that has kept the needed rows, and their indexes. Returns None if a line cannot be copied."""
    from robustemb.embeddings.formats.number_check import are_plain  # This imports numba.

    with files.open_bytes(path) as stream, progress_stage(f"Reading {path.name}", files.size_of(stream)) as advance:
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
    return files.containing_file(path).stat().st_mtime_ns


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


def replace_vectors(embeddings: Embeddings, rows: Mapping[str, int], new: Floats, rule: str) -> int:
    """Give the lower-case words at `rows` the vectors `new`, in place. Returns how many case variants followed them."""
    position, targets = {word: n for n, word in enumerate(rows)}, np.fromiter(rows.values(), np.int64)
    found = [
        (row, position[lower])
        for row, word in enumerate(embeddings.words)
        if (lower := unicodedata.normalize("NFC", word.lower())) in position and row != rows[lower]
    ]
    vectors = embeddings.vectors
    followed = 0
    for start in range(0, len(found), _CHUNK):
        variants, leaders = np.array(found[start : start + _CHUNK]).T
        follows = cosines(vectors[variants], vectors[targets[leaders]]) >= CASE_RULES[rule]
        vectors[variants[follows]] = new[leaders[follows]]
        followed += int(follows.sum())
    vectors[targets] = new
    return followed


@dataclass(frozen=True)
class Patch:
    """What it takes to lay refined vectors over another copy of the file that they came from."""

    landmarks: dict[str, Floats]  # the original vectors of a few common lower-case words
    rows: Ints  # those that were refined, case variants aside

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
        """Return the patch as JSON data."""

        def text(data: bytes) -> str:
            return base64.b64encode(data).decode()

        return {
            "landmarks": {word: text(vector.astype("<f4").tobytes()) for word, vector in self.landmarks.items()},
            "rows": text(zlib.compress(np.packbits(np.bincount(self.rows)).tobytes())),
        }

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
