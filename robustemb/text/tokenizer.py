"""The one tokenizer that training, prediction and attack share."""

import re
import sys
from itertools import islice

import regex

# A word is a maximal run of letters and digits, with inner apostrophes (don't) but without a closing 's.
# Where a word ends depends only on what is around it, so swapping one for another never moves a boundary.
_WORD = r"\w+(?:'(?![sS](?![\w']))\w+)*"
TOKEN = regex.compile(rf"{_WORD}|(?<=\w)'[sS](?![\w'])|<br ?/?>|\S")
_TOKEN_AS_WRITTEN = regex.compile(
    r"(\w+(?:['’](?![sS](?![\w'’]))\w+)*)|(?<=\w)['’][sS](?![\w'’])|<br ?/?>|\S"
)  # with either apostrophe
_WHOLE_WORD = regex.compile(_WORD)
_DOT_OF_ADDRESS = re.compile(r"\.(?i:(?<=www\.)|com|net|org|io|co\.uk)")
_ADDRESS = regex.compile(
    r"(?i)(?<![\w.+-])(?:(?:[a-z]++://|www\.)[^\s<>]++|[\w.+-]++@[\w-]++(?:\.[\w-]++)++"
    r"|[\w-]++(?:\.[\w-]++){0,4}?\.(?:com|net|org|io|co\.uk)\b(?:/[^\s<>]*+)?)"
)
_ADDRESS_PART = re.compile(r"(?i)\W|\b(?:https?|www|com|net|org|io|co|uk|html?|php)\b")

_BREAK = "<br />"
_NO_MARKS = bytes(code for code in range(256) if regex.match(r"[\w\s']", chr(code)))
_TRICKY = frozenset("<\x1c\x1d\x1e\x1f²³¹¼½¾")  # another tag, and what Python alone takes for spaces or digits
_APOSTROPHE = re.compile(r"'(?:(?<!\w')|(?!\w)|s(?![\w']))")  # that is no part of a word
_PART = 2048  # characters of a long text that are tokenized at a time
_GAP = re.compile(r"(?<!<br)[ \n]")

# Tokens that can come or go when a neighbour does: without its Bob, 's is two tokens.
CONTEXTUAL = frozenset(["'s", "'", "s", "<", ">", "/", "br", "<br>", "<br >", "<br/>", "<br />"])

Text = str | tuple[str, str]  # a text, or a premise and a hypothesis


def body_of(text: Text) -> str:
    """Return the part that may be attacked: all of a text, and the hypothesis of a pair."""
    return text if isinstance(text, str) else text[1]


def with_body(text: Text, body: str) -> Text:
    """Return the text with another body. A pair keeps its premise."""
    return body if isinstance(text, str) else (text[0], body)


def full_text(text: Text) -> str:
    """Return a text as one string. A space joins the two sentences of a pair."""
    return text if isinstance(text, str) else " ".join(text)


def tokenize(text: str, most: int = sys.maxsize) -> list[str]:
    """Return the first `most` words and punctuation marks, in lower case."""
    if len(text) <= _PART:
        return _tokenize(text)[:most]
    tokens: list[str] = []
    known: dict[str, str] = {}  # a token that comes again takes no more memory
    start = 0
    while start < len(text) and len(tokens) < most:
        end = gap.start() if (gap := _GAP.search(text, start + _PART)) else len(text)
        part = _tokenize(text[start:end])
        tokens += part if start < 16 * _PART else map(known.setdefault, part, part)
        start = end
    return tokens[:most]


def _tokenize(text: str) -> list[str]:
    """Return what `TOKEN` finds. In Latin-1 it is several times as fast to put spaces around each mark."""
    text = text.replace("’", "'")
    spaced = text.replace("\t", " ").replace(_BREAK, "\t").lower()  # a tab now stands for a break
    encoded = spaced.encode("latin-1", "ignore")
    marks = set(encoded.translate(None, _NO_MARKS).decode("latin-1"))
    if len(encoded) < len(spaced) or not marks.isdisjoint(_TRICKY):
        return [token.lower() for token in TOKEN.findall(text)]
    if "'" in spaced:
        spaced = _APOSTROPHE.sub(lambda found: f" {found[0]} ", spaced)
    for mark in marks:
        spaced = spaced.replace(mark, f" {mark} ")
    first, *others = spaced.split("\t")
    tokens = first.split()
    for other in others:
        tokens += _BREAK, *other.split()
    return tokens


def is_word(token: str) -> bool:
    """Return whether this can stand in for a word, in any text, as exactly one token."""
    return token != "br" and (token.isalpha() or _WHOLE_WORD.fullmatch(token) is not None)


def spans(text: str) -> list[tuple[int, int]]:
    """Return where each token of `tokenize(text)` starts and ends."""
    return [match.span() for match in _TOKEN_AS_WRITTEN.finditer(text)]


def in_addresses(text: str, most: int | None = None) -> set[int]:
    """Return which of the first `most` tokens are part of a URL or an e-mail address, which an edit would break."""
    if not _may_hold_address(text):
        return set()
    inside = {place for match in _ADDRESS.finditer(text) for place in range(*match.span())}
    tokens = islice(_TOKEN_AS_WRITTEN.finditer(text), most if inside else 0)
    return {n for n, token in enumerate(tokens) if token.start() in inside}


def editable_words(text: str) -> list[tuple[int, regex.Match[str]]]:
    """Return the words that a threat may edit, each with its position among the tokens."""
    fixed = in_addresses(text)
    tokens = enumerate(_TOKEN_AS_WRITTEN.finditer(text))
    return [(n, token) for n, token in tokens if token.lastindex and token[0].lower() != "br" and n not in fixed]


def without_addresses(text: str) -> str:
    """Return the text with only the marks and the standard parts of each URL and e-mail address."""
    if not _may_hold_address(text):
        return text
    return _ADDRESS.sub(lambda address: " ".join(_ADDRESS_PART.findall(address[0])), text)


def _may_hold_address(text: str) -> bool:
    return "@" in text or "://" in text or _DOT_OF_ADDRESS.search(text) is not None
