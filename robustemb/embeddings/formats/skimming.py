"""Changing some rows of a large text file, without parsing or printing the others.

Only a plain file is skimmed: UTF-8, with single spaces, Unix line ends and short numbers, as GloVe, fastText and gensim
write it. Any other is left to the full reader, which takes it or names what is wrong.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from robustemb._utils import kinds
from robustemb._utils.files import kind_of, replacing
from robustemb._utils.progress import Advance, stage
from robustemb.embeddings import Floats, Ints
from robustemb.embeddings.formats import numerals, text
from robustemb.embeddings.formats.collect import parse_header, warn_of_repeats
from robustemb.errors import RobustembError

_BLOCK_BYTES = 4 << 20
_BLOCK_NUMBERS = 1 << 20
_LONGEST_LINE = 2 * numerals.LONGEST
_BREAKS_A_WORD = re.compile(rb"[\t\r\f\v\0]")


@dataclass(frozen=True)
class Lines:
    """Where the rows of a file lie."""

    path: Path
    changed: int  # the file's time
    dim: int
    header: bool
    spans: Ints  # [rows, 2], in bytes; without the repeats of a word

    def parse(self, rows: Ints) -> Floats:
        vectors = np.empty((len(rows), self.dim), np.float32)
        with self._open() as source:
            for some in self._batches(rows):
                block = b"".join(piece for span in _joined(self.spans[rows[some]]) for piece in _pieces(source, *span))
                vectors[some] = text.parse(block, self.dim, self.path, 0)[1]
        return vectors

    def copy(self, target: Path, rows: Ints, words: list[str], vectors: Floats) -> None:
        """Write the file again, with these `rows`, which ascend, printed anew."""
        writing = stage(f"Writing {target.name}", len(self.spans))
        with self._open() as source, replacing(target) as new, new.open("wb") as stream, writing as advance:
            stream.write(b"%d %d\n" % (len(self.spans), self.dim) * self.header)
            lines = (line for some in self._batches(rows) for line in _printed(words[some], vectors[some]))
            done = 0
            for row in [*rows.tolist(), len(self.spans)]:
                for span in _joined(self.spans[done:row]):
                    stream.writelines(_pieces(source, *span))
                stream.write(next(lines, b""))
                advance(row + 1 - done)
                done = row + 1

    def _batches(self, rows: Ints) -> Iterator[slice]:
        step = max(1, _BLOCK_NUMBERS // self.dim)
        return (slice(start, start + step) for start in range(0, len(rows), step))

    def _open(self) -> IO[bytes]:
        if not self.path.is_file() or self.path.stat().st_mtime_ns != self.changed:
            raise RobustembError(f"{self.path} changed while it was in use. Try again.")
        return self.path.open("rb")


def skim(path: Path, *, header: bool) -> tuple[list[str], Lines] | None:
    """The words and lines of a plain file that has a `header`, or has none. None for any other file."""
    status = path.stat()
    with path.open("rb") as source, stage(f"Checking {path.name}", status.st_size) as advance:
        if kind_of(source) is not kinds.VECTOR_TEXT:
            return None
        promised = parse_header(path, source.readline(_LONGEST_LINE))
        start = source.seek(source.tell() if promised else 0)
        first = source.readline(_LONGEST_LINE)
        # A line without a decimal point may be a title, or the names of the columns.
        if bool(promised) != header or b"." not in first.partition(b" ")[2] or first.startswith(b"\xef\xbb\xbf"):
            return None
        dim = len(first.split()) - 1
        source.seek(start)
        if not (found := _scan(source, dim, advance)) or promised not in (None, (len(found[0]), dim)):
            return None
    words, spans = found
    if repeats := _repeats(words):
        warn_of_repeats(path, [words[row] for row in repeats])
        words, spans = list(dict.fromkeys(words)), np.delete(spans, repeats, axis=0)
    return words, Lines(path, status.st_mtime_ns, dim, header, spans)


def _scan(source: IO[bytes], dim: int, advance: Advance) -> tuple[list[str], Ints] | None:
    words: list[str] = []
    edges = [np.array([source.tell()])]
    while block := source.read(_BLOCK_BYTES):
        block = b"".join([block, source.readline(_LONGEST_LINE), bytes(numerals.LOOKS_AHEAD)])
        heads, numbers, start = [], [], 0
        while (end := block.find(b"\n", start)) >= 0 and (space := block.find(b" ", start, end)) > start:
            heads.append(block[start:space])
            numbers.append((space, end))
            start = end + 1
        if start < len(block) - numerals.LOOKS_AHEAD or _BREAKS_A_WORD.search(joined := b" ".join(heads)):
            return None
        codes, spans = np.frombuffer(block, np.uint8), np.array(numbers)
        edges.append(edges[-1][-1] + spans[:, 1] + 1)
        spans[:, 1] -= codes[spans[:, 1] - 1] == ord(" ")  # as word2vec and fastText end a line
        if not numerals.are_plain(codes, spans, dim):
            return None
        try:
            words += joined.decode().split(" ")
        except UnicodeDecodeError:
            return None
        advance(start)
    return words, np.lib.stride_tricks.sliding_window_view(np.concatenate(edges), 2)


def _repeats(words: list[str]) -> list[int]:
    """The rows whose word has an earlier one."""
    first: dict[str, int] = {}
    return [row for row, word in enumerate(words) if first.setdefault(word, row) != row]


def _joined(spans: Ints) -> list[tuple[int, int]]:
    """Spans that touch, as one."""
    if not len(spans):
        return []
    gaps = (spans[1:, 0] != spans[:-1, 1]).nonzero()[0]
    return list(zip([spans[0, 0], *spans[gaps + 1, 0]], [*spans[gaps, 1], spans[-1, 1]], strict=True))


def _pieces(source: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    source.seek(start)
    return (source.read(min(_BLOCK_BYTES, end - at)) for at in range(start, end, _BLOCK_BYTES))


def _printed(words: list[str], vectors: Floats) -> IO[bytes]:
    text.write(lines := io.BytesIO(), words, vectors, lambda _: None, header=False)
    lines.seek(0)
    return lines
