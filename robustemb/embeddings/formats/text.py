"""GloVe and word2vec text: a word and its numbers on each line, in word2vec's case below a header."""

import codecs
import io
import itertools
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from robustemb._utils.files import is_utf8
from robustemb._utils.filetypes import NUMBER
from robustemb._utils.progress import Advance
from robustemb.embeddings import Embeddings, Floats, Ints
from robustemb.embeddings.formats.rows import CUT_OFF, MAX_LINE_BYTES, Collector, parse_header
from robustemb.errors import RobustembError, listing, warn

_BLOCK_BYTES = 4 << 20
_BLOCK_NUMBERS = 1 << 22
_NUMBER = re.compile(NUMBER, re.IGNORECASE)
_WORD_HEADING = re.compile(rb'(?i)"?(words?|tokens?|terms?|index|key|name|vocab)?"?')


class Lines(NamedTuple):
    """A block whose every line starts with a word and a space."""

    block: bytes
    words: list[str]
    spans: Ints  # Where each line's numbers start and end, shaped [lines, 2]. They start with the space.

    def parse(self, rows: Ints | slice, dim: int) -> Floats:
        """Return the vectors of some lines. Raises ValueError or a polars error if they are not all numbers."""
        import polars as pl

        view, spans = memoryview(self.block), self.spans[rows].tolist()
        numbers = b"".join([view[start:end] for start, end in spans])
        # As one column, since polars spends milliseconds on setting up hundreds of them.
        options = {"separator": "\n", "eol_char": " ", "quote_char": None, "raise_if_empty": False}
        column = pl.read_csv(numbers[1:], has_header=False, schema={"number": pl.Float32}, **options)  # type: ignore[arg-type]
        return column.to_numpy().reshape(len(spans), dim)


class Reader:
    """Reads a file in blocks of whole lines, past any title and header, and collects their rows."""

    def __init__(self, stream: IO[bytes], path: Path, encoding: str) -> None:
        blocks = _blocks(stream, encoding)
        first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        lines = list(itertools.islice(io.BytesIO(first), 100))
        start, dim = _find_first_row(lines, path)
        self.title = b" ".join(lines[:start]).strip().decode()
        promised = None
        if header := parse_header(path, lines[start]):
            promised, dim = header
            start += 1
        self.path, self.dim, self.line = path, dim, start + 1
        self.blocks = itertools.chain([first[sum(map(len, lines[:start])) :]], blocks)
        self.rows = Collector(path, dim, promised)

    def add(self, block: bytes) -> None:
        """Parse the next block and keep its rows."""
        if parsed := _parse_regular(block, self.dim):
            self.rows.add(*parsed)
            self.line += len(parsed[0])
        else:
            self.rows.add(*_parse_by_line(block, self.dim, self.path, self.line))
            self.line += block.count(b"\n")

    def finish(self) -> Embeddings:
        """Return the rows that were kept."""
        if self.title:
            warn(f"{self.path}: skipped the text above the first vector, {listing([self.title])}.")
        return self.rows.finish()


def read(stream: IO[bytes], path: Path, encoding: str, advance: Advance) -> Embeddings:
    """Read a whole file."""
    reader = Reader(stream, path, encoding)
    for block in reader.blocks:
        reader.add(block)
        advance(len(block))
    return reader.finish()


