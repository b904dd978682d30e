"""One spelling for strings that Unicode can write in several ways."""

import unicodedata
from collections.abc import Callable
from itertools import groupby
from typing import Literal

import regex

_SELECTORS = regex.compile(r"\p{Variation_Selector}")
_INVISIBLE = regex.compile(r"(?V1)[[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}]--\s]")
_HEAP = regex.compile(r"[\p{M}\uff9e\uff9f]{32,}")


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
