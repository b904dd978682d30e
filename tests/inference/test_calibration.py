import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import beta

import robustemb
import spam
from releases.version_2 import FOLDER, load
from robustemb import Classifier, RobustembError, RobustembWarning
from robustemb.inference.calibration import choose_threshold

# Each text has one cue, and half of the labels are wrong, so that no threshold parts the classes.
CLEAN = spam.messages(900, seed=3, cues=1, filler=4, classes=("ham", "spam", "work"))
DATA = robustemb.Dataset(CLEAN.texts, [label if n % 4 else CLEAN.labels[n - 1] for n, label in enumerate(CLEAN.labels)])
IS_SPAM = np.array(DATA.labels) == "spam"


def flagged(model):
    return np.array([label == "spam" for label, _ in model.predict(DATA.texts)])


def test_a_hand_worked_threshold():
    logits = np.array([[0, lead] for lead in (5, 4, 3, 2, 1, -1, -2, -3)], float)
    targets = np.array([1, 1, 0, 1, 0, 0, 1, 0])
    assert [choose_threshold(logits, targets, 1, rate) for rate in (0, 0.25, 0.5, 0.75)] == [3.5, 1.5, 1.5, -2.5]
    assert choose_threshold(logits, targets, 1, min_precision=0.75) == 1.5
    assert choose_threshold(logits, 1 - targets, 1, 0) == 5.5, "the top text is a false alarm, so nothing is flagged"


@pytest.mark.parametrize("name", ["cnn", "cnn-pruned", "bigrams", "votes", "evidence"])
@pytest.mark.parametrize("rate", [0.02, 0.4])
def test_the_rate_is_met_and_reported_with_its_interval(name, rate):
    before = load(name)
    found = robustemb.calibrate(before, DATA, "new", max_false_alarms=rate, target_class="spam").record["calibration"]
    answers = flagged(Classifier.load("new"))
    alarms, others = answers[~IS_SPAM].sum(), (~IS_SPAM).sum()
    assert 0 < alarms <= rate * others
    assert (found["false_alarms"]["share"], found["recall"]["share"]) == (alarms / others, answers[IS_SPAM].mean())
    exact = [beta.ppf(0.025, alarms, others - alarms + 1), beta.ppf(0.975, alarms + 1, others - alarms)]
    assert found["false_alarms"]["interval"] == pytest.approx(exact, abs=1e-6)
    assert (flagged(before) == flagged(load(name))).all(), "the given model stays as it was"


@pytest.mark.parametrize("name", ["cnn", "evidence"])
def test_certificates_follow_the_new_threshold(name):
    strict = robustemb.calibrate(load(name), DATA, max_false_alarms=0.02, target_class="spam")
    swaps, texts = {"cash": ["free"], "free": ["cash"], "prize": ["claim"], "win": ["prize"]}, DATA.texts[:300]
    found, earlier = (each.certify(texts, threats="synonyms", synonyms=swaps) for each in (strict, load(name)))
    assert any(old.certified and not new.certified for old, new in zip(earlier, found, strict=True))
    swapped = [" ".join(swaps.get(word, [word])[0] for word in text.split()) for text in texts]
    for certificate, (label, _) in zip(found, strict.predict(swapped), strict=True):
        assert not certificate.certified or certificate.label == label


def test_the_command(run):
    rows = (json.dumps({"text": text, "label": label}) for text, label in zip(DATA.texts, DATA.labels, strict=True))
    Path("held.jsonl").write_text("\n".join(rows))
    command = "calibrate", FOLDER / "evidence", "--data", "held.jsonl", "-o", "new"
    assert "95% interval" in run(*command, "--max-false-alarms", 0.05).stdout
    found = json.loads(run(*command, "--min-precision", 0.7, "--json").stdout)
    assert found["precision"]["share"] == IS_SPAM[flagged(Classifier.load("new"))].mean() >= 0.7
    assert "--max-false-alarms or --min-precision" in run(*command, status=1).stderr


def test_too_few_texts_for_the_rate():
    with pytest.warns(RobustembWarning, match="too few"):
        found = robustemb.calibrate(load("evidence"), DATA, max_false_alarms=0.0001).record["calibration"]
    assert found["false_alarms"]["share"] == 0 < 0.0001 < found["false_alarms"]["interval"][1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_false_alarms": 5}, "share from 0 to 1"),
        ({"max_false_alarms": float("nan")}, "share from 0 to 1"),
        ({"max_false_alarms": 0.1, "min_precision": 0.9}, "either"),
        ({"min_precision": 0.9, "target_class": None}, "which class to flag"),
        ({"min_precision": 0.9, "data": (["cash", "free"], ["spam", "spam"])}, "another class"),
        ({"min_precision": 0.9, "output": FOLDER / "cnn"}, "would overwrite the input"),
    ],
)
def test_what_is_refused(arguments, message):
    with pytest.raises(RobustembError, match=message):
        robustemb.calibrate(FOLDER / "cnn", **{"data": DATA, "target_class": "spam"} | arguments)
