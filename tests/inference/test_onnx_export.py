"""The export in onnxruntime, read by nothing but what the docs say."""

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
from scipy.special import softmax

import robustemb
from helpers import STORED
from releases.version_2 import FOLDER, TEXTS, load, odd_texts
from robustemb import Classifier, RobustembError
from robustemb.inference.onnx_graphs import GRAPHS
from serving_page import code_under

pytestmark = pytest.mark.filterwarnings("ignore::robustemb.errors.TruncationWarning")
SINGLE = [text for text in TEXTS if isinstance(text, str)] + odd_texts(200)


class Reader:
    """The steps of docs/formats.md, by brute force."""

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
    rows = np.full((len(texts), max(map(len, texts))), -1)
    for row, text in zip(rows, texts, strict=True):
        row[: len(text)] = text
    return onnxruntime.InferenceSession("m.onnx").run(["probabilities", "label"], {"rows": rows})


@pytest.mark.parametrize("name", ["cnn", "cnn-pruned", "votes", "evidence"])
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
    assert capfd.readouterr().err == "", "onnxruntime has nothing to warn of"


@pytest.mark.parametrize("name", GRAPHS)
def test_every_graph_agrees_with_a_new_model_of_its_kind(fit_task, task, name):
    model, words = fit_task(model=name, defense="standard", epochs=2), " ".join(task.data(2, seed=1).texts).split()
    texts = [" ".join(words[:n]) for n in range(20)]
    robustemb.export(model, "m.onnx")
    expected = softmax(model.predictor.logits(model.predictor.corpus(texts)), axis=1)
    np.testing.assert_allclose(
        answers([model.network.reader.read(text).rows for text in texts])[0], expected, atol=1e-5
    )


@pytest.mark.parametrize("folder", [FOLDER / "cnn", FOLDER.parent / "dfff27b/classifier-cnn"], ids=["v2", "v1"])
def test_the_reader_in_the_docs(folder, task):
    model, texts, names = Classifier.load(folder), SINGLE + task.data(20).texts, {}
    robustemb.export(model, "model.onnx")
    exec(code_under("ONNX"), names)
    assert list(map(names["label"], texts)) == [label for label, _ in model.predict(texts)]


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
