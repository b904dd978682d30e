"""One slip of the keyboard in each word (Pruthi et al. 2019)."""

import random
import string
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

from robustemb.text import Care, Preprocessor, is_word
from robustemb.text.normalising import plain
from robustemb.threats.attacked_text import AttackedText, Slot
from robustemb.threats.base import Threat, ThreatConfig

_TRIED_BLIND, _MOST_TRIED = 12, 32
_LONGEST = 40  # the typos of a longer word are covered by the certificate, and not tried


class Typos(Threat):
    """The first and last letters stay, so that a person still reads the word."""

    name = "typos"
    needs = Care.SPELLING
    needs_speller = True

    def __init__(self, config: ThreatConfig) -> None:
        super().__init__(config)
        self._tried: dict[str, list[str]] = {}
        self._reached: dict[str, list[str]] = {}

    @property
    def allows(self) -> str:
        return f"insert, delete, replace or swap one inner letter, in {self._extent()}"

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        for word in attacked_text.words:
            if word.written not in self._tried:
                self._tried[word.written] = _worth_trying(word.written, attacked_text)
        return [word.slot(options) for word in attacked_text.words if (options := self._tried[word.written])]

    def perturbation_set(self, token: str, preprocessor: Preprocessor) -> Sequence[str]:
        if token not in self._reached:
            word = token if token.isascii() else str(preprocessor.normalised(token)).lower()
            self._reached[token] = (
                preprocessor.lexicon.after_a_typo(word) if preprocessor.lexicon and _can_slip(word) else []
            )
        return self._reached[token]


def typos_of(word: str) -> Iterator[str]:
    """With any letter of the alphabet or of the word; the four kinds in turn, and each kind in no order."""
    if not _can_slip(word):
        return
    letters = sorted(filter(str.isalpha, set(string.ascii_lowercase + word.lower())))
    letters = [each.upper() if word.isupper() and each.upper().lower() == each else each for each in letters]
    end = min(len(word.replace("’", "'").partition("'")[0]), len(word) - 1)  # an apostrophe and what follows stay too
    kinds = [
        [word[:n] + word[n + 1] + word[n] + word[n + 2 :] for n in range(1, end - 1)],
        [word[:n] + word[n + 1 :] for n in range(1, end)],
        [word[:n] + letter + word[n + 1 :] for n in range(1, end) for letter in letters],
        [word[:n] + letter + word[n:] for n in range(1, end + 1) for letter in letters],
    ]
    shuffle = random.Random(word).shuffle
    for kind in kinds:
        shuffle(kind)
    for typo in dict.fromkeys(typo for each in zip_longest(*kinds) for typo in each if typo):
        if typo.lower() not in (word.lower(), "br") and (typo.isascii() or plain(typo) == typo):
            yield typo


def _can_slip(word: str) -> bool:
    straight = word.replace("’", "'")
    return len(word) > 1 and straight.replace("'", "").isalpha() and is_word(straight)


def _worth_trying(word: str, attacked_text: AttackedText) -> list[str]:
    """One typo for each thing that the model can make of them all; or a few, where that cannot be told."""
    typos = typos_of(word) if len(word) <= _LONGEST else iter(())
    if attacked_text.sees is None:
        return list(islice(typos, _TRIED_BLIND))
    distinct: dict[object, str] = {}
    for typo in typos:
        distinct.setdefault(attacked_text.sees(typo), typo)
        if len(distinct) == _MOST_TRIED:
            break
    return list(distinct.values())
