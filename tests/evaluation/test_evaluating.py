import csv
import inspect
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

import robustemb
from helpers import STORED, random_vectors
from robustemb import Dataset, RobustembError, RobustembWarning
from robustemb._utils.downloads import cache_folder
from robustemb.attacks import ATTACKS
from robustemb.attacks.goal_function import ConstraintViolation
from robustemb.evaluation import results, workload
from robustemb.evaluation.checkpoint import Checkpoint
from robustemb.models.base import Bound

SYNONYMS = {"good": ["okay"]}
# One is broken by a swap, one has a spare "good", one has no synonym, and one is wrong to begin with.
DATA = Dataset(
    ["=Good film, all told", "good good film indeed", "dull film", "good grief"], ["pos", "pos", "neg", "neg"]
)


def counts_good(texts):
    return [{"pos": (p := 1 - 0.90001 * 0.3 ** text.lower().count("good")), "neg": 1 - p} for text in texts]


def test_every_figure_by_hand():
    result = robustemb.evaluate(counts_good, DATA, synonyms=SYNONYMS, attacks="greedy", held_out=False)
    attack = result["attacks"]["greedy"]
    assert (result["clean"], result["swappable"], result["certified"], result["held_out"]) == (0.75, 4 / 12, None, None)
    assert (attack["accuracy"], attack["success_rate"], attack["changed"]) == (0.5, 1 / 3, 0.25)
    assert attack["queries"] == pytest.approx((2 + 3 + 0) / 3)
    assert (result["budget"], result["sample"], result["seed"]) == (0.25, 4, 0)
    assert (attack["by_edits"], attack["by_class"]) == ({str(n): 0.5 for n in range(1, 11)}, {"neg": 0.5, "pos": 0.5})
    scores = {"texts": 2, "precision": 2 / 3, "recall": 1, "f1": 0.8, "false_alarms": 0.5}
    assert result["classes"]["pos"] == scores | {"sample": 2}
    assert result["confusions"] == [{"label": "neg", "prediction": "pos", "texts": 1}]
    assert result["threats"]["synonyms"]["attacks"] == result["attacks"]
    assert result["not_covered"] == ["any-word", "lookalikes", "masked-lm", "padding", "typos"]
    assert result["examples"][0]["pieces"] == [["=", None], ["Good", "Okay"], [" film, all told", None]]
    assert json.loads(json.dumps(result)) == result


def test_the_target_class_alone_is_attacked():
    result = robustemb.evaluate(counts_good, DATA, synonyms=SYNONYMS, held_out=False, target_class="POS", save="f.csv")
    assert (result["clean"], result["sample"], result["sample_clean"], result["target_class"]) == (0.75, 2, 1, "pos")
    assert result["attacks"]["pwws"]["by_class"] == {"pos": 0.5}
    (again,) = robustemb.evaluate(counts_good, DATA, synonyms=SYNONYMS, attacks="none", transfer="f.csv")["transfer"]
    assert (again["sample"], again["accuracy"]) == (2, 0.5)


def test_pairs_that_are_not_one_word_for_one_are_counted():
    synonyms = {"good": ["okay", "second-rate", "not bad"], "all told": ["altogether"]}
    result = robustemb.evaluate(counts_good, DATA, synonyms=synonyms, held_out=False)
    assert result["left_out"] == 3
    assert "for single words" in result["allows"]


def test_no_swap_lands_in_an_address():
    data = ["see www.good.org/good or good@home.net", "a dull film, good"], ["pos", "pos"]
    result = robustemb.evaluate(counts_good, data, synonyms=SYNONYMS, labels=["neg", "pos"], held_out=False, budget=1)
    assert (result["attacks"]["pwws"]["accuracy"], result["swappable"]) == (0.5, 1 / 6)


