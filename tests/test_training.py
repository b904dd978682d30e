import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import robustemb
from helpers import STORED
from robustemb import Classifier, Dataset, Embeddings, RobustembError, RobustembWarning
from robustemb.defenses import DEFENSES
from robustemb.fit_settings import FitSettings
from robustemb.models import MODELS
from robustemb.training import loop
from robustemb.training.checkpoint import Checkpoint


def attacked(model, task, **settings):
    return robustemb.evaluate(model, task.data(60, seed=9), held_out=False, budget=0.5, **settings)


def test_the_command_line_lists_every_model_and_defense():
    fields = FitSettings.__dataclass_fields__
    assert (fields["model"].metadata["choices"], fields["defense"].metadata["choices"]) == (
        tuple(MODELS),
        tuple(DEFENSES),
    )


@pytest.mark.parametrize("defense", DEFENSES)
@pytest.mark.parametrize("model", MODELS)
def test_each_learns_the_task_and_only_a_defense_withstands_attack(model, defense, fit_task, task, device):
    if DEFENSES[defense].needs_bounds and not MODELS[model].has_bounds():
        with pytest.raises(RobustembError, match="certificate"):
            fit_task(model=model, defense=defense)
        return
    result = attacked(fit_task(model=model, defense=defense, epochs=15, vector_rate=0.1, device=device), task)
    assert result["clean"] >= 0.95
    assert (
        result["attacks"]["pwws"]["accuracy"] <= 0.2
        if defense == "standard"
        else result["attacks"]["pwws"]["accuracy"] >= 0.85
    )


def test_refined_vectors_protect_a_standard_model_and_name_its_synonyms(task):
    Path("s.txt").write_text("".join(f"{word} {' '.join(others)}\n" for word, others in task.synonyms.items()))
    robustemb.train(task.vectors, "v.h5", synonyms="s.txt")
    model = robustemb.fit(task.data(200), "v.h5", defense="standard", size=8, rate=0.01, epochs=10, batch_size=16)
    Path("s.txt").write_text("changed since\n")
    result = attacked(model, task, certify=True)
    assert result["synonyms"][0]["name"] == "s.txt"
    assert result["certified"] == result["attacks"]["pwws"]["accuracy"] == result["clean"] >= 0.95
    with pytest.raises(RobustembError, match=r"'s\.txt', which is gone or has changed"):
        robustemb.fit(task.data(20), "v.h5")


@pytest.mark.parametrize(
    ("settings", "cue", "filler"),
    [({}, False, False), ({"fine_tune": True}, True, True), ({"defense": "ftml", "alpha": 0.01}, True, False)],
)
def test_which_vectors_move(fit_task, task, settings, cue, filler):
    learned = fit_task(**{"defense": "standard", "epochs": 1} | settings).vectors()
    assert [not np.array_equal(learned[word], task.vectors[word]) for word in ("up0", "x50")] == [cue, filler]


def interrupt_after(epochs, monkeypatch):
    save = Checkpoint.save

    def save_and_stop(self, path):
        save(self, path)
        if len(self.history) == epochs:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)


@pytest.mark.parametrize("defense", ["ascl", "ftml"])
def test_a_resumed_training_ends_where_an_unbroken_one_does(fit_task, monkeypatch, defense, caplog):
    fit_task("whole", defense=defense, epochs=4)
    fit_task("model", defense="standard", epochs=1)
    earlier = Path("model/weights.safetensors").read_bytes()
    interrupt_after(2, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        fit_task("model", defense=defense, epochs=4)
    assert Path("model/weights.safetensors").read_bytes() == earlier
    with caplog.at_level("INFO", "robustemb"):
        fit_task("model", defense=defense, epochs=4)
    assert "Resuming after epoch 2" in caplog.text
    assert Path("model/weights.safetensors").read_bytes() == Path("whole/weights.safetensors").read_bytes()
    assert sorted(path.name for path in Path().iterdir()) == ["model", "whole"]


def test_the_stored_checkpoint_opens_and_serves_only_its_own_run(fit_task):
    stored = Checkpoint.load(STORED / "checkpoint-v1.safetensors")
    assert [entry["epoch"] for entry in stored.history] == [1]
    assert stored.part("last").keys() == stored.part("best").keys() == {"taps", "bias", "output.weight", "output.bias"}
    shutil.copy(STORED / "checkpoint-v1.safetensors", "model.checkpoint")
    with pytest.warns(RobustembWarning, match="starts over"):
        fit_task("model", defense="standard", epochs=1)


def test_the_best_epoch_is_kept(fit_task, monkeypatch):
    scores, weights = iter([0.5, 0.9, 0.7]), []

    def validate(model, *_):
        weights.append(model.taps.detach().clone())
        return dict.fromkeys(["accuracy", "robust"], next(scores))

    monkeypatch.setattr(loop, "_validate", validate)
    model = fit_task(defense="standard", epochs=3)
    assert [torch.equal(model._model.taps, each) for each in weights] == [False, True, False]


def test_the_callers_random_state_is_left_alone(fit_task):
    before = torch.get_rng_state()
    fit_task(epochs=1)
    assert torch.equal(before, torch.get_rng_state())


def test_synonyms_that_training_never_saw_keep_their_vectors(fit_task, task):
    fit_task("model", defense="standard", epochs=1, keep_words=0)
    np.testing.assert_array_equal(Classifier.load("model").vectors()["up0a"], task.vectors["up0a"])


def test_offline_the_recorded_sets_go_on_without_counter_fitted():
    data = Dataset(["a good film", "a bad film"] * 10, ["up", "down"] * 10)
    with pytest.warns(RobustembWarning, match="Using wordnet alone"):
        model = robustemb.fit(data, "robust-glove", size=2, epochs=1, keep_words=0)
    assert [each["name"] for each in model.record["synonyms"]] == ["wordnet"]


def test_refused(fit_task, task):
    with pytest.raises(RobustembError, match="at least two classes"):
        fit_task(data=Dataset(["x1", "x2"], ["a", "a"]))
    with pytest.raises(RobustembError, match="No word of the data has a vector"):
        robustemb.fit(task.data(20), Embeddings(["gut"], [[1]]), synonyms=task.synonyms)
    Path("notes").mkdir()
    Path("notes/mine.txt").write_text("keep")
    with pytest.raises(RobustembError, match="holds something else"):
        fit_task("notes")
