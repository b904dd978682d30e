"""The four examples of docs/architecture.md."""

import re
from pathlib import Path

import pytest

import robustemb
from robustemb import RobustembError
from robustemb.extending import _REGISTRIES

PAGE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")


@pytest.fixture
def extended(monkeypatch):
    for registry in _REGISTRIES.values():
        monkeypatch.setattr(registry, "data", dict(registry.data))
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {"__name__": __name__})


def test_a_new_model_learns_by_a_new_defense_and_meets_a_new_attack(extended, fit_task, task):
    fit_task("model", model="max-pool", defense="mixed", epochs=12, size=16)
    result = robustemb.evaluate("model", task.data(40, seed=9), attacks="lottery", sample=5, held_out=False)
    assert result["clean"] > 0.8
    assert result["attacks"]["lottery"]["queries"] > 1


def test_a_new_threat_is_attacked_and_certified(extended):
    names = ["cat", "cats", "dog", "birds"]
    texts = [f"{name} {other}" for name in names for other in "now here too then again today there still".split()]
    labels = [label for label in ["one", "many"] * 2 for _ in range(8)]
    classifier = robustemb.fit((texts, labels), model="votes", defense="standard", threats="plurals")
    asked = robustemb.Dataset(["cat cat", "cats cats"], ["one", "many"])
    result = robustemb.evaluate(classifier, asked, certify=True)
    assert result["clean"] == 1
    assert result["attacks"]["pwws"]["accuracy"] == result["certified"] < 1  # "cat" becomes "cats"


def test_a_model_whose_kind_is_not_registered_says_so(extended, fit_task):
    fit_task("model", model="max-pool", epochs=1)
    del _REGISTRIES["model"]["max-pool"]
    with pytest.raises(RobustembError, match=r"robustemb\.register"):
        robustemb.Classifier.load("model")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("tokenizer", "mine", str), "The kinds are"),
        (("attack", "pwws", str), "built-in"),
        (("model", "linear", str), "built-in|cannot be a name"),
        (("attack", "My Attack", str), "cannot be a name"),
        (("threat", "all", str), "cannot be a name"),
        (("attack", "mine", "lottery"), "neither"),
    ],
)
def test_what_cannot_be_registered(arguments, message):
    with pytest.raises(RobustembError, match=message):
        robustemb.register(*arguments)
