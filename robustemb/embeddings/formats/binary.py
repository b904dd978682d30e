"""word2vec binary: a text header, then each word, a space, and its numbers as little-endian float32."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from robustemb._utils.progress import Advance
from robustemb.embeddings import Embeddings, Floats
from robustemb.embeddings.formats.rows import CUT_OFF, MAX_LINE_BYTES, Collector, parse_header
from robustemb.errors import RobustembError

_BLOCK_BYTES = 8 << 20
_WORD = re.compile(rb"\n*+( (?= )|[^ ]*) ")  # A space may itself be a word.


def read(stream: IO[bytes], path: Path, encoding: str, advance: Advance) -> Embeddings:
    """Read a whole file."""
    header = parse_header(path, stream.readline(100))
    if header is None or not 0 < header[1] * 4 <= MAX_LINE_BYTES:
        raise RobustembError(f"{path} is not word2vec binary: it does not start with its rows and dimensions.")
    collector = Collector(path, *header)
    vector_bytes = 4 * collector.dim
    pending = b""
    while block := stream.read(_BLOCK_BYTES):
        pending += block
        words, numbers = [], []
        start = 0
        while (word := _WORD.match(pending, start)) and word.end() + vector_bytes <= len(pending):
            try:
                words.append(word[1].decode(encoding))
            except UnicodeDecodeError as error:
                raise _decoding_error(path, collector.count + len(words) + 1, error) from error
            start = word.end() + vector_bytes
            numbers.append(pending[word.end() : start])
        collector.add(words, np.frombuffer(b"".join(numbers), "<f4").reshape(-1, collector.dim))
        pending = pending[start:]
        if len(pending) > 2 * MAX_LINE_BYTES:
            raise RobustembError(f"{path} has a word longer than 1 MB, so it is damaged or not word2vec binary.")
        advance(len(block))
    if pending.strip():
        raise RobustembError(f"{path} ends in the middle of a row. {CUT_OFF}")
    return collector.finish()


def format_lines(words: list[str], vectors: Floats) -> Iterator[bytes]:
    """Yield the row of each word."""
    for word, vector in zip(words, vectors.astype("<f4", copy=False), strict=True):
        yield b"%b %b\n" % (word.encode(), vector.data)


def _decoding_error(path: Path, row: int, error: UnicodeDecodeError) -> RobustembError:
    is_cut = error.end == len(error.object)
    fault = "is cut inside a letter, as word2vec cuts long words" if is_cut else "is damaged"
    return RobustembError(
        f"{path}, row {row}: the word {error.object[:60]!r} {fault}. Load the file in gensim with "
        f"unicode_errors='replace', and save it again. If none of its words are {error.encoding.upper()}, "
        "set `encoding=`."
    )
