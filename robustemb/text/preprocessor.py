"""How one model turns a string into words. It is saved with the model, so that its answers never change."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import msgspec

from robustemb._utils.versions import Json
from robustemb.errors import RobustembError
from robustemb.text.lexicon import ModelLexicon
from robustemb.text.strings import FORMS, composed
from robustemb.text.tokenizer import CONTEXTUAL, Text, body_of, tokenize

NO_TRUNCATION = 10_000_000  # With this as `max_tokens`, no text is cut, and a longer one is refused.


class Tokens(NamedTuple):
    """The tokens that a model reads.

    Attributes:
        premise: The tokens of a pair's first sentence.
        body: The tokens of a single text, or of a pair's second sentence.
        joined: The words that runs of lone letters spell. Only older models have these, and read them last.
        truncated: Whether some tokens were cut off.
    """

    premise: list[str]
    body: list[str]
    joined: list[str]
    truncated: bool


@dataclass(frozen=True)
class Preprocessor:
    """Normalizes a string's Unicode, cuts it into tokens, and maps each token to the word that the model reads.

    Attributes:
        max_tokens: The most tokens that are read.
        form: The name of a Unicode normalization in `FORMS`.
        lexicon: The known words, if the model reads other tokens as one of them or as a shape.
    """

    max_tokens: int
    form: str = "raw"
    lexicon: ModelLexicon | None = None

    @classmethod
    def for_words(cls, commonest_first: Iterable[str], corrects: bool = False) -> Self:
        """Return the preprocessor of a new word-level model, which reads the whole text and knows the shapes.

        Args:
            commonest_first: The words that the model knows. Entries that are not one token are passed over.
            corrects: Whether to read an unknown word as the nearest known one, as a certificate for typos needs.
        """
        words = [word for word in commonest_first if word in CONTEXTUAL or tokenize(composed(word)) == [word]]
        return cls(NO_TRUNCATION, "composed", ModelLexicon(words, corrects=corrects, shapes=True, keys=True))

    @property
    def reads_whole_text(self) -> bool:
        """Whether no text is ever cut short."""
        return self.max_tokens >= NO_TRUNCATION

    @property
    def corrects(self) -> bool:
        """Whether an unknown word is read as the nearest known one."""
        return self.lexicon is not None and self.lexicon.corrects

    @property
    def joins_letters(self) -> bool:
        """Whether runs of lone letters are also read as words, as in older models that have no normalizer."""
        return self.lexicon is not None and self.lexicon.skeletons is not None

    def normalize_unicode(self, text: Text) -> Text:
        """Return the text in the model's form of Unicode."""
        form = FORMS[self.form]
        if isinstance(text, str):
            return form(text)
        return form(text[0]), form(text[1])

    def tokens(self, text: Text) -> Tokens:
        """Return the tokens that are read. A premise gets at most half of `max_tokens`."""
        text = self.normalize_unicode(text)
        premise = [] if isinstance(text, str) else tokenize(text[0], self.max_tokens + 1)
        body = tokenize(body_of(text), self.max_tokens + 1)
        kept_premise = premise[: self.max_tokens // 2]
        body_limit = self.max_tokens - len(kept_premise)
        truncated = len(kept_premise) < len(premise) or len(body) > body_limit
        if truncated and self.reads_whole_text:
            raise RobustembError(
                f"A text has over {NO_TRUNCATION:,} tokens. This model cuts no text short, so split it."
            )
        joined = []
        if self.lexicon and self.joins_letters and not truncated:
            joined = self.lexicon.joined_words(body_of(text))
        return Tokens(kept_premise, body[:body_limit], joined, truncated)

    def word(self, token: str) -> str:
        """Return the word that the model reads for a lower-case token."""
        if not token.isascii():
            token = FORMS[self.form](token).lower()
        if self.lexicon and token:
            return self.lexicon.read(token)
        return token

    def stored(self) -> Json:
        """Return all but `max_tokens`, as JSON data."""
        return {"form": self.form, "lexicon": self.lexicon and asdict(self.lexicon)}

    @classmethod
    def restore(cls, max_tokens: int, form: str = "raw", lexicon: Json | None = None) -> Self:
        """Rebuild a preprocessor from the fields of `stored`."""
        if form not in FORMS:
            raise ValueError(f"it has no form {form!r} of Unicode")
        return cls(max_tokens, form, msgspec.convert(lexicon, ModelLexicon | None))