@pytest.mark.parametrize("coarse", [lambda p: round(p), lambda p: round(p, 1), lambda p: expit(400 * (p - 0.5))])
def test_flat_scores_are_met_with_the_attack_that_needs_none(coarse):
    def flat(texts):
        return [{"pos": (p := coarse(each["pos"])), "neg": 1 - p} for each in counts_good(texts)]

    data = ["good good good good film"], ["pos"]
    with pytest.warns(RobustembWarning, match="rounded or saturated"):
        result = robustemb.evaluate(flat, data, synonyms=SYNONYMS, labels=["neg", "pos"], budget=1, held_out=False)
    assert (result["flat_scores"], result["attacks"]["pwws"]["accuracy"], result["worst_case"]["accuracy"]) == (
        True,
        1,
        0,
    )


@pytest.mark.parametrize("attack", ["pwws", "greedy", "textfooler", "ga"])
def test_a_more_confident_model_gets_the_same_figures(attack, standard, task):
    def figures_at(scale):
        def model(texts):
            return softmax(scale * np.log(standard.probabilities(texts)), axis=1)

        return robustemb.evaluate(model, task.data(4, seed=4), attacks=attack, synonyms=task.synonyms, held_out=False)

    plain, scaled = (figures_at(scale)["attacks"][attack] for scale in (1, 10))
    assert plain["accuracy"] == scaled["accuracy"] < 1
    assert plain["by_edits"] == scaled["by_edits"]


@pytest.mark.parametrize(
    ("hits", "total", "interval"), [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (29, 29, (0.8830, 1))]
)
def test_intervals_are_wilsons(hits, total, interval):
    """Each end solves (share - end)² = 1.96² end (1 - end) / total."""
    assert results.proportion(hits, total).interval == pytest.approx(interval, abs=1e-4)


def test_saved_examples_are_marked_and_load_as_data():
    for name in ("found.jsonl", "found.csv"):
        robustemb.evaluate(counts_good, DATA, synonyms=SYNONYMS, held_out=False, save=name)
    saved = json.loads(Path("found.jsonl").read_text())
    assert (saved["marked"], saved["row"], saved["prediction"]) == ("=[Good -> Okay] film, all told", 0, "neg")
    assert robustemb.read_dataset("found.jsonl") == Dataset(["=Okay film, all told"], ["pos"])
    assert next(csv.DictReader(Path("found.csv").read_text().splitlines()))["text"].startswith(" =")


def test_a_set_is_held_out_by_what_it_holds_and_not_by_its_name():
    words = ["good", "bad", "film"]
    wordnet, everything = (robustemb.load_synonyms(name).table for name in ("wordnet", "wordnet-all"))
    vectors = random_vectors(sorted({*words, *(other for word in words for other in everything[word])}))
    data = [f"{word} film" + " ." * n for n in range(20) for word in ("good", "bad")], ["up", "down"] * 20
    new = ["film good", "film bad"], ["up", "down"]

    def held_out(table):
        model = robustemb.fit(
            data, vectors, synonyms=dict(table), model="cnn", defense="standard", size=4, epochs=9, rate=0.1
        )
        result = robustemb.evaluate(model, new, certify=True, budget=1)
        assert (result["synonyms"][0]["name"], result["overlap"]) == ("custom", 1)
        return result["held_out"]

    assert held_out(everything) is None
    found = held_out(wordnet)
    pairs = [(word, other) for word, others in everything.items() for other in others]
    shared = sum(b in wordnet.get(a, ()) or a in wordnet.get(b, ()) for a, b in pairs)
    assert (found["synonyms"][0]["name"], found["overlap"]) == ("wordnet-all", shared / len(pairs))
    assert found["attacks"]["pwws"]["accuracy"] == found["certified"] == 0, "its vectors are random, so swaps win"


def test_the_sample_follows_the_seed(standard, task):
    def rows(seed):
        robustemb.evaluate(standard, task.data(40, seed=4), sample=8, seed=seed, held_out=False, save="found.jsonl")
        return [json.loads(line)["row"] for line in Path("found.jsonl").read_text().splitlines()]

    assert rows(0) == rows(0) != rows(1)


