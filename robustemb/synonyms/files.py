"""Users' synonym files: JSON, pairs or groups in text, CSV or TSV, and counter-fitted vectors."""

import csv
import json
import re
from collections.abc import Iterable, Mapping
from itertools import chain, compress, repeat
from pathlib import Path

from robustemb._utils.files import inner_suffix, open_text, parse_list
from robustemb._utils.progress import progress_stage
from robustemb.embeddings import formats
from robustemb.embeddings.geometry import nearest, unit
from robustemb.errors import RobustembError, preview

MAX_FILE_SIZE = 200 << 20
MAX_GROUP = 1000
MAX_PAIRS = 20_000_000
MAX_VECTORS = 500_000

Words = list[str]
Rules = list[tuple[Words, Words]]  # In a rule, any word on the left may become any on the right.

_SEPARATORS = "\t;,|"
_HEADING = re.compile(r"(?i)(word|term|lemma|syn(onym)?|antonym|opposite|replacement|source|target)s?[ _]?(\d*|[ab])")
_ANTONYMS = re.compile(r"(?i)antonym|opposite")
_SCORE = re.compile(r"[-+]?\d*[.,]\d+")
_LIST_STARTS = ("['", '["', "{'")
# A rule is `telly, tv => television` or `good: fine, nice`.
_RULE = re.compile(r'(?:(?P<words>.+?)(?:=>|->|→)|(?P<word>[^\t;,|:"]+):)(?P<others>.*)')
# A sign stands between synonyms, as in `big - large` or `big <-> large`.
_SIGN = re.compile(r"(?<=\S) +[-=/~\u2013\u2014]{1,2} +| *(<[-=]+>|↔) *")
_BULLET = re.compile(r"^\s*([-*•]|\d+[.)]) +")
_WORD_CLASS = re.compile(r"(?i)\(?(n|v|a|s|r|j|noun|verb|adj(ective)?|adv(erb)?|nn[sp]?|vb[dgnpz]?|jj[rs]?|rb)\.?\)?")
_RELATION = re.compile(r"(?i)(syn|ant|hyper|hypo)(o?nymy?s?)?")
_NOT_A_SYNONYM = re.compile(r"(?i)\((antonym|generic term|related term|oberbegriff|gegenteil)\)")


def from_vectors(path: Path, count: int, min_cosine: float, encoding: str) -> dict[str, list[str]]:
    """Return each word's `count` nearest neighbours, of those with at least this cosine."""
    embeddings = formats.read(path, encoding)
    if len(embeddings) > MAX_VECTORS:
        raise RobustembError(
            f"{path} has {len(embeddings):,} vectors, and a synonym source may have {MAX_VECTORS:,}. "
            "It should hold counter-fitted vectors, whose neighbours are synonyms, not the vectors to refine."
        )
    words = embeddings.words
    vectors = unit(embeddings.vectors)
    with progress_stage("Finding synonyms among the vectors"):
        _, neighbors = nearest(vectors, vectors, count + 1)
    table = {}
    for row, candidates in enumerate(neighbors):
        candidates = candidates[(candidates >= 0) & (candidates != row)][:count]
        is_close = vectors[candidates] @ vectors[row] >= min_cosine
        table[words[row]] = [words[neighbor] for neighbor in candidates[is_close]]
    return table


def from_text(path: Path, encoding: str, *, antonyms: bool = False) -> Mapping[str, Iterable[str]]:
    """Return the table of a JSON or text file."""
    content = _read_content(path, encoding)
    if inner_suffix(path) == ".json" or content.lstrip().startswith(("{", "[")):
        try:
            return from_data(json.loads(content, parse_int=float), str(path))  # `int` refuses over 4,300 digits.
        except (json.JSONDecodeError, RecursionError) as error:
            raise RobustembError(f"{path} is not valid JSON: {error}.") from error
    return _build_table(_parse_rules(content, path, antonyms=antonyms), str(path))


