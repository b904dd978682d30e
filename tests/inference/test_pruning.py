import itertools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import robustemb
import spam
from helpers import random_vectors
from releases.version_2 import FOLDER, load
from robustemb import Classifier, Embeddings, RobustembError
from robustemb.models.base import EMBEDDING, dequantize, quantize

RARE = [f"rare{a}{b}" for a, b in itertools.product("abcdefghijklmnopqrstuvwxyz", repeat=2)]
SYNONYMS = spam.SYNONYMS | {"prize": [RARE[-1]], "love": [RARE[-2]]}


def size(folder):
    return sum(file.stat().st_size for file in Path(folder).iterdir())


@pytest.fixture(scope="module")
def whole():
    """Its rarest word is all but the same as "prize". The next is listed for "love", and is nothing like it."""
    words = [*spam.WORDS, *RARE]
    vectors = random_vectors(words, dim=64).vectors
    vectors[-1] = vectors[words.index("prize")] + 0.01
    settings = {"size": 4, "rate": 0.02, "epochs": 6, "distill": 0, "word_dropout": 0, "device": "cpu"}
    model = robustemb.fit(spam.messages(240), Embeddings(words, vectors), synonyms=SYNONYMS, defense="ibp", **settings)
    return replace(model, normalizer=None)  # It is never pruned, and would dwarf this model.


def test_rounding_keeps_signs_and_limits():
    votes = np.random.default_rng(0).uniform(-2, 2, (500, 3)).clip([-1, 0, -1], 1).astype(np.float32)
    votes[0] = 0
    after = dequantize(quantize({EMBEDDING: votes}))[EMBEDDING]
    assert after.dtype == np.float32
    assert (np.abs(after).max(), after[:, 1].min(), after[0].any()) == (1, 0, False)
    np.testing.assert_allclose(after, votes, atol=0.5 / 127 + 1e-6)


@pytest.mark.parametrize(("megabytes", "all_stay"), [(0.03, False), (0.05, False), (0.1, True)])
def test_the_folder_fits_and_keeps_as_much_as_it_can(whole, megabytes, all_stay):
    small, texts = robustemb.prune(whole, "small", megabytes=megabytes), spam.messages(50, seed=1).texts
    # A hundredth is kept free on purpose, since a disk counts in blocks. The rest must be used to within one row.
    assert 0 <= 0.99e6 * megabytes - size("small") < (np.inf if all_stay else 1100)
    assert (small.vectors().words == whole.vectors().words) == all_stay
    assert Classifier.load("small").predict(texts) == small.predict(texts)
    np.testing.assert_allclose(small.probabilities(texts), whole.probabilities(texts), atol=0.02)
    assert small.synonyms == whole.synonyms
    assert "pruning" not in whole.record


def test_a_word_that_goes_is_read_as_a_synonym_if_that_is_like_it(whole):
    small = robustemb.prune(whole, megabytes=0.03)
    assert small.predict([RARE[-1]]) == small.predict(["prize"])
    assert [each.unknown for each in small.predict([RARE[-1], RARE[-2], RARE[-3], RARE[0]])] == [0, 1, 1, 0]
    assert [each["blank_swaps"] for each in small.record["pruning"].values()] == [0, 1 / 9]


@pytest.mark.parametrize(("name", "spare"), [("cnn", -1800), ("votes", 600), ("evidence", 600)])
def test_its_certificates_hold_under_every_swap(name, spare):
    model = load(name)
    model.save("whole")
    small = robustemb.prune(model, megabytes=(size("whole") + spare) / 0.99e6)
    assert 5 < len(small.model.state().vocabulary) < len(model.model.state().vocabulary)
    synonyms = spam.SYNONYMS | {"prize": ["loose", "love"], "sorry": ["gain"], "cash": ["lunch"]}
    texts = list(map(" ".join, itertools.combinations(["free", "cash", "prize", "home", "sorry", "memo", "win"], 2)))
    proofs = small.certify(texts, threats="synonyms", synonyms=synonyms)
    assert {each.certified for each in proofs} == {True, False}
    for text, proof in zip(texts, proofs, strict=True):
        versions = itertools.product(*([word, *synonyms.get(word, [])] for word in text.split()))
        assert not proof.certified or {label for label, _ in small.predict(map(" ".join, versions))} == {proof.label}


@pytest.mark.filterwarnings("ignore::robustemb.RobustembWarning")
def test_the_figures_are_those_of_evaluate(whole):
    data = spam.messages(80, seed=2, cues=1, filler=5)
    data = robustemb.Dataset([f"{text} {RARE[-n]} {RARE[-2 * n]}" for n, text in enumerate(data.texts)], data.labels)
    small = robustemb.prune(whole, megabytes=0.03, data=data)
    for model, figures in zip((whole, small), small.record["pruning"].values(), strict=True):
        expected = robustemb.evaluate(model, data, attacks=["none"], certify=True, held_out=False)
        assert (figures["clean"], figures["certified"]) == (expected["clean"], expected["certified"])
    assert len({each["certified"] for each in small.record["pruning"].values()}) == 2


def test_a_model_that_fits_stays_as_it_is(run):
    assert "as they were" in run("prune", FOLDER / "cnn", "-o", "same").stdout
    assert Path("same/weights.safetensors").read_bytes() == (FOLDER / "cnn/weights.safetensors").read_bytes()


def test_the_command_says_what_becomes_of_the_proof(run, whole):
    whole.save("whole")
    Path("test.csv").write_text("text,label\nfree cash prize,spam\nhome later love,ham\nhome sorry,spam\n")
    command = "prune", "whole", "-o", "small", "--megabytes", 0.03
    shown = run(*command, "--data", "test.csv").stdout
    assert "do not carry over" in shown
    assert ["Certified", "accuracy", "66.7%", "66.7%"] in map(str.split, shown.splitlines())
    assert json.loads(run(*command, "--json").stdout) == Classifier.load("small").record["pruning"]


def test_what_cannot_be_pruned(whole, fit_task):
    whole.save("whole")
    for model, arguments, message in [
        ("whole", {"output": "whole"}, "would overwrite the input"),
        (whole, {"megabytes": 0.001}, r"still takes 0.02 MB"),
        (whole, {"megabytes": float("nan")}, "above 0"),
        (fit_task(model="bert", defense="standard", epochs=1), {}, "An encoder cannot"),
    ]:
        with pytest.raises(RobustembError, match=message):
            robustemb.prune(model, **arguments)
