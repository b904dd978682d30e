"""Everything that a normalizer can make of a text under attack, in independent parts. Certificates rest on this."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice, pairwise, product
from typing import NamedTuple

import regex

from robustemb.normalizer.core import TextNormalizer
from robustemb.normalizer.disguises import MAX_CACHED, NO_PIECE, Span, gain_of, is_word
from robustemb.text import Edit, splice

Choices = Mapping[Span, Sequence[str]]

MAX_VARIANTS = 20_000

_CHUNK = re.compile(r"(?:[^\s<]+|<br />|<)+\s*|\s+")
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


class _Run(NamedTuple):
    """Units that may be part of a joined word, and the variant that each cell must take for it."""

    letters: str
    units: list[str]
    variants: tuple[Variant, ...]
    is_open: bool = True  # it reaches the end of its last cell


@dataclass(frozen=True, eq=False, slots=True)
class _Cell:
    """A word that can be edited, with the fixed text around it. It is a segment unless it is linked to another."""

    segment: Segment
    variants: list[Variant]
    misspelt: list[Variant]  # each stands for those of its typos that the normalizer leaves alone
    heads: dict[str, list[_Run]]  # by their letters
    tails: list[_Run]
    is_glued: bool  # to the cell before it, as part of an address or of code
    may_link: bool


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
        self,
        normalizer: TextNormalizer,
        options: Callable[[str], Choices],
        typos: Callable[[str], Choices] | None = None,
        *,
        padded: bool = False,
    ) -> None:
        self._normalizer, self._disguises, self._lexicon = normalizer, normalizer.finder, normalizer.lexicon
        self._options, self._typos, self._padded = options, typos, padded
        self._cached_cells = lru_cache(MAX_CACHED)(self._cells)
        self._continuations = lru_cache(MAX_CACHED)(self._lexicon.continuations)
        self._cached_together = lru_cache(MAX_CACHED // 10)(self._together)

    def segments(self, text: str) -> list[Segment]:
        """Return the segments of one text."""
        cells = list(chain.from_iterable(map(self._cached_cells, _CHUNK.findall(text))))
        if not self._padded and not any([cell.may_link for cell in cells]):  # noqa: C419 (a list is quicker)
            return [cell.segment for cell in cells]
        linked, joining, open_runs = self._links(cells)
        leading, trailing = 0, 0
        if self._padded:
            leading, trailing = self._leading(cells), max((len(run.variants) for run in open_runs), default=0)
        segments = []
        for first, stop in pairwise([n for n in range(len(cells) + 1) if n not in linked]):
            segment = cells[first].segment
            if stop > first + 1:
                joined = (tuple(sorted(set(joining.get(n, ())))) for n in range(first, stop))
                segment = self._cached_together(*zip(cells[first:stop], joined, strict=True))
            if segment.complete and (first < leading or stop > len(cells) - trailing):
                segment = replace(segment, at_edge=True)
            segments.append(segment)
        return segments

    def _links(self, cells: Sequence[_Cell]) -> tuple[set[int], dict[int, list[Variant]], list[_Run]]:
        """Find the cells that depend on the one before, the variants that can be joined, and the runs left open."""
        linked = {place for place, cell in enumerate(cells) if cell.is_glued}
        joining: dict[int, list[Variant]] = {}
        runs: list[_Run] = []
        lexicon = self._lexicon
        for place, cell in enumerate(cells):
            earlier, runs = runs, cell.tails
            if not (earlier and cell.heads):
                continue
            starts, runs = set(cell.heads), list(runs)
            pairs = [(run, start) for run in earlier for start in starts & self._continuations(run.letters)]
            for run, head in [(run, head) for run, start in pairs for head in cell.heads[start]]:
                longer = _Run(run.letters + head.letters, run.units + head.units, run.variants + head.variants)
                if head.is_open:
                    runs.append(longer)
                if longer.letters not in lexicon.joinable:
                    continue
                if head.units and gain_of(longer.units, self._disguises.pieces(longer.units), lexicon) > 0:
                    first = place + 1 - len(longer.variants)
                    linked.update(range(first + 1, place + 1))
                    for n, variant in enumerate(longer.variants, first):
                        joining.setdefault(n, []).append(variant)
        return linked, joining, runs

    def _leading(self, cells: Sequence[_Cell]) -> int:
        """Count the cells at the start that could continue a word from added text."""
        runs, infixes = {""}, self._lexicon.infixes
        for place, cell in enumerate(cells):
            longer = [(run + head.letters, head.is_open) for run in runs for head in chain(*cell.heads.values())]
            longer = [(letters, is_open) for letters, is_open in longer if not letters or letters in infixes]
            if not longer:
                return place
            runs = {letters for letters, is_open in longer if is_open}
        return len(cells)

    def _together(self, *cells: tuple[_Cell, tuple[Variant, ...]]) -> Segment:
        """Return one segment for linked cells, each of which comes with the variants that can be joined."""
        text = "".join(cell.segment.text for cell, _ in cells)
        number = "9" * (50 + len(text))  # it is too long to be in the text, and is read as a typo that is left alone
        choices = []
        for cell, joining in cells:
            variants = dict.fromkeys([*cell.variants, *joining])
            choices.append([(variant, False) for variant in variants] + [(each, True) for each in cell.misspelt])
        complete = all(cell.segment.complete for cell, _ in cells) and _are_few(choices)
        readings: dict[str, Variant] = {}
        for chosen in islice(product(*choices), None if complete else 1):
            written = [_LETTERS.sub(number, variant.text) if hidden else variant.text for variant, hidden in chosen]
            reading = self._normalizer.normalize("".join(written))
            for word in _LETTERS.findall(" ".join(variant.text for variant, hidden in chosen if hidden)):
                reading = reading.replace(number, word, 1)
            texts, edits = zip(*(variant for variant, _ in chosen), strict=True)
            if reading not in readings or sum(edits) < readings[reading].edits:
                readings[reading] = Variant("".join(texts), sum(edits))
        return Segment(text, readings, complete)

    def _cells(self, chunk: str) -> list[_Cell]:
        """Cut a chunk before each word that can be edited, where that is also the start of a unit."""
        options, typos = self._options(chunk), self._typos(chunk) if self._typos else {}
        if len(spans := sorted({*options, *typos})) < 2:
            return [self._cell(chunk, options, typos, is_glued=False)]
        units = self._disguises.spans(chunk)
        starts = {start for start, _ in units}
        cuts, reached = [0], 0
        for start, end in spans:
            if 0 < reached < start and start in starts and chunk[start - 1] not in "'’":
                cuts.append(start)
            reached = max(reached, end)
        is_code = bool(self._disguises.protected(chunk, units))
        cells, remaining = [], spans[::-1]
        for start, end in pairwise([*cuts, len(chunk)]):
            own = []
            while remaining and remaining[-1][0] < end:
                own.append(remaining.pop())
            moved = [{(a - start, b - start): each.get((a, b), ()) for a, b in own} for each in (options, typos)]
            cells.append(self._cell(chunk[start:end], *moved, is_glued=is_code and start > 0))
        return cells

    def _cell(self, text: str, options: Choices, typos: Choices, *, is_glued: bool) -> _Cell:
        slots: list[list[Edit | None]] = []  # the edits of each word, of which one at most is made
        reached = 0
        for start, end in sorted({*options, *typos}):
            if start >= reached:
                slots.append([None])
            reached = max(reached, end)
            words = [*options.get((start, end), ()), *self._telling(text, (start, end), options, typos)]
            slots[-1] += [Edit(start, end, word) for word in words]
        complete, has_typos = _are_few(slots), any(typos.values())
        listed, misspelt = [], []
        heads: list[_Run] = []
        tails: list[_Run] = []
        for chosen in islice(product(*slots), None if complete else 1):
            edits = [edit for edit in chosen if edit]
            variant = Variant(splice(text, edits), len(edits))
            is_typo = has_typos and any(new not in options.get((start, end), ()) for start, end, new in edits)
            if not is_typo or self._normalizer.changes(variant.text):
                listed.append(variant)
            if has_typos and not is_typo:
                misspelt.append(Variant(variant.text, max(1, variant.edits)))
            units = self._disguises.units(variant.text) if self._disguises.boundaries else [""]
            if self._disguises.pieces(units) != [NO_PIECE]:
                heads += self._runs(variant, units, from_end=False)
                tails += self._runs(variant, units, from_end=True)
        readings: dict[str, Variant] = {}
        for variant in sorted(listed, key=lambda variant: variant.edits):
            readings.setdefault(self._normalizer.normalize(variant.text), variant)
        for variant in misspelt:
            readings.setdefault(variant.text, variant)
        tails = [run for run in tails if run.letters in self._lexicon.prefixes]
        pieces = self._disguises.pieces([unit for run in heads + tails for unit in run.units])
        may_link = is_glued or not all(is_word(piece, self._lexicon) for piece in pieces)
        by_letters: dict[str, list[_Run]] = {}
        for head in heads:
            by_letters.setdefault(head.letters, []).append(head)
        return _Cell(Segment(text, readings, complete), listed, misspelt, by_letters, tails, is_glued, may_link)

    def _runs(self, variant: Variant, units: list[str], *, from_end: bool) -> Iterator[_Run]:
        """Yield the units at one end of a variant, and ever more of them while they may be part of a word."""
        if not units:
            yield _Run("", [], (variant,))
        for count in range(1, len(units) + 1):
            part = units[-count:] if from_end else units[:count]
            if (letters := "".join(self._disguises.pieces(part))) not in self._lexicon.infixes:
                return
            yield _Run(letters, part, (variant,), from_end or count == len(units))

    def _telling(self, text: str, span: Span, options: Choices, every_typo: Choices) -> Sequence[str]:
        """Leave out typos that are sure to be neither changed nor joined, as most of those of known words are."""
        if not (typos := every_typo.get(span, ())):
            return ()
        plain, words = _PLAIN_WORD.fullmatch(text), [text[span[0] : span[1]], *options.get(span, ())]
        are_known = all(word.isascii() and word.isalpha() and word.lower() in self._lexicon for word in words)
        if self._normalizer.typos or not plain or plain.span(1) != span or not are_known:
            return typos
        infixes, groups, is_plain = self._lexicon.infixes, self._normalizer.groups, self._disguises.speller.is_plain
        pairs = zip(typos, map(str.lower, typos), strict=True)
        return [typo for typo, low in pairs if low in infixes or low in groups or not is_plain(typo)]


def _are_few(choices: Sequence[Sequence[object]]) -> bool:
    return math.prod(float(len(each)) for each in choices) <= MAX_VARIANTS
