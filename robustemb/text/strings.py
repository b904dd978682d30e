"""Editing spans of a string, and putting it in one form of Unicode."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from itertools import accumulate, groupby
from typing import Literal, NamedTuple

import regex

_RUNS = re.compile(r"\S+|\s+")
_SELECTORS = regex.compile(r"\p{Variation_Selector}")
_INVISIBLE = regex.compile(r"(?V1)[[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}]--\s]")
_MANY_ACCENTS = regex.compile(r"[\p{M}\uff9e\uff9f]{32,}")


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
    pieces, position = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[position:start], new]
        position = end
    return "".join(pieces) + text[position:]


def differences(old: str, new: str) -> list[Edit]:
    """Return the edits, of whole runs between spaces, that turn one text into the other."""
    old_runs, new_runs = _RUNS.findall(old), _RUNS.findall(new)
    offsets = [0, *accumulate(map(len, old_runs))]
    opcodes = SequenceMatcher(str.isspace, old_runs, new_runs).get_opcodes()
    return [
        Edit(offsets[old_start], offsets[old_end], "".join(new_runs[new_start:new_end]))
        for kind, old_start, old_end, new_start, new_end in opcodes
        if kind != "equal"
    ]


def composed(text: str) -> str:
    """Return the text with accents on their letters, emoji without selectors, and Turkish İ as I."""
    return text if text.isascii() else _normalize("NFC", _SELECTORS.sub("", text)).replace("İ", "I")


def lower_case(word: str) -> str:
    """Return the spelling by which a word is looked up."""
    return composed(word).lower()


def plain(text: str) -> str:
    """Return the composed text without invisible characters, and with styled letters as ordinary ones."""
    if text.isascii() and text.isprintable():
        return text
    return composed(_normalize("NFKC", _INVISIBLE.sub("", text)))


def _normalize(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Normalize a text. Python sorts a long run of accents in quadratic time, so such runs are sorted here first."""

    def sort_accents(accents: regex.Match[str]) -> str:
        marks = "".join(unicodedata.normalize("NFD" if form == "NFC" else "NFKD", mark) for mark in accents[0])
        runs = groupby(marks, lambda mark: unicodedata.combining(mark) > 0)
        return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)

    return unicodedata.normalize(form, _MANY_ACCENTS.sub(sort_accents, text))


# A model stores the name of the Unicode normalization that it was trained with.
FORMS: dict[str, Callable[[str], str]] = {"raw": str, "composed": composed, "plain": plain}
