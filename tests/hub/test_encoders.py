"""Hardened encoders in a published folder. tests/integrations/hardening carries each kind that `harden` writes."""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import robustemb
from helpers import STORED, assert_same, contents, random_vectors, serving
from robustemb import RobustembError


@pytest.fixture(autouse=True)
def hard():
    """The stored encoder, in the folder `hard` and published in `site`."""
    robustemb.download("hard", "hard", source=STORED / "published-v2")
    robustemb.publish("hard", "site")


def index():
    return json.loads(Path("site/index.json").read_text())


def test_the_stored_encoder_opens_in_its_library():
    from model2vec import StaticModel

    good, superb, bad = StaticModel.from_pretrained("hard").encode(["good film", "Superb flick", "bad film"])
    np.testing.assert_allclose(superb, good, atol=1e-6)
    assert good @ bad < 0.9
    assert robustemb.download("tiny", source=STORED / "published-v2").words == ["good", "fine", "new york"]


def test_only_an_encoder_takes_an_index_to_version_2():
    shutil.rmtree("site")
    robustemb.save(random_vectors(4), "mine.h5")
    robustemb.publish("mine.h5", "site")
    first = index()
    robustemb.publish("hard", "site")
    assert (first["version"], index()["version"], index()["vectors"]) == (2, 2, first["vectors"])
    assert {each["name"]: each["kind"] for each in robustemb.available("site")} == {
        "mine": "vectors",
        "hard": "encoder",
    }
    assert_same(robustemb.download("mine", source="site"), random_vectors(4))


def test_over_http_with_its_card_and_licence_and_without_the_users_files(run, monkeypatch):
    monkeypatch.setenv("ROBUSTEMB_OFFLINE", "0")
    written = contents("hard")
    Path("hard/private.txt").write_text("mine")
    run("publish", "hard", "--to", "site", "--licence", "Apache-2.0")
    with serving("site") as (url, _):
        assert "hard (encoder)" in run("download", "--from", url).stdout
        assert "Wrote copy" in run("download", "hard", "--from", url, "-o", "copy").stdout
    card = written["README.md"] + b"\n## Licence\n\nApache-2.0\n"
    assert contents("copy") == written | {"README.md": card}
    assert Path("site/hard.md").read_bytes() == card
    assert len(list(Path("site").glob("*.zip"))) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name a folder with --output"),
        (["-o", "copy", "--format", "glove"], "is an encoder"),
        (["-o", "copy", "--onto", "sample"], "is an encoder"),
        (["-o", "site"], "would overwrite the input"),
    ],
)
def test_options_that_do_not_fit_an_encoder(run, arguments, message):
    before = contents(".")
    assert message in run("download", "hard", "--from", "site", *arguments, status=1).stderr
    assert contents(".") == before


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (None, "is damaged"),
        (["gone.json"], "lacks 'gone.json'"),
        (["../site/index.json"], "not a data file inside"),
    ],
)
def test_a_damaged_folder_is_not_published(files, message):
    record, before = Path("hard/hardened.json"), contents("site")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"files": files}))
    with pytest.raises(RobustembError, match=message):
        robustemb.publish("hard", "site")
    assert contents("site") == before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../outside.json", "not a data file inside"),
        ("modeling.py", "not a data file inside"),
        ("pytorch_model.bin", "not a data file inside"),
        ("swollen.txt", "not an encoder that"),
    ],
)
def test_an_archive_that_publish_did_not_write_is_not_unpacked(name, message):
    listed = index()
    path = Path("site", listed["encoders"][0]["file"])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, bytes(1 << 20))
    listed["encoders"][0]["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
    Path("site/index.json").write_text(json.dumps(listed))
    before = contents(".")
    with pytest.raises(RobustembError, match=message):
        robustemb.download("hard", "hard", source="site")
    assert contents(".") == before
