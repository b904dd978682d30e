"""GloVe and word2vec text: a word and its numbers on each line, in word2vec's case below a header."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import mode
from typing import IO

import numpy as np

from robustemb._utils.files import is_utf8
from robustemb._utils.filetypes import NUMBER
from robustemb._utils.progress import Advance
from robustemb.embeddings import Embeddings, Floats
from robustemb.embeddings.formats.rows import CUT_OFF, MAX_LINE_BYTES, Collector, parse_header
from robustemb.errors import RobustembError, preview, warn

Lines = list[bytes]

_BATCH_LINES = 1000
_NUMBER = re.compile(NUMBER, re.IGNORECASE)
_WORD_HEADING = re.compile(rb'(?i)"?(words?|tokens?|terms?|index|key|name|vocab)?"?')


class Reader(Collector):
    """Reads a file in batches of lines.

    Attributes:
        first_line: The number of lines above the first vector: any title, column names and header.
        batches: The lines below those, in UTF-8. One that is too long is cut just past the limit.
    """

    def __init__(self, stream: IO[bytes], path: Path, encoding: str) -> None:
        lines = _read_lines(stream, encoding)
        opening = list(islice(lines, 100))
        start, dim = _find_first_row(opening, path)
        self.title = b" ".join(opening[:start]).decode().strip()
        header = parse_header(path, opening[start])
        super().__init__(path, *header or (None, dim))
        self.first_line = start + bool(header)
        lines = chain(opening[self.first_line :], lines)
        self.batches = iter(lambda: list(islice(lines, _BATCH_LINES)), [])

    def finish(self) -> Embeddings:
        """Warn of a title that was skipped, and return the rows that were kept."""
        if self.title:
            warn(f"{self.path}: skipped the text above the first vector, {preview([self.title])}.")
        return super().finish()


def read(stream: IO[bytes], path: Path, encoding: str, advance: Advance) -> Embeddings:
    """Read a whole file. polars parses each batch, and one that it cannot take is parsed line by line."""
    reader = Reader(stream, path, encoding)
    lines_read = reader.first_line
    for lines in reader.batches:
        words, numbers = split([line.rstrip().replace(b"\t", b" ") for line in lines])
        vectors = parse(numbers, reader.dim)
        if len(vectors) == len(words) and all(words) and np.isfinite(vectors).all():
            reader.add(words, vectors)
        else:
            numbered = enumerate(lines, lines_read + 1)
            rows = [
                _parse_line(line, reader.dim, f"{path}, line {number}") for number, line in numbered if line.strip()
            ]
            reader.add([word for word, _ in rows], np.array([vector for _, vector in rows], np.float32))
        lines_read += len(lines)
        advance(sum(map(len, lines)))
    return reader.finish()


def split(lines: Lines) -> tuple[list[str], Lines]:
    """Return what each line has before its first space, and what it has after."""
    words, _, numbers = zip(*[line.partition(b" ") for line in lines], strict=True)
    return list(map(bytes.decode, words)), list(numbers)


def parse(numbers: Lines, dim: int) -> Floats:
    """Parse rows of `dim` numbers with single spaces. A short row ends in NaN; any other fault gives an empty array."""
    import polars as pl

    schema = dict.fromkeys(map(str, range(dim)), pl.Float32)
    try:
        table = pl.read_csv(b"\n".join(numbers), has_header=False, separator=" ", quote_char=None, schema=schema)
    except pl.exceptions.PolarsError:
        return np.empty(0, np.float32)
    return table.to_numpy()


def format_lines(words: list[str], vectors: Floats) -> Iterator[bytes]:
    """Yield blocks of lines. Each number gets the fewest digits that read back as the same float32."""
    import polars as pl

    for start in range(0, len(words), _BATCH_LINES):
        rows = slice(start, start + _BATCH_LINES)
        table = pl.from_numpy(vectors[rows], orient="row").insert_column(0, pl.Series("word", words[rows]))
        block = io.BytesIO()
        table.write_csv(block, include_header=False, separator=" ", quote_style="never")
        yield block.getvalue()


def is_vector_text(head: bytes) -> bool:
    """Return whether the lines that start a file are each one word and equally many numbers, not all integers."""
    lines = re.sub(rb"^\d+ \d+\s*\n", b"", head).splitlines()[:5]
    counts = {count for line in lines for count in (_count_numbers(line), len(line.split()) - 1)}
    return len(counts) == 1 and counts != {0} and b"." in head


def _read_lines(stream: IO[bytes], encoding: str) -> Iterator[bytes]:
    """Yield each line in UTF-8, without a byte-order mark."""
    if is_utf8(encoding):
        yield stream.readline(MAX_LINE_BYTES + 4).removeprefix(codecs.BOM_UTF8)
        yield from iter(partial(stream.readline, MAX_LINE_BYTES + 1), b"")
    else:
        with io.TextIOWrapper(stream, encoding, newline="\n") as text:
            yield from map(str.encode, iter(partial(text.readline, MAX_LINE_BYTES + 1), ""))


def _find_first_row(lines: Lines, path: Path) -> tuple[int, int]:
    """Return the index of the first line with numbers, below any title and column names, and the dimensions."""
    for number, line in enumerate(lines, 1):
        _check_line(line, f"{path}, line {number}")
    counts = {index: count for index, count in enumerate(map(_count_numbers, lines)) if count}
    if not counts:
        start = b"".join(lines).strip().decode()  # A wrong encoding is the likelier cause, and raises here.
        fault = f"is not a vector file: it starts with {preview([start])}" if start else "is empty"
        raise RobustembError(f"{path} {fault}. Expected a word and its numbers on each line, separated by spaces.")
    dim = mode(reversed(counts.values()))  # Of a tie, the later lines win, since a header comes first.
    first = min(counts)
    if len(counts) > 1 and _is_column_names(lines[first], dim):
        first += 1
    return first, dim


def _is_column_names(line: bytes, dim: int) -> bool:
    """Return whether a line is `word 0 1 2 ...`, as pandas heads a table. No long vector counts up like that."""
    fields = line.split()
    counts_up = any(fields[-dim:] == [b"%d" % (first + column) for column in range(dim)] for first in (0, 1))
    return counts_up and (dim >= 8 or _WORD_HEADING.fullmatch(b" ".join(fields[:-dim])) is not None)


def _parse_line(line: bytes, dim: int, place: str) -> tuple[str, Floats]:
    """Parse a line with any spacing, and with spaces in its word, or name what is wrong with it."""
    _check_line(line, place)
    word, *fields = line.strip().rsplit(None, dim)
    if len(fields) == dim - 1 and line[:1].isspace() and _NUMBER.fullmatch(word):  # The word is itself a space.
        word, fields = line[: line.index(word) - 1], [word, *fields]
    if len(fields) == dim and (b"\t" in line or not _count_numbers(word)):
        with suppress(ValueError), np.errstate(over="ignore"):
            vector = np.array(fields, np.float32)
            finite = np.isfinite(vector)
            if not finite.all():
                number = fields[finite.argmin()].decode()
                raise RobustembError(f"{place}: {number} is not a finite number. Mend or remove that row.")
            return word.decode(), vector
    raise RobustembError(f"{place}: {_describe_fault(line, fields, dim)}")


def _count_numbers(line: bytes) -> int:
    """Return how many numbers end a line, not counting its first field."""
    return len(list(takewhile(_NUMBER.fullmatch, line.split()[:0:-1])))


def _check_line(line: bytes, place: str) -> None:
    if b"\r" in line.rstrip() and _count_numbers(line[: line.index(b"\r")]):
        raise RobustembError(f"{place}: lines end with a lone carriage return. Save the file with Unix line ends.")
    if len(line) > MAX_LINE_BYTES:
        raise RobustembError(f"{place} is longer than 1 MB. Expected one word and its numbers on each line.")


def _describe_fault(line: bytes, fields: Lines, dim: int) -> str:
    count = _count_numbers(line)
    bad_field = next((field for field in fields if b"," in field or not _NUMBER.fullmatch(field)), b"")
    if count >= dim and bad_field:
        return f"{bad_field.decode()} has a decimal comma. Export the numbers with decimal points."
    if count > dim:
        return f"{count} numbers where other lines have {dim}. If the word has a space in it, write that as _."
    if len(fields) == dim and line.endswith(b"\n") and not bad_field.isalpha():
        return f"{preview([bad_field.decode(errors='replace')])} is not a number. Mend or remove that row."
    return f"{count} numbers where other lines have {dim}. {CUT_OFF}"
