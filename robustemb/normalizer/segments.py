"""Everything that a normalizer can make of a text under attack, in independent parts. Certificates rest on this."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, islice, pairwise, product
from typing import NamedTuple

import regex

from robustemb.normalizer.core import TextNormalizer
from robustemb.normalizer.disguises import MOST_CACHED, OPENING, Span
from robustemb.normalizer.joining import Piece, gain_of
from robustemb.text import Edit, splice

Choices = Mapping[Span, Sequence[str]]
Options = Callable[[str], Choices]

MOST_VARIANTS = 20_000

_CHUNK = re.compile(r"(?:[^\s<]+|<br />|<)+\s*|\s+")
_LETTERS = regex.compile(r"\w+")
_PLAIN_WORD = re.compile(r"""["'(]*([A-Za-z]+)[!"'),.:;?\s]*""")


class Variant(NamedTuple):
    """A segment as an attacker wrote it, and the number of words that were replaced."""

    text: str
    edits: int


class Segment(NamedTuple):
    """A span of a text that is normalized independently of the rest.

    Attributes:
        start: Where the span starts in the text as it was written.
        end: Where it ends. The segments of a text follow one another without a gap.
        readings: Each string that the span can be normalized to, with the variant that gives it in the fewest edits.
            The first is that of the text as written.
        complete: False if the span has too many variants to list, so that the text cannot be certified.
        at_edge: Whether text added before or after can change how the span is read.
    """

    start: int
    end: int
    readings: dict[str, Variant]
    complete: bool = True
    at_edge: bool = False


class _Run(NamedTuple):
    """Pieces that may be part of a joined word, and the variant that each cell must take for it."""

    letters: str
    pieces: tuple[Piece, ...]
    variants: tuple[Variant, ...]
    is_open: bool = True  # it reaches the end of its last cell


class _Cell(NamedTuple):
    """A word that can be edited, with the fixed text around it. It is a segment unless a join links it to another."""

    text: str
    variants: list[Variant]
    misspelt: list[Variant]  # each stands for those of its typos that the normalizer leaves alone
    readings: dict[str, Variant]
    complete: bool
    heads: list[_Run]
    tails: list[_Run]
    is_glued: bool  # to the cell before it, as part of an address or of code


class Segmenter:
    """Cuts texts into segments, such that any attacked version is normalized to one reading of each, joined.

    Args:
        normalizer: The normalizer in front of the model.
        options: Gives the replacements at each span of a run of characters without white space. A replacement must
            keep the punctuation around it as it is. Of spans that overlap, one at most is replaced.
        typos: Gives the inner typos of each word and of its replacements, for a model with its own speller. Those that
            the normalizer leaves alone are not listed, so each word of a reading then stands for its typos too.
        padded: Whether text may be added before and after, parted by white space.
    """

    def __init__(
        self, normalizer: TextNormalizer, options: Options, typos: Options | None = None, *, padded: bool = False
    ) -> None:
        self._normalizer, self._disguises, self._lexicon = normalizer, normalizer.finder, normalizer.lexicon
        self._options, self._typos, self._padded = options, typos, padded
        self._cells_of = lru_cache(MOST_CACHED)(self._cells)

    def segments(self, text: str) -> list[Segment]:
        """Return the segments of one text."""
        cells = [cell for chunk in _CHUNK.findall(text) for cell in self._cells_of(chunk)]
        linked, joining, open_runs = self._links(cells)
        leading, trailing = 0, 0
        if self._padded:
            leading, trailing = self._leading(cells), max((len(run.variants) for run in open_runs), default=0)
        offsets = [0, *accumulate(len(cell.text) for cell in cells)]
        segments = []
        for first, stop in pairwise(n for n in range(len(cells) + 1) if n not in linked):
            readings, complete = cells[first].readings, cells[first].complete
            if stop > first + 1:
                readings, complete = self._readings_together(cells[first:stop], joining, first)
            at_edge = complete and (first < leading or stop > len(cells) - trailing)
            segments.append(Segment(offsets[first], offsets[stop], readings, complete, at_edge))
        return segments

    def _links(self, cells: Sequence[_Cell]) -> tuple[set[int], dict[int, list[Variant]], list[_Run]]:
        """Find the cells that depend on the one before, the variants that can be joined, and the runs left open."""
        linked: set[int] = set()
        joining: dict[int, list[Variant]] = {}
        runs: list[_Run] = []
        prefixes = self._lexicon.prefixes
        for place, cell in enumerate(cells):
            if cell.is_glued:
                linked.add(place)
            longer = cell.tails
            for run in runs if cell.heads else ():
                for head in cell.heads:
                    if (letters := run.letters + head.letters) not in prefixes:
                        continue
                    pieces, variants = run.pieces + head.pieces, run.variants + head.variants
                    if head.is_open:
                        longer = [*longer, _Run(letters, pieces, variants)]
                    if head.pieces and gain_of(pieces, letters, self._lexicon) > 0:
                        linked.update(range(place + 2 - len(variants), place + 1))
                        for n, variant in enumerate(variants, place + 1 - len(variants)):
                            joining.setdefault(n, []).append(variant)
            runs = longer
        return linked, joining, runs

    def _leading(self, cells: Sequence[_Cell]) -> int:
        """Count the cells at the start that could continue a word from added text."""
        runs, infixes = {""}, self._lexicon.infixes
        for place, cell in enumerate(cells):
            longer = [(run + head.letters, head.is_open) for run in runs for head in cell.heads]
            longer = [(letters, is_open) for letters, is_open in longer if not letters or letters in infixes]
            if not longer:
                return place
            runs = {letters for letters, is_open in longer if is_open}
        return len(cells)

    def _readings_together(
        self, cells: Sequence[_Cell], joining: Mapping[int, list[Variant]], first: int
    ) -> tuple[dict[str, Variant], bool]:
        # A typo that is left alone is read in the same way as a number, which is too long to be in the text.
        number = "9" * (50 + sum(len(cell.text) for cell in cells))
        choices = []
        for place, cell in enumerate(cells, first):
            variants = dict.fromkeys([*cell.variants, *joining.get(place, ())])
            choices.append([(variant, False) for variant in variants] + [(each, True) for each in cell.misspelt])
        complete = all(cell.complete for cell in cells) and _count(choices) <= MOST_VARIANTS
        readings: dict[str, Variant] = {}
        for chosen in islice(product(*choices), None if complete else 1):
            written = [_LETTERS.sub(number, variant.text) if hidden else variant.text for variant, hidden in chosen]
            reading = self._normalizer.normalize("".join(written))
            for word in _LETTERS.findall(" ".join(variant.text for variant, hidden in chosen if hidden)):
                reading = reading.replace(number, word, 1)
            texts, edits = zip(*(variant for variant, _ in chosen), strict=True)
            if reading not in readings or sum(edits) < readings[reading].edits:
                readings[reading] = Variant("".join(texts), sum(edits))
        return readings, complete

    def _cells(self, chunk: str) -> list[_Cell]:
        """Cut a chunk before each word that can be edited, where that is also the start of a unit."""
        options, typos = self._options(chunk), self._typos(chunk) if self._typos else {}
        units = self._disguises.spans(chunk)
        starts = {start for start, _ in units}
        cuts, reached = [0], 0
        for start, end in sorted({*options, *typos}):
            if reached and start > reached and start in starts and chunk[start - 1] not in "'’":
                cuts.append(start)
            reached = max(reached, end)
        bounds = [cut - chunk.endswith(OPENING, 0, cut) for cut in cuts] + [len(chunk)]
        is_glued = bool(self._disguises.protected(chunk, units))
        cells = []
        for start, end in pairwise(bounds):
            within = [
                {(a - start, b - start): each[a, b] for a, b in each if start <= a < end} for each in (options, typos)
            ]
            cells.append(self._cell(chunk[start:end], *within, is_glued=is_glued and start > 0))
        return cells

    def _cell(self, text: str, options: Choices, typos: Choices, *, is_glued: bool) -> _Cell:
        slots: list[list[Edit]] = []  # the edits of each word, of which one at most is made
        reached = 0
        for start, end in sorted({*options, *typos}):
            if start >= reached:
                slots.append([])
            reached = max(reached, end)
            words = [*options.get((start, end), ()), *self._telling(text, (start, end), options, typos)]
            slots[-1] += [Edit(start, end, word) for word in words]
        complete = _count([[None, *slot] for slot in slots]) <= MOST_VARIANTS
        every, listed, misspelt = [], [], []
        for chosen in product(*([None, *slot] for slot in slots if complete)):
            edits = [edit for edit in chosen if edit]
            every.append(variant := Variant(splice(text, edits), len(edits)))
            has_typo = any(new not in options.get((start, end), ()) for start, end, new in edits)
            if not has_typo or self._normalizer.changes(variant.text):
                listed.append(variant)
            if not has_typo and any(typos.values()):
                misspelt.append(Variant(variant.text, max(1, variant.edits)))
        readings: dict[str, Variant] = {}
        for variant in sorted(listed, key=lambda variant: variant.edits):
            readings.setdefault(self._normalizer.normalize(variant.text), variant)
        for variant in misspelt:
            readings.setdefault(variant.text, variant)
        heads, tails = [], []
        for variant in every:
            pieces = self._disguises.pieces(variant.text)
            heads += self._runs(variant, pieces, from_end=False)
            tails += [
                run for run in self._runs(variant, pieces, from_end=True) if run.letters in self._lexicon.prefixes
            ]
            heads += [_Run("", (), (variant,))] * (not pieces)
        return _Cell(text, listed, misspelt, readings, complete, heads, tails, is_glued)

    def _runs(self, variant: Variant, pieces: tuple[Piece, ...], *, from_end: bool) -> Iterator[_Run]:
        """Yield the pieces at one end of a variant, and ever more of them while they may be part of a word."""
        for count in range(1, len(pieces) + 1):
            part = pieces[-count:] if from_end else pieces[:count]
            letters = "".join([piece.letters for piece in part])
            if letters not in self._lexicon.infixes:
                return
            yield _Run(letters, part, (variant,), from_end or count == len(pieces))

    def _telling(self, text: str, span: Span, options: Choices, every_typo: Choices) -> Sequence[str]:
        """Leave out typos that are sure to be neither changed nor joined, as most of those of known words are."""
        if not (typos := every_typo.get(span, ())):
            return ()
        plain, words = _PLAIN_WORD.fullmatch(text), [text[span[0] : span[1]], *options.get(span, ())]
        are_known = all(word.lower() in self._lexicon for word in words)
        if self._normalizer.typos or not plain or plain.span(1) != span or not are_known:
            return typos
        infixes, groups = self._lexicon.infixes, self._normalizer.groups
        return [typo for typo in typos if (lower := typo.lower()) in infixes or lower in groups or not _is_plain(typo)]


def _is_plain(word: str) -> bool:
    return word.isascii() and word.isalpha()


def _count(choices: Sequence[Sequence[object]]) -> float:
    return math.prod(float(len(each)) for each in choices)