def test_a_scikit_learn_pipeline(task):
    train = task.data(100)
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression()).fit(train.texts, train.labels)
    result = robustemb.evaluate(pipeline.predict_proba, task.data(20, seed=1), synonyms=task.synonyms, held_out=False)
    assert result["clean"] == 1
    assert result["attacks"]["pwws"]["accuracy"] < 0.8, "it knows no synonym, so it is left to guess"


def test_a_tuned_threshold_decides_what_is_right_and_what_is_broken():
    texts, labels = ["good", "fine", "okay", "dull"] * 5, [1, 1, 0, 0] + [1, 0, 0, 0] * 4
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression(C=100))
    model = FixedThresholdClassifier(pipeline, threshold=0.1).fit(texts, labels)
    assert model.predict_proba(["fine"]).argmax() == 0 != model.predict(["fine"])[0]
    options = {"synonyms": {"good": ["fine"], "fine": ["okay"]}, "held_out": False, "certify": True}
    result = robustemb.evaluate(model, (["good", "fine"], [1, 1]), **options)
    assert (result["clean"], result["attacks"]["pwws"]["accuracy"], result["certified"]) == (1, 0.5, 0.5)
    assert result["examples"][0]["pieces"] == [["fine", "okay"]]


def test_any_function_is_certified_and_only_against_every_threat_that_was_named():
    def evaluate(**options):
        data = [*DATA.texts, "good" + " film" * 40], [*DATA.labels, "pos"]
        synonyms = SYNONYMS | {"film": ["movie"]}
        return robustemb.evaluate(counts_good, data, synonyms=synonyms, certify=True, held_out=False, **options)

    result = evaluate(attacks="none")
    assert result["proofs"] == {"texts": 5, "proved": 1, "broken": 3, "undecided": 0, "misclassified": 1}
    assert result["certified"] == 0.2
    result = evaluate(threats=["synonyms", "padding"], html="page.html")
    assert (result["certified"], result["proofs"], result["threats"]["synonyms"]["certified"]) == (None, None, 0.2)
    assert (result["certificate"]["covers"], result["certificate"]["certified"]) == (["synonyms"], 0.2)
    assert "<b>No proof</b>" in Path("page.html").read_text()


def test_a_text_with_too_many_readings_is_undecided_and_not_certified():
    data = ["good" + " film" * 40], ["pos"]
    options = {"synonyms": {"film": ["movie"]}, "labels": ["neg", "pos"], "held_out": False}
    result = robustemb.evaluate(counts_good, data, certify=True, **options)
    assert (result["certified"], result["proofs"]["undecided"], result["attacks"]["pwws"]["accuracy"]) == (0, 1, 1)


def test_each_threat_reports_its_own_budget():
    options = {"synonyms": SYNONYMS, "held_out": False, "attacks": "none"}
    result = robustemb.evaluate(counts_good, DATA, threats=["synonyms", "typos", "padding"], **options)
    assert [each["budget"] for each in (*result["threats"].values(), result)] == [0.25, 1, None, None]


def test_the_default_sample_fits_the_work_whatever_the_speed(monkeypatch, caplog):
    def evaluate(model, work, **options):
        monkeypatch.setattr(workload, "_ATTACK_WORK", work)
        data = [f"good {'dull film ' * 10}{n}" for n in range(60)], ["pos"] * 60
        result = robustemb.evaluate(model, data, threats="typos", labels=["neg", "pos"], **options)
        return result["sample"], result["max_queries"]

    def slowly(texts):
        clock[0] += 1000
        return counts_good(texts)

    clock = [0]
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    size, limit = evaluate(counts_good, 3)
    assert (20 < size < 60, limit) == (True, None)
    with caplog.at_level("INFO", "robustemb"):
        assert evaluate(slowly, 3) == (size, limit)
    assert re.search(rf"Attacking {size} of 60 texts. Expect up to about \d{{3,}} minute", caplog.text)
    assert evaluate(counts_good, 0.01) == (20, 100)
    assert evaluate(counts_good, 0.01, sample=30) == (30, None)


