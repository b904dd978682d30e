"""Detects a file's type from its first bytes. Every reader asks here, so that its errors name the true cause."""

import re
from contextlib import suppress

from robustemb.errors import RobustembError

HEAD_BYTES = 4096
NUMBER = rb"[-+]?(?:(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"

# A file type is the phrase by which an error names it.
TEXT = "text"
VECTOR_TEXT = "text with rows of numbers"
WIDE_TEXT = "not UTF-8 text, but UTF-16 or UTF-32"
WORD2VEC_BINARY = "a binary file of word vectors"
WEB_PAGE = "a web page (HTML), probably a server's error message"
LFS_POINTER = "a Git LFS pointer, which only stands for the real file"
WORKBOOK = "a workbook or another Office document"
ZIP = "a zip archive"
PARQUET = "a Parquet table"
HDF5 = "an HDF5 file"
PICKLE = "a pickle, and opening one can run code"
FASTTEXT = "a fastText model"

# These are the types that a reader takes or treats specially, and two that puremagic does not know.
_SIGNATURES = {
    WEB_PAGE: rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|\?xml)",
    LFS_POINTER: rb"version https://git-lfs\.github\.com/spec/",
    WORKBOOK: rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0",
    ZIP: rb"PK(\x03\x04|\x05\x06)",
    PARQUET: rb"PAR1[\x00-\x1f]",
    HDF5: rb"\x89HDF",
    PICKLE: rb"\x80[\x02-\x05]",
    # Before 2017 fastText wrote no magic number. Its settings came first: the 7th is the loss, and the 8th the model.
    FASTTEXT: rb"\xba\x16\x4f\x2f|(..\0\0){6}[\x01-\x04]\0{3}[\x01-\x03]\0{3}",
    "an Arrow or Feather table": rb"ARROW1\0|\xff\xff\xff\xff",
    "a NumPy array": rb"\x93NUMPY",
    WIDE_TEXT: rb"\xff\xfe|(\0\0)?\xfe\xff|\0?([\t-~]\0){6}",
}
ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with `encoding=` (such as latin-1, cp1252 or utf-16)."
_ADVICE = {
    WIDE_TEXT: ENCODING_ADVICE,
    WEB_PAGE: "Download it again.",
    LFS_POINTER: "Run `git lfs pull`, or download the file itself.",
    ZIP: "Unpack it, or end its name in .zip.",
}


def detect(head: bytes) -> str:
    """Return the type of the file that starts with these bytes."""
    for file_type, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return file_type
    # word2vec's text has the same header as its binary form, but spells out the numbers.
    if header := re.match(rb"\d+ (\d{1,29}) ?\n", head):
        rows = head[header.end() :]
        if b"\0" in rows or not (rows.isascii() or _has_numbers(rows, min(int(header[1]), 3), lines=2)):
            return WORD2VEC_BINARY
    # Text may have a stray control character. Compressed or random bytes have one in twelve.
    if len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head)) > 1 + len(head) / 50 or head.startswith(b"%PDF-"):
        return _describe_binary(head)
    if _has_numbers(head, 3, lines=4):
        return VECTOR_TEXT
    return TEXT


def wrong_type(place: object, file_type: str, advice: str = "") -> RobustembError:
    """Return the error for a file that a reader cannot take. `advice` says what the reader does take."""
    if re.search("Archive|Compressed", file_type):  # puremagic names tar, 7z and RAR like this.
        advice = "Unpack it first."
    return RobustembError(f"{place} is {file_type}. {_ADVICE.get(file_type, advice)}")


def _describe_binary(head: bytes) -> str:
    import puremagic

    with suppress(puremagic.PureError, IndexError):
        return f"a binary file ({puremagic.magic_string(head)[0].name})"
    return "a binary file"


def _has_numbers(head: bytes, count: int, lines: int) -> bool:
    """Return whether any of the first `lines` lines that are not blank has a word and then `count` numbers."""
    row = re.compile(rb"\S(?:[ \t]+%b){%d}(?:\s|$)" % (NUMBER, count), re.IGNORECASE)
    first_lines = list(filter(bytes.strip, head.split(b"\n")))[:lines]
    return any(map(row.search, first_lines))