def from_data(data: object, place: str) -> Mapping[str, Iterable[str]]:
    """Return the table of a mapping from words to their replacements, or of a list of groups of synonyms."""
    if isinstance(data, Mapping):
        table = {word: synonyms or [] for word, synonyms in data.items()}
        table |= {word: _split_words(synonyms) for word, synonyms in table.items() if isinstance(synonyms, str)}
        if _is_words(list(table)) and all(map(_is_words, table.values())):
            return table
    elif isinstance(data, list) and all(map(_is_words, data)):
        return _build_table(_as_rules(data), place)
    raise RobustembError(f'{place}: expected {{"word": ["synonym", ...], ...}} or [["word", "synonym", ...], ...].')


def read_words(path: Path, encoding: str) -> list[str]:
    """Return the words of a plain list, however they are separated."""
    return re.findall(r"[^\s,;]+", " ".join(map(" ".join, read_rows(path, encoding))))


def read_rows(path: Path, encoding: str) -> list[list[str]]:
    """Return the cells of each line of a list."""
    return _split_rows(_split_lines(_read_content(path, encoding)), path)


def _read_content(path: Path, encoding: str) -> str:
    with open_text(path, encoding) as stream:
        content = stream.read(MAX_FILE_SIZE + 1)
    if len(content) > MAX_FILE_SIZE:
        raise RobustembError(f"{path} is over {MAX_FILE_SIZE >> 20} MB, too large for a list of words.")
    return content


def _build_table(rules: Rules, place: str) -> dict[str, list[str]]:
    """Return the replacements of each word, unless the rules give too many pairs."""
    largest = max((len(words) for words, _ in rules), default=0)
    if largest > MAX_GROUP or sum(len(words) * len(synonyms) for words, synonyms in rules) > MAX_PAIRS:
        raise RobustembError(
            f"{place}: {len(rules):,} groups of up to {largest:,} words are too many (the limits are "
            f"{MAX_GROUP:,} words a group and {MAX_PAIRS:,} pairs). Put one group of synonyms on each line."
        )
    table: dict[str, list[str]] = {}
    for words, synonyms in rules:
        for word in words:
            table.setdefault(word, []).extend(synonyms)
    return table


def _is_words(items: object) -> bool:
    return isinstance(items, list | tuple | set) and all(isinstance(item, str) for item in items)


def _parse_rules(content: str, path: Path, *, antonyms: bool) -> Rules:
    """Return a file's rules. With `antonyms`, a table that lists both gives its antonyms."""
    lines = list(map(_replace_signs, _split_lines(content)))
    if re.match(r".*\n[^|\n]+\|\d+\n(\(.*?\)|-)?\|", "\n".join(lines[:3])):
        return _parse_mythes(lines[1:])
    # Solr and Elasticsearch mix rules with groups, and use only commas. Elsewhere a rare arrow is part of a word.
    is_solr = any("=>" in line and not re.search(r"[;|]", line) for line in lines)
    matches = list(filter(None, map(_RULE.match, lines)))
    if is_solr or 3 * len(matches) > len(lines):
        groups = _as_rules(_split_words(line) for line in lines if not _RULE.match(line))
        return groups + [
            (_split_words(rule["words"] or rule["word"]), _split_words(rule["others"])) for rule in matches
        ]
    rows = _select_columns(_split_rows(lines, path), path, antonyms=antonyms)
    rows = _drop_tags(rows, path)
    if any(cell.startswith(_LIST_STARTS) for row in rows for cell in row[1:]):
        return [(row[:1], _split_words(*row[1:])) for row in rows]
    return _as_rules(_split_words(*row) for row in rows)


def _as_rules(groups: Iterable[Words]) -> Rules:
    """Return the rules by which each word of a group may replace any other."""
    return [(group, group) for group in groups]


def _split_rows(lines: list[str], path: Path) -> list[Words]:
    """Return the cells of each line, split by the separator that most lines have, or else by spaces."""
    counts = {mark: sum(mark in line for line in lines[:1000]) for mark in _SEPARATORS}
    separator = max(counts, key=counts.__getitem__)
    if 2 * counts[separator] < len(lines[:1000]):
        return [line.split() for line in lines]
    try:
        # Each line is parsed alone, so that a stray quote cannot swallow the rest of the file.
        cells = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    except csv.Error as error:
        raise RobustembError(f"{path}: {error}. Put one group of synonyms on each line.") from error
    return [[cell.strip() for cell in row] for row in cells if any(map(str.strip, row))]


