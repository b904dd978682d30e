import json

import numpy as np
import pytest

import robustemb
from releases.version_2 import FOLDER, load
from robustemb.inference import prediction
from robustemb.inference.any_model import open_model
from robustemb.normalizer import TextNormalizer

WEIGHTS = {"free": 2.0, "cash": 1.0, "home": -0.5}


def counting(texts):
    return [[0.0, -1 + sum(WEIGHTS.get(word, 0) for word in text.lower().split())] for text in texts]


def test_occlusion_finds_the_weights_of_a_known_function():
    spam, ham, empty = robustemb.explain(counting, ["FREE cash at home", "home cash", ""])
    assert spam == [(0, 4, "FREE", 2), (5, 9, "cash", 1), (10, 12, "at", 0), (13, 17, "home", -0.5)]
    assert (ham, empty) == ([(0, 4, "home", 0.5), (5, 9, "cash", -1)], [])


def test_spans_are_those_of_the_text_as_it_was_written():
    text = "get f.r.e.e c@$h , freecash home"
    [words] = robustemb.explain(open_model(counting, normalizer=TextNormalizer.learn([])), [text])
    assert [(text[start:end], read_as, weight) for start, end, read_as, weight in words] == [
        ("get", "get", 0),
        ("f.r.e.e", "free", 2),
        ("c@$h", "cash", 1),
        (",", ",", 0),
        ("freecash", "free cash", 3),
        ("home", "home", -0.5),
    ]


def test_a_long_text_is_occluded_in_runs(monkeypatch):
    monkeypatch.setattr(prediction, "_MAX_OCCLUSIONS", 2)
    assert [word.weight for word in robustemb.explain(counting, ["free cash at home"])[0]] == [1.5, 1.5, -0.25, -0.25]


@pytest.mark.parametrize("name", ["bigrams", "votes", "evidence"])
def test_an_additive_models_weights_add_up_to_its_lead(name):
    model = load(name)
    for text in "Claim your FREE cash, cash prize", "free cash prize for lunch", ("memo", "cash prize free"):
        [words], [logits, bias] = model.explain([text]), model.logits([text, ""])
        runner_up, label = np.argsort(logits)[-2:]
        if isinstance(text, str) and name != "evidence":  # Its other classes stand at 0, whatever their words say.
            lead = logits[label] - logits[runner_up] - (bias[label] - bias[runner_up])
            assert sum(word.weight for word in words) == pytest.approx(lead, abs=1e-5)
        assert max(words, key=lambda word: word.weight).read_as in ("claim", "free", "cash", "prize")


def test_a_word_is_given_as_the_model_read_it():
    assert [word.read_as for word in load("votes").explain(["Csah 08712300220"])[0]] == ["cash", "<9+ digits>"]


def test_the_command(run):
    command = "predict", FOLDER / "cnn", "--explain"
    [expected] = load("cnn").explain(["free cash"])
    assert json.loads(run(*command, "--json", input="free cash").stdout)["explanation"] == [
        w._asdict() for w in expected
    ]
    assert f"free {expected[0].weight:+.2f} [0:4]" in run(*command, input="free cash").stdout.split("\t")[2]
