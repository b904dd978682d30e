"""A text as an attacker meets it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from robustemb.text import Preprocessor, Text, body_of, is_word, spans
from robustemb.text.preprocessor import Tokens
from robustemb.text.tokenizer import in_addresses


class Word(NamedTuple):
    position: int  # among the tokens
    start: int
    end: int
    written: str
    lower: str

    def slot(self, options: Sequence[str]) -> "Slot":
        return Slot(self.start, self.end, options, self.position)


class Slot(NamedTuple):
    """A span that an attacker may change, and the strings that may go there. Each counts as one edit."""

    start: int
    end: int
    options: Sequence[str]
    position: int | None = None  # of the token that they replace; None where they are inserted


class TriggerWords(NamedTuple):
    """Words and texts that pull a model away from a text's class, the strongest first."""

    words: Sequence[str] = ()
    texts: Sequence[str] = ()


@dataclass(frozen=True)
class AttackedText:
    """Edits are made to the text as the model has normalised it, which is what a certificate speaks of."""

    original: Text
    preprocessor: Preprocessor
    sees: Callable[[str], Hashable] | None = None  # equal for words that the model cannot tell apart, if that is known
    trigger_words: TriggerWords = field(default_factory=TriggerWords)

    @cached_property
    def text(self) -> Text:
        return self.preprocessor.normalised(self.original)

    @property
    def body(self) -> str:
        return body_of(self.text)

    @cached_property
    def tokens(self) -> Tokens:
        return self.preprocessor.tokens(self.text)

    @cached_property
    def words(self) -> list[Word]:
        """Those that are read and may be edited: not punctuation, and no part of a URL or an e-mail address."""
        body, fixed = self.body, in_addresses(self.body)
        return [
            Word(n, start, end, body[start:end], lower)
            for n, ((start, end), lower) in enumerate(zip(spans(body), self.tokens.body, strict=False))
            if is_word(lower) and n not in fixed
        ]