@pytest.mark.parametrize(
    ("option", "name"), [("save", "a.csv"), ("save", "a.jsonl"), ("html", "a.html"), ("checkpoint", "a.jsonl")]
)
def test_an_output_replaces_only_its_own_kind_of_file(option, name):
    for _ in range(2):
        robustemb.evaluate(counts_good, DATA, synonyms=SYNONYMS, held_out=False, **{option: name})
    for content in "text,label\nrow,attack\n", '{"row": 1, "text": "mine"}\n', "<!DOCTYPE html><title>Mine</title>":
        Path(name).write_text(content)
        with pytest.raises(RobustembError, match="holds something else"):
            robustemb.evaluate(counts_good, DATA, synonyms=SYNONYMS, **{option: name})
        assert Path(name).read_text() == content


def test_a_second_target_class_is_refused(run):
    twice = "--target-class", "up", "--target-class", "down"
    assert "--target-class" in run("evaluate", "model", "--data", "test.csv", *twice, status=2).stderr
    with pytest.raises(RobustembError, match="takes one class"):
        robustemb.evaluate(counts_good, DATA, target_class=["pos", "neg"])


def test_an_attack_from_outside(monkeypatch):
    monkeypatch.setattr(ATTACKS, "data", dict(ATTACKS.data))
    robustemb.register("attack", "first-options", lambda goal: goal.trim(goal.unchanged()[None] + 1, goal.budget)[0])
    result = robustemb.evaluate(counts_good, DATA, synonyms=SYNONYMS, attacks="first-options", held_out=False)
    assert result["attacks"]["first-options"]["accuracy"] == 0.5


def test_help_shows_every_setting():
    parameters = inspect.signature(robustemb.evaluate).parameters
    assert {"sample", "certify", "budget", "html"} <= parameters.keys()
    assert [name for name in parameters if f"{name}: " not in robustemb.evaluate.__doc__] == []


def test_numeric_labels_are_ordered_by_value():
    data = (["good", "good"], [10, 2])
    assert (
        robustemb.evaluate(lambda texts: np.eye(2)[::-1][: len(texts)], data, synonyms=SYNONYMS, attacks=[])["clean"]
        == 1
    )


def test_a_flattering_result_is_called_that(standard, fit_task, task):
    seen = task.data(200)
    standard = fit_task(data=task.data(200), validation=task.data(9, seed=1), defense="standard")
    with pytest.warns(RobustembWarning, match="ran out of queries on 2"):
        robustemb.evaluate(counts_good, DATA, synonyms=SYNONYMS, max_queries=1, held_out=False)
    with pytest.warns(RobustembWarning, match="says little"):
        robustemb.evaluate(counts_good, DATA, synonyms={"gut": ["fein"]}, held_out=False)
    assert robustemb.evaluate(standard, task.data(200, seed=7), attacks="none", certify=False)["trained_on"] == 0
    with pytest.warns(RobustembWarning, match="trained on about (9.|100)% of these"):
        robustemb.evaluate(standard, ([f" {text.upper()}" for text in seen.texts], seen.labels), attacks="none")
    with pytest.warns(RobustembWarning, match="50% of the words have no vector"):
        robustemb.evaluate(standard, (["up0 was", "down0 ist"], ["up", "down"]), attacks="none")
    with pytest.warns(RobustembWarning, match="100% would be if the model's classes were 'down', 'up'"):
        robustemb.evaluate(standard, task.data(10, seed=4), labels=["up", "down"], attacks="none")
    with pytest.warns(RobustembWarning, match="replacements have no vector"):
        robustemb.evaluate(
            standard, task.data(10, seed=4), synonyms={"up0": ["nowhere"], "up1": ["lost"]}, held_out=False
        )


