"""What a file holds, told from its first bytes. Every reader asks here, so that none blames the wrong cause."""

import re
from collections.abc import Callable
from typing import NamedTuple

from robustemb.errors import RobustembError

HEAD_BYTES = 4096
NUMBER = rb"[-+]?(?:(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"


class Kind(NamedTuple):
    name: str
    fits: Callable[[bytes], object]
    advice: str = ""  # for a kind that no reader takes; the others get the advice of the reader that refuses them

    def refusal(self, place: object, advice: str = "") -> RobustembError:
        return RobustembError(f"{place} is {self.name}. {self.advice or advice}")


def sniff(head: bytes) -> Kind:
    return next(kind for kind in _KINDS if kind.fits(head))


def refuse_stand_in(place: object, head: bytes) -> None:
    """Refuse what a failed download leaves in the place of any file."""
    if (kind := sniff(head)) in (WEB_PAGE, LFS_POINTER):
        raise kind.refusal(place)


def _starts(pattern: bytes) -> Callable[[bytes], object]:
    return re.compile(pattern, re.DOTALL).match


def _has_row(head: bytes, numbers: int, lines: int) -> bool:
    """Whether one of the first lines has a word and then that many numbers."""
    row = re.compile(rb"\S(?:[ \t]+%b){%d}(?:\s|$)" % (NUMBER, numbers), re.IGNORECASE)
    return any(map(row.search, list(filter(bytes.strip, head.split(b"\n")))[:lines]))


def _is_word2vec_binary(head: bytes) -> bool:
    """Text has the same header, but the numbers of its first row are spelled out."""
    if not (header := re.match(rb"\d+ (\d{1,29}) ?\n", head)):
        return False
    rows = head[header.end() :]
    return b"\0" in rows or not (rows.isascii() or _has_row(rows, min(int(header[1]), 3), lines=2))


def _is_binary(head: bytes) -> bool:
    """Text may have a stray control character; compressed or random bytes have one in twelve."""
    return len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head)) > 1 + len(head) / 50


WEB_PAGE = Kind(
    "a web page (HTML), probably a server's error message",
    _starts(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|\?xml)"),
    "Download it again.",
)
LFS_POINTER = Kind(
    "a Git LFS pointer, which only stands for the real file",
    _starts(rb"version https://git-lfs\.github\.com/spec/"),
    "Run `git lfs pull`, or download the file itself.",
)
WORKBOOK = Kind(
    "a workbook or another Office document",
    _starts(rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0"),
)
GZIP_OR_ZIP = Kind(
    "compressed",
    _starts(rb"\x1f\x8b|PK\x03\x04"),
    "Unpack it, or end its name in .gz or .zip, whichever it is.",
)
ARCHIVE = Kind(
    "compressed or an archive (bzip2, xz, Zstandard, LZ4, 7z, RAR or tar)",
    _starts(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ][0 ]"),
    "Unpack it first; only .gz and .zip are read as they are.",
)
PARQUET = Kind("a Parquet table", _starts(rb"PAR1[\x00-\x1f]"))
HDF5 = Kind("an HDF5 file", _starts(rb"\x89HDF"))
PICKLE = Kind("a pickle, and opening one can run code", _starts(rb"\x80[\x02-\x05]"))
# Before 2017 fastText wrote no magic number. Its settings came first: the 7th is the loss, and the 8th the model.
FASTTEXT = Kind("a fastText model", _starts(rb"\xba\x16\x4f\x2f|(..\0\0){6}[\x01-\x04]\0{3}[\x01-\x03]\0{3}"))
WORD2VEC_BINARY = Kind("a binary file of word vectors", _is_word2vec_binary)
WIDE_TEXT = Kind("UTF-16 or UTF-32 text", _starts(rb"\xff\xfe|(\0\0)?\xfe\xff|\0?([\t-~]\0){6}"))
BINARY = Kind("a binary file", _is_binary)
VECTOR_TEXT = Kind("text with rows of numbers", lambda head: _has_row(head, 3, lines=4))
TEXT = Kind("text", lambda head: True)

TEXTS = (WIDE_TEXT, VECTOR_TEXT, TEXT)

_KINDS = (
    *(WEB_PAGE, LFS_POINTER, WORKBOOK, GZIP_OR_ZIP, ARCHIVE, PARQUET, HDF5, PICKLE, FASTTEXT, WORD2VEC_BINARY),
    Kind("a PDF document", _starts(rb"%PDF-")),
    Kind("an Arrow or Feather table", _starts(rb"ARROW1\0|\xff\xff\xff\xff")),
    Kind("a NumPy array", _starts(rb"\x93NUMPY")),
    Kind("an SQLite database", _starts(rb"SQLite format 3\0")),
    *(WIDE_TEXT, BINARY, VECTOR_TEXT, TEXT),
)
