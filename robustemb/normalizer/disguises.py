"""Finding the disguised words of a text.

A text is cut into units: runs of letters, digits and the symbols that can stand for letters. Each unit is read alone.
Only two rules look further: pieces of a word are joined, and addresses and source code are left as they are.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress, count
from operator import add
from typing import NamedTuple

import regex

from robustemb.normalizer.lexicon import MAX_JOIN_LENGTH, Lexicon
from robustemb.normalizer.spelling import Speller, has_usual_case
from robustemb.normalizer.units import PUNCTUATION, cased_like, read_unit
from robustemb.text import Edit

NO_PIECE = "\n"
_NO_BRACKETS = str.maketrans("", "", "()[]{}")

# Costs in nats: of the cuts, and the most that a piece of each kind costs if it stays apart
_FIRST_CUT, _FURTHER_CUT, _FURTHER_LETTER, _LOST_VOWEL = 8.0, 3.0, 1.0, 2.0
_LONE_SYMBOL, _LONE_LETTER, _LONE_FRAGMENT = 3.0, 9.0, 13.0
_WORD_COSTS = {1: 6.5, 2: 11.0}  # by length: a string that costs more is not counted as a word
_PIECE_COSTS = {1: 0.0, 2: 0.0, 3: 0.0, 4: 11.0}  # by length: a word that costs less is never a piece

Span = tuple[int, int]

WORD = regex.compile(r"\w+(?:['’](?![sS](?![\w'’]))\w+)*")  # as the tokenizer has it

_UNIT = regex.compile(
    rf"[[\w\p{{Default_Ignorable_Code_Point}}\p{{Cf}}\p{{Cc}}{regex.escape(PUNCTUATION)}]--[\s\x1c-\x1f\x80-\x9f]]+",
    regex.V1,
)
_ASCII = "".join(map(chr, range(128)))
_GAPS_TO_SPACES = bytes(code if _UNIT.match(chr(code)) else 32 for code in range(256))
_ASCII_UNIT = re.compile(f"[{re.escape(''.join(_UNIT.findall(_ASCII)))}]+")

# This depends on punctuation alone, so that no swap of one word for another changes what it finds.
_CODE_MARK = regex.compile(r"[.=\\](?<=\w.)\w|://|::(?<=\w..)\w|\((?<=\w.)\)|`|/[^/\s]++/\w")
_NAME = re.compile(r"[A-Z]\.|\w*[a-z]\W+[A-Z]")  # N.A.S.A., Wal-Mart
_APOSTROPHES = "`", "\xb4", "\x92", ";"  # as people and broken encodings write them
_OUTER_MARKS = re.compile(r"(?s)^([(\[{]*)(.+?)([)\]}!]*)\Z")
_BRACKET = re.compile(r"[()\[\]{}]")
_CHUNK = re.compile(r"\S+")

MAX_CACHED, _MAX_CACHED_LENGTH, _MAX_GAP = 100_000, 64, 3
_FRAGMENT = "\n"  # the reading of a unit that stays as it is unless it is joined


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
        if len(core) >= MAX_JOIN_LENGTH or (len(core) > 1 and core.isascii() and not any(map(str.isalpha, core))):
            return NO_PIECE
        letters = "".join([lexicon.looks.get(char, char.lower())[0] for char in core])
    is_whole_word = lexicon.costs.get(letters, 99) < _PIECE_COSTS.get(len(letters), 99)
    if is_whole_word or not letters.isalpha() or len(letters) >= MAX_JOIN_LENGTH:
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
            apart, has_fragment = apart + _LONE_FRAGMENT + len(piece), True
        else:
            apart += min(lexicon.costs.get(piece, _LONE_FRAGMENT), _LONE_LETTER if len(piece) == 1 else _LONE_FRAGMENT)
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


class _Cache(dict[str, str]):
    """A function's results for a bounded number of short strings. Threads may share it."""

    def __init__(self, function: Callable[[str], str]) -> None:
        self._function = function

    def __missing__(self, unit: str) -> str:
        if len(self) >= MAX_CACHED:
            self.clear()
        result = self._function(unit)
        if len(unit) <= _MAX_CACHED_LENGTH:
            self[unit] = result
        return result


