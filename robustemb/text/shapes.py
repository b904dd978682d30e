"""Which words a model may learn from users' texts, and the shapes by which it reads the others.

Prices, codes, keys and account numbers seldom come twice, and a saved model must not give them away. A model reads
such a token as its *shape*, such as `<3 digits+>` for `150p`. Of an address, only the standard parts are learnt:
`jo@acme.com` is two unknown words around `@`, and `.com`.
"""

import re
from collections import Counter
from collections.abc import Iterable

from robustemb.text.strings import composed
from robustemb.text.tokenizer import Text, full_text, tokenize, without_addresses

MIN_TEXTS = 3  # A word is learnt only if it occurs in this many distinct texts.
KEY = "<key>"

_DIGITS = re.compile(r"\d+")
_GROUPED_NUMBER = re.compile(r"\d(?:[ ./-]?\d){5,}")  # This finds card and phone numbers.
_LENGTH_NAMES = ["1", "2", "3", "4", "5", "6-8", "6-8", "6-8", "9+"]  # A shape names its longest run of digits so.

# These lengths, in characters, tell which tokens may be secrets.
_MAX_WORD_LENGTH = 30
_MIN_KEY_LENGTH = 16
_MIN_PASSWORD_LENGTH = 6
_MIN_PIN_LENGTH = 4

SHAPES = [f"<{length} digits{suffix}>" for length in dict.fromkeys(_LENGTH_NAMES) for suffix in ("", "+")]
SHAPES.append(KEY)


def shape_of(token: str, keys: bool = True) -> str | None:
    """Return the shape of a key or of a token with digits, and None for any other. No text can hold a shape.

    Args:
        token: A lower-case token.
        keys: Whether keys have a shape of their own. In older models they do not.
    """
    longest_run = max(map(len, _DIGITS.findall(token)), default=0)
    if not longest_run:
        return None
    length = _LENGTH_NAMES[min(longest_run, len(_LENGTH_NAMES)) - 1]
    if longest_run == len(token):
        return f"<{length} digits>"
    if keys and len(token) >= _MIN_KEY_LENGTH:
        return KEY
    return f"<{length} digits+>"


def is_mostly_digits(token: str) -> bool:
    """Return whether more than half of a token's characters are digits."""
    return not token.isalpha() and 2 * sum(map(str.isdecimal, token)) > len(token)


def _may_be_secret(token: str) -> bool:
    """Return whether a token has the form of a key, a password, a PIN or an account number."""
    digits = sum(map(str.isdecimal, token))
    return (
        digits >= _MIN_PIN_LENGTH
        or (digits > 0 and len(token) >= _MIN_PASSWORD_LENGTH)
        or len(token) > _MAX_WORD_LENGTH
    )


def _distinguishes_texts(token: str) -> bool:
    """Return whether two texts count as distinct if they differ in this token."""
    if token.isalpha():
        return True
    is_mark = len(token) == 1 and token.isascii()
    return not (is_mark or token.isdecimal() or _may_be_secret(token))


def learnable_tokens(text: Text) -> list[str]:
    """Return a text's tokens, less the names in its addresses and the groups of digits in its long numbers."""
    return tokenize(_GROUPED_NUMBER.sub("0000", without_addresses(composed(full_text(text)))))


def learnable_words(texts: Iterable[Text]) -> Counter[str]:
    """Return the tokens that a saved model may hold, with how often each occurs in the distinct texts.

    Texts count as one if they differ only in capitals, punctuation, word order, addresses, numbers and keys.

    Args:
        texts: Strings, or pairs of strings.

    Example:
        >>> learnable_words(["my pin is 4821", "a pin, 4821", "the pin: 4821", "hunter"] * 5)
        Counter({'pin': 3})
    """
    occurrences: Counter[str] = Counter()
    text_counts: Counter[str] = Counter()
    seen = set()
    for tokens in map(learnable_tokens, texts):
        token_set = set(tokens)
        fingerprint = hash(frozenset(filter(_distinguishes_texts, token_set)))
        if fingerprint not in seen:
            seen.add(fingerprint)
            occurrences.update(tokens)
            text_counts.update(token_set)
    common = (word for word in occurrences if text_counts[word] >= MIN_TEXTS)
    return Counter({word: occurrences[word] for word in common if not _may_be_secret(word)})
