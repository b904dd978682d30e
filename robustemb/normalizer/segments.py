"""Everything that a normalizer can make of a text under attack, in independent parts. Certificates rest on this.

A text has too many attacked versions to normalize each one. But the normalizer reads most words without a look at their
neighbours, so the text is cut into *segments* that it reads independently, and only each segment's versions are listed.
An attacked version of a segment is a *variant*, and what the normalizer makes of it is a *reading*.

Take "big fr ee", where an attacker may swap big for large or small, and ee for to. The normalizer writes large as big.

1. The text is cut into *cells*, which each hold one editable word: "big ", "fr " and "ee". Each variant of a cell is
   normalized alone, so the first cell has three variants and the two readings "big " and "small ".
2. The normalizer can join pieces of a word across cells. So each cell lists its *heads* and *tails*: the pieces that
   its variants begin and end with. The tail fr and the head ee spell free, which *links* those two cells.
3. Linked cells become one segment, and every combination of their variants is normalized. That gives the readings
   "free" and "fr to". Every other cell is a segment by itself.

The parts of an address or of source code are linked too, since the normalizer leaves those alone only as a whole.

A word has hundreds of typos. Where the model corrects them itself, a typo that the normalizer leaves alone is
*unlisted*: the reading holds the word, and the caller adds the word's typos.
"""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice, pairwise, product
from typing import NamedTuple, TypeVar

import regex

from robustemb.normalizer.core import TextNormalizer
from robustemb.normalizer.disguises import MAX_CACHED, NO_PIECE, Span, join_gain
from robustemb.text import Edit, splice
from robustemb.text.lexicon import group_by_key

Options = Callable[[str], Mapping[Span, Sequence[str]]]
Item = TypeVar("Item")

MAX_VARIANTS = 20_000  # No more variants of one word or segment are listed.

_CHUNK = re.compile(r"(?:[^\s<]+|<br />|<)+\s*|\s+")  # A chunk is a run without spaces, and the spaces after it.
_LETTERS = regex.compile(r"\w+")
_PLAIN_WORD = re.compile(r"""["']*([A-Za-z]+)[!"'),.:;?\s]*""")


class Variant(NamedTuple):
    """A segment as an attacker wrote it, and the number of words that were replaced."""

    text: str
    edits: int


@dataclass(frozen=True, eq=False, slots=True)
class Segment:
    """A part of a text that is normalized independently of the rest. The same object comes again for the same part.

    Attributes:
        text: The part as it was written. A text is its segments joined.
        readings: Each string that the part can be normalized to, with the variant that gives it in the fewest edits.
            The first is that of the part as written.
        complete: False if the part has too many variants to list, so that the text cannot be certified.
        at_edge: Whether text added before or after can change how the part is read.
    """

    text: str
    readings: dict[str, Variant]
    complete: bool = True
    at_edge: bool = False


class _Word(NamedTuple):
    """An editable word's span in its cell, and the strings that may go there."""

    start: int
    end: int
    replacements: Sequence[str]
    typos: Sequence[str]


class _Run(NamedTuple):
    """Consecutive units that may be part of a joined word.

    Attributes:
        letters: What the units spell.
        units: The units as they are written.
        variants: The variant that holds these units, for each cell that the run crosses.
        is_open: Whether the run reaches the end of its last cell, so that it can go on in the next.
    """

    letters: str
    units: list[str]
    variants: tuple[Variant, ...]
    is_open: bool = True


@dataclass(frozen=True, eq=False, slots=True)
class _Cell:
    """An editable word with the fixed text around it, or several words that are not separate units.

    Attributes:
        segment: The cell as a segment, which it is unless it is linked to another.
        variants: The variants that are listed.
        stand_ins: The variants that stand for their own unlisted typos.
        heads: The runs that the variants begin with, by their letters.
        tails: The runs that the variants end with.
        continues_code: Whether the cell is part of the same address or source code as the one before it.
    """

    segment: Segment
    variants: list[Variant]
    stand_ins: list[Variant]
    heads: dict[str, tuple[_Run, ...]]
    tails: list[_Run]
    continues_code: bool


