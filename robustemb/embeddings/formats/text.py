"""GloVe and word2vec text: a word and its numbers on each line, in word2vec's case below a header."""

import codecs
import io
import itertools
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from robustemb._utils.files import is_utf8
from robustemb._utils.kinds import NUMBER
from robustemb._utils.progress import Advance
from robustemb.embeddings import Embeddings, Floats
from robustemb.embeddings.formats.collect import CUT_OFF, LONGEST_LINE, Collector, parse_header
from robustemb.errors import RobustembError, listing, warn

_BLOCK_BYTES = 12 << 20
_BLOCK_NUMBERS = 1 << 24
_NUMBER = re.compile(NUMBER, re.IGNORECASE)
_WORD_HEADING = re.compile(rb'(?i)"?(words?|tokens?|terms?|index|key|name|vocab)?"?')


def read(stream: IO[bytes], path: Path, encoding: str, advance: Advance) -> Embeddings:
    blocks = _blocks(stream, encoding)
    first, line, rows = _opening(next(blocks, b"").removeprefix(codecs.BOM_UTF8), path)
    for block in itertools.chain([first], blocks):
        words, vectors, lines = parse(block, rows.dim, path, line)
        rows.add(words, vectors)
        line += lines
        advance(len(block))
    return rows.finish()


def parse(block: bytes, dim: int, path: Path, first_line: int) -> tuple[list[str], Floats, int]:
    """The words and vectors of whole lines, and the number of those."""
    if parsed := _parse_regular(block, dim):
        return *parsed, len(parsed[0])
    return *_parse_by_line(block, dim, path, first_line), block.count(b"\n")


