"""Words that were cut into pieces: f r e e, ca-sh, (c)laim."""

from collections.abc import Iterator, Sequence
from itertools import compress, count
from operator import add
from typing import NamedTuple

from robustemb.normalizer.lexicon import LONGEST_JOIN, Lexicon

NO_PIECE = "\n"

# Costs in nats
_FIRST_CUT, _FURTHER_CUT = 8.0, 3.0
_LONE_LETTER, _LONE_SYMBOL, _FRAGMENT, _COMMON_WORD = 9.0, 3.0, 13.0, 11.0
_WIDEST_GAP = 3


class Piece(NamedTuple):
    """What a unit of text would add to a joined word, and its cost if it stays apart."""

    letters: str = NO_PIECE
    cost: float = 0.0
    is_fragment: bool = False  # every join needs a piece that is no word in itself


class Join(NamedTuple):
    """The units from `first` to `last`, both included, spell a word."""

    first: int
    last: int
    word: str
    gain: int  # in tenths of a nat, so that sums are exact and a choice never depends on distant text


def piece_of(unit: str, lexicon: Lexicon) -> Piece:
    """Return a unit as a piece. A long or common word is none, which keeps ordinary words independent."""
    core = unit.lstrip("\ufe0f\u200d").rstrip("!") or unit
    if len(core) >= LONGEST_JOIN:
        return Piece()
    letters = lower = core.lower()
    if not (core.isascii() and core.isalpha()) and lower not in lexicon.costs:
        letters = "".join([lexicon.looks.get(char, char.lower())[0] for char in core])
    if not letters.isalpha():
        return Piece()
    if core.isascii() and core.upper() == lower:  # it has no letter
        return Piece(letters, _LONE_SYMBOL) if len(core) == 1 else Piece()
    cost = lexicon.costs.get(letters, _FRAGMENT)
    if len(letters) == 1:
        return Piece(letters, min(cost, _LONE_LETTER), letters not in "ai")
    if letters in lexicon.costs and (len(letters) > 4 or (len(letters) == 4 and cost < _COMMON_WORD)):
        return Piece()
    is_word = letters in lexicon.costs and (len(letters) > 2 or cost < _COMMON_WORD)
    return Piece(letters, min(cost, _FRAGMENT), not is_word)


def gain_of(pieces: Sequence[Piece], word: str, lexicon: Lexicon) -> int:
    """Return how much cheaper the pieces are as this word than apart. They are joined only if that is positive."""
    if word not in lexicon.targets or len(word) < 3 or not any(piece.is_fragment for piece in pieces):
        return 0
    cost = lexicon.targets[word] + _FIRST_CUT + _FURTHER_CUT * (len(pieces) - 2)
    if word not in lexicon.sensitive:
        cost += lexicon.margin
    return round(10 * (sum(piece.cost for piece in pieces) - cost))


def possible_joins(pieces: Sequence[Piece], lexicon: Lexicon) -> Iterator[Join]:
    """Yield each run of pieces that is better as a word, whatever stands between them."""
    prefixes, letters = lexicon.prefixes, [piece.letters for piece in pieces]
    for first in compress(count(), map(prefixes.__contains__, map(add, letters, letters[1:]))):
        word = letters[first]
        for last in range(first + 1, len(letters)):
            word += letters[last]
            if word not in prefixes:
                break
            if (gain := gain_of(pieces[first : last + 1], word, lexicon)) > 0:
                yield Join(first, last, word, gain)


def can_bridge(gap: str, lone_letters: bool) -> bool:
    """Return whether a word can go on across these characters. Only lone letters are joined across `, ` or `. `."""
    if len(gap) > _WIDEST_GAP or "\n" in gap:
        return False
    return lone_letters or gap == " " or " " not in gap


def best_joins(joins: Sequence[Join]) -> list[Join]:
    """Choose the joins that do not overlap and gain the most together, by dynamic programming."""
    ending_at: dict[int, list[Join]] = {}
    for join in joins:
        ending_at.setdefault(join.last, []).append(join)
    units = max(ending_at, default=-1) + 1
    gains, choices = [0], {}  # for the first so many units
    for last in range(units):
        gains.append(gains[-1])
        for join in ending_at.get(last, ()):
            if gains[join.first] + join.gain > gains[-1]:
                gains[-1], choices[last] = gains[join.first] + join.gain, join
    chosen, last = [], units - 1
    while last >= 0:
        if last in choices:
            chosen.append(choices[last])
            last = choices[last].first
        last -= 1
    return chosen
