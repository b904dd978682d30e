"""One slip of the keyboard in each word (Pruthi et al. 2019)."""

import random
import string
from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest

import regex

from robustemb.text import Preprocessor
from robustemb.text.tokenizer import editable_words
from robustemb.threats.base import AttackedText, Slot, Threat, ThreatConfig

JOINERS = "-'’"
COMPOUND = regex.compile(rf"\w+(?:[{JOINERS}]\w+)*")  # a word to a typist: Opt-out, Bob's, r1ngtone

_TRIED_BLIND, _MAX_TRIED = 12, 32
_MAX_READ = 128  # of a word's typos, of which the first hold all its swaps and deletions
_MAX_TRIED_LENGTH = 40


class Typos(Threat):
    """A word's first and last characters, hyphens and apostrophes stay, so that a person still reads it."""

    name = "typos"
    needs_speller = True

    def __init__(self, config: ThreatConfig) -> None:
        super().__init__(config)
        self._tried: dict[str, list[str]] = {}
        self._reached: dict[str, list[str]] = {}

    @property
    def allows(self) -> str:
        return f"insert, delete, replace or swap one inner letter, in {self.extent}"

    def replacements(self, word: str) -> list[str]:
        return typos_of(word)

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        starts = {word.start for word in attacked_text.words}
        words = [word for word in COMPOUND.finditer(attacked_text.body) if word.start() in starts]
        for word in {word[0] for word in words} - self._tried.keys():
            self._tried[word] = _worth_trying(word, attacked_text.word_key)
        return [Slot(word.start(), word.end(), self._tried[word[0]]) for word in words if self._tried[word[0]]]

    def perturbation_set(self, token: str, preprocessor: Preprocessor) -> Sequence[str]:
        if not (preprocessor.lexicon and _can_slip(token)):
            return ()
        if token not in self._reached:
            self._reached[token] = preprocessor.lexicon.typo_neighbors(token)
        return self._reached[token]


def editable_compounds(text: str) -> list[regex.Match[str]]:
    """Return the words of a text as a typist sees them, less those of URLs and e-mail addresses."""
    starts = {word.start() for _, word in editable_words(text)}
    return [compound for compound in COMPOUND.finditer(text) if compound.start() in starts]


def typos_of(word: str) -> list[str]:
    """Return every typo of a word. A letter that is typed is one of a to z or of the word's own, in its case."""
    return [typo for typo in dict.fromkeys(typo for kind in _typos_by_kind(word) for typo in kind) if typo != word]


def _typos_by_kind(word: str) -> list[list[str]]:
    if not _can_slip(word):
        return []
    letters = sorted(set(string.ascii_lowercase).union(regex.findall(r"[\p{L}\p{M}]", word.lower())))
    if word.isupper():
        letters = [letter.upper() if letter.upper().lower() == letter else letter for letter in letters]
    inner = [n for n in range(1, len(word) - 1) if word[n] not in JOINERS]
    return [
        [word[:n] + word[n + 1] + word[n] + word[n + 2 :] for n in inner if n + 1 in inner],
        [word[:n] + word[n + 1 :] for n in inner],
        [word[:n] + letter + word[n + 1 :] for n in inner for letter in letters],
        [word[:n] + letter + word[n:] for n in range(1, len(word)) for letter in letters],
    ]


def _can_slip(word: str) -> bool:
    """A number is no word, and `br` is a tag."""
    return len(word) > 1 and word != "br" and any(map(str.isalpha, word)) and COMPOUND.fullmatch(word) is not None


def _worth_trying(word: str, word_key: Callable[[str], Hashable] | None) -> list[str]:
    """Return one typo for each thing that the model makes of them, or a few of each kind if that is unknown."""
    if len(word) > _MAX_TRIED_LENGTH:
        return []
    kinds, shuffle = _typos_by_kind(word), random.Random(word).shuffle
    for kind in kinds:
        shuffle(kind)
    typos = [typo for each in zip_longest(*kinds) for typo in each if typo and typo.lower() != word.lower()]
    if word_key is None:
        return list(dict.fromkeys(typos))[:_TRIED_BLIND]
    distinct: dict[Hashable, str] = {}
    for typo in typos[:_MAX_READ]:
        distinct.setdefault(word_key(typo), typo)
    return list(distinct.values())[:_MAX_TRIED]
