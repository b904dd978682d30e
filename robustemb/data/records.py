"""Tables whose rows name their cells: JSON, fastText's lines, data frames and folders of texts."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from robustemb._utils.files import open_text
from robustemb.data.columns import Lines, RawTable
from robustemb.errors import RobustembError, preview

Records = Iterable[tuple[int, Any]]  # Each is a line number, and a mapping from a column's name to its value.

_FASTTEXT_LABEL = re.compile(r"(?<![^\s,])__label__([^\s,]+)\s*,?")
_NOT_BLANK = re.compile(r"\S")


def as_table(records: Records, ahead: int | None = None) -> RawTable:
    """Return records as a table, of which `ahead` rows are read now, or all of them."""
    records = iter(records)
    first = list(islice(records, ahead))
    names = list(dict.fromkeys(name for _, record in first[:1000] for name in record))
    rows = ((line, [_as_cell(record.get(name)) for name in names]) for line, record in chain(first, records))
    return RawTable(list(map(str, names)), list(islice(rows, ahead)), rows)


def is_frame(source: object) -> bool:
    """Return whether `source` is a frame, a Hugging Face data set or a mapping, without importing their libraries."""
    return isinstance(source, Mapping) or any(hasattr(source, name) for name in ("lazy", "itertuples", "features"))


def from_frame(frame: Any, split: str = "train") -> Records:
    """Return the rows of a pandas or polars frame, a Hugging Face data set, or a mapping of columns."""
    if isinstance(frame, Mapping) and any(hasattr(value, "features") for value in frame.values()):
        name = split if split in frame else split.replace("dev", "validation")
        if name not in frame:
            raise RobustembError(f"The data set has no split {split!r}, only {preview(frame)}. Pass one of those.")
        frame = frame[name]
    if hasattr(frame, "itertuples"):  # This is pandas.
        rows = frame.to_dict("records")
    elif hasattr(frame, "lazy"):  # This is polars.
        rows = frame.lazy().collect().to_dicts()
    elif isinstance(frame, Mapping):
        if len(set(map(len, frame.values()))) > 1:
            raise RobustembError(f"The columns {preview(frame)} are not equally long.")
        rows = (dict(zip(frame, row, strict=True)) for row in zip(*frame.values(), strict=True))
    else:
        features = frame.features or {}
        rows = ({name: _class_name(row[name], features.get(name)) for name in row} for row in frame.with_format(None))
    return enumerate(rows, 1)


def from_folders(folder: Path, encoding: str) -> Records:
    """Yield the .txt files in a folder's subfolders, each of which is a class."""
    files = sorted(file for file in folder.glob("*/[!.]*.txt") if file.parent.name != "unsup")
    if not files:
        raise RobustembError(f"{folder} is a folder, but not one with a subfolder of .txt files for each class.")
    for number, file in enumerate(files, 1):
        with open_text(file, encoding) as stream:
            yield number, {"text": stream.read(), "label": file.parent.name}


def from_fasttext(lines: Lines) -> Records:
    """Yield the text and the list of labels of each line."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, {"label": _FASTTEXT_LABEL.findall(line), "text": _FASTTEXT_LABEL.sub("", line).strip()}


def from_json(lines: Lines, place: str) -> Records:
    """Yield the objects of JSON Lines, of any other run of objects or lists, or of a table as pandas writes it."""
    values = _json_values(lines, place)
    opening = list(islice(values, 2))
    for line, value in chain(opening, values):
        if len(opening) == 1 and isinstance(value, dict):
            value = _pandas_rows(value)
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise RobustembError(f'{place}, line {line}: expected an object such as {{"text": "...", "label": 1}}.')
            yield line, record


def _json_values(lines: Lines, place: str) -> Iterator[tuple[int, Any]]:
    """Yield each value with the line on which it starts. If one is not whole on its line, all the rest is read."""
    decoder = json.JSONDecoder()
    for line, content in enumerate(lines, 1):
        start = end = 0
        while match := _NOT_BLANK.search(content, end):
            line += content.count("\n", start, match.start())
            start = match.start()
            try:
                value, end = decoder.raw_decode(content, start)
                yield line, value
            except (ValueError, RecursionError) as error:
                rest = "".join(lines)
                if not rest:
                    cause = getattr(error, "msg", "it nests too deeply, or a number is too long")
                    raise RobustembError(f"{place}, line {line}: not valid JSON ({cause}).") from error
                content += rest


def _pandas_rows(document: dict) -> object:
    """Return the rows of a file that is one object: a table in any of pandas' orientations, or else a single row."""
    match document:
        case {"columns": list(names), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            return [dict(zip(map(str, names), row, strict=False)) for row in rows]
        case {"data": list(rows)}:
            return rows
    if all(map(str.isdecimal, document)):  # Each key is a row's number.
        return list(document.values())
    # Each column is a list of cells, or a mapping from the row's key to its cell.
    by_key: dict[object, dict] = {}
    for name, cells in document.items():
        if not isinstance(cells, list | dict):
            return document
        for key, cell in enumerate(cells) if isinstance(cells, list) else cells.items():
            by_key.setdefault(key, {})[name] = cell
    return list(by_key.values())


def _class_name(value: Any, feature: Any) -> object:
    """Return the name of a Hugging Face ClassLabel, in which -1 is a hidden label. Any other value stays as it is."""
    if isinstance(value, list):
        return [_class_name(item, getattr(feature, "feature", None)) for item in value]
    if value is None or not hasattr(feature, "names"):
        return value
    return feature.names[value] if value >= 0 else None


def _as_cell(value: Any) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or value != value:  # pandas has NaN for a missing value.
        return ""
    return json.dumps(value, default=str) if isinstance(value, int | float | list | tuple | dict) else str(value)