def format_lines(words: list[str], vectors: Floats) -> Iterator[bytes]:
    """Yield blocks of lines. Each number gets the fewest digits that read back as the same float32."""
    import polars as pl

    step = max(1, _BLOCK_NUMBERS // vectors.shape[1])
    for start in range(0, len(words), step):
        table = pl.from_numpy(vectors[start : start + step], orient="row")
        table.insert_column(0, pl.Series("word", words[start : start + step]))
        table.write_csv(block := io.BytesIO(), include_header=False, separator=" ", quote_style="never")
        yield block.getvalue()


def split_lines(block: bytes) -> Lines | None:
    """Find the words of a block. Returns None if a line is blank, cut off, too long, or has no plain word."""
    words, spans, start = [], list[int](), 0
    while (end := block.find(b"\n", start)) >= 0 and (space := block.find(b" ", start, end)) > start:
        words.append(block[start:space])
        spans += space, end
        start = end + 1
    joined, bounds = b" ".join(words), np.array(spans, np.int32).reshape(-1, 2)
    if not words or start < len(block) or re.search(rb"[\t\r\f\v]", joined):
        return None
    if np.diff(bounds[:, 1], prepend=0).max() > MAX_LINE_BYTES:
        return None
    bounds[:, 1] -= np.frombuffer(block, np.uint8)[bounds[:, 1] - 1] == ord(" ")  # word2vec and fastText end with one.
    return Lines(block, joined.decode().split(" "), bounds)


def is_vector_text(head: bytes) -> bool:
    """Return whether the lines that start a file are each one word and equally many numbers, not all integers."""
    lines = re.sub(rb"^\d+ \d+\s*\n", b"", head).splitlines()[:5]
    counts = {count for line in lines for count in (_count_numbers(line), len(line.split()) - 1)}
    return len(counts) == 1 and counts != {0} and b"." in head


def _blocks(stream: IO[bytes], encoding: str) -> Iterator[bytes]:
    """Yield whole lines, many at a time, as UTF-8. A line that is too long is cut just past the limit."""
    if is_utf8(encoding):
        while block := stream.read(_BLOCK_BYTES):
            yield block + stream.readline(MAX_LINE_BYTES + 1)
    else:
        text = io.TextIOWrapper(stream, encoding, newline="\n")
        while lines := text.read(_BLOCK_BYTES):
            yield (lines + text.readline(MAX_LINE_BYTES + 1)).encode()
        text.detach()


def _find_first_row(lines: list[bytes], path: Path) -> tuple[int, int]:
    """Return the index of the first line with numbers, below any title and column names, and the dimensions."""
    for number, line in enumerate(lines, 1):
        _check_line(line, f"{path}, line {number}")
    counts = [_count_numbers(line) for line in lines]
    if not any(counts):
        start = b"".join(lines).strip().decode()  # A wrong encoding is the likelier cause, and raises here.
        fault = f"is not a vector file: it starts with {listing([start])}" if start else "is empty"
        raise RobustembError(f"{path} {fault}. Expected a word and its numbers on each line, separated by spaces.")
    dim = statistics.mode(count for count in reversed(counts) if count)
    first = next(n for n, count in enumerate(counts) if count)
    if _names_columns(lines[first], dim) and any(counts[first + 1 :]):
        first += 1
    return first, dim


def _names_columns(line: bytes, dim: int) -> bool:
    """Return whether a line is `word 0 1 2 ...`, as pandas heads a table. No long vector counts up like that."""
    fields = line.split()
    counts_up = any(fields[-dim:] == [b"%d" % (first + n) for n in range(dim)] for first in (0, 1))
    return counts_up and (dim >= 8 or _WORD_HEADING.fullmatch(b" ".join(fields[:-dim])) is not None)


def _parse_regular(block: bytes, dim: int) -> tuple[list[str], Floats] | None:
    """Parse quickly a block whose every line is one word and `dim` finite numbers. Returns None for any other."""
    import polars as pl

    block = block.replace(b"\t", b" ")
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n")
    lines = split_lines(block)
    spaces = np.frombuffer(block, np.uint8) == ord(" ")
    if not lines or any(np.count_nonzero(spaces[start:end]) != dim for start, end in lines.spans.tolist()):
        return None
    try:
        vectors = lines.parse(slice(None), dim)
    except (ValueError, pl.exceptions.PolarsError):
        return None
    return (lines.words, vectors) if np.isfinite(vectors).all() else None


def _parse_by_line(block: bytes, dim: int, path: Path, first_line: int) -> tuple[list[str], Floats]:
    """Parse a block with blank lines, any spacing and spaces in words, or name what is wrong with it."""
    words, vectors = [], []
    for number, line in enumerate(io.BytesIO(block), first_line):
        place = f"{path}, line {number}"
        _check_line(line, place)
        if not line.strip():
            continue
        word, *fields = line.strip().rsplit(None, dim)
        if len(fields) == dim - 1 and line[:1] in b" \t" and _NUMBER.fullmatch(word):  # The word is itself a space.
            word, fields = line[: line.index(word) - 1], [word, *fields]
        try:
            with np.errstate(over="ignore"):
                vector = np.array(fields, dtype=np.float32)
        except ValueError:
            vector = np.empty(0, np.float32)
        if len(vector) != dim or (_count_numbers(word) and b"\t" not in line):
            raise RobustembError(f"{place}: {_describe_fault(line, fields, dim)}")
        if not np.isfinite(vector).all():
            culprit = fields[np.isfinite(vector).argmin()].decode()
            raise RobustembError(f"{place}: {culprit} is not a finite number. Mend or remove that row.")
        words.append(word.decode())
        vectors.append(vector)
    return words, np.array(vectors, np.float32).reshape(-1, dim)


def _count_numbers(line: bytes) -> int:
    """Return how many numbers end a line, not counting its first field."""
    return sum(1 for _ in itertools.takewhile(_NUMBER.fullmatch, line.split()[:0:-1]))


def _check_line(line: bytes, place: str) -> None:
    if b"\r" in line.rstrip() and _count_numbers(line[: line.index(b"\r")]):
        raise RobustembError(f"{place}: lines end with a lone carriage return. Save the file with Unix line ends.")
    if len(line) > MAX_LINE_BYTES:
        raise RobustembError(f"{place} is longer than 1 MB. Expected one word and its numbers on each line.")


def _describe_fault(line: bytes, fields: list[bytes], dim: int) -> str:
    found = _count_numbers(line)
    odd = next((field for field in fields if b"," in field or not _NUMBER.fullmatch(field)), b"")
    if found >= dim and odd:
        return f"{odd.decode()} has a decimal comma. Export the numbers with decimal points."
    if found > dim:
        return f"{found} numbers where other lines have {dim}. If the word has a space in it, write that as _."
    if len(fields) == dim and line.endswith(b"\n") and not odd.isalpha():
        return f"{listing([odd.decode(errors='replace')])} is not a number. Mend or remove that row."
    return f"{found} numbers where other lines have {dim}. {CUT_OFF}"
