"""Every threat, on a function and on models that were trained for it."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import robustemb
import spam
from robustemb import RobustembError, RobustembWarning
from robustemb.attacks import ATTACKS

TRAIN, TEST = spam.messages(200), spam.messages(8, seed=1, cues=4)
FILTER = ["synonyms", "typos", "lookalikes", "padding"]


@pytest.fixture(scope="module")
def baseline():
    kept = [n for n in range(200) if n % 4 != 1]  # with less spam, a text of unknown words is ham
    texts, labels = ([each[n] for n in kept] for each in (TRAIN.texts, TRAIN.labels))
    return make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels)


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize("threat", ["typos", "lookalikes", "padding", "any-word"])
def test_every_attack_breaks_a_plain_model_with_every_threat(baseline, threat, attack):
    options = {"threats": threat, "attacks": attack, "target_class": "spam", "max_edits": 4, "save": "found.jsonl"}
    result = robustemb.evaluate(baseline.predict_proba, TEST, sample=2, **options)
    assert (result["sample_clean"], result["attacks"][attack]["accuracy"]) == (1, 0)
    assert threat not in result["not_covered"]
    found = [json.loads(line) for line in Path("found.jsonl").read_text().splitlines()]
    assert baseline.predict([each["text"] for each in found]).tolist() == ["ham", "ham"]


def test_the_rare_class_is_among_the_examples(baseline):
    data = ["lunch home"] * 8 + ["free cash"] * 2, ["ham"] * 8 + ["spam"] * 2
    examples = robustemb.evaluate(baseline, data, threats="padding")["examples"]
    assert [each["label"] for each in examples] == ["spam", "ham", "spam", "ham", "ham"]


def test_threats_together_do_what_none_does_alone():
    def sees_either(texts):
        # It knows "gratis" as a synonym and every typo of "free", but no typo of "gratis".
        found = np.array([1.1 * (text[0] + text[-1] == "fe") + (text == "gratis") for text in texts])
        return np.stack([np.full(len(texts), 0.512345), found], axis=1)

    options = {"synonyms": {"free": ["gratis"]}, "labels": ["ham", "spam"], "held_out": False, "save": "found.jsonl"}
    result = robustemb.evaluate(sees_either, (["free"], ["spam"]), threats=["typos", "synonyms"], **options)
    assert [each["attacks"]["pwws"]["accuracy"] for each in (*result["threats"].values(), result)] == [1, 1, 0]
    assert result["attacks"]["pwws"]["by_edits"] == {"1": 1} | {str(n): 0 for n in range(2, 11)}
    found = json.loads(Path("found.jsonl").read_text())
    assert (found["threat"], found["marked"]) == ("synonyms + typos", f"[free -> {found['text']}]")


def test_a_filter_holds_against_what_it_was_trained_for():
    model = robustemb.fit(
        TRAIN, defense="auto", threats=FILTER, synonyms=spam.SYNONYMS, target_class="spam", worst_case_weight=0.9
    )
    result = robustemb.evaluate(model, TEST, attacks="greedy", held_out=False)
    assert (result["clean"], result["target_class"], list(result["threats"])) == (1, "spam", FILTER)
    accuracies = {name: each["attacks"]["greedy"]["accuracy"] for name, each in result["threats"].items()}
    assert [accuracies[name] for name in ("synonyms", "typos", "padding")] == [1] * 3
    # The normalizer leaves `snake_case` alone, so words that are run together may still get through.
    assert all(any(old == " " and new is not None for old, new in each["pieces"]) for each in result["examples"])
    assert ([each["certified"] for each in result["threats"].values()], result["certified"]) == ([1, 1, None, 1], None)
    # The proof, unlike the attack, has no budget; and it proves less of threats together than of each alone.
    many = robustemb.evaluate(model, spam.messages(80, seed=1, cues=4), attacks="none", held_out=False)
    last_release = 0.55  # what its model proves of these texts
    assert last_release < many["certificate"]["certified"] <= many["threats"]["synonyms"]["certified"]
    assert result["certificate"]["not_covered"] == ["lookalikes"]

    with pytest.warns(RobustembWarning, match="masked-lm is left out"):
        everything = robustemb.evaluate(model, TEST, threats="all", held_out=False, masked_lm="no/such", sample=4)
    assert (everything["target_class"], everything["not_covered"]) == (None, ["masked-lm"])
    assert everything["threats"]["padding"]["certified_by_class"] == {"ham": 0, "spam": 1}
    with pytest.raises(RobustembError, match="no/such"):
        robustemb.evaluate(model, TEST, threats="masked-lm", masked_lm="no/such")


def test_against_any_word_the_attack_meets_the_certificate():
    model = robustemb.fit(TRAIN, threats="any-word", max_edits=1)
    result = robustemb.evaluate(model, spam.messages(20, seed=1, cues=5), attacks="greedy", max_edits=4)
    proved, attacked = result["certified_by_edits"], result["attacks"]["greedy"]["by_edits"]
    assert (proved["1"], attacked["4"]) == (1, 0)
    assert all(proved[n] <= attacked[n] for n in attacked)


def test_a_model_that_cuts_texts_short_has_no_certificate_against_added_words(fit_task, task):
    model = fit_task(defense="standard", epochs=1, max_tokens=9)
    result = robustemb.evaluate(model, task.data(8, seed=4), threats="any-word", attacks="none", certify=True)
    assert (result["certified"], result["certificate"]["not_covered"]) == (None, ["any-word"])
