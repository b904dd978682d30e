import copy
import json
import shutil
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from releases.version_2 import FOLDER
from robustemb import Classifier, RobustembError

ABSENT = object()


def places(value, place=()):
    for key in value if isinstance(value, dict) else range(len(value))[:1] if isinstance(value, list) else ():
        yield (*place, key)
        yield from places(value[key], (*place, key))


def write(manifest, place, value):
    manifest = copy.deepcopy(manifest)
    parent = reduce(getitem, place[:-1], manifest)
    parent[place[-1]] = value
    if value is ABSENT:
        del parent[place[-1]]
    Path("m/classifier.json").write_text(json.dumps(manifest))


def stored(name):
    return json.loads(Path(shutil.copytree(FOLDER / name, "m"), "classifier.json").read_text())


@pytest.mark.parametrize("name", ["cnn", "votes"])
def test_whichever_field_is_wrong_the_model_works_or_is_refused(name):
    manifest, refused = stored(name), 0
    expected = Classifier.load("m").probabilities(["free cash prize"]).tolist()
    for place in places(manifest):
        for value in (ABSENT, None, "x", -1, [{}]):
            write(manifest, place, value)
            try:
                model = Classifier.load("m")
            except RobustembError:
                refused += 1
            else:
                assert model.probabilities(["free cash prize"]).tolist() == expected, (place, value)
                assert repr(model) and model.threats and model.max_edits > 0, (place, value)
    assert refused > 100


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("version",), "two", r"Expected `int`, got `str` - at `\$.version`"),
        (("labels",), ABSENT, "missing required field `labels`"),
        (("labels",), ["ham", "spam"], "not for 2 labels"),
        (("labels",), [0, 1, 2], r"at `\$.labels\[0\]`"),
        (("record", "settings", "max_tokens"), "512", "record.settings.max_tokens"),
        (("record", "settings", "model"), "votes", "not those of votes"),
        (("record", "settings", "model"), "CNN", "names 'CNN', which"),
        (("record", "settings", "target_class"), "eggs", "none of its labels"),
        (("record", "synonyms", 0, "name"), ABSENT, r"field `name` - at `\$.record.synonyms\[0\]`"),
    ],
)
def test_the_error_names_the_field(place, value, message):
    write(stored("cnn"), place, value)
    with pytest.raises(RobustembError, match=message):
        Classifier.load("m")


def test_a_file_that_an_editor_saved_opens():
    text = json.dumps(stored("cnn"), indent=4).replace("\n", "\r\n")
    Path("m/classifier.json").write_bytes(text.encode("utf-8-sig"))
    assert Classifier.load("m").labels == ["ham", "spam", "work"]
