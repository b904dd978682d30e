import csv
import json
from pathlib import Path

import pytest

import robustemb
import spam


@pytest.fixture
def files(task):
    data = task.data(100)
    with Path("data.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("Body", "Mood"), *zip(data.texts, data.labels, strict=True), ("x1", "")])
    Path("synonyms.json").write_text(json.dumps(task.synonyms))
    robustemb.save(task.vectors, "vectors.txt")


def test_fit_then_evaluate(run, files):
    data = "--data", "data.csv", "--label-column", "mood"
    options = "--vectors vectors.txt --synonyms synonyms.json -o model --size 8 --epochs 3 --defense ftml"
    fitted = run("fit", *data, *options.split(), "--export-vectors", "learned.vec")
    assert "100 rows in 2 classes ('down' 50, 'up' 50); skipped 1 without a label" in fitted.stderr
    assert "Words without a vector: 0.0%" in fitted.stderr
    assert "would be right on 50.0% of the data" in fitted.stdout
    assert robustemb.load("learned.vec").words == robustemb.load("vectors.txt").words

    assert "Precision" in fitted.stdout

    attack = "evaluate", "model", *data, "--attack", "greedy", "--attack", "PWWS", "--certify", "--sample", 5
    result = json.loads(run(*attack, "--json").stdout)
    assert list(result["attacks"]) == ["greedy", "pwws"]
    shown, warned = " ".join((done := run(*attack)).stdout.split()), done.stderr
    assert "The model was trained on about" in warned
    assert f"Clean accuracy: {result['clean']:.1%}" in shown
    assert f"Certified accuracy: {result['certified']:.1%}" in shown
    assert f"synonyms.json ({result['synonyms'][0]['sha256'][:8]})" in shown
    assert "Held out: wordnet-all" in shown


def test_predict_gives_a_line_for_each_line_or_row(run, files, standard):
    standard.save("model")
    lines = run("predict", "model", input="up0 up1\n\ndown0, down1\n").stdout.splitlines()
    assert lines == [f"{label}\t{p:.4f}" for label, p in standard.predict(["up0 up1", "", "down0, down1"])]
    rows = [json.loads(line) for line in run("predict", "model", "data.csv", "--json").stdout.splitlines()]
    assert [row["label"] for row in rows[:-1]] == ["down", "up"] * 50


def test_a_missing_column_leaves_the_earlier_model(run, files, standard):
    standard.save("model")
    result = run("fit", "--data", "data.csv", "--vectors", "vectors.txt", "-o", "model", status=1)
    assert "--label-column" in result.stderr
    assert robustemb.Classifier.load("model").record == standard.record


@pytest.mark.parametrize(
    ("export", "message"),
    [
        ("--defense ftml --export-vectors m.h5", "a place each"),
        ("--export-vectors other.h5", "needs a model on word vectors"),
        ("--defense ibp --threat any-word --export-vectors other.h5", "word vectors, not linear"),
        ("--defense readings --export-vectors other.h5", "word vectors, not bert"),
        ("--export-transformers folder", "needs a transformer"),
    ],
)
def test_an_export_that_cannot_be_written_is_refused_before_training(run, files, export, message):
    data = "--data", "data.csv", "--label-column", "mood"
    result = run("fit", *data, "--vectors", "vectors.txt", "-o", "m.h5", *export.split(), status=2)
    assert message in result.stderr
    assert "Read" not in result.stderr


def test_the_default_model_for_pairs_exports_its_vectors(run, files, task):
    pairs = task.pairs(40)
    rows = [f"{first},{second},{label}\n" for (first, second), label in zip(pairs.texts, pairs.labels, strict=True)]
    Path("pairs.csv").write_text("first,text,label\n" + "".join(rows))
    options = "--premise-column first --vectors vectors.txt --synonyms synonyms.json --size 4 --epochs 1"
    run("fit", "--data", "pairs.csv", "-o", "model", *options.split(), "--export-vectors", "learned.vec")
    assert "up0" in robustemb.load("learned.vec").words


def test_a_filter_against_several_threats(run):
    messages, data = spam.messages(100), ("--data", "data.csv")
    Path("data.csv").write_text("text,label\n" + "".join(map("{},{}\n".format, messages.texts, messages.labels)))
    robustemb.save(spam.VECTORS, "vectors.txt")
    threats = "--threat typos --threat lookalikes --threat padding --target-class SPAM".split()
    fitted = run("fit", *data, *threats, "--vectors", "vectors.txt", "-o", "model")
    assert "Training linear on vectors.txt by ibp, against typos, lookalikes, padding" in fitted.stderr
    assert "Accuracy: 100.0%" in fitted.stdout
    assert "innocent validation texts joined" in fitted.stdout
    shown = run("evaluate", "model", *data, "--sample", 5).stdout
    assert "a sample of 5 texts of 'spam'" in shown
    assert "against typos + padding" in shown
    assert "no certificate of this model covers lookalikes" in shown
    assert "Not covered: any-word, masked-lm, synonyms" in shown
