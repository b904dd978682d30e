import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import robustemb
from helpers import STORED
from robustemb import Classifier, RobustembError
from robustemb.models import MODELS


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_predicts_the_same(fit_task, task, model):
    trained, texts = fit_task("model", model=model, defense="standard", epochs=1), task.data_for(model, 9).texts
    loaded = Classifier.load(shutil.move("model", "elsewhere"), device="cpu")
    assert loaded.predict(texts) == trained.predict(texts)
    assert (loaded.record, loaded.synonyms) == (trained.record, trained.synonyms)


@pytest.mark.parametrize("name", ["classifier-v1-cnn", "classifier-v1-bilstm"])
def test_every_stored_version_opens(name):
    expected = json.loads((STORED / "classifier-v1-predictions.json").read_text())[name]
    np.testing.assert_allclose(
        Classifier.load(STORED / name).probabilities(list(expected)), list(expected.values()), atol=1e-4
    )


@pytest.mark.parametrize("name", ["classifier-v1-bow", "classifier-v1-decomatt", "classifier-v1-bert"])
def test_every_stored_model_of_pairs_opens(name):
    expected = json.loads((STORED / "classifier-v1-pair-predictions.json").read_text())[name]
    found = Classifier.load(STORED / name).probabilities(expected["texts"])
    np.testing.assert_allclose(found, expected["probabilities"], atol=1e-4)


def test_saving_again_keeps_the_users_own_files(standard, monkeypatch):
    standard.save("model")
    Path("model/notes.txt").write_text("mine")
    standard.save("model")
    assert Path("model/notes.txt").read_text() == "mine"
    monkeypatch.chdir("model")
    with pytest.raises(RobustembError, match="current folder"):
        standard.save(".")


def test_every_text_gets_a_prediction_and_nothing_in_front_hides_it(standard):
    empty, unknown, long, plain = standard.predict(["", "¿qué? \ud800", ". " * 50_000 + "up0 up1", "UP1!"])
    assert not long.truncated
    assert long.label == plain.label == "up"
    assert 0.5 <= min(empty.probability, unknown.probability) < plain.probability <= 1
    assert standard.predict([]) == []


def test_what_is_no_text(standard):
    with pytest.raises(TypeError, match="list of texts"):
        standard.predict("up0")
    with pytest.raises((TypeError, RobustembError), match="dict"):
        standard.predict({"text": "up0"})
    with pytest.raises(RobustembError, match="Text 1 is nan"):
        standard.predict(["up0", float("nan")])


def edit(name, old, new):
    Path(name).write_bytes(Path(name).read_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: Path("m/classifier.json").unlink(), "not a model folder"),
        (lambda: Path("m/vocabulary.json").unlink(), "damaged"),
        (lambda: edit("m/reading.json", b"composed", b"raw"), "reading.json has changed"),
        (lambda: Path("m/classifier.json").write_text("{"), "damaged"),
        (lambda: Path("m/classifier.json").write_text("[]"), "damaged"),
        (lambda: edit("m/weights.safetensors", b"\x3e", b"\x3d"), "weights.safetensors has changed"),
        (lambda: edit("m/classifier.json", b'"size": 8', b'"size": 999999999'), "damaged"),
        (lambda: edit("m/classifier.json", b'"seen.json"', b'"../x": "", "seen.json"'), "outside the folder"),
        (lambda: edit("m/classifier.json", b'"version": 3', b'"version": 99'), "Upgrade"),
    ],
)
def test_a_damaged_folder(standard, damage, message):
    standard.save("m")
    damage()
    with pytest.raises(RobustembError, match=message):
        Classifier.load("m")


def test_one_flipped_bit_is_found(standard):
    standard.save("m")
    weights = bytearray(Path("m/weights.safetensors").read_bytes())
    weights[-100] ^= 1
    Path("m/weights.safetensors").write_bytes(weights)
    with pytest.raises(RobustembError, match="safetensors has changed"):
        Classifier.load("m")


def test_an_additive_model_has_no_word_vectors():
    with pytest.raises(RobustembError, match="no word vectors"):
        Classifier.load(STORED.parent / "releases/classifiers-v2/bigrams").vectors()


def test_predict_takes_any_model(standard):
    found = robustemb.predict(lambda texts: [[0.25, 0.75]] * len(texts), ["a", "b"], labels=["ham", "spam"])
    assert found == [("spam", pytest.approx(0.75))] * 2
    standard.save("m")
    assert robustemb.predict("m", ["up0", "down0"]) == standard.predict(["up0", "down0"])
