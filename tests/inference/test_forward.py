"""The numpy forms against the torch models."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax

from releases.version_2 import FOLDER, TEXTS, load, odd_texts
from robustemb.inference import forward, rows, storage

pytestmark = pytest.mark.filterwarnings("ignore::robustemb.errors.TruncationWarning")
STORED = ["cnn", "cnn-pruned", "votes", "evidence"]


def assert_as_in_torch(model, texts):
    expected = softmax(model.predictor.logits(model.predictor.corpus(texts)), axis=1)
    np.testing.assert_allclose(model.probabilities(texts), expected, atol=1e-5)
    assert [label for label, _ in model.predict(texts)] == [model.labels[n] for n in expected.argmax(axis=1)]


@pytest.mark.parametrize("name", STORED)
def test_the_answers_are_those_of_torch(name):
    assert_as_in_torch(load(name), TEXTS + odd_texts(300))


@pytest.mark.parametrize("name", forward.FORWARDS)
def test_every_form_agrees_with_a_new_model_of_its_kind(fit_task, task, name, monkeypatch):
    monkeypatch.setattr(forward, "_POSITIONS", 5)  # so that windows straddle the parts of a text
    words = " ".join(task.data(4, seed=1).texts).split()
    assert_as_in_torch(fit_task(model=name, defense="standard", epochs=2), [" ".join(words[:n]) for n in range(40)])


@pytest.mark.parametrize("name", STORED)
def test_an_answer_is_the_same_in_any_batch_and_however_little_is_remembered(name, monkeypatch):
    texts = odd_texts(200)
    together = load(name).predict(texts)
    monkeypatch.setattr(forward, "_PROJECTED_BYTES", 1000)
    monkeypatch.setattr(rows, "_MOST_TOKENS", 5)
    monkeypatch.setattr(storage, "_MOST_COPIED", 0)
    model = load(name)
    assert [model.predict([text])[0] for text in texts] == model.predict(texts) == together
    assert len(model.network.reader) <= 5


def test_predicting_imports_neither_torch_nor_numba():
    code = f"""
import pickle, sys, robustemb
from robustemb_cli.main import commands
for name in {STORED}:
    model = robustemb.Classifier.load(folder := {str(FOLDER)!r} + "/" + name)
    pickle.loads(pickle.dumps(model)).predict(["frее csah"])
    model.save(name)
commands(["predict", folder], standalone_mode=False)
print(sorted({{"torch", "numba", "scipy"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", code], input="free cash prize\n", capture_output=True, text=True)
    assert (done.stdout[:5], done.stdout.splitlines()[1:]) == ("spam\t", ["[]"]), done.stderr


def test_a_model_without_a_numpy_form_answers_through_torch(monkeypatch):
    expected = load("evidence").predict(TEXTS)
    monkeypatch.delitem(forward.FORWARDS, "evidence")
    found = load("evidence").predict(TEXTS)
    assert [each.as_dict() for each in found] == [pytest.approx(each.as_dict(), abs=1e-5) for each in expected]


def test_a_prediction_says_what_was_cut_and_what_was_unknown():
    texts = ["", "cash zzz qqq prize", "08712300220 xyz", "zzz " * 150 + "cash " * 150, "cash " * 300 + "zzz"]
    found = [(each.truncated, each.unknown) for each in load("cnn").predict(texts)]
    assert found == [(False, 0), (False, 0.5), (False, 0.5), (False, 0.5), (True, 0)]
    assert [each.unknown for each in load("evidence").predict(["csah frее zzz qqq"])] == [0.5]


def test_an_encoder_says_when_its_pieces_did_not_fit(fit_task):
    model = fit_task(model="bert", defense="standard", epochs=1)
    room = model.predictor.model.vocabulary.limit - 2
    found = model.predict(["up0 zzz", "x1a " * (room // 2), "x1a " * (room // 2 + 1)])
    assert [(each.truncated, each.unknown) for each in found] == [(False, 0.5), (False, 0), (True, 0)]


def test_a_certificate_has_the_fields_of_its_prediction():
    model = load("votes")
    for prediction, certificate in zip(model.predict(TEXTS), model.certify(TEXTS), strict=True):
        assert prediction.as_dict().items() < certificate.as_dict().items()
    assert model.certify([]) == []
