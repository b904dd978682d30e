"""Finding the disguised words of a text.

A text is cut into *units*: runs of letters, digits and the symbols that can stand for letters. `units.py` reads each
unit alone. Only two rules look further. Addresses and source code are left as they are, and the *pieces* of a word that
was cut apart are joined. In `w 1 n now`, the first three units give the pieces w, i and n, which cost less as `win`.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress, count
from math import inf
from operator import add
from typing import NamedTuple

import regex

from robustemb.normalizer.lexicon import MAX_JOIN_LENGTH, Lexicon
from robustemb.normalizer.spelling import Speller, has_usual_case
from robustemb.normalizer.units import PUNCTUATION, copy_case, read_unit
from robustemb.text import Edit
from robustemb.text.tokenizer import WORD_AS_WRITTEN

NO_PIECE = "\n"  # This stands for a unit that cannot be part of a joined word. No word holds it.
_NO_BRACKETS = str.maketrans("", "", "()[]{}")

# These are the costs, in nats, of cutting a word apart.
_FIRST_CUT = 8.0
_FURTHER_CUT = 3.0
_FURTHER_LETTER = 1.0  # A further cut costs only this much if the word is cut into single letters.
_LOST_VOWEL = 2.0

# A piece of each kind costs at most this much if it stays apart.
_LONE_SYMBOL = 3.0
_LONE_LETTER = 9.0
_LONE_FRAGMENT = 13.0

_MAX_WORD_COSTS = {1: 6.5, 2: 11.0}  # A string of this length counts as a word only if it costs less.
_MIN_PIECE_COSTS = {1: 0.0, 2: 0.0, 3: 0.0, 4: 11.0}  # A word of this length is a piece only if it costs no less.

Span = tuple[int, int]

_UNIT = regex.compile(
    rf"[[\w\p{{Default_Ignorable_Code_Point}}\p{{Cf}}\p{{Cc}}{regex.escape(PUNCTUATION)}]--[\s\x1c-\x1f\x80-\x9f]]+",
    regex.V1,
)
_GAPS_TO_SPACES = bytes(code if _UNIT.match(chr(code)) else 32 for code in range(256))

# This finds addresses and source code by punctuation alone, so that no swap of a word changes what it finds.
_CODE_MARK = regex.compile(r"[.=\\](?<=\w.)\w|://|::(?<=\w..)\w|\((?<=\w.)\)|`|/[^/\s]++/\w")
_NAME = re.compile(r"[A-Z]\.|\w*[a-z]\W+[A-Z]")  # This matches N.A.S.A. and Wal-Mart.
_APOSTROPHES = "`", "\xb4", "\x92", ";"  # People and broken encodings write an apostrophe so.
_OUTER_MARKS = re.compile(r"(?s)^([(\[{]*)(.+?)([)\]}!]*)\Z")
_BRACKET = re.compile(r"[()\[\]{}]")
_CHUNK = re.compile(r"\S+")

MAX_CACHED = 100_000  # A cache holds at most this many strings.
_MAX_CACHED_LENGTH = 64  # A unit of more characters is not cached, so that hostile text cannot fill the memory.
_MAX_GAP = 3  # At most this many characters stand between two pieces of a word.
_FRAGMENT = "\n"  # This is the reading of a unit that is no word, and stays as it is unless it is joined.


class Join(NamedTuple):
    """The units from `first` to `last`, both included, spell a word."""

    first: int
    last: int
    word: str
    gain: int  # It is in tenths of a nat, so that sums are exact and a choice never depends on distant text.


def _piece_of(unit: str, lexicon: Lexicon) -> str:
    """Return the letters that a unit would add to a joined word. An ordinary word gives `NO_PIECE`."""
    letters = unit.lower()
    if not (unit.isascii() and unit.isalpha()) and letters not in lexicon.costs:
        core = unit.lstrip("\ufe0f\u200d").rstrip("!").translate(_NO_BRACKETS) or unit
        if len(core) >= MAX_JOIN_LENGTH or (len(core) > 1 and core.isascii() and not any(map(str.isalpha, core))):
            return NO_PIECE
        letters = "".join([lexicon.looks.get(char, char.lower())[0] for char in core])
    is_whole_word = lexicon.costs.get(letters, inf) < _MIN_PIECE_COSTS.get(len(letters), inf)
    if is_whole_word or not letters.isalpha() or len(letters) >= MAX_JOIN_LENGTH:
        return NO_PIECE
    return letters


def _is_word(letters: str, lexicon: Lexicon) -> bool:
    """Return whether a piece makes sense by itself. Every join needs a piece that does not."""
    return letters == NO_PIECE or lexicon.costs.get(letters, inf) < _MAX_WORD_COSTS.get(len(letters), inf)


def join_gain(units: Sequence[str], pieces: Sequence[str], lexicon: Lexicon) -> int:
    """Return how much cheaper the pieces are as the word that they spell. They are joined only if that is positive."""
    letters = "".join(pieces)
    word = lexicon.joinable[letters]
    cost_apart = 0.0
    has_fragment = False
    for unit, piece in zip(units, pieces, strict=True):
        if len(piece) == 1 and unit.isascii() and piece not in unit.lower():
            cost_apart += _LONE_SYMBOL
        elif len(piece) > 3 and piece not in lexicon:
            cost_apart = cost_apart + _LONE_FRAGMENT + len(piece)
            has_fragment = True
        else:
            cost_apart += min(lexicon.costs.get(piece, inf), _LONE_LETTER if len(piece) == 1 else _LONE_FRAGMENT)
            has_fragment = has_fragment or not _is_word(piece, lexicon)
    if not has_fragment:
        return 0
    cost_joined = lexicon.targets[word] + _FIRST_CUT + _LOST_VOWEL * (word != letters)
    if len(pieces) == len(word):
        cost_joined += _FURTHER_LETTER * (len(pieces) - 2)
    else:
        cost_joined += _FURTHER_CUT * (len(pieces) - 2) + max(0, lexicon.margin) * (word not in lexicon.sensitive)
    return round(10 * (cost_apart - cost_joined))


def _possible_joins(units: Sequence[str], pieces: Sequence[str], lexicon: Lexicon) -> Iterator[Join]:
    """Yield each run of pieces that is better as a word, whatever stands between them."""
    prefixes, joinable = lexicon.prefixes, lexicon.joinable
    # This finds the pairs of pieces that begin a word without a loop in Python, since most texts have none.
    for first in compress(count(), map(prefixes.__contains__, map(add, pieces, pieces[1:]))):
        letters = pieces[first]
        for stop in range(first + 2, len(pieces) + 1):
            letters += pieces[stop - 1]
            if letters not in prefixes:
                break
            if letters in joinable and (gain := join_gain(units[first:stop], pieces[first:stop], lexicon)) > 0:
                yield Join(first, stop - 1, joinable[letters], gain)


def _best_joins(joins: Sequence[Join]) -> Iterator[Join]:
    """Yield the joins that do not overlap and gain the most together, by dynamic programming."""
    best_gains = [0]  # Item k is the most that joins among the first k units gain.
    ending_at = {}
    for join in sorted(joins, key=lambda join: join.last):
        best_gains += best_gains[-1:] * (join.last + 2 - len(best_gains))
        gain = best_gains[join.first] + join.gain
        if gain > best_gains[-1]:
            best_gains[-1] = gain
            ending_at[join.last] = join
    first_taken = len(best_gains)
    for join in reversed(ending_at.values()):
        if join.last < first_taken:
            first_taken = join.first
            yield join


class _BoundedCache(dict[str, str]):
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


class DisguiseFinder:
    """Finds the edits that undo a text's disguises, and remembers the units that it has read."""

    def __init__(self, lexicon: Lexicon, *, typos: bool, boundaries: bool) -> None:
        self.lexicon, self.boundaries = lexicon, boundaries
        self._unit_pattern = _UNIT if boundaries else WORD_AS_WRITTEN
        self.speller = Speller(lexicon, typos, boundaries)
        self._readings = _BoundedCache(self._reading)
        self._pieces = _BoundedCache(partial(_piece_of, lexicon=lexicon))

    def spans(self, text: str) -> list[Span]:
        """Return where the units of a text are."""
        return [match.span() for match in self._unit_pattern.finditer(text)]

    def units(self, text: str) -> list[str]:
        """Return the units of a text."""
        if self.boundaries and text.isascii():  # This is faster than the pattern.
            return text.encode().translate(_GAPS_TO_SPACES).decode().split()
        return self._unit_pattern.findall(text)

    def pieces(self, units: Sequence[str]) -> list[str]:
        """Return what each unit would add to a joined word."""
        return list(map(self._pieces.__getitem__, units)) if self.boundaries else [NO_PIECE] * len(units)

    def edits(self, text: str) -> list[Edit]:
        """Return the edits that undo a text's disguises, in order."""
        units = self.units(text)
        readings = list(map(self._readings.__getitem__, units))
        if not any(readings):
            return []
        joins = list(_possible_joins(units, self.pieces(units), self.lexicon))
        changed = [index for index, reading in enumerate(readings) if reading and reading != _FRAGMENT]
        if not (joins or changed):
            return []

        spans = self.spans(text)
        protected = {index: indices for indices in self.protected(text, spans) for index in indices}
        edits = {index: Edit(*spans[index], readings[index]) for index in changed if index not in protected}
        for join in _best_joins([join for join in joins if self._may_join(join, text, spans, protected)]):
            for index in range(join.first, join.last + 1):
                edits.pop(index, None)
            edits[join.first] = _join_edit(text, spans[join.first][0], spans[join.last][1], join.word)
        return sorted(edits.values())

    def protected(self, text: str, spans: Sequence[Span]) -> list[range]:
        """Return the indices of the units in each run without spaces that looks like an address or source code."""
        if not self.boundaries or not _CODE_MARK.search(text):
            return []
        chunks = [chunk.span() for chunk in _CHUNK.finditer(text) if _CODE_MARK.search(chunk[0])]
        return [range(bisect_left(spans, (start,)), bisect_left(spans, (end,))) for start, end in chunks]

    def _reading(self, unit: str) -> str:
        """Return what a unit is rewritten to, `_FRAGMENT` if it is no word, and "" if it is an ordinary one."""
        if len(unit) > 2 and unit.isascii() and unit.lower() in self.lexicon.costs and has_usual_case(unit):
            return ""
        reading = read_unit(unit, self.speller)
        if reading != unit and (self.boundaries or WORD_AS_WRITTEN.fullmatch(reading)):
            return reading
        if not self.boundaries or (unit.isascii() and unit.isdigit()) or _is_word(self._pieces[unit], self.lexicon):
            return ""
        return _FRAGMENT

    def _may_join(self, join: Join, text: str, spans: Sequence[Span], protected: Mapping[int, range]) -> bool:
        """Return whether a word can go on across what stands between its pieces."""
        indices = range(join.first, join.last + 1)
        gaps = [text[spans[index][1] : spans[index + 1][0]] for index in indices[:-1]]
        if any(len(gap) > _MAX_GAP or "\n" in gap or gap in _APOSTROPHES for gap in gaps):
            return False
        keeps_names = not self.lexicon.is_eager and join.word not in self.lexicon.sensitive
        if keeps_names and _NAME.match(text, spans[join.first][0], spans[join.last][1]):
            return False
        if len(join.word) == len(indices):  # Lone letters are joined across any gap.
            return True
        first_chunk, last_chunk = protected.get(join.first, indices), protected.get(join.last, indices)
        cuts_into_code = first_chunk.start < indices.start or last_chunk.stop > indices.stop
        return not cuts_into_code and all(gap == " " or " " not in gap for gap in gaps)


def _join_edit(text: str, start: int, end: int, word: str) -> Edit:
    """Return the edit that writes pieces as a word. Brackets around them stay, unless each piece has its own."""
    written = text[start:end]
    before, inner, after = _OUTER_MARKS.split(written)[1:-1]
    if _BRACKET.search(inner):
        before, after = "", _BRACKET.sub("", after)
    return Edit(start, end, before + copy_case(word, written) + after)
