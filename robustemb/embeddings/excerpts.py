"""The rows that a change needs, of vectors that may be far too many to load for it."""

import os
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from robustemb._utils.files import StrPath, is_utf8
from robustemb._utils.progress import stage
from robustemb.embeddings import Embeddings, Ints, formats
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.formats import text
from robustemb.embeddings.geometry import MEASURED_ROWS
from robustemb.errors import RobustembError
from robustemb.text.normalising import lower_case

if TYPE_CHECKING:
    from robustemb.embeddings.formats.skimming import Lines

_WORTH_SKIMMING = 400 << 20  # bytes; the excerpt of a smaller file is most of it


@dataclass(frozen=True)
class Excerpt:
    """All of some vectors, to be changed in place and then written."""

    embeddings: Embeddings
    ranks: Ints  # the row that each has in the whole
    size: int  # of the whole
    output: StrPath | None
    format: str | None

    def finish(self, record: dict[str, Any]) -> Embeddings:
        """Write the whole, if it has an output, and give it."""
        self.embeddings.record = record
        if self.output is not None:
            formats.save(self.embeddings, self.output, self.format)
        return self.embeddings


@dataclass(frozen=True)
class Skimmed(Excerpt):
    """Some lines of a text file. The others are copied to the output as they are."""

    output: Path
    lines: "Lines"
    changing: Ints  # rows of the excerpt

    def finish(self, record: dict[str, Any]) -> Embeddings:
        words = [self.embeddings.words[row] for row in self.changing]
        self.lines.copy(self.output, self.ranks[self.changing], words, self.embeddings.vectors[self.changing])
        return Unread(self.output, (self.size, self.embeddings.dim), record)


class Unread(Embeddings):
    """A text file that is read when its words or vectors are first used. It is held open, so it may be moved."""

    def __init__(self, path: Path, shape: tuple[int, int], record: dict[str, Any]) -> None:
        self._path, self._shape, self.record = path, shape, record
        self._stream, self._changed = path.open("rb"), path.stat().st_mtime_ns
        self._close = weakref.finalize(self, self._stream.close)

    def __getattr__(self, name: str) -> Any:
        if name not in ("words", "vectors"):
            raise AttributeError(name)
        if os.fstat(self._stream.fileno()).st_mtime_ns != self._changed:
            raise RobustembError(f"{self._path} was changed before its vectors were used. Load it again.")
        self._stream.seek(0)
        with stage(f"Reading {self._path.name}") as advance:
            whole = text.read(self._stream, self._path, "utf-8", advance)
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


def excerpt(
    source: vector_sources.VectorSource,
    wanted: Callable[[list[str]], set[str]],
    output: StrPath | None,
    format: str | None,
    encoding: str,
) -> Excerpt:
    """The commonest rows, and all spellings of the lower-case words that are `wanted` of the vocabulary, or more.

    Only the wanted may be changed. Vectors in memory are copied.
    """
    path = vector_sources.locate(source) if isinstance(source, str | os.PathLike) else None
    if path and output is not None and is_utf8(encoding) and (skimmed := _skimmed(path, wanted, Path(output), format)):
        return skimmed
    whole = vector_sources.load(source, encoding=encoding)
    whole = whole if path else Embeddings(whole.words, whole.vectors.copy(), language=whole.language)
    return Excerpt(whole, np.arange(len(whole)), len(whole), output, format)


def _skimmed(path: Path, wanted: Callable[[list[str]], set[str]], output: Path, format: str | None) -> Skimmed | None:
    """Where a large and plain text file is to be written in its own format."""
    format = formats.check_target(output, format)
    is_text = format in ("glove", "word2vec") and output.suffix.lower() != ".gz"
    if not (is_text and path.is_file() and path.stat().st_size >= _WORTH_SKIMMING):
        return None
    from robustemb.embeddings.formats.skimming import skim  # which imports numba

    if not (found := skim(path, header=format == "word2vec")):
        return None
    words, lines = found
    with stage(f"Reading what is needed of {path.name}"):
        changing = np.fromiter(map(wanted(words).__contains__, map(lower_case, words)), bool).nonzero()[0]
        ranks = np.union1d(changing, np.arange(min(len(words), MEASURED_ROWS)))
        part = Embeddings([words[rank] for rank in ranks], lines.parse(ranks))
    return Skimmed(part, ranks, len(words), output, format, lines, ranks.searchsorted(changing))
