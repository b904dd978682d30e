"""Users' synonym files: JSON, pairs or groups in text, CSV or TSV, and counter-fitted vectors."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from robustemb._utils.files import inner_suffix, open_text
from robustemb._utils.progress import stage
from robustemb.embeddings import formats
from robustemb.embeddings.geometry import nearest, unit
from robustemb.errors import RobustembError
from robustemb.synonyms import layouts

MAX_FILE_SIZE = 200 << 20
MAX_GROUP = 1000
MAX_PAIRS = 20_000_000
MAX_VECTORS = 500_000


def from_vectors(path: Path, count: int, min_cosine: float, encoding: str) -> dict[str, list[str]]:
    """Return each word's `count` nearest neighbours, of those with at least this cosine."""
    embeddings = formats.read(path, encoding)
    if len(embeddings) > MAX_VECTORS:
        raise RobustembError(
            f"{path} has {len(embeddings):,} vectors, and a synonym source may have {MAX_VECTORS:,}. "
            "It should hold counter-fitted vectors, whose neighbours are synonyms, not the vectors to refine."
        )
    words, vectors, table = embeddings.words, unit(embeddings.vectors), {}
    with stage("Finding synonyms among the vectors"):
        _, rows = nearest(vectors, vectors, count + 1)
    for row, found in enumerate(rows):
        others = found[(found >= 0) & (found != row)][:count]
        table[words[row]] = [words[other] for other in others[vectors[others] @ vectors[row] >= min_cosine]]
    return table


def from_text(path: Path, encoding: str, *, antonyms: bool = False) -> Mapping[str, Iterable[str]]:
    """Return the table of a JSON or text file."""
    content = _content(path, encoding)
    if inner_suffix(path) == ".json" or content.lstrip().startswith(("{", "[")):
        try:
            return from_data(json.loads(content, parse_int=float), str(path))  # `int` refuses over 4,300 digits
        except (json.JSONDecodeError, RecursionError) as error:
            raise RobustembError(f"{path} is not valid JSON: {error}.") from error
    return _table(layouts.parse(content, path, antonyms=antonyms), str(path))


def from_data(data: object, place: str) -> Mapping[str, Iterable[str]]:
    """Return the table of a mapping from words to their replacements, or of a list of groups of synonyms."""
    if isinstance(data, Mapping):
        table = {word: others or [] for word, others in data.items()}
        table |= {word: layouts.split_words(others) for word, others in table.items() if isinstance(others, str)}
        if _is_words(list(table)) and all(map(_is_words, table.values())):
            return table
    elif isinstance(data, list) and all(map(_is_words, data)):
        return _table(layouts.as_rules(data), place)
    raise RobustembError(f'{place}: expected {{"word": ["synonym", ...], ...}} or [["word", "synonym", ...], ...].')


def read_words(path: Path, encoding: str) -> list[str]:
    """Return the words of a plain list, however they are separated."""
    return re.findall(r"[^\s,;]+", " ".join(map(" ".join, read_rows(path, encoding))))


def read_rows(path: Path, encoding: str) -> list[list[str]]:
    """Return the cells of each line of a list."""
    return layouts.split_rows(_content(path, encoding), path)


def _content(path: Path, encoding: str) -> str:
    with open_text(path, encoding) as stream:
        content = stream.read(MAX_FILE_SIZE + 1)
    if len(content) > MAX_FILE_SIZE:
        raise RobustembError(f"{path} is over {MAX_FILE_SIZE >> 20} MB, too large for a list of words.")
    return content


def _table(rules: layouts.Rules, place: str) -> dict[str, list[str]]:
    largest = max((len(words) for words, _ in rules), default=0)
    if largest > MAX_GROUP or sum(len(words) * len(others) for words, others in rules) > MAX_PAIRS:
        raise RobustembError(
            f"{place}: {len(rules):,} groups of up to {largest:,} words are too many (the limits are "
            f"{MAX_GROUP:,} words a group and {MAX_PAIRS:,} pairs). Put one group of synonyms on each line."
        )
    table: dict[str, list[str]] = {}
    for words, others in rules:
        for word in words:
            table.setdefault(word, []).extend(others)
    return table


def _is_words(items: object) -> bool:
    return isinstance(items, list | tuple | set) and all(isinstance(item, str) for item in items)