def write(stream: IO[bytes], words: list[str], vectors: Floats, advance: Advance, *, header: bool) -> None:
    """Each number gets the fewest digits that read back as the same float32."""
    import polars as pl

    if header:
        stream.write(b"%d %d\n" % vectors.shape)
    step = max(1, _BLOCK_NUMBERS // vectors.shape[1])
    buffer = io.BytesIO()  # given a gzip stream, polars would write past it to the file below
    for start in range(0, len(words), step):
        table = pl.from_numpy(vectors[start : start + step], orient="row")
        table.insert_column(0, pl.Series("word", words[start : start + step]))
        buffer.seek(0)
        table.write_csv(buffer, include_header=False, separator=" ", quote_style="never")
        stream.write(buffer.getbuffer()[: buffer.tell()])
        advance(len(table))


def is_vector_text(head: bytes) -> bool:
    """Return whether the lines that start a file are each one word and equally many numbers with a decimal point."""
    lines = head.splitlines()[:5]
    if len(lines) > 1 and re.fullmatch(rb"\d+ \d+ ?", lines[0]):
        del lines[0]
    counts = {count for line in lines for count in (_count_numbers(line), len(line.split()) - 1)}
    return len(counts) == 1 and counts != {0} and b"." in head


def _count_numbers(line: bytes) -> int:
    """How many numbers end the line, its first field aside."""
    return sum(1 for _ in itertools.takewhile(_NUMBER.fullmatch, line.split()[:0:-1]))


def _blocks(stream: IO[bytes], encoding: str) -> Iterator[bytes]:
    """Whole lines, many at a time, as UTF-8. A line that is too long is cut just past the limit."""
    if is_utf8(encoding):
        while block := stream.read(_BLOCK_BYTES):
            yield block + stream.readline(LONGEST_LINE + 1)
    else:
        text = io.TextIOWrapper(stream, encoding, newline="\n")
        while lines := text.read(_BLOCK_BYTES):
            yield (lines + text.readline(LONGEST_LINE + 1)).encode()


def _opening(block: bytes, path: Path) -> tuple[bytes, int, Collector]:
    """Read past any title and header. Gives the rest of the block, its first line's number, and a collector."""
    lines = list(itertools.islice(io.BytesIO(block), 100))
    for number, line in enumerate(lines, 1):
        _check_line(line, f"{path}, line {number}")
    if not block.strip():
        raise RobustembError(f"{path} is empty. Expected a word and its numbers on each line.")
    counts = [_count_numbers(line) for line in lines]
    if not any(counts):
        block[:LONGEST_LINE].rpartition(b"\n")[0].decode()  # a wrong encoding is the likelier cause
        raise RobustembError(
            f"{path} is not a vector file: it starts with {listing([block[:60].decode(errors='replace')])}. "
            "Expected a word and its numbers on each line, separated by spaces or tabs."
        )
    dim = statistics.mode(count for count in reversed(counts) if count)
    start = next(n for n, count in enumerate(counts) if count)
    start += _names_columns(lines[start], dim) and any(counts[start + 1 :])
    if title := b" ".join(lines[:start]).strip():
        warn(f"{path}: skipped the text above the first vector, {listing([title.decode()])}.")
    promised = None
    if header := parse_header(path, lines[start]):
        (promised, dim), start = header, start + 1
    return block[sum(map(len, lines[:start])) :], start + 1, Collector(path, dim, promised)


def _names_columns(line: bytes, dim: int) -> bool:
    """Whether a line is `word 0 1 2 ...`, as pandas heads a table. No real vector of many dimensions counts up so."""
    fields = line.split()
    counts_up = any(fields[-dim:] == [b"%d" % (first + n) for n in range(dim)] for first in (0, 1))
    return counts_up and (dim >= 8 or _WORD_HEADING.fullmatch(b" ".join(fields[:-dim])) is not None)


def _parse_regular(block: bytes, dim: int) -> tuple[list[str], Floats] | None:
    """The fast way, for a block whose every line is one word and `dim` finite numbers; None for any other."""
    import polars as pl

    first = io.BytesIO(block).readline().rstrip(b"\r\n")
    separator = "\t" if b"\t" in first else " "
    if len(first.split()) != dim + 1:
        return None
    numbers = [str(column) for column in range(dim)]
    closing = ["end"] if first.endswith(separator.encode()) else []  # as word2vec and fastText write it
    schema = {"word": pl.String, **dict.fromkeys(numbers, pl.Float32), **dict.fromkeys(closing, pl.String)}
    try:
        table = pl.read_csv(block, has_header=False, separator=separator, quote_char=None, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    words, vectors = table["word"], table.select(numbers).to_numpy(order="c")
    if words.has_nulls() or any(table[name].count() for name in closing) or not np.isfinite(vectors).all():
        return None
    return None if (words.str.len_bytes() > LONGEST_LINE // 2).any() else (words.to_list(), vectors)


def _parse_by_line(block: bytes, dim: int, path: Path, first_line: int) -> tuple[list[str], Floats]:
    """The careful way: it takes blank lines, any spacing and words with spaces, and names what is wrong."""
    words, vectors = [], []
    for number, line in enumerate(io.BytesIO(block), first_line):
        place = f"{path}, line {number}"
        _check_line(line, place)
        if not line.strip():
            continue
        word, *fields = line.strip().rsplit(None, dim)
        if len(fields) == dim - 1 and line[:1] in b" \t" and _NUMBER.fullmatch(word):  # the word is itself a space
            word, fields = line[: line.index(word) - 1], [word, *fields]
        try:
            with np.errstate(over="ignore"):
                vector = np.array(fields, dtype=np.float32)
        except ValueError:
            vector = np.empty(0, np.float32)
        if len(vector) != dim or (_count_numbers(word) and b"\t" not in line):
            raise RobustembError(f"{place}: {_fault(line, fields, dim)}")
        if not np.isfinite(vector).all():
            culprit = fields[np.isfinite(vector).argmin()].decode()
            raise RobustembError(f"{place}: {culprit} is not a finite number. Mend or remove that row.")
        words.append(word.decode())
        vectors.append(vector)
    return words, np.array(vectors, np.float32).reshape(-1, dim)


def _check_line(line: bytes, place: str) -> None:
    if b"\r" in line.rstrip() and _count_numbers(line[: line.index(b"\r")]):
        raise RobustembError(f"{place}: lines end with a lone carriage return. Save the file with Unix line ends.")
    if len(line) > LONGEST_LINE:
        raise RobustembError(f"{place} is longer than 1 MB. Expected one word and its numbers on each line.")


def _fault(line: bytes, fields: list[bytes], dim: int) -> str:
    found = _count_numbers(line)
    odd = next((field for field in fields if b"," in field or not _NUMBER.fullmatch(field)), b"")
    if found >= dim and odd:
        return f"{odd.decode()} has a decimal comma. Export the numbers with decimal points."
    if found > dim:
        return f"{found} numbers where other lines have {dim}. If the word has a space in it, write that as _."
    if len(fields) == dim and line.endswith(b"\n") and not odd.isalpha():
        return f"{listing([odd.decode(errors='replace')])} is not a number. Mend or remove that row."
    return f"{found} numbers where other lines have {dim}. {CUT_OFF}"
