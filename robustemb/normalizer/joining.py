"""Words that were cut into pieces: f r e e, ca-sh, (c)laim."""

from collections.abc import Iterator, Sequence
from itertools import compress, count
from operator import add
from typing import NamedTuple

from robustemb.normalizer.lexicon import LONGEST_JOIN, Lexicon

NO_PIECE = "\n"
_NO_BRACKETS = str.maketrans("", "", "()[]{}")

# Costs in nats: of the cuts, and the most that a piece of each kind costs if it stays apart
_FIRST_CUT, _FURTHER_CUT, _FURTHER_LETTER, _LOST_VOWEL = 8.0, 3.0, 1.0, 2.0
_LONE_SYMBOL, _LONE_LETTER, _FRAGMENT = 3.0, 9.0, 13.0
_WORD_COSTS = {1: 6.5, 2: 11.0}  # by length: a string that costs more is not counted as a word
_PIECE_COSTS = {1: 0.0, 2: 0.0, 3: 0.0, 4: 11.0}  # by length: a word that costs less is never a piece


class Join(NamedTuple):
    """The units from `first` to `last`, both included, spell a word."""

    first: int
    last: int
    word: str
    gain: int  # in tenths of a nat, so that sums are exact and a choice never depends on distant text


def letters_of(unit: str, lexicon: Lexicon) -> str:
    """Return what a unit would add to a joined word. A long word adds nothing, which keeps ordinary words apart."""
    letters = unit.lower()
    if not (unit.isascii() and unit.isalpha()) and letters not in lexicon.costs:
        core = unit.lstrip("\ufe0f\u200d").rstrip("!").translate(_NO_BRACKETS) or unit
        if len(core) >= LONGEST_JOIN or (len(core) > 1 and core.isascii() and not any(map(str.isalpha, core))):
            return NO_PIECE
        letters = "".join([lexicon.looks.get(char, char.lower())[0] for char in core])
    is_whole_word = lexicon.costs.get(letters, 99) < _PIECE_COSTS.get(len(letters), 99)
    if is_whole_word or not letters.isalpha() or len(letters) >= LONGEST_JOIN:
        return NO_PIECE
    return letters


def is_word(letters: str, lexicon: Lexicon) -> bool:
    """Return whether a piece makes sense by itself. Every join needs a piece that does not."""
    return letters == NO_PIECE or lexicon.costs.get(letters, 99) < _WORD_COSTS.get(len(letters), 99)


def gain_of(units: Sequence[str], pieces: Sequence[str], lexicon: Lexicon) -> int:
    """Return how much cheaper the pieces are as the word that they spell. They are joined only if that is positive."""
    letters = "".join(pieces)
    word, apart, has_fragment = lexicon.joinable[letters], 0.0, False
    for unit, piece in zip(units, pieces, strict=True):
        if len(piece) == 1 and unit.isascii() and piece not in unit.lower():
            apart += _LONE_SYMBOL
        elif len(piece) > 3 and piece not in lexicon:
            apart, has_fragment = apart + _FRAGMENT + len(piece), True
        else:
            apart += min(lexicon.costs.get(piece, _FRAGMENT), _LONE_LETTER if len(piece) == 1 else _FRAGMENT)
            has_fragment = has_fragment or not is_word(piece, lexicon)
    together = lexicon.targets[word] + _FIRST_CUT + _LOST_VOWEL * (word != letters)
    if len(pieces) == len(word):
        together += _FURTHER_LETTER * (len(pieces) - 2)
    else:
        together += _FURTHER_CUT * (len(pieces) - 2) + max(0, lexicon.margin) * (word not in lexicon.sensitive)
    return round(10 * (apart - together)) * has_fragment


def possible_joins(units: Sequence[str], pieces: Sequence[str], lexicon: Lexicon) -> Iterator[Join]:
    """Yield each run of pieces that is better as a word, whatever stands between them."""
    prefixes, joinable = lexicon.prefixes, lexicon.joinable
    for first in compress(count(), map(prefixes.__contains__, map(add, pieces, pieces[1:]))):
        letters = pieces[first]
        for stop in range(first + 2, len(pieces) + 1):
            letters += pieces[stop - 1]
            if letters not in prefixes:
                break
            if letters in joinable and (gain := gain_of(units[first:stop], pieces[first:stop], lexicon)) > 0:
                yield Join(first, stop - 1, joinable[letters], gain)


def best_joins(joins: Sequence[Join]) -> Iterator[Join]:
    """Yield the joins that do not overlap and gain the most together, by dynamic programming."""
    gains, choices = [0], {}  # for the first so many units
    for join in sorted(joins, key=lambda join: join.last):
        gains += gains[-1:] * (join.last + 2 - len(gains))
        if gains[join.first] + join.gain > gains[-1]:
            gains[-1], choices[join.last] = gains[join.first] + join.gain, join
    free = len(gains)
    for last, join in reversed(choices.items()):
        if last < free:
            free = join.first
            yield join
