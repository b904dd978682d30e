"""What `classifier.json` must hold. It is the one file that no checksum guards, and the one that people edit."""

from collections.abc import Callable
from typing import Any, NamedTuple

from robustemb.threats import THREATS


class _Rule(NamedTuple):
    expected: str
    holds: Callable[[Any], bool]


def _texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


_TEXT = _Rule("text", lambda value: isinstance(value, str))
_FLAG = _Rule("true or false", lambda value: isinstance(value, bool))
_NUMBER = _Rule("a number", lambda value: type(value) in (int, float))
_COUNT = _Rule("a whole number above 0", lambda value: type(value) is int and value > 0)
_SHARE = _Rule("a number from 0 to 1", lambda value: type(value) in (int, float) and 0 <= value <= 1)
_LABELS = _Rule("a list of different texts", lambda value: _texts(value) and len(set(value)) == len(value))
_THREATS = _Rule(f"some of {', '.join(THREATS)}", lambda value: _texts(value) and value and set(value) <= set(THREATS))


def _or_null(rule: _Rule) -> _Rule:
    return _Rule(rule.expected, lambda value: value is None or rule.holds(value))


_HEADER = {"format": _TEXT, "version": _COUNT}
# A list stands for any number of its item, and a key that ends in ? may be absent, as in earlier versions.
_FIELDS = {
    "labels": _LABELS,
    "sha256": {},
    "crc32?": {},
    "record": {
        "package": _TEXT,
        "settings": {
            "model": _TEXT,
            "defense": _TEXT,
            "size": _COUNT,
            "dropout": _SHARE,
            "max_tokens": _COUNT,
            "max_edits?": _or_null(_COUNT),
            "target_class?": _or_null(_TEXT),
        },
        "threats?": _THREATS,
        "refines_vectors?": _FLAG,
        "vectors": {"record": {"synonyms?": [{"name": _TEXT}]}},
        "synonyms": [{"name": _TEXT, "sha256": _TEXT}],
        "data": {},
        "history": [{"seconds": _NUMBER}],
        "best": {},
    },
}


def check_header(manifest: object) -> None:
    """What every version has."""
    _check(manifest, _HEADER, "")


def check(manifest: object) -> None:
    """Raises a ValueError that names the first field that is wrong."""
    _check(manifest, _FIELDS, "")


def _check(value: Any, form: Any, place: str) -> None:
    rule = form if isinstance(form, _Rule) else _Rule(_NOUNS[type(form)], lambda each: type(each) is type(form))
    if not rule.holds(value):
        raise ValueError(f"{place or 'the whole'} in classifier.json must be {rule.expected}, not {value!r:.40}")
    for index, item in enumerate(value) if isinstance(form, list) else ():
        _check(item, form[0], f"{place}[{index}]")
    for key, inner in form.items() if isinstance(form, dict) else ():
        name = key.removesuffix("?")
        path = f"{place}.{name}".lstrip(".")
        if name in value:
            _check(value[name], inner, path)
        elif name == key:
            raise ValueError(f"classifier.json lacks {path}")


_NOUNS: dict[type, str] = {list: "a list", dict: "an object"}
