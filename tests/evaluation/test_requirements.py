import json
import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

import robustemb
from robustemb import RequirementError, RobustembError
from robustemb.evaluation.requirements import number_keys
from robustemb.evaluation.results import Evaluation

# A swap breaks the first, and the last is wrong to begin with.
DATA = ["good film", "good good film", "dull film", "good grief"], [">50K", ">50K", "a.b", "a.b"]


def counts_good(texts):
    return [{">50K": (p := 1 - 0.90001 * 0.3 ** text.count("good")), "a.b": 1 - p} for text in texts]


def evaluate(require, **options):
    return robustemb.evaluate(
        counts_good, DATA, synonyms={"good": ["okay"]}, held_out=False, require=require, **options
    )


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("clean>=0.75", 0.75),
        (" clean >= 75% ", 0.75),
        ("clean==.75", 0.75),
        ("texts>3", 4),
        ("attacks.pwws.accuracy<0.51", 0.5),
        ("threats.synonyms.attacks.pwws.by_edits.1<=0.5", 0.5),
        ("classes.>50K.recall>=1", 1),
        ("classes.a.b.recall>0.4", 0.5),
        ("clean_interval.0>=0.3", pytest.approx(0.30064, abs=1e-5)),
    ],
)
def test_met(written, value):
    (verdict,) = evaluate(written)["requirements"]
    assert (verdict["met"], verdict["value"]) == (True, value)


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("clean>0.75", "it is 0.75"),
        ("certified_by_edits.1>=0", "certified_by_edits was not measured"),
        ("held_out.attacks.pwws.accuracy>=0", "held_out was not measured"),
        ("classes.spam.recall>=0", "classes holds '>50K', 'a.b'"),
        ("attacks.greedy.success_rate<=1", "attacks holds 'pwws'"),
    ],
)
def test_not_met_and_the_files_are_written_all_the_same(written, reason):
    with pytest.raises(RequirementError, match=re.escape(reason)) as raised:
        evaluate(["clean>=0.5", written], html="page.html", save="found.csv")
    assert [each["met"] for each in raised.value.result["requirements"]] == [True, False]
    assert "is not met" in Path("page.html").read_text()
    assert "okay film" in Path("found.csv").read_text()


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("certified", "needs quotes"),
        ("clean=>0.5", "Cannot read"),
        ("clean>=nan", "Cannot read"),
        ("clean>=0,8", "Cannot read"),
        ("certifed>=0.8", "Did you mean 'certified'"),
        ("classes.spam.false_alarms<=5", "Write 0.05 or 5%"),
    ],
)
def test_refused_before_any_work(written, message):
    with pytest.raises(RobustembError, match=message):
        robustemb.evaluate("no/such/model", "no such file", require=written)


def test_every_number_of_a_result_can_be_required_and_is_documented(standard, task):
    def numbers(value, path):
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from numbers(item, [*path, str(key)])
        elif type(value) in (int, float):
            yield ".".join(path)

    options = {"certify": True, "attacks": ["pwws", "greedy"], "held_out": False}
    result = robustemb.evaluate(standard, task.data(6, seed=4), **options)
    assert robustemb.evaluate(
        standard, task.data(6, seed=4), require=[f"{key}>=0" for key in numbers(result, [])], **options
    )

    page = (Path(__file__).parents[2] / "docs/evaluating.md").read_text()
    names = {*result, *(name for key, _ in number_keys(Evaluation) for name in key.split(".")), *result["examples"][0]}
    assert [
        name for name in names if not fnmatchcase(name, "*[][*]*") and f"`{name.removesuffix('_interval')}`" not in page
    ] == []


def test_the_command_has_an_exit_status_for_it(run, standard, task):
    standard.save("model")
    data = task.data(6, seed=4)
    rows = zip(data.texts, data.labels, strict=True)
    Path("test.jsonl").write_text("".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows))
    command = "evaluate", "model", "--data", "test.jsonl", "--attack", "none", "--no-held-out", "--require"
    assert "clean>=0.9 is met" in run(*command, "clean>=0.9").stdout
    failed = run(*command, "certified>0.99", "--json", status=3)
    assert json.loads(failed.stdout)["certified"] < 0.99, "asking for the figure is enough to have it measured"
    assert "Failed: Not met: certified>0.99 (it is" in failed.stderr
    assert "needs quotes" in run(*command, "certified", status=2).stderr
