import contextlib
import hashlib
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import robustemb
from helpers import STORED, assert_same, random_vectors, serving, triples
from robustemb import Embeddings, RobustembError, RobustembWarning
from robustemb._utils import downloads
from robustemb.hub import index


@pytest.fixture
def mine(monkeypatch):
    """Refined vectors, published as `mine` in the folder `site`."""
    monkeypatch.setenv("ROBUSTEMB_OFFLINE", "0")
    refined = robustemb.train(base(), "mine.h5", synonyms=triples(10))
    robustemb.publish("mine.h5", "site", licence="CC0 <b>")
    return refined


def base(extra=()):
    vectors = random_vectors(["the", "of", "and", *(f"w{n}" for n in range(60))])
    return Embeddings([*vectors.words, *dict(extra)], np.vstack([vectors.vectors, *dict(extra).values()]))


def cached():
    return [path.name for path in downloads.cache_folder().iterdir() if path.is_file()]


def edit_index(**changes):
    index = json.loads(Path("site/index.json").read_text())
    index["vectors"][0] |= changes
    Path("site/index.json").write_text(json.dumps(index))


def test_the_folder_holds_files_cards_and_hashes(mine):
    (entry,) = robustemb.available("site")
    digest = hashlib.sha256(Path("site", entry["file"]).read_bytes()).hexdigest()
    assert Path("site/SHA256SUMS").read_text() == f"{digest}  {entry['file']}\n"
    assert (entry["sha256"], entry["words"], entry["synonyms"]) == (digest, 63, ["custom"])
    card = Path(entry["card"]).read_text()
    assert digest in card
    assert r"CC0 \<b\>" in card
    assert_same(robustemb.download("mine", source="site"), mine)


def test_nothing_published_names_a_folder():
    vectors = random_vectors(4)
    vectors.record = {"synonyms": [{"name": "/home/anna/slang.txt", "sha256": "0" * 64}]}
    robustemb.save(vectors, "old.h5")
    (entry,) = robustemb.publish("old.h5", "site")
    assert entry["synonyms"] == ["slang.txt"]
    assert "anna" not in Path("site/old.md").read_text() + str(robustemb.download("old", source="site").record)
    assert json.loads(Path("site/index.json").read_text())["version"] == 2


@pytest.mark.parametrize("name", ["index.json", "SHA256SUMS"])
def test_a_file_of_the_users_is_not_replaced(name):
    Path("site").mkdir()
    Path("site", name).write_text('{"mine": 1}')
    robustemb.save(random_vectors(4), "a.txt")
    with pytest.raises(RobustembError, match=name):
        robustemb.publish("a.txt", "site")
    assert Path("site", name).read_text() == '{"mine": 1}'


def test_publishing_again_adds_and_replaces(mine):
    Path("site/README.md").write_text("mine to keep")
    for name in ("mine.txt", "my other.vec.gz"):
        robustemb.save(random_vectors(4), name)
    Path("mine.md").write_text("my own card")
    robustemb.publish(["mine.txt", "my other.vec.gz"], "site")
    assert {entry["name"]: entry["words"] for entry in robustemb.available("site")} == {"mine": 4, "my-other": 4}
    assert len(list(Path("site").glob("*.h5"))) == 2
    assert [Path("site", name).read_text() for name in ("README.md", "mine.md")] == ["mine to keep", "my own card"]


@pytest.mark.parametrize(
    ("names", "message"),
    [(["a.txt", "gone.txt"], "gone.txt"), (["a.txt", "A.vec"], "same name"), (["notes.txt"], "not a card")],
)
def test_a_failed_publication_changes_nothing(mine, names, message):
    for name in ("a.txt", "A.vec", "notes.txt"):
        robustemb.save(random_vectors(4), name)
    Path("site/notes.md").write_text("mine to keep")
    before = {path: path.read_bytes() for path in Path("site").iterdir()}
    with pytest.raises(RobustembError, match=message):
        robustemb.publish(names, "site")
    assert {path: path.read_bytes() for path in Path("site").iterdir()} == before


def test_two_publications_at_once_both_land(mine, monkeypatch):
    both_have_read, read = threading.Barrier(2, timeout=0.5), index.read

    def read_and_wait(folder):  # without a lock, each would write back the index that it read here
        entries = read(folder)
        with contextlib.suppress(threading.BrokenBarrierError):
            both_have_read.wait()
        return entries

    for name in "ab":
        robustemb.save(random_vectors(4), f"{name}.txt")
    monkeypatch.setattr(index, "read", read_and_wait)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: robustemb.publish(f"{name}.txt", "site"), "ab"))
    assert sorted(read(Path("site"))) == ["a", "b", "mine"]
    assert len(Path("site/SHA256SUMS").read_text().splitlines()) == 3


def test_what_a_killed_publication_left_is_cleared(mine):
    robustemb.save(random_vectors(4), "other.txt")
    before = set(Path().rglob("*"))
    killed = "import os, robustemb.hub as h; h.index.dumps = lambda _: os._exit(9); h.publish('other.txt', 'site')"
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    assert Path("site/other.md").exists()
    robustemb.publish("mine.h5", "site")
    assert set(Path().rglob("*")) - {Path("site/.publish.lock")} == before - {Path("site/.publish.lock")}


