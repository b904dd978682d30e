"""What the readers of text and binary vector files share: the header, and collecting rows as they stream in."""

from pathlib import Path

import numpy as np

from robustemb.embeddings import Embeddings, Floats
from robustemb.errors import RobustembError, preview, warn

CUT_OFF = "The file looks cut off; download it again."
MAX_LINE_BYTES = 1 << 20


def parse_header(path: Path, line: bytes) -> tuple[int, int] | None:
    """Return the rows and dimensions that a word2vec header promises, or None if the line is no header."""
    fields = line.split()
    if len(fields) != 2 or not all(field.isdigit() and len(field) < 30 for field in fields):
        return None
    rows, dim = map(int, fields)
    check_memory(path, rows * dim * 4, f"its header promises {rows:,} rows of {dim:,} numbers")
    return rows, dim


def check_memory(path: Path, needed: int, reason: str) -> None:
    """Refuse a file that needs more bytes than the machine has."""
    import psutil

    memory = psutil.virtual_memory().total
    if needed > memory:
        raise RobustembError(
            f"{path}: {reason}, or {needed / 1e9:,.1f} GB, and this machine has {memory / 1e9:.1f} GB of memory. "
            "Check the file, or keep only its first rows."
        )


class Collector:
    """Collects batches of rows into one matrix that grows in place. Of a repeated word it keeps the first row.

    Attributes:
        count: The number of rows that were seen.
        ranks: The row that each word has once the repeated ones are dropped.
        repeated: The word of each row that was dropped, by the row's index in the file.
        words: The words that were kept. A caller of `register` may keep only some.
    """

    def __init__(self, path: Path, promised: int | None, dim: int) -> None:
        self.path = path
        self.promised = promised
        self.dim = dim
        self.count = 0
        self.ranks: dict[str, int] = {}
        self.repeated: dict[int, str] = {}
        self.words: list[str] = []
        self._numbers = bytearray()

    def add(self, words: list[str], vectors: Floats) -> None:
        """Keep the rows whose words are new."""
        new = self.register(words)
        self.keep([words[row] for row in new], vectors[new])

    def register(self, words: list[str]) -> list[int]:
        """Count the next rows, and return the indexes of those whose words are new."""
        new = []
        for row, word in enumerate(words):
            if word in self.ranks:
                self.repeated[self.count + row] = word
            else:
                self.ranks[word] = len(self.ranks)
                new.append(row)
        self.count += len(words)
        return new

    def keep(self, words: list[str], vectors: Floats) -> None:
        """Append rows to the result."""
        check_memory(self.path, len(self._numbers) + vectors.nbytes, f"it has at least {self.count:,} rows")
        self.words += words
        self._numbers += vectors.tobytes()

    def finish(self) -> Embeddings:
        """Check that the file was whole, and return the rows that were kept."""
        if self.promised is not None and self.promised != self.count:
            advice = CUT_OFF if self.count < self.promised else "Correct the header, or remove it."
            raise RobustembError(
                f"{self.path}: the header promises {self.promised:,} rows, not {self.count:,}. {advice}"
            )
        if not self.count:
            raise RobustembError(f"{self.path} holds no vectors.")
        if self.repeated:
            warn(
                f"{self.path}: dropped {len(self.repeated):,} repeated token(s), keeping the first row of each: "
                f"{preview(self.repeated.values())}. Row numbers after a dropped row shift, so look words up by name."
            )
        return Embeddings(self.words, np.frombuffer(self._numbers, np.float32).reshape(-1, self.dim))
