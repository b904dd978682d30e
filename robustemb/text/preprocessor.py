"""How one model turns a string into words. It is saved with the model, so that its answers never change."""

import enum
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

from robustemb._utils.stored import Json
from robustemb.errors import RobustembError
from robustemb.text.joining import joined_words
from robustemb.text.lexicon import Lexicon
from robustemb.text.lookalikes import Skeletons
from robustemb.text.normalising import FORMS, composed
from robustemb.text.tokenizer import CONTEXTUAL, Text, body_of, tokenize

WHOLE = 10_000_000  # as `max_tokens`: no text is cut, and a longer one is refused


class Care(enum.Flag):
    """What a reading sees to, and a threat calls for."""

    NONE = 0
    WHOLE_TEXT = enum.auto()
    SPELLING = enum.auto()
    DISGUISES = enum.auto()


class Tokens(NamedTuple):
    premise: list[str]
    body: list[str]
    joined: list[str]  # the words that its runs of lone letters spell, which are read after it
    truncated: bool


@dataclass(frozen=True)
class Preprocessor:
    """A string is normalised, then cut into tokens, and then each token is taken for a word."""

    max_tokens: int
    form: str = "raw"
    lexicon: Lexicon | None = None

    @classmethod
    def for_words(cls, commonest_first: Iterable[str], corrects: bool = False) -> Self:
        """Return the preprocessor of a new word-level model, which reads the whole text and knows the shapes.

        Args:
            commonest_first: The words that the model knows. Entries that are not one token are passed over.
            corrects: Whether to read an unknown word as the nearest known one, as a certificate for typos needs.
        """
        words = [word for word in commonest_first if word in CONTEXTUAL or tokenize(composed(word)) == [word]]
        return cls(WHOLE, "composed", Lexicon(words, corrects=corrects, shapes=True, keys=True))

    @property
    def reads_whole_text(self) -> bool:
        """Whether no text is ever cut short."""
        return self.max_tokens >= WHOLE

    @property
    def corrects(self) -> bool:
        """Whether an unknown word is read as the nearest known one."""
        return self.lexicon is not None and self.lexicon.corrects

    @property
    def joins_letters(self) -> bool:
        """Whether runs of lone letters are also read as words, as in older models that have no normalizer."""
        return self.lexicon is not None and self.lexicon.skeletons is not None

    @property
    def care(self) -> Care:
        taken = {
            Care.WHOLE_TEXT: self.max_tokens >= WHOLE,
            Care.SPELLING: self.lexicon and self.lexicon.corrects,
            Care.DISGUISES: self.lexicon and self.lexicon.skeletons,
        }
        return Care(sum(care.value for care, is_taken in taken.items() if is_taken))

    def normalised(self, text: Text) -> Text:
        form = FORMS[self.form]
        return form(text) if isinstance(text, str) else (form(text[0]), form(text[1]))

    def tokens(self, normalised: Text) -> Tokens:
        """The tokens that are read. A premise gets at most half of the room."""
        premise = [] if isinstance(normalised, str) else tokenize(normalised[0], self.max_tokens + 1)
        body = tokenize(body_of(normalised), self.max_tokens + 1)
        kept = premise[: self.max_tokens // 2]
        room = self.max_tokens - len(kept)
        truncated = len(kept) < len(premise) or len(body) > room
        if truncated and self.max_tokens >= WHOLE:
            raise RobustembError(f"A text has over {WHOLE:,} tokens. This model cuts no text short, so split it.")
        joins = self.lexicon and self.lexicon.skeletons and not truncated
        joined = list(joined_words(body_of(normalised), self.lexicon.rank)) if self.lexicon and joins else []
        return Tokens(kept, body[:room], joined, truncated)

    def word(self, token: str) -> str:
        """What a lower-case token is taken for."""
        token = token if token.isascii() else FORMS[self.form](token).lower()
        return self.lexicon.read(token) if self.lexicon and token else token

    def stored(self) -> Json:
        return {"form": self.form, "lexicon": self.lexicon and asdict(self.lexicon)}

    @classmethod
    def restore(cls, max_tokens: int, form: str = "raw", lexicon: Json | None = None) -> Self:
        if form not in FORMS:
            raise ValueError(f"it has no form {form!r} of Unicode")
        if lexicon is None:
            return cls(max_tokens, form)
        skeletons = lexicon["skeletons"] and Skeletons(**lexicon["skeletons"])
        return cls(max_tokens, form, Lexicon(**lexicon | {"skeletons": skeletons}))