def test_over_http_once_and_then_from_the_cache(mine, monkeypatch):
    with serving("site") as (url, asked):
        assert_same(robustemb.download("mine", source=url), mine)
        robustemb.download("mine", "out.bin", source=f"{url}/index.json")
        assert sum(path.endswith(".h5") for path in asked) == 1
    assert_same(robustemb.load("out.bin"), mine)
    with pytest.warns(RobustembWarning, match="cached index"):
        assert_same(robustemb.download("mine", source=url), mine)
    monkeypatch.setenv("ROBUSTEMB_OFFLINE", "1")
    assert_same(robustemb.download("mine", source=url), mine)
    with pytest.raises(RobustembError, match="ROBUSTEMB_OFFLINE"):
        robustemb.available(f"{url}/elsewhere")


def answer(suffix, body, status=200, promised=None):
    def respond(handler):
        if handler.path.endswith(suffix):
            handler.send_response(status)
            handler.send_header("Content-Length", str(promised or len(body)))
            handler.end_headers()
            handler.wfile.write(body)
        return handler.path.endswith(suffix)

    return respond


@pytest.mark.parametrize(
    ("respond", "message"),
    [
        (answer(".h5", b"\x89HDF", promised=5000), "was cut"),
        (answer(".h5", b"<html>Not Found", 404), "answered 404"),
        (answer(".h5", b"other bytes"), "SHA-256"),
        (answer(".h5", bytes(50_000)), "larger than it should be"),
        (answer(".json", b"<html>Not Found", 404), "No index.*404"),
        (answer(".json", b"<!DOCTYPE html>Please log in"), "web page"),
        (answer(".json", b'{"format": "robustemb-index", "version": 9}'), "Upgrade"),
        (answer(".json", b"[1]"), "not an index"),
    ],
)
def test_a_bad_answer_leaves_nothing_behind(mine, respond, message):
    Path("out.txt").write_text("older 0.5\n")
    with serving("site", respond) as (url, _), pytest.raises(RobustembError, match=message):
        robustemb.download("mine", "out.txt", source=url)
    assert (cached(), Path("out.txt").read_text()) == ([], "older 0.5\n")


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_asked_again_and_does_not_defeat_the_cache(mine, monkeypatch, status):
    monkeypatch.setattr(downloads, "_BACKOFF", 0)
    busy = answer("", b"", status)
    with serving("site", lambda handler: (len(asked) % 3 or len(asked) > 6) and busy(handler)) as (url, asked):
        assert_same(robustemb.download("mine", source=url), mine)
        assert len(asked) == 6
        with pytest.warns(RobustembWarning, match=f"cached index, since .* {status}"):
            assert_same(robustemb.download("mine", source=url), mine)
        assert len(asked) == 10


@pytest.mark.parametrize("name", ["../mine.h5", "/mine.h5", "..\\mine.h5", "a/../../mine.h5", "..", "%2e%2e/mine.h5"])
@pytest.mark.parametrize("field", ["file", "card", "name"])
def test_a_name_may_not_leave_the_folder(mine, field, name):
    edit_index(**{field: name})
    with serving("site") as (url, asked):
        for source in (url, "site"):
            with pytest.raises(RobustembError, match="not a plain file name"):
                robustemb.download("mine", source=source)
    assert asked == ["/index.json"]


def test_a_folder_is_hash_checked_too(mine):
    edit_index(sha256="0" * 64)
    with pytest.raises(RobustembError, match="SHA-256"):
        robustemb.download("mine", source="site")


def test_two_downloads_at_once(mine):
    both_asking = threading.Barrier(2, timeout=30)

    def hold(handler):
        if handler.path.endswith(".h5"):
            both_asking.wait()

    with serving("site", hold) as (url, _), ThreadPoolExecutor(2) as pool:
        for result in pool.map(lambda _: robustemb.download("mine", source=url), range(2)):
            assert_same(result, mine)
    assert len(cached()) == 1


def test_the_stored_index_opens():
    assert robustemb.download("tiny", source=STORED / "published-v1").words == ["good", "fine", "new york"]


def test_onto_keeps_the_users_vocabulary_and_treats_capitals_as_train_does(mine):
    full = base({"W0": base()["w0"] + 0.2, "W3": -base()["w3"], "rare": np.ones(16)})
    full.vectors[:] = full.vectors.round(3)
    robustemb.save(full, "full.txt")
    result = robustemb.download("mine", source="site", onto="full.txt")
    assert result.words == full.words
    for word, expected in (
        ("w1", mine["w1"]),
        ("W0", mine["w0"]),
        *((word, full[word]) for word in ("W3", "w40", "rare")),
    ):
        np.testing.assert_array_equal(result[word], expected)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (random_vectors(base().words, seed=1), "is another"),
        (random_vectors(base().words, 8), "8 dimensions"),
        (random_vectors(9), "lacks"),
    ],
)
def test_onto_refuses_other_vectors(mine, other, message):
    robustemb.save(other, "other.txt")
    with pytest.raises(RobustembError, match=message):
        robustemb.download("mine", source="site", onto="other.txt")
