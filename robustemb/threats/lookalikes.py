"""Writing a word so that a person still reads it and a program does not (Boucher et al. 2022).

The disguises are written apart from the normalizer and share no table with it, so that an audit finds what it misses.
"""

import random
import re
import string
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import pairwise

from robustemb.threats.base import AttackedText, Slot, Threat

Disguise = Callable[[str, random.Random], str]

_INVISIBLE = "\u200b\u200c\u200d\u2060\u00ad\ufeff\u034f\u180e"
_FILLERS = "\u3164\u115f\u1160\uffa0\u2800"  # Hangul fillers and the blank of Braille, which look like spaces
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308"
_OVERLAYS = "\u0489\u0488\u0336\u0332\u20dd"
_DIGITS = dict(zip("oileastbg", "011345789", strict=True))
_SYMBOLS = dict(zip("aceilostx", ["@", "¢(", "€£", "!¡", "|", "°", "$§", "+", "\u00d7"], strict=True))
_SOUNDS = dict(zip("ckfisuwy", ["k", "c", ["ph"], "y", "z", "v", ["vv"], "i"], strict=True))
_STYLES = "\uff41\U0001d41a\U0001d4ea\U0001d5ba\u24d0"  # the a of full-width, bold, script, sans-serif and circled
_VOWELS = "aeiou"


class Lookalikes(Threat):
    """An attack tries one disguise of each kind on each word. There is no end to disguises, so none is certified."""

    name = "lookalikes"

    @property
    def allows(self) -> str:
        return f"disguise {self.extent} with look-alikes, symbols, repeats, separators or missing spaces"

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        words, body = attacked_text.words, attacked_text.body
        disguised = [word.slot(disguises_of(word.written)) for word in words if any(map(str.isalpha, word.written))]
        spaces = [left for left, right in pairwise(words) if body[left.end : right.start] == " "]
        gaps = [Slot(left.end, left.end + 1, ["", "_", _FILLERS[left.end % len(_FILLERS)]]) for left in spaces]
        return disguised + gaps


def disguises_of(word: str) -> list[str]:
    """Return one disguise of each kind that applies to a word. The same word always gets the same ones."""
    draw = random.Random(word)
    disguises = dict.fromkeys(disguise(word, draw) for disguise in DISGUISES.values())
    return [disguise for disguise in disguises if disguise != word]


@cache
def _confusables(*directions: str) -> dict[str, list[str]]:
    """Return the letters of any script, of these writing directions, that Unicode lists as like each Latin one."""
    from confusable_homoglyphs.confusables import confusables_data

    table = {}
    for letter in string.ascii_letters:
        twins = [twin["c"].strip("\u200e") for twin in confusables_data.get(letter, ())]
        twins = [twin for twin in twins if len(twin) == 1 and twin.isalpha() and not twin.isascii()]
        unstyled = [twin for twin in twins if unicodedata.normalize("NFKC", twin) == twin]
        table[letter] = [twin for twin in unstyled if unicodedata.bidirectional(twin) in directions]
    return table


def _substitute(table: Mapping[str, Sequence[str]], word: str, draw: random.Random, share: float = 0.5) -> str:
    """Write up to a share of the word's letters as the table has them."""
    letters = list(word)
    options = [table.get(letter) or table.get(letter.lower(), ()) for letter in word]
    places = [place for place, found in enumerate(options) if found]
    for place in draw.sample(places, min(len(places), int(share * len(word)))):
        letters[place] = draw.choice(options[place])
    return "".join(letters)


def _separate(separators: str, word: str, draw: random.Random) -> str:
    return draw.choice(separators).join(word)


def _split(separators: str, word: str, draw: random.Random) -> str:
    if len(word) < 3:
        return word
    place = draw.randrange(1, len(word))
    return word[:place] + draw.choice(separators) + word[place:]


def _repeat(word: str, draw: random.Random) -> str:
    place = draw.randrange(len(word))
    return word[:place] + word[place] * draw.randint(2, 5) + word[place:]


def _style(word: str, draw: random.Random) -> str:
    first = ord(draw.choice(_STYLES))
    return word.lower().translate({ord("a") + number: first + number for number in range(26)})


def _accent(word: str, draw: random.Random) -> str:
    table = {vowel: [vowel + accent for accent in _ACCENTS] for vowel in _VOWELS + _VOWELS.upper()}
    return unicodedata.normalize("NFC", _substitute(table, word, draw, 1))


DISGUISES: dict[str, Disguise] = {
    "invisible": partial(_separate, _INVISIBLE),
    "overlaid": partial(_separate, _OVERLAYS),
    "styled": _style,
    "accented": _accent,
    "confusable": lambda word, draw: _substitute(_confusables("L"), word, draw, 1),
    "right-to-left": lambda word, draw: _substitute(_confusables("R", "AL"), word, draw),
    "digits": partial(_substitute, _DIGITS),
    "symbols": partial(_substitute, _SYMBOLS),
    "sound-alike": partial(_substitute, _SOUNDS, share=0.3),
    "wildcard": partial(_substitute, dict.fromkeys(_VOWELS, "*"), share=0.3),
    "lost vowel": lambda word, _: re.sub(r"(?<=\w\w)[aeiou](?=\w\w)", "", word, count=1),
    "repeated": _repeat,
    "spaced": partial(_separate, " "),
    "separated": partial(_separate, ".-_*/~"),
    "emoji": partial(_separate, "🔥💰✨"),
    "split": partial(_split, " "),
    "hyphenated": partial(_split, "-._"),
    "bracketed": lambda word, _: f"({word[0]}){word[1:]}",
    "trademark": lambda word, draw: word + draw.choice("™®℠"),
}
