"""Finding the disguised words of a text.

A text is cut into units: runs of letters, digits and the symbols that can stand for letters. Each unit is read alone.
Only two rules look further: pieces of a word are joined, and addresses and source code are left as they are.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import regex

from robustemb.normalizer.joining import Piece, best_joins, can_bridge, piece_of, possible_joins
from robustemb.normalizer.lexicon import Lexicon
from robustemb.normalizer.spelling import Speller, cased_like
from robustemb.text import Edit

Span = tuple[int, int]

WORD = regex.compile(r"\w+(?:['’](?![sS](?![\w'’]))\w+)*")  # as the tokenizer has it
OPENING, CLOSING = tuple("([{"), tuple(")]}")

_UNIT = regex.compile(
    r"[[\w\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}'’@$€£¢¥§*+|!¡©®™#%]--[\s\x1c-\x1f]]+", regex.V1
)
_ASCII = "".join(map(chr, range(128)))
_GAPS_TO_SPACES = bytes(code if _UNIT.match(chr(code)) else 32 for code in range(256))
_ASCII_UNIT = re.compile(f"[{re.escape(''.join(_UNIT.findall(_ASCII)))}]+")

# This depends on punctuation alone, so that no swap of one word for another changes what it finds.
_CODE_MARK = regex.compile(r"\w[.=(\[\\]\w|://|\w::\w|\w\(\)|`|/[^/\s]++/\w")
_NAME = re.compile(r"[A-Z]\.|\w*[a-z]\W+[A-Z]")  # N.A.S.A., Wal-Mart
_CHUNK = re.compile(r"\S+")

MOST_CACHED, _LONGEST_CACHED = 100_000, 64


class Unit(NamedTuple):
    reading: str | None  # None if it stays as it is
    piece: Piece


class Disguises(dict[str, Unit]):
    """Finds the edits that undo a text's disguises. It is also the bounded cache of the units that it has read.

    Threads may share it: each step is one operation on a dict or a set, and an entry that is lost is read again.
    """

    def __init__(self, lexicon: Lexicon, *, typos: bool, boundaries: bool) -> None:
        self.lexicon, self.boundaries = lexicon, boundaries
        self.speller = Speller(lexicon, typos, boundaries)
        self._plain: set[str] = set()  # units that neither change nor start a join

    def __missing__(self, written: str) -> Unit:
        reading, piece = self.speller.read(written), Piece()
        if self.boundaries:
            piece = piece_of(written, self.lexicon)
        elif reading != written and not WORD.fullmatch(reading):
            reading = written
        unit = Unit(reading if reading != written else None, piece)
        if len(self) >= MOST_CACHED:
            self.clear()
            self._plain.clear()
        if len(written) <= _LONGEST_CACHED:
            self[written] = unit
            if unit.reading is None and not piece.is_fragment:
                self._plain.add(written)
        return unit

    def spans(self, text: str) -> list[Span]:
        """Return where the units of a text are."""
        return [found.span() for found in self._pattern(text).finditer(text)]

    def pieces(self, text: str) -> tuple[Piece, ...]:
        """Return what each unit would add to a joined word."""
        return tuple(self[written].piece for written in self._pattern(text).findall(text))

    def edits(self, text: str) -> list[Edit]:
        """Return the edits in order."""
        if self.boundaries and text.isascii():
            written = text.encode().translate(_GAPS_TO_SPACES).decode().split()
        else:
            written = self._pattern(text).findall(text)
        if self._plain.issuperset(written):
            return []
        readings, pieces = zip(*map(self.__getitem__, written), strict=True)
        joins = list(possible_joins(pieces, self.lexicon))
        if not joins and not any(readings):
            return []

        spans = self.spans(text)
        protected = {place: places for places in self.protected(text, spans) for place in places}
        edits = {n: Edit(*spans[n], new) for n, new in enumerate(readings) if new and n not in protected}
        allowed = []
        for join in joins:
            places = range(join.first, join.last + 1)
            lone = len(join.word) == len(places)
            gaps = [text[spans[n][1] : spans[n + 1][0]] for n in places[:-1]]
            ends = protected.get(join.first, places), protected.get(join.last, places)
            cuts_into_code = ends[0].start < places.start or ends[1].stop > places.stop
            is_name = join.word not in self.lexicon.sensitive and _NAME.match(
                text, spans[join.first][0], spans[join.last][1]
            )
            if all(can_bridge(gap, lone) for gap in gaps) and (lone or not cuts_into_code) and not is_name:
                allowed.append(join)
        for join in best_joins(allowed):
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

    def _pattern(self, text: str) -> regex.Pattern[str] | re.Pattern[str]:
        if not self.boundaries:
            return WORD
        return _ASCII_UNIT if text.isascii() else _UNIT


def _joined(text: str, start: int, end: int, word: str) -> Edit:
    """A bracket beside the pieces goes too, if its partner is among them."""
    written = text[start:end]
    brackets = [char for char in written if char in OPENING + CLOSING]
    new = cased_like(word, written) + written[len(written.rstrip("!")) :]
    if brackets and brackets[0] in CLOSING and text.endswith(OPENING, 0, start):
        start -= 1
    if brackets and brackets[-1] in OPENING and text.startswith(CLOSING, end):
        end += 1
    return Edit(start, end, new)
