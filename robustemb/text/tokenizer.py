"""The one tokenizer that training, prediction and attack share."""

import re
import sys
from itertools import islice

import regex

# A word is a maximal run of letters and digits, with inner apostrophes (don't) but without a closing 's.
# Where a word ends depends only on what is around it, so swapping one for another never moves a boundary.
_WORD = r"\w+(?:'(?![sS](?![\w']))\w+)*"
TOKEN = regex.compile(rf"{_WORD}|(?<=\w)'[sS](?![\w'])|<br ?/?>|\S")
# `tokenize` first writes each curly apostrophe as a straight one. These two patterns take either kind.
WORD_AS_WRITTEN = regex.compile(r"\w+(?:['’](?![sS](?![\w'’]))\w+)*")
_TOKEN_AS_WRITTEN = regex.compile(rf"({WORD_AS_WRITTEN.pattern})|(?<=\w)['’][sS](?![\w'’])|<br ?/?>|\S")
_WHOLE_WORD = regex.compile(_WORD)
_DOT_OF_ADDRESS = re.compile(r"\.(?i:(?<=www\.)|com|net|org|io|co\.uk)")
_ADDRESS = regex.compile(
    r"(?i)(?<![\w.+-])(?:(?:[a-z]++://|www\.)[^\s<>]++|[\w.+-]++@[\w-]++(?:\.[\w-]++)++"
    r"|[\w-]++(?:\.[\w-]++){0,4}?\.(?:com|net|org|io|co\.uk)\b(?:/[^\s<>]*+)?)"
)
_ADDRESS_PART = re.compile(r"(?i)\W|\b(?:https?|www|com|net|org|io|co|uk|html?|php)\b")

_BREAK = "<br />"
_NOT_MARKS = bytes(code for code in range(256) if regex.match(r"[\w\s']", chr(code)))
# The fast path cannot read another tag, or a character that only Python takes for a space or a digit.
_NEEDS_REGEX = frozenset("<\x1c\x1d\x1e\x1f²³¹¼½¾")
_APOSTROPHE = re.compile(r"'(?:(?<!\w')|(?!\w)|s(?![\w']))")  # This finds those that are no part of a word.
_CHUNK_LENGTH = 2048  # A long text is tokenized this many characters at a time.
_GAP = re.compile(r"(?<!<br)[ \n]")

# An edit of one word can add or remove these tokens beside it. If Bob is deleted from Bob's, then 's is two tokens.
CONTEXTUAL = frozenset(["'s", "'", "s", "<", ">", "/", "br", "<br>", "<br >", "<br/>", "<br />"])

Text = str | tuple[str, str]  # A pair is a premise and a hypothesis.


def body_of(text: Text) -> str:
    """Return the part that may be attacked: all of a text, and the hypothesis of a pair."""
    return text if isinstance(text, str) else text[1]


def with_body(text: Text, body: str) -> Text:
    """Return the text with another body. A pair keeps its premise."""
    return body if isinstance(text, str) else (text[0], body)


def full_text(text: Text) -> str:
    """Return a text as one string. A space joins the two sentences of a pair."""
    return text if isinstance(text, str) else " ".join(text)


def tokenize(text: str, limit: int = sys.maxsize) -> list[str]:
    """Return the first `limit` words and punctuation marks, in lower case."""
    if len(text) <= _CHUNK_LENGTH:
        return _tokenize(text)[:limit]
    tokens: list[str] = []
    interned: dict[str, str] = {}  # In a very long text, equal tokens share one string, which saves memory.
    start = 0
    while start < len(text) and len(tokens) < limit:
        end = gap.start() if (gap := _GAP.search(text, start + _CHUNK_LENGTH)) else len(text)
        chunk_tokens = _tokenize(text[start:end])
        tokens += chunk_tokens if start < 16 * _CHUNK_LENGTH else map(interned.setdefault, chunk_tokens, chunk_tokens)
        start = end
    return tokens[:limit]


def _tokenize(text: str) -> list[str]:
    """Return what `TOKEN` finds. In Latin-1 it is several times as fast to put spaces around each mark."""
    text = text.replace("’", "'")
    spaced = text.replace("\t", " ").replace(_BREAK, "\t").lower()  # A tab now stands for a <br /> tag.
    encoded = spaced.encode("latin-1", "ignore")
    marks = set(encoded.translate(None, _NOT_MARKS).decode("latin-1"))
    if len(encoded) < len(spaced) or not marks.isdisjoint(_NEEDS_REGEX):
        return [token.lower() for token in TOKEN.findall(text)]
    if "'" in spaced:
        spaced = _APOSTROPHE.sub(lambda match: f" {match[0]} ", spaced)
    for mark in marks:
        spaced = spaced.replace(mark, f" {mark} ")
    first_line, *lines = spaced.split("\t")
    tokens = first_line.split()
    for line in lines:
        tokens += _BREAK, *line.split()
    return tokens


def is_word(token: str) -> bool:
    """Return whether this can stand in for a word, in any text, as exactly one token."""
    return token != "br" and (token.isalpha() or _WHOLE_WORD.fullmatch(token) is not None)


def spans(text: str) -> list[tuple[int, int]]:
    """Return where each token of `tokenize(text)` starts and ends."""
    return [match.span() for match in _TOKEN_AS_WRITTEN.finditer(text)]


def in_addresses(text: str, limit: int | None = None) -> set[int]:
    """Return which of the first `limit` tokens are part of a URL or an e-mail address, which an edit would break."""
    if not _may_hold_address(text):
        return set()
    inside = {offset for match in _ADDRESS.finditer(text) for offset in range(*match.span())}
    tokens = islice(_TOKEN_AS_WRITTEN.finditer(text), limit if inside else 0)
    return {position for position, token in enumerate(tokens) if token.start() in inside}


def editable_words(text: str) -> list[tuple[int, regex.Match[str]]]:
    """Return the words that a threat may edit, each with its position among the tokens."""
    address_positions = in_addresses(text)
    return [
        (position, token)
        for position, token in enumerate(_TOKEN_AS_WRITTEN.finditer(text))
        if token[1] and token[1].lower() != "br" and position not in address_positions  # Group 1 is a word.
    ]


def without_addresses(text: str) -> str:
    """Return the text with only the marks and the standard parts of each URL and e-mail address."""
    if not _may_hold_address(text):
        return text
    return _ADDRESS.sub(lambda address: " ".join(_ADDRESS_PART.findall(address[0])), text)


def _may_hold_address(text: str) -> bool:
    return "@" in text or "://" in text or _DOT_OF_ADDRESS.search(text) is not None
