"""What `defense="auto"` chooses, and the vectors that it trains on."""

import logging

import numpy as np
import pytest

import robustemb
import spam
from robustemb import Dataset
from robustemb.threats import ThreatConfig, Threats
from robustemb.training import auto
from robustemb.training.settings import FitSettings
from robustemb.training.tailoring import TaskRefiner

TRAIN = spam.messages(200)
QUICK = {"defense": "auto", "size": 4, "epochs": 1}


def choice(threats, classes=2, text="a text", **given):
    data = Dataset([text] * 40, [str(n % classes) for n in range(40)])
    chosen = auto.choose(FitSettings(**given), Threats.of(threats, ThreatConfig()), data)
    return chosen.model, chosen.defense


def test_the_choice_follows_the_threats_and_the_data():
    assert choice(["synonyms"]) == ("cnn", "ibp")
    assert choice(["synonyms"], text="a long text " * 50) == ("bigrams", "ibp")
    assert choice(["synonyms"], classes=20) == ("pooled", "ibp")
    assert choice(["synonyms"], text=("a premise", "a text")) == ("bow", "ibp")
    assert choice(["synonyms", "typos"], classes=20) == ("votes", "ibp")
    assert choice(["any-word"]) == ("votes", "margin")
    assert choice(["typos", "any-word"]) == ("votes", "ibp")
    assert choice(["typos", "padding"], target_class="1") == ("evidence", "ibp")
    assert choice(["synonyms"], model="bert") == ("bert", "ftml")


def test_unbalanced_classes_get_bigrams_and_weights():
    chosen = auto.choose(
        FitSettings(), Threats.of(["synonyms"], ThreatConfig()), Dataset(["a text"] * 9, list("aaaaaabbb"))
    )
    assert (chosen.model, chosen.balance > 0) == ("bigrams", True)


def shares_a_vector(model, a, b):
    vectors = model.vectors()
    return np.array_equal(vectors[a], vectors[b])


def test_synonyms_fuse_unless_the_labels_need_them_apart(caplog):
    synonyms = {"today": ["now"], "now": ["today"], "cash": ["lunch"], "lunch": ["cash"]}
    with caplog.at_level(logging.INFO, "robustemb"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(TaskRefiner, "_trial", lambda self, vectors: bool(vectors.record))
        model = robustemb.fit(spam.messages(600), spam.VECTORS, synonyms=synonyms, **QUICK)
    assert (shares_a_vector(model, "today", "now"), shares_a_vector(model, "cash", "lunch")) == (True, False)
    assert model.record["vectors"]["record"]["inputs"]["data_sha256"]
    assert "it is kept" in caplog.text


def test_a_refinement_that_does_not_pay_is_dropped(monkeypatch):
    monkeypatch.setattr(TaskRefiner, "_trial", lambda self, vectors: not vectors.record)
    model = robustemb.fit(TRAIN, spam.VECTORS, synonyms={"today": ["now"], "now": ["today"]}, **QUICK)
    assert not shares_a_vector(model, "today", "now")


def test_the_trial_prefers_vectors_that_tell_words_apart():
    scores, trial = [], TaskRefiner._trial
    blind = robustemb.Embeddings(spam.VECTORS.words, np.ones_like(spam.VECTORS.vectors))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            TaskRefiner, "fitted", lambda self, given: scores.extend(trial(self, v) for v in (given, blind)) or given
        )
        robustemb.fit(spam.messages(1000), spam.VECTORS, synonyms={"today": ["now"]}, **QUICK)
    assert scores[0] > 0.9 > 0.6 > scores[1]


def test_vectors_that_were_refined_for_labels_stay():
    refined = robustemb.train(spam.VECTORS, synonyms=spam.SYNONYMS, data=TRAIN)
    model = robustemb.fit(spam.messages(100, seed=1), refined, synonyms=spam.SYNONYMS, **QUICK)
    assert model.record["vectors"]["record"]["inputs"] == refined.record["inputs"]
