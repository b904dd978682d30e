"""The export in onnxruntime, read by nothing but what the docs say."""

import errno
import itertools
import json
import math
import unicodedata
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import regex
from rapidfuzz.distance import OSA

import robustemb
import spam
from helpers import STORED, contents
from releases.version_2 import FOLDER, TEXTS, load, odd_texts
from robustemb import Classifier, RobustembError
from robustemb._utils.files import sha256
from serving_page import code_under

pytestmark = pytest.mark.filterwarnings("ignore::robustemb.errors.TruncationWarning")
SINGLE = [text for text in TEXTS if isinstance(text, str)] + odd_texts(200)


class Reader:
    """The steps of docs/serving.md, by brute force."""

    def __init__(self, rules):
        self.rules, self.lexicon = rules, rules["lexicon"]

    def rows(self, text):
        text, rows = self.normal(text), self.rules["vocabulary"]
        tokens = regex.findall(self.rules["pattern"], text.replace("’", "'"))
        if self.lexicon["skeletons"] and len(tokens) <= self.rules["max_tokens"]:
            tokens += self.joined(text)
        else:
            tokens = tokens[: self.rules["max_tokens"]]
        words = [self.replaced(self.normal(token.lower()).lower()) for token in tokens]
        return [rows.get(word, rows.get("n't", 0) if word.endswith("n't") else 0) for word in words]

    def normal(self, text):
        if self.rules["form"] == "plain":
            text = unicodedata.normalize("NFKC", regex.sub(r"(?!\s)[\p{DI}\p{Cf}\p{Cc}]", "", text))
        return unicodedata.normalize("NFC", regex.sub(r"\p{VS}", "", text)).replace("İ", "I")

    def keys(self, token):
        if 2 * sum(map(str.isdecimal, token)) > len(token):
            return []
        if not (looks := self.lexicon["skeletons"]):
            return [token]
        ascii_looks = str.maketrans("01345789i", "oleastbgl", "_")
        tables = looks["small"], looks["small"] | looks["capital"]
        return ["".join(table.get(each, each) for each in token).translate(ascii_looks) for table in tables]

    def first(self, fits):
        return next((word for word in self.lexicon["words"] if any(map(fits, self.keys(word)[:1]))), None)

    def known(self, token):
        if token in self.lexicon["words"]:
            return token
        return next(filter(None, (self.first(key.__eq__) for key in self.keys(token))), None)

    def replaced(self, token):
        word = self.known(token)
        for key in self.keys(token)[: self.lexicon["corrects"]]:
            word = word or self.first(lambda other, key=key: is_inner_edit(key, other))
            word = word or self.first(lambda other, key=key: len(key) >= 5 and OSA.distance(key, other) == 1)
        if word or not (digits := max(map(len, regex.findall(r"\d+", token)), default=0)):
            return word or token
        return f"<{digits if digits < 6 else '6-8' if digits < 9 else '9+'} digits{'+' * (digits < len(token))}>"

    def joined(self, text):
        @cache
        def cheapest(letters):
            splits = ((letters[:n], *cheapest(letters[n:])) for n in range(1, min(24, len(letters)) + 1))
            return min(splits, key=lambda pieces: round(sum(map(cost, pieces)), 9), default=())

        @cache
        def cost(piece):
            if word := self.known(piece):
                return 2 + math.log(10 + self.lexicon["words"].index(word))
            return 8 if piece.isdecimal() else 12 + 2 * len(piece)

        lone = r"(?<!\w'?)[^\W_](?!'?\w)"
        runs = regex.finditer(rf"{lone}( ?[-.,*/+|~·] ?|  ?){lone}(\1{lone})+", text)
        return [piece for run in runs for piece in cheapest(run[0].replace(run[1], "").lower()) if len(piece) >= 3]


def is_inner_edit(a, b):
    return min(len(a), len(b)) > 1 and (a[0], a[-1]) == (b[0], b[-1]) and OSA.distance(a[1:-1], b[1:-1]) == 1


def answers(texts):
    rows = np.full((len(texts), max(map(len, texts), default=0)), -1)
    for row, text in zip(rows, texts, strict=True):
        row[: len(text)] = text
    return onnxruntime.InferenceSession("m.onnx").run(["probabilities", "label"], {"rows": rows})


