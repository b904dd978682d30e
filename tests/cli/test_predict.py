import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from releases.version_2 import FOLDER, load, odd_texts

COMMAND = [sys.executable, "-m", "robustemb_cli", "predict", FOLDER / "votes"]


def test_json_lines_have_every_field(run):
    texts, model = [text.encode(errors="ignore").decode() for text in odd_texts(30)], load("votes")
    for flags, expected in ((), model.predict(texts)), (("--certify",), model.certify(texts)):
        lines = run("predict", FOLDER / "votes", "--json", *flags, input="\n".join(texts) + "\n").stdout.splitlines()
        assert list(map(json.loads, lines)) == json.loads(json.dumps([each.as_dict() for each in expected]))
    assert {"label", "probability", "truncated", "unknown", "certified", "radius"} < json.loads(lines[0]).keys()


def test_certify_takes_other_threats_and_names_the_weak_spots(run):
    Path("swaps.json").write_text('{"cash": ["love"]}')
    texts, command = "cash the\nprize claim free win\n", ("predict", FOLDER / "votes", "--certify")
    shown = run(*command, "--threat", "synonyms", "--synonyms", "swaps.json", input=texts).stdout
    assert [line.split("\t")[2:] for line in shown.splitlines()] == [
        ["not certified", "", "cash"],
        ["certified", "", ""],
    ]
    shown = run(*command, "--threat", "any-word", input="cash " * 40).stdout
    assert shown.split("\t")[2:4] == [
        "certified",
        str(load("votes").certify(["cash " * 40], threats="any-word")[0].radius),
    ]


def test_what_cannot_be_proved_is_refused(run):
    assert "Add --certify" in run("predict", FOLDER / "cnn", "--threat", "typos", status=2).stderr
    assert "--threat" in run("predict", FOLDER / "cnn", "--certify", "--threat", "typos", status=1).stderr


@pytest.mark.parametrize(
    ("label", "cell"),
    [("=1+1", " =1+1"), ("\t=A1", " =A1"), ('"=A1"', ' "=A1"'), ("@SUM(1)", " @SUM(1)"), ("-1", "-1"), ("+", "+")],
)
def test_a_label_stays_text_in_a_spreadsheet(run, label, cell):
    manifest = Path(shutil.copytree(FOLDER / "votes", "m"), "classifier.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"labels": ["ham", label, "work"]}))
    assert run("predict", "m", input="free cash").stdout.split("\t")[0] == cell
    assert json.loads(run("predict", "m", "--json", input="free cash").stdout)["label"] == label


def test_long_texts_are_counted_once_for_all_batches(run):
    Path("texts.txt").write_text(("cash " * 301 + "\n" + "love\n" * 1100) * 2)
    done = run("predict", FOLDER / "cnn", "texts.txt")
    assert len(done.stdout.splitlines()) == 2202
    assert done.stderr == "Warning: 2 text(s) are longer than the model reads. It answered on their first part.\n"


@pytest.mark.skipif(os.name != "posix", reason="it needs a pseudo-terminal, and pipes that can be polled")
def test_each_answer_comes_before_the_next_text_and_a_terminal_shows_the_count():
    screen, terminal = os.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": terminal}
    with subprocess.Popen(COMMAND, text=True, bufsize=1, **pipes) as process:
        (watchdog := threading.Timer(60, process.kill)).start()
        labels = []
        for text in "free cash\n", "home later\n":
            process.stdin.write(text)
            labels.append(process.stdout.readline().split("\t")[0])
        watchdog.cancel()
        process.stdin.close()
    assert labels == ["spam", "ham"]
    assert "2 texts" in os.read(screen, 4096).decode()
    for end in screen, terminal:
        os.close(end)
