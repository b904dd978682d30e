import csv
import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest

import robustemb
from helpers import SHARED, STORED, needs_shared
from robustemb import RobustembError, RobustembWarning
from robustemb.experiments import catalog, page, runner
from robustemb.experiments.catalog import PLAN_KEYS, SIZES, RunResult
from robustemb.training.presets import FitSettings, defaults

DOCS = Path(__file__).parents[2] / "docs"
PUBLISHED = Path(catalog.__file__).with_name("published.csv")


def test_every_published_figure_has_a_cell():
    cells = (cell for each in catalog.experiments().values() for cell in each.cells)
    shown = {(*cell.row, cell.measure, cell.published) for cell in cells}
    with PUBLISHED.open() as stream:
        assert {tuple(row[2:]) for row in list(csv.reader(stream))[1:]} <= shown


@needs_shared
def test_the_published_figures_are_unchanged():
    assert PUBLISHED.read_text() == (SHARED / "data" / "published.csv").read_text()


@pytest.mark.parametrize("size", SIZES)
def test_every_plan_has_valid_settings(size):
    plans = [plan for run in catalog.runs_of("all") if (plan := run.plan(size))]
    for plan in plans:
        FitSettings.of(runner.fit_options(plan))
        assert plan.keys() - PLAN_KEYS <= vars(FitSettings()).keys()
    assert (len(plans) == len(catalog.runs_of("all"))) == (size == "paper")


def test_a_run_is_listed_done_resumed_and_skipped(run, monkeypatch):
    assert "ascl-ablations" in run("reproduce").stdout
    command, evaluate = ["reproduce", "ascl-ablations", "--size", "smoke", "--only", "*-?cl"], runner.evaluate

    def stops_at_scl(model, *arguments, **options):
        if model.record["settings"]["defense"] == "scl":
            raise KeyboardInterrupt
        return evaluate(model, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(runner, "evaluate", stops_at_scl)
        run(*command, status=130)
    resumed = run(*command).stderr
    assert (resumed.count("Run "), "Epoch" in resumed) == (1, False)
    assert "Run " not in run(*command).stderr
    found = json.loads(Path("reproduced/results/smoke/snli-bow-scl.json").read_text())["evaluations"]["counter-fitted"]
    text = Path("reproduced/results.md").read_text()
    assert f"| snli | bow | scl | {100 * found['clean']:.1f} / *77.14* |" in text
    assert "| snli | bow | cl |" not in text
    assert {"imdb", "snli-bow-cl", "snli-bow-ascl", "`record`"} <= set(
        text.split("Not run: ")[1].rstrip(".\n").split(", ")
    )


def test_a_models_own_texts_transfer_to_it_in_full():
    robustemb.reproduce("ascl-transfer", size="smoke", only="ag_news-cnn-standard")
    found = RunResult.load(Path("reproduced/results/smoke/ag_news-cnn-standard.json"))
    assert found.figure("pwws_from_standard_cnn") == found.figure("pwws")
    assert found.figure("pwws").value < found.figure("clean").value
    assert found.figure("textfooler_from_standard_bert") is not None


def test_real_files_and_a_missing_data_set(task, monkeypatch):
    Path("data/imdb").mkdir(parents=True)
    for split in ("train", "test"):
        data = task.data(20, seed=split == "test")
        Path(f"data/imdb/{split}.tsv").write_text(
            "text\tlabel\n" + "".join(map("{}\t{}\n".format, data.texts, data.labels))
        )
    robustemb.save(task.vectors, "glove.txt")
    monkeypatch.setattr(runner.Inputs, "synonyms", lambda *_: task.synonyms)
    with pytest.warns(RobustembWarning, match="runs on ag_news are left out"):
        text = robustemb.reproduce("ascl-text", data="data", glove="glove.txt", only="*-cnn-adv").read_text()
    assert "| imdb: cnn | glove.txt | 18 | 20 | 20 |" in text


def test_refused():
    with pytest.raises(RobustembError, match="No experiment 'nope'"):
        robustemb.reproduce("nope")
    with pytest.raises(RobustembError, match="`glove=`"):
        robustemb.reproduce("record")
    with pytest.raises(RobustembError, match="named like"):
        robustemb.reproduce("record", only="snli-*")


def test_class_distances_by_hand():
    found = runner.class_distances(np.array([[1, 0], [0, 1], [-1, 0]], "f"), np.array([0, 0, 2]))
    assert found == pytest.approx((2 * (1 - 0.5**0.5) / 3, 1 + 0.5**0.5))


def test_seeds_give_a_mean_and_spread():
    experiment, stored = catalog.experiments()["record"], RunResult.load(STORED / "result-v1.json")
    evaluations = [{stored.plan["synonyms"]: {"clean": clean, "clean_interval": [0, 1]}} for clean in (0.8, 0.9)]
    results = [msgspec.structs.replace(stored, evaluations=each) for each in evaluations]
    table = page.table_of(experiment, dict(zip(experiment.cells[0].runs, results, strict=False)))
    assert table.endswith("| 85.0 ± 7.1 over 2 seeds |")


@pytest.mark.parametrize("name", ["result-v1.json", "result-v2.json"])
def test_a_stored_result_opens_whole(name):
    RunResult.load(STORED / name).save(Path("again.json"))
    assert json.loads((STORED / name).read_text()).items() <= json.loads(Path("again.json").read_text()).items()


def test_only_its_own_page_is_replaced():
    Path("results.md").write_text("My own results")
    with pytest.raises(RobustembError, match="something else"):
        robustemb.reproduce([], ".", report_only=True)
    assert Path("results.md").read_text() == "My own results"


@pytest.mark.parametrize("damage", [{"plan": {"data": "imdb"}}, {"vectors": None}, {"tsne": []}])
def test_a_result_that_lacks_a_part_is_named(damage):
    Path("run.json").write_text(json.dumps(json.loads((STORED / "result-v1.json").read_text()) | damage))
    with pytest.raises(RobustembError, match=r"run\.json is damaged"):
        RunResult.load(Path("run.json"))


def test_the_committed_results_are_of_todays_plans():
    for run in catalog.runs_of("all"):
        found = RunResult.load(DOCS / "results" / "cpu" / f"{run.name}.json")
        assert found is None or found.plan == run.plan("cpu"), run.name


def test_the_published_page_is_what_the_committed_results_give():
    shutil.copytree(DOCS / "results", "results")
    assert robustemb.reproduce([], ".", report_only=True).read_bytes() == (DOCS / "results.md").read_bytes()


def test_the_committed_results_were_trained_with_todays_defaults():
    paths = sorted((DOCS / "results" / "cpu").glob("*.json"))
    assert len(paths) > 20
    for path in paths:
        found = RunResult.load(path)
        tags = ["plain-vectors"] * (found.plan["vectors"] == "glove") + ["pairs"] * (found.plan["data"] == "snli")
        today = defaults(found.plan["model"], found.plan["defense"], tags) | runner.fit_options(found.plan)
        # Small data gets more epochs, and the page says that these runs read fewer tokens.
        compared = today.keys() & found.settings.keys() - {"precision", "validation_share", "epochs", "max_tokens"}
        differing = {key for key in compared if found.settings[key] != today[key]}
        assert not differing, f"Delete {path.name} and its model, and run it again."