def test_a_figure_that_is_high_for_a_poor_reason_carries_its_warning():
    def warnings(data, **options):
        with pytest.warns(RobustembWarning) as caught:
            result = robustemb.evaluate(counts_good, data, labels=["neg", "pos"], **options)
        assert result["warnings"] == [str(each.message) for each in caught]
        return " ".join(result["warnings"])

    assert "answers 'neg' to every text" in warnings((["dull film"] * 50, ["neg", "pos"] * 25), threats="typos")
    assert "typos found nothing to edit" in warnings((["12 34"], ["neg"]), threats="typos")
    assert "on the held-out set, ran out" in warnings((["dull film"], ["neg"]), synonyms=SYNONYMS, max_queries=2)


def test_refused(standard):
    with pytest.raises(RobustembError, match="not trained on: 'neg', 'pos'"):
        robustemb.evaluate(standard, DATA)
    with pytest.raises(RobustembError, match="Unknown attack"):
        robustemb.evaluate(counts_good, DATA, attacks="typo")
    with pytest.raises(RobustembError, match="finite probability for each"):
        robustemb.evaluate(lambda texts: ["pos"] * len(texts), DATA, synonyms=SYNONYMS)


def test_the_worst_case_is_taken_text_by_text(replace_attack):
    def only_when(words):
        return lambda goal: goal.unchanged() + (goal.words == words)

    replace_attack("pwws", only_when(4))
    replace_attack("ga", only_when(5))
    data = ["good a b c", "good a b c d", "good a b c d e"], ["pos"] * 3
    options = {"synonyms": SYNONYMS, "labels": ["neg", "pos"], "held_out": False}
    result = robustemb.evaluate(counts_good, data, attacks=["pwws", "ga"], **options)
    assert [each["accuracy"] for each in (*result["attacks"].values(), result["worst_case"])] == [2 / 3, 2 / 3, 1 / 3]
    assert robustemb.evaluate(counts_good, data, **options)["worst_case"] is None


@pytest.mark.parametrize("model", ["cnn", "bilstm", "bow"])
def test_no_attack_breaks_a_certified_text(model, fit_task, task):
    trained, data = fit_task(model=model, defense="ibp", word_dropout=0), task.data_for(model, 8, seed=2)
    synonyms = task.synonyms | {"up0": ["down0"], "up1": ["down1"]}
    result = robustemb.evaluate(trained, data, attacks="all", synonyms=synonyms, certify=True, held_out=False)
    assert list(result["attacks"]) == list(ATTACKS)
    assert 0 < result["certified"] <= result["worst_case"]["accuracy"] < result["clean"]
    quick = robustemb.evaluate(trained, data, synonyms=synonyms, certify=True, attack_certified=False, held_out=False)
    assert quick["attacks"]["pwws"]["accuracy"] == result["attacks"]["pwws"]["accuracy"]
    assert quick["attacks"]["pwws"]["queries"] < result["attacks"]["pwws"]["queries"]


def test_an_unsound_certificate_is_caught(standard, task, monkeypatch):
    monkeypatch.setattr(type(standard.model), "certify", lambda self, texts, *_: [Bound(True)] * len(texts))
    with pytest.raises(ConstraintViolation, match="was certified"):
        robustemb.evaluate(standard, task.data(10, seed=4), certify=True)