@pytest.mark.parametrize("name", ["cnn", "cnn-pruned", "bigrams", "votes", "evidence"])
def test_onnxruntime_gives_the_same_answers(run, name, capfd):
    assert "m.onnx.json" in run("export", FOLDER / name, "-o", "m.onnx").stdout
    onnx.checker.check_model("m.onnx", full_check=True)
    rules, model = json.loads(Path("m.onnx.json").read_text()), load(name)
    reader = Reader(rules)
    assert [reader.rows(each["text"]) for each in rules["examples"]] == [each["rows"] for each in rules["examples"]]
    for texts in SINGLE, [""], ["cash"]:
        probabilities, labels = answers(list(map(reader.rows, texts)))
        np.testing.assert_allclose(probabilities, model.probabilities(texts), atol=1e-5)
        assert [rules["labels"][n] for n in labels] == [label for label, _ in model.predict(texts)]
    assert [each.shape for each in answers([])] == [(0, 3), (0,)]
    assert capfd.readouterr().err == "", "onnxruntime has nothing to warn of"


@pytest.mark.parametrize("name", ["cnn", "pooled", "linear", "bigrams", "votes", "evidence"])
def test_the_reader_in_the_docs_agrees_with_a_new_model(name):
    options = {"size": 4, "epochs": 2} if name in ("cnn", "pooled") else {}
    options |= {"target_class": "spam", "threats": ["synonyms", "padding"]} if name == "evidence" else {}
    model = robustemb.fit(spam.messages(200), spam.VECTORS, synonyms=spam.SYNONYMS, model=name, **options)
    robustemb.export(model, "model.onnx")
    exec(code_under("ONNX"), names := {})
    texts = [*SINGLE, "cashy prizes, homely lunches a1b2c3d4e5f6a7b8"]
    found = [names["probabilities"](text) for text in model.normalizer.transform(texts)]
    np.testing.assert_allclose(found, model.probabilities(texts), atol=1e-5)


@pytest.mark.parametrize("folder", [FOLDER / "cnn", FOLDER.parent / "dfff27b/classifier-cnn"], ids=["v2", "v1"])
def test_the_reader_in_the_docs(folder, task):
    model, texts, names = Classifier.load(folder), SINGLE + task.data(20).texts, {}
    robustemb.export(model, "model.onnx")
    exec(code_under("ONNX"), names)
    np.testing.assert_allclose(list(map(names["probabilities"], texts)), model.probabilities(texts), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "output", "message"),
    [
        (STORED / "classifier-v1-bilstm", "m.onnx", "is a bilstm, and only cnn, "),
        (FOLDER / "cnn", "m.txt", "does not end in .onnx"),
        (FOLDER / "cnn", "nowhere/m.onnx", "does not exist"),
    ],
)
def test_a_refusal_writes_nothing(model, output, message):
    with pytest.raises(RobustembError, match=message):
        robustemb.export(model, output)
    assert not any(Path().iterdir())


@pytest.mark.parametrize("name", ["m.onnx", "m.onnx.json"])
def test_only_an_earlier_export_is_replaced(name):
    Path(name).write_text("somebody's work")
    with pytest.raises(RobustembError, match="something else"):
        robustemb.export(FOLDER / "cnn", "m.onnx")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {name: "somebody's work"}


@pytest.mark.parametrize("failing", range(4))
def test_the_two_files_are_never_from_different_models(failing, monkeypatch):
    robustemb.export(FOLDER / "cnn", "m.onnx")
    before, rename, calls = contents("."), Path.replace, itertools.count()

    def checked_rename(source, target):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, "")
        rename(source, target)
        if Path("m.onnx.json").exists():  # This is what a kill at this moment would leave.
            assert json.loads(Path("m.onnx.json").read_text())["sha256"] == sha256(Path("m.onnx"))

    monkeypatch.setattr(Path, "replace", checked_rename)
    with pytest.raises(RobustembError, match="No space"):
        robustemb.export(FOLDER / "votes", "m.onnx")
    assert contents(".") == before
    robustemb.export(FOLDER / "votes", "m.onnx")
    assert contents(".").keys() == before.keys() and contents(".") != before
