"""Word counts from a user's own text."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from robustemb._utils.files import StrPath, open_text
from robustemb._utils.progress import stage
from robustemb.errors import RobustembError
from robustemb.text import tokenize

_BLOCK = 1 << 22


def count_words(corpus: StrPath | Iterable[str], encoding: str) -> tuple[Counter[str], str]:
    """The count of each token, and the SHA-256 of the text, in any file of text, a folder of them, or strings."""
    counts: Counter[str] = Counter()
    digest = hashlib.sha256()
    with stage("Counting words"):
        for text in _blocks(Path(corpus), encoding) if isinstance(corpus, str | os.PathLike) else corpus:
            digest.update(text.encode(errors="replace"))
            counts.update(tokenize(text))
    if not counts:
        raise RobustembError("The corpus is empty. Pass a file of text, a table of texts, or a folder of .txt files.")
    return counts, digest.hexdigest()


def _blocks(path: Path, encoding: str) -> Iterator[str]:
    for file in sorted(path.rglob("*.txt")) if path.is_dir() else [path]:
        with open_text(file, encoding) as stream:
            while block := stream.read(_BLOCK):
                yield block + stream.readline(_BLOCK)
