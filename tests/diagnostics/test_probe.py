import json
from pathlib import Path

import numpy as np
import pytest

import robustemb
from helpers import random_vectors
from robustemb import Embeddings, RobustembError

SYNONYMS = {"pay": ["salary"], "film": ["movie"]}
BEFORE = random_vectors(["pay", "salary", "film", "movie", *(f"w{n}" for n in range(20))], dim=32)


def fusing(a, b):
    after = Embeddings(BEFORE.words, BEFORE.vectors.copy())
    after[b][:] = after[a]
    return after


@pytest.fixture(scope="module")
def data():
    """Only pay and salary say which label a text has."""
    random = np.random.default_rng(0)
    texts = [f"{word} {random.choice(['film', 'movie'])} w{random.integers(20)}" for word in ["pay", "salary"] * 150]
    return texts, ["bills", "wages"] * 150


@pytest.mark.parametrize("before", [BEFORE, None])
def test_fusing_the_words_that_decide_costs_all_and_names_them(data, before):
    found = robustemb.diagnose(fusing("pay", "salary"), before, synonyms=SYNONYMS, data=data)
    task = found["task"]
    assert (task["texts"], task["guess"], task["before"], task["estimated"]) == (300, 0.5, 1, before is None)
    assert task["after"] == pytest.approx(0.5, abs=0.1)
    ((one, other, _),) = (each.values() for each in task["fused"])
    assert [(each["words"], each["label"]) for each in (one, other)] == [(["pay"], "bills"), (["salary"], "wages")]
    assert (found["verdict"][-1]["level"], found["verdict"][-1]["title"][:15]) == ("poor", "Your task loses")
    assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_fusing_other_words_costs_nothing(data):
    found = robustemb.diagnose(fusing("film", "movie"), BEFORE, synonyms=SYNONYMS, data=data)
    assert (found["task"]["after"], found["task"]["fused"], found["verdict"][-1]["level"]) == (1, [], "good")


def test_words_drawn_close_cost_too_though_they_are_not_fused(data):
    close = fusing("pay", "salary")
    close["salary"][:] += 0.001 * BEFORE["salary"]
    assert robustemb.diagnose(close, BEFORE, synonyms={"film": ["movie"]}, data=data)["task"]["after"] < 0.7


def test_a_probe_that_learns_nothing_gives_no_verdict(data):
    found = robustemb.diagnose(BEFORE, BEFORE, synonyms=SYNONYMS, data=(["w0"] * 60, ["a", "a", "a", "b"] * 15))
    assert found["verdict"][-1]["title"] == "The cost to your task is unknown"


def test_labels_stay_text_in_the_terminal_and_the_page(run, data):
    robustemb.save(fusing("pay", "salary"), "v.h5")
    Path("s.json").write_text(json.dumps(SYNONYMS))
    Path("d.csv").write_text("text,label\n" + "".join(map("{},<b>{}\n".format, *data)))
    shown = run("diagnose", "v.h5", "--synonyms", "s.json", "--data", "d.csv", "--html", "page.html").stdout
    assert "pay (100% <b>bills)" in shown
    assert "pay (100% &lt;b&gt;bills)" in Path("page.html").read_text(encoding="utf-8")
    assert "holds something else" in run("diagnose", "v.h5", "--data", "d.csv", "--html", "d.csv", status=1).stderr


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (["pay"] * 4, "abab", "needs 30 rows"),
        (["pay"] * 40, "a" * 40, "two or more"),
        (["gut"] * 40, "ab" * 20, "No word"),
    ],
)
def test_refused(texts, labels, message):
    with pytest.raises(RobustembError, match=message):
        robustemb.diagnose(BEFORE, synonyms=SYNONYMS, data=(texts, list(labels)))
