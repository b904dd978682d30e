"""What the threats can turn a text into, in the words that a model reads."""

from typing import NamedTuple


class PerturbationSet(NamedTuple):
    """Every attacked version of a text is read as one choice at each position.

    Attributes:
        premise: The words of a pair's first sentence, which is never attacked.
        positions: The words that can stand at each position, with the word as written first. None stands for no word
            at all, where an edit can change the number of words.
        spans: Where each position is in the text as it was written.
    """

    premise: list[str]
    positions: list[tuple[str | None, ...]]
    spans: list[tuple[int, int]]


class EditBudget(NamedTuple):
    """What an attacker may do beyond choosing among a position's words.

    Attributes:
        edits: How many words may be replaced by anything, inserted or deleted.
        words_per_edit: The most words that one such edit can add to, or take from, what the model reads.
        adds_text: Whether any text may be added before and after.
    """

    edits: int = 0
    words_per_edit: int = 1
    adds_text: bool = False