@pytest.mark.parametrize("name", ["found.jsonl", "found.csv", "found.tsv"])
def test_transfer(name, standard, fit_task, task):
    data = task.pairs(40, seed=1)
    source = robustemb.evaluate(standard, data, sample=30, seed=3, save=name, held_out=False)["attacks"]["pwws"]
    same, other = (
        robustemb.evaluate(model, data, attacks="none", transfer=name)["transfer"][0]
        for model in (standard, fit_task(defense="sem"))
    )
    assert (same["accuracy"], same["success_rate"], same["sample"]) == (source["accuracy"], 1, 30)
    assert (other["accuracy"], other["success_rate"]) == (1, 0)
    with pytest.raises(RobustembError, match="other data"):
        robustemb.evaluate(standard, task.pairs(40, seed=2), transfer=name)
    Path("plain.csv").write_text("text,label\nup0,up\n")
    with pytest.raises(RobustembError, match="pass them as `data=`"):
        robustemb.evaluate(standard, data, transfer="plain.csv")


@pytest.mark.parametrize("as_function", [False, True])
def test_an_evaluation_that_was_cut_short_resumes(as_function, standard, fit_task, task, replace_attack):
    model, options = (standard.probabilities, {"checkpoint": "so-far"}) if as_function else (standard, {})
    options |= {"attacks": ["pwws", "hla"], "held_out": False, "synonyms": task.synonyms}
    whole, calls, hla = robustemb.evaluate(model, task.data(10, seed=4), **options), [], ATTACKS["hla"]

    def stops_once(goal):
        calls.append(goal)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return hla(goal)

    replace_attack("hla", stops_once)
    with pytest.raises(KeyboardInterrupt):
        robustemb.evaluate(model, task.data(10, seed=4), **options)
    (checkpoint,) = [Path("so-far")] if as_function else cache_folder().glob("evaluations/*.jsonl")
    checkpoint.write_text(checkpoint.read_text() + '{"key": ["cut sh')
    if not as_function:
        assert (
            robustemb.evaluate(fit_task(defense="sem"), task.data(10, seed=4), **options | {"attacks": "pwws"})[
                "attacks"
            ]["pwws"]["accuracy"]
            == 1
        )
    assert robustemb.evaluate(model, task.data(10, seed=4), **options) == whole
    assert (len(calls), list(checkpoint.parent.iterdir())) == (11, [])


def test_two_evaluations_do_not_share_a_checkpoint():
    def evaluate(model):
        return robustemb.evaluate(model, DATA, synonyms=SYNONYMS, held_out=False, checkpoint="so-far")

    def starts_another(texts):
        if Path("so-far").exists() and not inner:
            before = Path("so-far").read_bytes()
            inner.append(evaluate(counts_good))
            assert Path("so-far").read_bytes() == before
        return counts_good(texts)

    inner = []
    assert [evaluate(starts_another)] == inner


@pytest.mark.parametrize("name", ["none.jsonl", "none.csv", "none.tsv"])
def test_an_attack_that_broke_nothing_transfers_nothing(name):
    options = {"synonyms": SYNONYMS, "held_out": False}
    robustemb.evaluate(counts_good, DATA, budget=0, save=name, **options)
    assert robustemb.evaluate(counts_good, DATA, transfer=name, **options)["transfer"] == []


def test_the_stored_checkpoints_open_and_serve_only_their_own_run():
    first, second = (Path(shutil.copy(STORED / f"evaluation-v{n}.jsonl", f"v{n}")) for n in (1, 2))
    for _ in range(2):  # the first time turns it into version 2
        assert (Checkpoint(first, "run").choices, Checkpoint(first, "run").outcomes) == (
            {("sets", "pwws", 3): [0, 2]},
            {},
        )
    outcomes = Checkpoint(second, "run").outcomes
    assert (outcomes["sets", "pwws", 3].edits, outcomes["sets", "ga", 4].out_of_queries) == ([(2, 6, "okay")], True)
    with pytest.warns(RobustembWarning, match="starts over"):
        assert Checkpoint(second, "another").outcomes == {}
    Path("notes").write_text("mine")
    with pytest.raises(RobustembError, match="holds something else"):
        robustemb.evaluate(counts_good, DATA, synonyms=SYNONYMS, checkpoint="notes")
