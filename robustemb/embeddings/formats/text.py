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
        above: The lines above the first vector: any title, column names and header.
        batches: The other lines, in UTF-8. One that is too long is cut just past the limit.
    """

    def __init__(self, stream: IO[bytes], path: Path, encoding: str) -> None:
        lines = _lines(stream, encoding)
        opening = list(islice(lines, 100))
        start, dim = _find_first_row(opening, path)
        self.title = b" ".join(opening[:start]).decode().strip()
        header = parse_header(path, opening[start])
        super().__init__(path, *header or (None, dim))
        self.above = opening[: start + bool(header)]
        lines = chain(opening[len(self.above) :], lines)
        self.batches = iter(lambda: list(islice(lines, _BATCH_LINES)), [])

    def finish(self) -> Embeddings:
        if self.title:
            warn(f"{self.path}: skipped the text above the first vector, {preview([self.title])}.")
        return super().finish()


def read(stream: IO[bytes], path: Path, encoding: str, advance: Advance) -> Embeddings:
    """Read a whole file."""
    reader = Reader(stream, path, encoding)
    done = len(reader.above)
    for lines in reader.batches:
        words, numbers = split([line.rstrip().replace(b"\t", b" ") for line in lines])
        vectors = parse(numbers, reader.dim)
        if len(vectors) != len(words) or not all(words) or not np.isfinite(vectors).all():
            numbered = enumerate(lines, done + 1)
            rows = [_parse_line(line, reader.dim, f"{path}, line {n}") for n, line in numbered if line.strip()]
            words, vectors = [word for word, _ in rows], np.array([vector for _, vector in rows], np.float32)
        reader.add(words, vectors)
        done += len(lines)
        advance(sum(map(len, lines)))
    return reader.finish()


def split(lines: Lines) -> tuple[list[str], Lines]:
    """Return what each line has before its first space, and what it has after."""
    words, _, numbers = zip(*[line.partition(b" ") for line in lines], strict=True)
    return list(map(bytes.decode, words)), list(numbers)


def parse(numbers: Lines, dim: int) -> Floats:
    """Return rows of `dim` numbers with one space between them. A short one ends in NaN, and any other gives none."""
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
        table.write_csv(block := io.BytesIO(), include_header=False, separator=" ", quote_style="never")
        yield block.getvalue()


def is_vector_text(head: bytes) -> bool:
    """Return whether the lines that start a file are each one word and equally many numbers, not all integers."""
    lines = re.sub(rb"^\d+ \d+\s*\n", b"", head).splitlines()[:5]
    counts = {count for line in lines for count in (_count_numbers(line), len(line.split()) - 1)}
    return len(counts) == 1 and counts != {0} and b"." in head


def _lines(stream: IO[bytes], encoding: str) -> Iterator[bytes]:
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
    dim, first = mode(reversed(counts.values())), min(counts)
    if len(counts) > 1 and _names_columns(lines[first], dim):
        first += 1
    return first, dim


def _names_columns(line: bytes, dim: int) -> bool:
    """Return whether a line is `word 0 1 2 ...`, as pandas heads a table. No long vector counts up like that."""
    fields = line.split()
    counts_up = any(fields[-dim:] == [b"%d" % (first + n) for n in range(dim)] for first in (0, 1))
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
            if not (finite := np.isfinite(vector)).all():
                culprit = fields[finite.argmin()].decode()
                raise RobustembError(f"{place}: {culprit} is not a finite number. Mend or remove that row.")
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
    found = _count_numbers(line)
    odd = next((field for field in fields if b"," in field or not _NUMBER.fullmatch(field)), b"")
    if found >= dim and odd:
        return f"{odd.decode()} has a decimal comma. Export the numbers with decimal points."
    if found > dim:
        return f"{found} numbers where other lines have {dim}. If the word has a space in it, write that as _."
    if len(fields) == dim and line.endswith(b"\n") and not odd.isalpha():
        return f"{preview([odd.decode(errors='replace')])} is not a number. Mend or remove that row."
    return f"{found} numbers where other lines have {dim}. {CUT_OFF}"
