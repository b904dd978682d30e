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
_FILLERS = "\u3164\u115f\u1160\uffa0\u2800"  # Hangul fillers and the blank of Braille look like spaces.
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308"
_OVERLAYS = "\u0489\u0488\u0336\u0332\u20dd"
_DIGITS = dict(zip("oileastbg", "011345789", strict=True))
_SYMBOLS = dict(zip("aceilostx", ["@", "¢(", "€£", "!¡", "|", "°", "$§", "+", "\u00d7"], strict=True))
_SOUNDS = dict(zip("ckfisuwy", ["k", "c", ["ph"], "y", "z", "v", ["vv"], "i"], strict=True))
# Each of these is the letter a of an alphabet: full-width, bold, script, sans-serif and circled.
_STYLES = "\uff41\U0001d41a\U0001d4ea\U0001d5ba\u24d0"
_VOWELS = "aeiou"


class Lookalikes(Threat):
    """The attacker may disguise words, and an attack tries one disguise of each kind on each word.

    There is no end to disguises, so no certificate covers them.
    """

    name = "lookalikes"

    @property
    def allows(self) -> str:
        return f"disguise {self.extent} with look-alikes, symbols, repeats, separators or missing spaces"

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        words, body = attacked_text.words, attacked_text.body
        disguised = [word.slot(disguises_of(word.written)) for word in words if any(map(str.isalpha, word.written))]
        before_space = [word for word, following in pairwise(words) if body[word.end : following.start] == " "]
        gaps = [Slot(word.end, word.end + 1, ["", "_", _FILLERS[word.end % len(_FILLERS)]]) for word in before_space]
        return disguised + gaps


def disguises_of(word: str) -> list[str]:
    """Return one disguise of each kind that applies to a word. The same word always gets the same ones."""
    rng = random.Random(word)
    disguises = dict.fromkeys(disguise(word, rng) for disguise in DISGUISES.values())
    return [disguise for disguise in disguises if disguise != word]


@cache
def _confusables(*directions: str) -> dict[str, list[str]]:
    """Return the letters of any script, of these writing directions, that Unicode lists as like each Latin one."""
    from confusable_homoglyphs.confusables import confusables_data

    table = {}
    for letter in string.ascii_letters:
        confusables = [entry["c"].strip("\u200e") for entry in confusables_data.get(letter, ())]
        confusables = [char for char in confusables if len(char) == 1 and char.isalpha() and not char.isascii()]
        unstyled = [char for char in confusables if unicodedata.normalize("NFKC", char) == char]
        table[letter] = [char for char in unstyled if unicodedata.bidirectional(char) in directions]
    return table


def _substitute(table: Mapping[str, Sequence[str]], word: str, rng: random.Random, share: float = 0.5) -> str:
    """Write up to a share of the word's letters as the table has them."""
    letters = list(word)
    options = [table.get(letter) or table.get(letter.lower(), ()) for letter in word]
    indices = [index for index, replacements in enumerate(options) if replacements]
    for index in rng.sample(indices, min(len(indices), int(share * len(word)))):
        letters[index] = rng.choice(options[index])
    return "".join(letters)


def _separate(separators: str, word: str, rng: random.Random) -> str:
    return rng.choice(separators).join(word)


def _split(separators: str, word: str, rng: random.Random) -> str:
    if len(word) < 3:
        return word
    index = rng.randrange(1, len(word))
    return word[:index] + rng.choice(separators) + word[index:]


def _repeat(word: str, rng: random.Random) -> str:
    index = rng.randrange(len(word))
    return word[:index] + word[index] * rng.randint(2, 5) + word[index:]


def _style(word: str, rng: random.Random) -> str:
    first = ord(rng.choice(_STYLES))
    return word.lower().translate({ord("a") + number: first + number for number in range(26)})


def _accent(word: str, rng: random.Random) -> str:
    table = {vowel: [vowel + accent for accent in _ACCENTS] for vowel in _VOWELS + _VOWELS.upper()}
    return unicodedata.normalize("NFC", _substitute(table, word, rng, 1))


DISGUISES: dict[str, Disguise] = {
    "invisible": partial(_separate, _INVISIBLE),
    "overlaid": partial(_separate, _OVERLAYS),
    "styled": _style,
    "accented": _accent,
    "confusable": lambda word, rng: _substitute(_confusables("L"), word, rng, 1),
    "right-to-left": lambda word, rng: _substitute(_confusables("R", "AL"), word, rng),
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
    "trademark": lambda word, rng: word + rng.choice("™®℠"),
}
