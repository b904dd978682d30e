"""The models that predict in numpy, against their PyTorch modules."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

from releases.version_2 import FOLDER, TEXTS, load, odd_texts
from robustemb.models import word_level
from robustemb.models.base import margins
from robustemb.models.neural import numpy_model, swaps
from robustemb.threats.perturbations import EditBudget, PerturbationSet

pytestmark = pytest.mark.filterwarnings("ignore::robustemb.errors.TruncationWarning")
STORED = ["cnn", "cnn-pruned", "bigrams", "votes", "evidence"]


@pytest.fixture(scope="module", params=numpy_model.NUMPY_MODELS)
def trained(request, fit_task):
    return fit_task(model=request.param, defense="ibp", epochs=3)


@pytest.mark.parametrize("name", ["cnn", "cnn-pruned"])
def test_a_stored_cnn_answers_as_in_torch(name):
    classifier, texts = load(name), TEXTS + odd_texts(300)
    found, expected = classifier.model.predict(texts), classifier.torch_model.predict(texts)
    np.testing.assert_allclose(found.logits, expected.logits, atol=1e-5)
    assert found[1:] == expected[1:]


@pytest.mark.parametrize("positions", [1, 5, 256])
def test_a_text_of_any_length_answers_as_in_torch(trained, task, positions, monkeypatch):
    monkeypatch.setattr(numpy_model, "_POSITIONS", positions)  # Windows then straddle the parts of a text.
    words = " ".join(task.data(4, seed=1).texts).split()
    texts = [" ".join(words[:n]) for n in range(40)]
    expected = trained.torch_model.predict(texts).logits
    np.testing.assert_allclose(trained.model.predict(texts).logits, expected, atol=1e-5)


def perturbation_sets(task):
    texts = [text.lower().rstrip(".").split() for text in task.data(60, seed=2, length=5).texts]
    table = task.synonyms | {"x20": ["down0", "x21"], "x21": ["up0"], "x22": ["up1"], "x23": ["down1"]}
    return [PerturbationSet([], [(word, *table.get(word, ())) for word in text]) for text in texts]


def test_the_bounds_are_those_of_torch_and_hold_for_every_choice(trained, task):
    sets, model = perturbation_sets(task), trained.model
    answers = [model.predict(list(map(" ".join, itertools.product(*each.positions)))).logits for each in sets]
    labels = [int(logits[0].argmax()) for logits in answers]
    certified = [bound.certified for bound in model.certify(sets, labels, EditBudget())]
    assert certified == [bound.certified for bound in trained.torch_model.certify(sets, labels, EditBudget())]
    assert set(certified) == {True, False}
    for proved, logits, label in zip(certified, answers, labels, strict=True):
        assert not proved or (logits.argmax(axis=1) == label).all()


def test_weak_spots_come_in_the_order_of_their_worst_swap(trained, task):
    for text in perturbation_sets(task)[:15]:
        written, harms = [words[0] for words in text.positions], []
        for n, words in enumerate(text.positions):
            versions = [" ".join([*written[:n], word, *written[n + 1 :]]) for word in words]
            after = margins(trained.model.predict(versions).logits, 0)
            harms.append(after[0] - after.min())
        found = swaps.weak_spots(trained.model, text, 0)
        assert [harms[n] for n in found] == pytest.approx(
            sorted((h for h in harms if h > 1e-4), reverse=True), abs=1e-4
        )


def test_positions_that_can_be_empty_are_proved_just_if_every_string_holds(trained, task):
    texts = [text.lower().rstrip(".").split() for text in task.data(40, seed=3, length=4).texts]
    sets = [PerturbationSet([], [(a, None), (b,), (c, None), (None, "x9"), (d,)]) for a, b, c, d in texts]
    strings = [[" ".join(filter(None, words)) for words in itertools.product(*each.positions)] for each in sets]
    holds = [bool((margins(trained.model.predict(each).logits, 0) > 1e-3).all()) for each in strings]
    assert set(holds) == {True, False}
    for model in (trained.model, trained.torch_model):
        assert [bound.certified for bound in model.certify(sets, [0] * len(sets), EditBudget())] == holds


@pytest.mark.parametrize("name", STORED)
def test_an_answer_is_the_same_in_any_batch_and_however_little_is_remembered(name, monkeypatch):
    texts = odd_texts(200)
    together = load(name).predict(texts)
    monkeypatch.setattr(numpy_model, "_CACHE_BYTES", 1000)
    monkeypatch.setattr(word_level, "_CACHED_TOKENS", 5)
    model = load(name)
    assert [model.predict([text])[0] for text in texts] == model.predict(texts) == together


def test_predicting_and_certifying_import_no_torch():
    code = f"""
import pickle, sys, robustemb
from robustemb_cli.main import commands
models = [robustemb.Classifier.load(folder := {str(FOLDER)!r} + "/" + name) for name in {STORED}]
for model in models:
    pickle.loads(pickle.dumps(model)).predict(["frее csah"])
    model.explain(["frее csah"])
    model.save("again")
commands(["predict", folder], standalone_mode=False)
print(sorted({{"torch", "numba", "scipy", "sklearn"}} & set(sys.modules)))
for model in models:
    model.certify(["free cash prize", "cash love"], synonyms={{"cash": ["home"]}})
print("torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], input="free cash prize\n", capture_output=True, text=True)
    assert (done.stdout[:5], done.stdout.splitlines()[1:]) == ("spam\t", ["[]", "False"]), done.stderr


def test_a_prediction_says_what_was_cut_and_what_was_unknown():
    texts = ["", "cash zzz qqq prize", "08712300220 xyz", "zzz " * 150 + "cash " * 150, "cash " * 300 + "zzz"]
    found = [(each.truncated, each.unknown) for each in load("cnn").predict(texts)]
    assert found == [(False, 0), (False, 0.5), (False, 0.5), (False, 0.5), (True, 0)]
    assert [each.unknown for each in load("evidence").predict(["csah frее zzz qqq"])] == [0.5]


def test_a_certificate_has_the_fields_of_its_prediction():
    model = load("votes")
    for prediction, certificate in zip(model.predict(TEXTS), model.certify(TEXTS), strict=True):
        assert prediction.as_dict().items() < certificate.as_dict().items()
    assert model.certify([]) == []