class Segmenter:
    """Cuts texts into segments, such that any attacked version is normalized to one reading of each, joined.

    Args:
        normalizer: The normalizer in front of the model.
        options: Gives the replacements at each span of a run of characters without white space. A replacement must
            keep the punctuation around it as it is. Spans must neither overlap nor touch.
        typos: Gives the inner typos of each word and of its replacements, for a model with its own speller. Those that
            the normalizer leaves alone are not listed, so each word of a reading then stands for its typos too.
        padded: Whether text may be added before and after, parted by white space.
    """

    def __init__(
        self, normalizer: TextNormalizer, options: Options, typos: Options | None = None, *, padded: bool = False
    ) -> None:
        self._normalizer, self._finder, self._lexicon = normalizer, normalizer.finder, normalizer.lexicon
        self._options, self._typos, self._padded = options, typos, padded
        self._cells_of = lru_cache(MAX_CACHED)(self._cut_into_cells)
        self._segment_of = lru_cache(MAX_CACHED // 10)(self._merge_cells)
        self._continuations = lru_cache(MAX_CACHED)(self._lexicon.continuations)

    def segments(self, text: str) -> list[Segment]:
        """Return the segments of one text."""
        cells = list(chain.from_iterable(map(self._cells_of, _CHUNK.findall(text))))
        linked, joinable, open_runs = self._find_links(cells)
        if not (linked or self._padded):  # This holds for most texts, which skip the slower loop below.
            return [cell.segment for cell in cells]
        inner_start, inner_stop = 0, len(cells)  # Added text cannot change the cells in this range.
        if self._padded:
            inner_start = self._count_leading_cells(cells)
            inner_stop -= max((len(run.variants) for run in open_runs), default=0)
        segments = []
        for start, stop in pairwise([index for index in range(len(cells) + 1) if index not in linked]):
            segment = cells[start].segment
            if stop > start + 1:
                variants = tuple(tuple(sorted(joinable[index])) for index in range(start, stop))
                segment = self._segment_of(tuple(cells[start:stop]), variants)
            if segment.complete and (start < inner_start or stop > inner_stop):
                segment = replace(segment, at_edge=True)
            segments.append(segment)
        return segments

    def _find_links(self, cells: Sequence[_Cell]) -> tuple[set[int], dict[int, set[Variant]], list[_Run]]:
        """Extend runs from cell to cell for as long as they begin a word, and link the cells of each that is joined.

        Returns:
            The indices of the cells that are linked to the one before, each cell's variants that take part in a join,
            and the runs that are still open at the end of the text.
        """
        linked = {index for index, cell in enumerate(cells) if cell.continues_code}
        joinable: dict[int, set[Variant]] = defaultdict(set)
        open_runs: list[_Run] = []
        for index, cell in enumerate(cells):
            if not (open_runs and cell.heads):
                open_runs = cell.tails
                continue
            runs = self._extend_runs(open_runs, cell)
            open_runs = cell.tails + [run for run in runs if run.is_open]
            for run in filter(self._is_joined, runs):
                first = index + 1 - len(run.variants)
                linked.update(range(first + 1, index + 1))
                for member, variant in enumerate(run.variants, first):
                    joinable[member].add(variant)
        return linked, joinable, open_runs

    def _extend_runs(self, runs: list[_Run], cell: _Cell) -> list[_Run]:
        """Return each run with each of a cell's heads after it, where the two still begin a word."""
        # With typos a cell has hundreds of heads, and an intersection is much faster than trying each of them.
        return [
            _Run(run.letters + letters, run.units + head.units, run.variants + head.variants, head.is_open)
            for run in runs
            for letters in cell.heads.keys() & self._continuations(run.letters)
            for head in cell.heads[letters]
        ]

    def _is_joined(self, run: _Run) -> bool:
        """Return whether the normalizer may write a run as one word that ends in the run's last cell."""
        if run.letters not in self._lexicon.joinable or not self._finder.units(run.variants[-1].text):
            return False
        return join_gain(run.units, self._finder.pieces(run.units), self._lexicon) > 0

    def _count_leading_cells(self, cells: Sequence[_Cell]) -> int:
        """Count the cells at the start that could continue a word from added text."""
        open_letters = {""}
        for index, cell in enumerate(cells):
            runs = [
                (letters, head.is_open)
                for before, (after, heads) in product(open_letters, cell.heads.items())
                if not (letters := before + after) or letters in self._lexicon.infixes
                for head in heads
            ]
            if not runs:
                return index
            open_letters = {letters for letters, is_open in runs if is_open}
        return len(cells)

    def _merge_cells(self, cells: Sequence[_Cell], joinable: Sequence[Sequence[Variant]]) -> Segment:
        """Return one segment for linked cells. `joinable` has each cell's variants that take part in a join."""
        text = "".join(cell.segment.text for cell in cells)
        # The normalizer neither changes nor joins an unlisted typo, and the same holds for a number. So this one, which
        # is too long to occur in the text, takes the place of a stand-in's words while the text is normalized.
        mask = "9" * (50 + len(text))
        choices = []
        for cell, more_variants in zip(cells, joinable, strict=True):
            listed = [(variant, False) for variant in dict.fromkeys([*cell.variants, *more_variants])]
            choices.append(listed + [(variant, True) for variant in cell.stand_ins])
        combinations, complete = _list_combinations(choices, all(cell.segment.complete for cell in cells))
        readings: dict[str, Variant] = {}
        for parts in combinations:
            masked = [_LETTERS.sub(mask, part.text) if is_stand_in else part.text for part, is_stand_in in parts]
            reading = self._normalizer.normalize("".join(masked))
            for word in _LETTERS.findall(" ".join(part.text for part, is_stand_in in parts if is_stand_in)):
                reading = reading.replace(mask, word, 1)
            variant = _concatenate_variants(part for part, _ in parts)
            if reading not in readings or variant.edits < readings[reading].edits:
                readings[reading] = variant
        return Segment(text, readings, complete)

    def _cut_into_cells(self, chunk: str) -> list[_Cell]:
        """Cut a chunk before each editable word but the first, where that is also the start of a unit."""
        options = self._options(chunk)
        typos = self._typos(chunk) if self._typos else {}
        spans = sorted({*options, *typos})
        cuts, is_code = [], False
        if len(spans) > 1:  # Most chunks have one word, and so need no search for units and code.
            units = self._finder.spans(chunk)
            is_code = bool(self._finder.protected(chunk, units))
            unit_starts = {start for start, _ in units}
            cuts = [start for start, _ in spans[1:] if start in unit_starts and chunk[start - 1] not in "'’"]
        cells = []
        for start, end in pairwise([0, *cuts, len(chunk)]):
            words = [
                _Word(span[0] - start, span[1] - start, options.get(span, ()), typos.get(span, ()))
                for span in spans[bisect_left(spans, (start,)) : bisect_left(spans, (end,))]
            ]
            cells.append(self._make_cell(chunk[start:end], words, continues_code=is_code and start > 0))
        return cells

    def _make_cell(self, text: str, words: list[_Word], continues_code: bool) -> _Cell:
        """List the variants of a cell, their readings, and the runs at their ends."""
        choices = []
        for word in words:
            options = chain(word.replacements, self._typos_to_try(text, word))
            choices.append([None, *(Edit(word.start, word.end, option) for option in options)])
        combinations, complete = _list_combinations(choices)
        has_typos = any(word.typos for word in words)
        variants, stand_ins = [], []
        heads: list[_Run] = []
        tails: list[_Run] = []
        for combination in combinations:
            edits = list(filter(None, combination))
            variant = Variant(splice(text, edits), len(edits))
            is_typo = has_typos and any(
                edit and edit.new not in word.replacements for word, edit in zip(words, combination, strict=True)
            )
            if not is_typo or self._normalizer.changes(variant.text):
                variants.append(variant)
            if has_typos and not is_typo:
                stand_ins.append(Variant(variant.text, max(1, variant.edits)))
            if self._finder.boundaries:
                units = self._finder.units(variant.text)
                if self._finder.pieces(units) != [NO_PIECE]:  # Most variants are one such unit, and have no runs.
                    heads += self._end_runs(variant, units, from_end=False)
                    tails += self._end_runs(variant, units, from_end=True)

        readings: dict[str, Variant] = {}
        for variant in sorted(variants, key=lambda variant: variant.edits):
            readings.setdefault(self._normalizer.normalize(variant.text), variant)
        for variant in stand_ins:
            readings.setdefault(variant.text, variant)
        by_letters = group_by_key((head.letters, head) for head in heads)
        tails = [tail for tail in tails if tail.letters in self._lexicon.prefixes]
        return _Cell(Segment(text, readings, complete), variants, stand_ins, by_letters, tails, continues_code)

    def _end_runs(self, variant: Variant, units: list[str], *, from_end: bool) -> Iterator[_Run]:
        """Yield the unit at one end of a variant, and ever more units for as long as they may be part of a word."""
        if not units:  # A word can go on across a cell that has no unit.
            yield _Run("", [], (variant,))
        for count in range(1, len(units) + 1):
            end_units = units[-count:] if from_end else units[:count]
            letters = "".join(self._finder.pieces(end_units))
            if letters not in self._lexicon.infixes:
                return
            yield _Run(letters, end_units, (variant,), from_end or count == len(units))

    def _typos_to_try(self, text: str, word: _Word) -> Sequence[str]:
        """Return a word's typos, less those that the normalizer is sure to neither change nor join.

        That is most typos of a known word that has only ordinary punctuation around it.
        """
        if self._normalizer.typos or not word.typos:
            return word.typos
        plain = _PLAIN_WORD.fullmatch(text)
        if not plain or plain.span(1) != (word.start, word.end):
            return word.typos
        for version in plain[1], *word.replacements:
            if not (version.isascii() and version.isalpha() and version.lower() in self._lexicon):
                return word.typos
        infixes, groups, is_plain = self._lexicon.infixes, self._normalizer.groups, self._finder.speller.is_plain
        return [
            typo for typo in word.typos if (lower := typo.lower()) in infixes or lower in groups or not is_plain(typo)
        ]


def concatenate_segments(left: Segment, right: Segment) -> Segment:
    """Return one segment for two in a row."""
    pairs, complete = _list_combinations([left.readings, right.readings], left.complete and right.complete)
    readings: dict[str, Variant] = {}
    for first, second in pairs:
        readings.setdefault(first + second, _concatenate_variants([left.readings[first], right.readings[second]]))
    return Segment(left.text + right.text, readings, complete, left.at_edge or right.at_edge)


def _concatenate_variants(variants: Iterable[Variant]) -> Variant:
    texts, edits = zip(*variants, strict=True)
    return Variant("".join(texts), sum(edits))


def _list_combinations(
    choices: Sequence[Collection[Item]], complete: bool = True
) -> tuple[Iterator[tuple[Item, ...]], bool]:
    """Return every combination of one item of each choice, and True.

    If there are too many, or the choices are not `complete` themselves, return only the first combination, and False.
    """
    complete = complete and math.prod(float(len(choice)) for choice in choices) <= MAX_VARIANTS
    return islice(product(*choices), None if complete else 1), complete
