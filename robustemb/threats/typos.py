"""One slip of the keyboard in each word (Pruthi et al. 2019)."""

import random
import string
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import chain, zip_longest

import regex

from robustemb.text import Preprocessor
from robustemb.text.lexicon import ModelLexicon
from robustemb.text.tokenizer import editable_words
from robustemb.threats.base import AttackedText, Slot, Threat, ThreatConfig

JOINERS = "-'’"
COMPOUND = regex.compile(rf"\w+(?:[{JOINERS}]\w+)*")  # To a typist, Opt-out, Bob's and r1ngtone are one word each.

_BLACK_BOX_TYPOS = 12  # An attack tries this many typos of a word if it does not know how the model reads them.
_MAX_COMPARED = 128  # Otherwise it compares this many, among which are all of the word's swaps and deletions.
_MAX_DISTINCT = 32  # It then tries this many that the model reads differently.
_MAX_ATTACKED_LENGTH = 40  # An attack leaves a word of more characters alone.


class Typos(Threat):
    """The attacker may make one typo in each word.

    A word's first and last characters, hyphens and apostrophes stay, so that a person still reads it.
    """

    name = "typos"
    needs_speller = True

    def __init__(self, config: ThreatConfig) -> None:
        super().__init__(config)
        self._typos_to_try = cache(_typos_to_try)
        self._typo_neighbors = cache(ModelLexicon.typo_neighbors)

    @property
    def allows(self) -> str:
        return f"insert, delete, replace or swap one inner letter, in {self.extent}"

    def replacements(self, word: str) -> list[str]:
        return typos_of(word)

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        starts = {word.start for word in attacked_text.words}
        return [
            Slot(word.start(), word.end(), typos)
            for word in COMPOUND.finditer(attacked_text.body)
            if word.start() in starts and (typos := self._typos_to_try(word[0], attacked_text.word_key))
        ]

    def perturbation_set(self, token: str, preprocessor: Preprocessor) -> Sequence[str]:
        if preprocessor.lexicon and _can_have_typos(token):
            return self._typo_neighbors(preprocessor.lexicon, token)
        return ()


def editable_compounds(text: str) -> list[regex.Match[str]]:
    """Return the words of a text as a typist sees them, less those of URLs and e-mail addresses."""
    starts = {word.start() for _, word in editable_words(text)}
    return [compound for compound in COMPOUND.finditer(text) if compound.start() in starts]


def typos_of(word: str) -> list[str]:
    """Return every typo of a word. A letter that is typed is one of a to z or of the word's own, in its case."""
    return [typo for typo in dict.fromkeys(chain(*_typos_by_kind(word))) if typo != word]


def _typos_by_kind(word: str) -> list[list[str]]:
    """Return a word's swaps, its deletions, its replacements and its insertions."""
    if not _can_have_typos(word):
        return []
    letters = sorted(set(string.ascii_lowercase).union(regex.findall(r"[\p{L}\p{M}]", word.lower())))
    if word.isupper():
        letters = [letter.upper() if letter.upper().lower() == letter else letter for letter in letters]
    inner = [i for i in range(1, len(word) - 1) if word[i] not in JOINERS]
    return [
        [word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in inner if i + 1 in inner],
        [word[:i] + word[i + 1 :] for i in inner],
        [word[:i] + letter + word[i + 1 :] for i in inner for letter in letters],
        [word[:i] + letter + word[i:] for i in range(1, len(word)) for letter in letters],
    ]


def _can_have_typos(word: str) -> bool:
    """Return whether this is a word of several characters. A number is no word, and `br` is a tag."""
    return len(word) > 1 and word != "br" and any(map(str.isalpha, word)) and COMPOUND.fullmatch(word) is not None


def _typos_to_try(word: str, word_key: Callable[[str], Hashable] | None) -> list[str]:
    """Return one typo for each thing that the model makes of them, or a few of each kind if that is unknown."""
    if len(word) > _MAX_ATTACKED_LENGTH:
        return []
    kinds = _typos_by_kind(word)
    rng = random.Random(word)
    for kind in kinds:
        rng.shuffle(kind)
    typos = [typo for typo in chain(*zip_longest(*kinds)) if typo and typo.lower() != word.lower()]
    if word_key is None:
        return list(dict.fromkeys(typos))[:_BLACK_BOX_TYPOS]
    distinct: dict[Hashable, str] = {}
    for typo in typos[:_MAX_COMPARED]:
        distinct.setdefault(word_key(typo), typo)
    return list(distinct.values())[:_MAX_DISTINCT]
