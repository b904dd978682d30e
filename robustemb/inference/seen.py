"""Knowing a training text again, so that an evaluation can say when it is testing on one."""

import zlib
from collections.abc import Iterable

import numpy as np

from robustemb.embeddings import Ints
from robustemb.text import Text


def checksums(texts: Iterable[Text]) -> Ints:
    """32 bits of each, whatever its case and spacing: enough to count repeats, and too few to hold a text."""
    plain = (" ".join((text if isinstance(text, str) else " ".join(text)).lower().split()) for text in texts)
    return np.array([zlib.crc32(text.encode(errors="replace")) for text in plain], np.int64)
