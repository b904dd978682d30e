"""The two promises: what was written against a release, or stored with it, keeps working."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import robustemb
from releases import pin, version_2, version_3
from robustemb.normalizer import TextNormalizer
from serving_page import code_under

pytestmark = pytest.mark.filterwarnings("ignore::robustemb.RobustembWarning")

UNDOCUMENTED = {"Classifier.contents", "Classifier.of", "Classifier.predictor", "Dataset.of_pairs", "Dataset.targets"}
CHANGED_DEFAULTS = {("train", "keep_meaning"): "True"}  # CHANGELOG.md says how to do as before.
# These doubled other keys of `evaluate`. CHANGELOG.md says what to read instead.
REMOVED_KEYS = r"\.certificate\.certified_by_|\.classes\.\w+\.(attacked|certified)"


@pytest.fixture(params=Path(__file__).parent.glob("*/answers.json"), ids=lambda path: path.parent.name)
def release(request):
    return request.param.parent


def pinned(release, name):
    return json.loads((release / f"{name}.json").read_text())


def test_every_name_takes_the_arguments_that_it_took(release):
    today = pin.interface()["python"]
    for name, then in pinned(release, "interface")["python"].items():
        if name in UNDOCUMENTED:
            continue
        now, then = today[name], [each for each in then if each["kind"] != "VAR_KEYWORD"]  # Options are checked below.
        then = [each | {"default": CHANGED_DEFAULTS.get((name, each["name"]), each["default"])} for each in then]
        assert [each for each in then if each not in now] == [], name
        by_position = [each for each in then if each["kind"] == "POSITIONAL_OR_KEYWORD"]
        assert now[: len(by_position)] == by_position, name
        assert all(each["default"] is not None or each["kind"] == "VAR_KEYWORD" for each in now if each not in then)


def test_every_command_takes_the_options_that_it_took(release):
    today = pin.interface()["commands"]
    for command, options in pinned(release, "interface")["commands"].items():
        for name, then in options.items():
            now = today[command][name]
            assert set(then["flags"]) <= set(now["flags"]), (command, name)
            assert now["choices"] is None or set(then["choices"]) <= set(now["choices"]), (command, name)
            assert now["multiple"] >= then["multiple"], (command, name)
        required = [{name for name, each in found.items() if each["required"]} for found in (today[command], options)]
        assert required[0] <= required[1], command


def test_every_json_key_is_still_given(release):
    today = pin.json_keys(release)
    for name, then in pinned(release, "keys").items():
        assert {key for key in then if not re.match(REMOVED_KEYS, key)} - set(today[name]) == set(), name


def test_objects_keep_their_attributes(release):
    model, data = robustemb.Classifier.load(release / "classifier-cnn"), robustemb.read_dataset(release / "test.jsonl")
    (prediction,) = model.predict(["up0 up1"])
    label, probability = prediction
    assert prediction == (prediction.label, prediction.probability) == (label, probability)
    assert (label, model.labels, model.record["settings"]["defense"]) == ("up", ["down", "up"], "ibp")
    assert (len(data.texts), data.labels[:2], data.skipped) == (12, ["down", "up"], {})
    synonyms = robustemb.load_synonyms({"a": ["b"]})
    assert (synonyms.name, json.dumps(synonyms.table), len(synonyms.sha256)) == ("custom", '{"a": ["b"]}', 64)


def test_pretrained_names_keep_their_values(release):
    then = pinned(release, "answers")["pretrained"]
    assert {name: pin.checksum(robustemb.load(name)) for name in then} == then


def test_vectors_open(release):
    answers = pinned(release, "answers")
    found = [(name, robustemb.load(release / name)) for name in ("vectors.h5", "compact.h5")]
    for name, vectors in [*found, ("compact.h5", robustemb.download("compact", source=release / "published"))]:
        assert vectors.words == answers[name]["words"]
        assert vectors.vectors.sum(axis=1, dtype=np.float64).tolist() == pytest.approx(answers[name]["sums"], abs=1e-9)


def test_a_published_folder_takes_more(release):
    robustemb.publish(release / "vectors.h5", shutil.copytree(release / "published", "published"))
    assert [entry["name"] for entry in robustemb.available("published")] == ["compact", "vectors"]


@pytest.mark.parametrize("model", pin.MODELS)
def test_a_classifier_keeps_its_answers_also_when_saved_again(release, model):
    texts = pin.PROBES if model in ("bow", "decomatt") else pin.TEXTS + pin.PROBES
    robustemb.Classifier.load(release / f"classifier-{model}").save("again")
    for folder in (release / f"classifier-{model}", "again"):
        found = robustemb.Classifier.load(folder).probabilities(texts)
        np.testing.assert_allclose(found, pinned(release, "answers")[f"classifier-{model}"], atol=1e-5)


@pytest.mark.parametrize(("name", "defense"), pin.INTERRUPTED.items())
def test_a_training_resumes(release, caplog, name, defense):
    shutil.copy(release / f"{name}.checkpoint", ".")
    inputs = release / "train.jsonl", release / "vectors.h5", name
    with caplog.at_level("INFO", "robustemb"):
        model = robustemb.fit(*inputs, synonyms=pinned(release, "synonyms"), defense=defense, **pin.FIT)
    assert "Resuming after epoch 2" in caplog.text
    expected = pinned(release, "answers")[f"{name}.checkpoint"]
    np.testing.assert_allclose(model.probabilities(pin.TEXTS), expected, atol=1e-3)


def test_an_evaluation_resumes(release, caplog):
    shutil.copy(release / "evaluation.checkpoint", "so-far")
    inputs = release / "classifier-cnn", release / "test.jsonl"
    with caplog.at_level("INFO", "robustemb"):
        result = robustemb.evaluate(*inputs, checkpoint="so-far", **pin.EVALUATE)
    assert "Resuming after" in caplog.text
    expected = pinned(release, "answers")["evaluation.checkpoint"]
    assert {name: each["accuracy"] for name, each in result["attacks"].items()} == expected


def test_an_evaluation_resumes_from_version_2(replace_attack):
    """The file holds all of pwws and a part of greedy, on the model and data of version 1."""
    release = Path(__file__).parent / "dfff27b"
    shutil.copy(release.with_name("evaluation-v2.checkpoint"), "so-far")
    replace_attack("pwws", lambda goal: pytest.fail("a stored outcome was attacked again"))
    result = robustemb.evaluate(release / "classifier-cnn", release / "test.jsonl", checkpoint="so-far", **pin.EVALUATE)
    expected = pinned(release, "answers")["evaluation.checkpoint"]
    assert {name: each["accuracy"] for name, each in result["attacks"].items()} == expected


def test_a_runs_result_is_reported(release):
    shutil.copytree(release / "results", "results")
    page = robustemb.reproduce([], ".", size="smoke", report_only=True).read_text()
    row = re.sub(r" \(.*?\)", "", pinned(release, "answers")["results"])  # The intervals stay in the run's file.
    assert row in page.splitlines()


@pytest.mark.parametrize("name", [*version_2.MODELS, "cnn-pruned"])
def test_a_classifier_of_version_2_keeps_its_answers_also_when_saved_again(name):
    stored = json.loads((version_2.FOLDER / "expected.json").read_text())
    texts, expected = stored["texts"], stored["answers"][name]
    robustemb.Classifier.load(version_2.FOLDER / name).save("again")
    for model in map(robustemb.Classifier.load, (version_2.FOLDER / name, "again")):
        np.testing.assert_allclose(model.probabilities(texts), expected["probabilities"], atol=1e-5)
    found = model.certify(texts)  # A text that the model cuts short is no longer certified.
    assert [each.certified for each in found] == [
        certified and not each.truncated for certified, each in zip(expected["certified"], found, strict=True)
    ]


@pytest.mark.parametrize("name", version_3.MODELS)
def test_a_classifier_of_version_3_keeps_its_answers_also_when_saved_again(name):
    stored = pinned(version_3.FOLDER, "expected")
    texts, expected = stored["texts"], stored["answers"][name]
    robustemb.Classifier.load(version_3.FOLDER / name).save("again")
    for model in map(robustemb.Classifier.load, (version_3.FOLDER / name, "again")):
        np.testing.assert_allclose(model.probabilities(texts), expected["probabilities"], atol=1e-5)
        assert [each.certified for each in model.certify(texts)] == expected["certified"]


def test_the_reader_in_the_docs_follows_an_export_of_version_2():
    stored, reader = pinned(version_3.FOLDER, "expected"), {}
    for name in "model.onnx", "model.onnx.json":
        shutil.copy(version_3.FOLDER / name, name)
    exec(code_under("ONNX"), reader)
    texts = TextNormalizer.from_dict(reader["rules"]["normalizer"]).transform(stored["texts"][:-1])  # less the pair
    expected = stored["answers"][version_3.EXPORTED]["probabilities"][:-1]
    np.testing.assert_allclose(list(map(reader["probabilities"], texts)), expected, atol=1e-5)
