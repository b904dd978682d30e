"""Editing spans of a string, and putting it in one form of Unicode."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from itertools import accumulate, groupby
from typing import Literal, NamedTuple

import regex

_SELECTORS = regex.compile(r"\p{Variation_Selector}")
_INVISIBLE = regex.compile(r"(?V1)[[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}]--\s]")
_HEAP = regex.compile(r"[\p{M}\uff9e\uff9f]{32,}")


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


def composed(text: str) -> str:
    """Return the text with accents on their letters, emoji without selectors, and Turkish İ as I."""
    return text if text.isascii() else _normalize("NFC", _SELECTORS.sub("", text)).replace("İ", "I")


def lower_case(word: str) -> str:
    """Return the spelling by which a word is looked up."""
    return composed(word).lower()


def plain(text: str) -> str:
    """Return the composed text without invisible characters, and with styled ones as the usual."""
    if text.isascii() and text.isprintable():
        return text
    return composed(_normalize("NFKC", _INVISIBLE.sub("", text)))


def _normalize(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Normalize a text. Python sorts a heap of accents in quadratic time, so they are sorted here first."""

    def in_order(heap: regex.Match[str]) -> str:
        marks = "".join(unicodedata.normalize("NFD" if form == "NFC" else "NFKD", mark) for mark in heap[0])
        runs = groupby(marks, lambda mark: unicodedata.combining(mark) > 0)
        return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)

    return unicodedata.normalize(form, _HEAP.sub(in_order, text))


FORMS: dict[str, Callable[[str], str]] = {"raw": str, "composed": composed, "plain": plain}
