"""What `fit` trains by default, and which options it refuses."""

import inspect
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import robustemb
import spam
from robustemb import Dataset, RobustembError, RobustembWarning
from robustemb.threats import ThreatConfig, Threats
from robustemb.training import presets
from robustemb.training.presets import FitSettings

REVIEWS = [f"{start} a {word} film" for start in ("what", "such", "truly") for word in ("good", "bad")]
VERDICTS = ["up", "down"] * 3


def resolved(threats=("synonyms",), text="a text", labels="ab" * 20, **given):
    data = Dataset([text] * len(labels), list(labels))
    return presets.resolve(FitSettings(**given), Threats.of(threats, ThreatConfig()), data)


@pytest.mark.parametrize(
    ("given", "model", "defense"),
    [
        ({}, "linear", "ibp"),
        ({"text": ("a premise", "a text")}, "bow", "ibp"),
        ({"defense": "ascl"}, "cnn", "ascl"),
        ({"defense": "standard"}, "cnn", "standard"),
        ({"defense": "standard", "threats": ["any-word"]}, "linear", "standard"),
        ({"model": "cnn"}, "cnn", "ibp"),
        ({"model": "decomatt"}, "decomatt", "ftml"),
        ({"encoder": "some"}, "bert", "readings"),
        ({"encoder": "some", "defense": "ascl"}, "bert", "ascl"),
    ],
)
def test_the_model_and_the_defense_follow_from_what_is_given(given, model, defense, encoder):
    found = resolved(**given | ({"encoder": encoder} if "encoder" in given else {}))
    assert (found.model, found.defense) == (model, defense)


def test_the_users_value_beats_the_tuned_one_and_that_the_general_one():
    sizes = [resolved(model=model, defense="ibp", size=size).size for model, size in [("bow", None), ("cnn", None)]]
    assert [*sizes, resolved(model="cnn", defense="ibp", size=3).size] == [128, 256, 3]
    assert [resolved(model="cnn", labels=labels).balance for labels in ("aabb", "aaab")] == [0, 0.7]


def test_the_table_and_the_options_have_the_same_names():
    in_table = {name for row in presets.PRESETS.values() for name in row}
    assert in_table | {"model", "defense", "device", "seed"} == {each.name for each in fields(FitSettings)}
    own_loop = inspect.signature(robustemb.ascl_loss).parameters
    assert all(
        own_loop[name].default == presets.defaults("cnn", "ascl")[name] for name in ("tau", "beta", "inner_steps")
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tau": 0.5}, "`tau=` does not apply to linear trained by ibp.* among ascl, cl, acl, scl"),
        ({"defense": "ascc", "tau": 0.5}, "`tau=` does not apply to cnn trained by ascc"),
        ({"size": 8}, '`size=` does not apply to linear.*`model="cnn"`'),
        ({"model": "bert", "size": 8}, "`size=` does not apply to bert"),
        ({"beta": 0.35}, "Its weight is `worst_case_weight=`"),
        ({"defense": "atfl", "beta": 1}, "Its weight is `pairing_weight=`"),
        ({"defense": "adv", "alpha": 1}, "Its radius is `epsilon=`"),
        ({"max_edits": 2}, "any-word"),
        ({"model": "cnn", "encoder": "some"}, '`model="bert"`'),
        ({"validation": (["x1"], ["up"]), "validation_share": 0.2}, "Leave one of them out"),
        ({"model": "bow"}, "pairs of sentences"),
        ({"model": "decomatt", "defense": "ibp"}, "which decomatt lacks"),
        ({"model": "bert"}, "Leave out `vectors=`"),
        ({"model": "votes", "defense": "ascl"}, "ascl cannot train votes"),
        ({"model": "evidence"}, "needs `target_class=`"),
        ({"min_precision": 0.9}, "needs `target_class=`"),
        ({"target_class": "spam"}, "the classes are 'down', 'up'"),
        ({"target_class": ["up", "down"]}, "takes one class"),
        ({"threats": "typos"}, "of no use to these threats"),
        ({"threats": "sarcasm"}, "Unknown threat"),
        ({"defense": "hope"}, "one of auto, standard"),
        ({"vectors": None, "encoder": "no/such"}, "Cannot open the Hugging Face model no/such"),
    ],
)
def test_what_does_not_go_together(task, settings, message):
    with pytest.raises(RobustembError, match=message):
        robustemb.fit(task.data(20), **{"vectors": task.vectors, "synonyms": task.synonyms} | settings)


def test_help_shows_every_option(run):
    names = [each.name for each in fields(FitSettings)]
    assert set(names) <= inspect.signature(robustemb.fit).parameters.keys()
    assert all(f"{name}: " in robustemb.fit.__doc__ for name in names)
    first, rest = run("fit", "--help").stdout.split("Start here:")[1].split("Reading the data:")
    assert first.count("\n  -") == 5
    assert all(f"--{name.replace('_', '-')} " in first + rest for name in names)


def test_data_and_an_output_are_enough_offline_and_without_torch():
    Path("x.csv").write_text("text,label\n" + "".join(map("{},{}\n".format, REVIEWS * 3, VERDICTS * 3)))
    program = "import atexit, sys, robustemb_cli.main as cli; atexit.register(lambda: print(*sys.modules)); cli.main()"
    command = [sys.executable, "-c", program, "fit", "--data", "x.csv", "-o", "m"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "torch" not in done.stdout.split()
    model = robustemb.Classifier.load("m")
    assert (model.record["settings"]["model"], [each.name for each in model.synonyms]) == ("linear", ["wordnet"])
    assert [label for label, _ in model.predict(["a good film", "a bad film"])] == ["up", "down"]


def test_a_defense_alone_takes_the_default_vectors():
    with pytest.warns(RobustembWarning, match="Using wordnet alone"):
        model = robustemb.fit((REVIEWS, VERDICTS), defense="ascl", size=2, epochs=1, keep_words=0)
    vectors = robustemb.load(model.record["vectors"]["name"])
    np.testing.assert_array_equal(model.vectors()["good"], vectors["good"])


@pytest.mark.parametrize("settings", [{}, {"defense": "standard", "size": 8, "rate": 0.02, "epochs": 8}])
def test_a_new_model_reads_the_whole_text_through_a_normalizer(settings):
    model = robustemb.fit(spam.messages(200), spam.VECTORS, synonyms=spam.SYNONYMS, **settings)
    plain, disguised = model.probabilities(["free cash prize", "fr33 c@sh pr1ze"])
    np.testing.assert_array_equal(plain, disguised)
    hidden, other = model.predict([". " * 600 + "free cash prize", ". " * 600 + "home later love"])
    assert not hidden.truncated
    assert hidden != other


def test_a_neural_models_synonyms_are_grouped_unless_the_labels_need_them_apart():
    synonyms = {"today": ["now"], "now": ["today"], "cash": ["lunch"], "lunch": ["cash"]}
    model = robustemb.fit(
        spam.messages(600), spam.VECTORS, synonyms=synonyms, model="cnn", size=4, epochs=1, coarseness=0.25
    )
    vectors = model.vectors()
    assert [np.array_equal(vectors[a], vectors[b]) for a, b in [("today", "now"), ("cash", "lunch")]] == [True, False]


def test_a_threat_that_nothing_limits_is_warned_of():
    with pytest.warns(RobustembWarning, match="Nothing in linear limits what padding can do"):
        robustemb.fit(spam.messages(40), spam.VECTORS, threats="padding")
