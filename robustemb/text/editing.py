"""Changing parts of a string, and nothing else in it."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple


class Edit(NamedTuple):
    """A span of a string, and what takes its place."""

    start: int
    end: int
    new: str


def match_case(word: str, original: str) -> str:
    """Return `word` with the capitals of `original`, unless that would make it another word (ß becomes SS)."""
    if len(original) > 1 and original.isupper():
        cased = word.upper()
    elif original[:1].isupper():
        cased = word[:1].upper() + word[1:]
    else:
        cased = word
    return cased if cased.lower() == word.lower() else word


def splice(text: str, edits: Iterable[Edit]) -> str:
    """Return the text with these edits made. They must not overlap."""
    pieces, done = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[done:start], new]
        done = end
    return "".join(pieces) + text[done:]


def differences(old: str, new: str) -> list[Edit]:
    """Return the edits, of whole runs between spaces, that turn one text into the other."""
    before, after = (re.findall(r"\S+|\s+", text) for text in (old, new))
    starts = [0, *accumulate(map(len, before))]
    changes = SequenceMatcher(str.isspace, before, after).get_opcodes()
    return [Edit(starts[i], starts[j], "".join(after[k:m])) for kind, i, j, k, m in changes if kind != "equal"]
