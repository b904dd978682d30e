"""A tokenizer that reads look-alike, full-width and invisible characters as the plain text that they pass for."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from functools import cache
from typing import TYPE_CHECKING

from robustemb.text.lookalikes import passes_for

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\p{Cf}]|(?!\s)\p{Cc}"
_LOOSE_MARKS = r"(?<=[a-zA-Z])\p{Mn}+"
_LAST_CHARACTER = 0x1FBFF  # ideographs alone follow
_SCRIPT_SHARE = 0.005  # of a vocabulary. English ones hold the Greek and Cyrillic letters, but next to no words


def see_through_disguises(tokenizer: Tokenizer) -> None:
    """Letters of a script that the encoder really reads are changed only beside a Latin letter, and accents stay."""
    from tokenizers import Regex
    from tokenizers.normalizers import NFKC, Replace, Sequence

    native, always, mixed = _native_letters(tokenizer), defaultdict[str, str](str), defaultdict[str, str](str)
    for character, letter in _lookalikes().items():
        if character.lower() not in native:
            always[letter] += character
        elif _script(character) != "LATIN":
            mixed[letter] += character
    rules = [(f"[{each}]", letter) for letter, each in always.items()]
    rules += [(f"(?<=[a-zA-Z])[{each}]|[{each}](?=[a-zA-Z])", letter) for letter, each in mixed.items()]
    folds = [Replace(Regex(pattern), letter) for pattern, letter in [*rules, (_LOOSE_MARKS, "")]]
    own = [tokenizer.normalizer] if tokenizer.normalizer else []
    tokenizer.normalizer = Sequence([Replace(Regex(_INVISIBLE), ""), NFKC(), *folds, *own])


@cache
def _lookalikes() -> dict[str, str]:
    """The letters that are left after NFKC, and the ASCII letter that each passes for."""
    found = {}
    for character in filter(str.isalpha, map(chr, range(0x80, _LAST_CHARACTER))):
        plain = unicodedata.normalize("NFKC", character)
        if len(plain) == 1 and not plain.isascii() and (letter := passes_for(plain) or passes_for(character)):
            # Unicode takes every capital I for an l.
            found[plain] = "i" if passes_for(plain.lower()) == "i" else letter
    return found


def _native_letters(tokenizer: Tokenizer) -> set[str]:
    """The vocabulary's letters beyond ASCII, of the scripts in which it has words."""
    tokens = [token.lower() for token in tokenizer.decode_batch([[row] for row in range(tokenizer.get_vocab_size())])]
    foreign = [[each for each in token if each.isalpha()] for token in tokens if not token.isascii()]
    words = Counter(
        script for each in foreign if len(each) > 2 for script in {_script(c) for c in each if not c.isascii()}
    )
    return {c for each in foreign for c in each if words[_script(c)] >= _SCRIPT_SHARE * len(tokens)}


def _script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]
