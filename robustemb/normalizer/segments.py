"""Everything that a normalizer can make of a text under attack, in independent parts."""

from typing import NamedTuple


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
        complete: False if the span has too many variants to list, so that it may be read as anything.
        at_edge: Whether text added before or after can change how the span is read.
    """

    start: int
    end: int
    readings: dict[str, Variant]
    complete: bool = True
    at_edge: bool = False