def _split_lines(content: str) -> list[str]:
    """Return the lines that are neither blank nor comments, without their bullets."""
    lines = (line.removeprefix("\ufeff") for line in re.split(r"[\r\n]+", content))
    return [_BULLET.sub("", line) for line in lines if line.strip() and not line.startswith(("#", "sep="))]


def _replace_signs(line: str) -> str:
    """Return `big - large` or `big <-> large` with a comma. After another separator, a dash is part of a phrase."""
    if _SIGN.search(re.split(r"[\t;,|:]", line, maxsplit=1)[0]):
        return _SIGN.sub(", ", line)
    return line


def _split_words(*cells: str) -> Words:
    """Return the words of cells, which may be lists: `great, fine`, or `['great', 'fine']` as pandas writes one."""
    words: Words = []
    for cell in map(str.strip, cells):
        if (items := parse_list(cell)) is not None:
            cell = "|".join(map(str, items))
        words += map(str.strip, re.split(r"[\t;|]|,(?!\d)", cell))
    return [word for word in words if word and not _SCORE.fullmatch(word)]


def _parse_mythes(lines: Words) -> Rules:
    """Parse LibreOffice's MyThes: `word|2`, and then a line for each sense, which starts with its word class."""
    entries: Rules = []
    for line in lines:
        first, *cells = line.strip().split("|")
        if len(cells) == 1 and cells[0].isdecimal() and not first.startswith("("):
            entries.append(([first], []))
        elif entries:
            kept = (cell for cell in cells if not _NOT_A_SYNONYM.search(cell))
            entries[-1][1].extend(re.sub(r"\s*\([^()]*\)", "", cell) for cell in kept)
    return entries


def _select_columns(rows: list[Words], path: Path, *, antonyms: bool) -> list[Words]:
    """Return the rows below a header, in the columns that it names as words. Without a header, return all."""
    index = next((index for index, row in enumerate(rows[:10]) if _is_header(row, first=index == 0)), None)
    if index is None:
        return rows
    header = rows[index]
    selected = [bool(_HEADING.fullmatch(cell)) for cell in header]
    if any(map(_ANTONYMS.match, header)):
        word_column = selected.index(True)
        for column, cell in enumerate(header):
            if antonyms:
                selected[column] = column == word_column or bool(_ANTONYMS.match(cell))
            elif _ANTONYMS.match(cell):
                selected[column] = False
        if not antonyms and sum(selected) < 2:
            raise RobustembError(f"{path} lists antonyms, not synonyms: its columns are {preview(header)}.")
    # Cells beyond the header continue its last column.
    return [list(compress(row, chain(selected, repeat(selected[-1])))) for row in rows[index + 1 :] if row != header]


def _is_header(row: Words, first: bool) -> bool:
    names = [cell.lower() for cell in row if _HEADING.fullmatch(cell)]
    # "word term" may well be a pair of synonyms; "word synonym" and "word1 word2" never are.
    unmistakable = any(name.startswith(("syn", "ant")) or name[-1].isdigit() for name in names)
    return len(names) > 1 and (unmistakable or (first and len(names) == len(row)))


def _drop_tags(rows: list[Words], path: Path) -> list[Words]:
    """Drop a column of word classes or of numbers. Refuse one of other tags, which may say that a pair is opposed."""
    width = min(map(len, rows), default=0)
    if all(len(row) < 3 for row in rows):
        return rows
    dropped = set()
    for column in (*range(width), -1):  # Rows of different lengths may each end in a tag.
        values = {row[column] for row in rows if row and row[column]}
        is_class = all(map(_WORD_CLASS.fullmatch, values)) and max(len(rows), *map(len, values), 0) > 1
        if values and (is_class or all(map(str.isdecimal, values))):
            dropped.add(column)
        # Tags name a relation, or each of them is on five rows or more on average.
        elif values and column and (all(map(_RELATION.fullmatch, values)) or 5 * len(values) <= len(rows)):
            raise RobustembError(
                f"{path}: a column holds tags, not synonyms: {preview(sorted(values))}. Remove it, or head the "
                "columns that hold words `word` and `synonym`."
            )
    return [[cell for index, cell in enumerate(row) if not {index, index - len(row)} & dropped] for row in rows]
