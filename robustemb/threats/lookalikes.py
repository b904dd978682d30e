"""Writing a word so that it looks the same to a person, and like another to a program (Boucher et al. 2022)."""

import random
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from robustemb.text import Care
from robustemb.text.lookalikes import DIGITS_FOR_LETTERS, passes_for
from robustemb.threats.attacked_text import AttackedText, Slot
from robustemb.threats.base import Threat

_INVISIBLE = "\u200b\u200c\u200d\u2060\u00ad\ufeff"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308"
_GREEK_AND_CYRILLIC = range(0x370, 0x530)
_TO_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


class Lookalikes(Threat):
    """No certificate covers it: spaced words run together, and no reading can be sure to part them as they were."""

    name = "lookalikes"
    needs = Care.DISGUISES | Care.WHOLE_TEXT
    provable = False

    @property
    def allows(self) -> str:
        return f"disguise {self._extent()} with look-alike, invisible or spaced characters"

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        return [word.slot(options) for word in attacked_text.words if (options := disguises_of(word.written))]


def disguises_of(word: str) -> list[str]:
    """One of each kind."""
    draw = random.Random(word)
    return [each for each in dict.fromkeys(disguise(word, draw) for disguise in DISGUISES.values()) if each != word]


@cache
def _twins() -> dict[str, list[str]]:
    """For each Latin letter, those of the same case that Unicode lists as confusable with it."""
    from confusable_homoglyphs.confusables import confusables_data

    found = defaultdict(list)
    for twin in filter(str.isalpha, map(chr, _GREEK_AND_CYRILLIC)):
        letter = passes_for(twin).upper() if twin.isupper() else passes_for(twin)
        if unicodedata.normalize("NFKC", twin) == twin and letter in (
            each["c"] for each in confusables_data.get(twin, ())
        ):
            found[letter].append(twin)
    return dict(found)


def _confusable(word: str, draw: random.Random) -> str:
    return "".join(draw.choice(_twins().get(letter, [letter])) for letter in word)


def _accented(word: str, draw: random.Random) -> str:
    marked = (letter + draw.choice(_ACCENTS) if letter in "aeiouAEIOU" else letter for letter in word)
    return unicodedata.normalize("NFC", "".join(marked))


def _with_digits(word: str, draw: random.Random) -> str:
    """In at most half of its letters."""
    places = [n for n, letter in enumerate(word) if letter.lower() in DIGITS_FOR_LETTERS]
    chosen = draw.sample(places, min(len(places), len(word) // 2))
    return "".join(DIGITS_FOR_LETTERS[letter.lower()] if n in chosen else letter for n, letter in enumerate(word))


DISGUISES: dict[str, Callable[[str, random.Random], str]] = {
    "invisible": lambda word, draw: draw.choice(_INVISIBLE).join(word),
    "full-width": lambda word, _: word.translate(_TO_FULL_WIDTH),
    "confusable": _confusable,
    "accented": _accented,
    "digits": _with_digits,
    "spaced": lambda word, _: " ".join(word),
    "dotted": lambda word, _: ".".join(word),
}