class Disguises:
    """Finds the edits that undo a text's disguises, and remembers the units that it has read."""

    def __init__(self, lexicon: Lexicon, *, typos: bool, boundaries: bool) -> None:
        self.lexicon, self.boundaries = lexicon, boundaries
        self.speller = Speller(lexicon, typos, boundaries)
        self._readings, self._pieces = _Cache(self._reading), _Cache(partial(letters_of, lexicon=lexicon))

    def spans(self, text: str) -> list[Span]:
        """Return where the units of a text are."""
        return [found.span() for found in self._pattern(text).finditer(text)]

    def units(self, text: str) -> list[str]:
        """Return the units of a text."""
        if self.boundaries and text.isascii():
            return text.encode().translate(_GAPS_TO_SPACES).decode().split()
        return self._pattern(text).findall(text)

    def pieces(self, units: Sequence[str]) -> list[str]:
        """Return what each unit would add to a joined word."""
        return list(map(self._pieces.__getitem__, units)) if self.boundaries else [NO_PIECE] * len(units)

    def edits(self, text: str) -> list[Edit]:
        """Return the edits in order."""
        units = self.units(text)
        readings = list(map(self._readings.__getitem__, units))
        if not (found := "".join(readings)):
            return []
        joins = list(possible_joins(units, self.pieces(units), self.lexicon))
        if not joins and not found.strip(_FRAGMENT):
            return []

        spans = self.spans(text)
        protected = {place: places for places in self.protected(text, spans) for place in places}
        changed = [n for n, new in enumerate(readings) if new and new != _FRAGMENT and n not in protected]
        edits = {n: Edit(*spans[n], readings[n]) for n in changed}
        for join in best_joins([join for join in joins if self._allows(join, text, spans, protected)]):
            for place in range(join.first, join.last + 1):
                edits.pop(place, None)
            edits[join.first] = _joined(text, spans[join.first][0], spans[join.last][1], join.word)
        return sorted(edits.values())

    def protected(self, text: str, spans: Sequence[Span]) -> list[range]:
        """Return the places of the units in each run without spaces that looks like an address or source code."""
        if not self.boundaries or not _CODE_MARK.search(text):
            return []
        chunks = [chunk.span() for chunk in _CHUNK.finditer(text) if _CODE_MARK.search(chunk[0])]
        return [range(bisect_left(spans, (start,)), bisect_left(spans, (end,))) for start, end in chunks]

    def _reading(self, unit: str) -> str:
        """Return nothing for an ordinary word, so that one test passes a whole text of them."""
        if len(unit) > 2 and unit.isascii() and unit.lower() in self.lexicon.costs and has_usual_case(unit):
            return ""
        reading = read_unit(unit, self.speller)
        if reading != unit and (self.boundaries or WORD.fullmatch(reading)):
            return reading
        if not self.boundaries or (unit.isascii() and unit.isdigit()) or is_word(self._pieces[unit], self.lexicon):
            return ""
        return _FRAGMENT

    def _allows(self, join: Join, text: str, spans: Sequence[Span], protected: Mapping[int, range]) -> bool:
        """Return whether a word can go on across what stands between its pieces."""
        places = range(join.first, join.last + 1)
        gaps = [text[spans[n][1] : spans[n + 1][0]] for n in places[:-1]]
        if any(len(gap) > _MAX_GAP or "\n" in gap or gap in _APOSTROPHES for gap in gaps):
            return False
        keeps_names = not self.lexicon.is_eager and join.word not in self.lexicon.sensitive
        if keeps_names and _NAME.match(text, spans[join.first][0], spans[join.last][1]):
            return False
        if len(join.word) == len(places):  # lone letters
            return True
        first, last = protected.get(join.first, places), protected.get(join.last, places)
        cuts_into_code = first.start < places.start or last.stop > places.stop
        return not cuts_into_code and all(gap == " " or " " not in gap for gap in gaps)

    def _pattern(self, text: str) -> regex.Pattern[str] | re.Pattern[str]:
        if not self.boundaries:
            return WORD
        return _ASCII_UNIT if text.isascii() else _UNIT


def _joined(text: str, start: int, end: int, word: str) -> Edit:
    """Brackets around the pieces stay, unless each piece has its own."""
    written = text[start:end]
    before, inner, after = _OUTER_MARKS.split(written)[1:-1]
    if _BRACKET.search(inner):
        before, after = "", _BRACKET.sub("", after)
    return Edit(start, end, before + cased_like(word, written) + after)
