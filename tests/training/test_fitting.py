"""Each defense protects each neural model, and the loop trains, resumes and keeps what it should."""

import re
import shutil
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

import robustemb
from helpers import STORED
from robustemb import Classifier, Dataset, Embeddings, RobustembError, RobustembWarning
from robustemb.defenses import DEFENSES
from robustemb.defenses.atfl import Atfl
from robustemb.defenses.base import TaskLoss
from robustemb.models.neural import loader
from robustemb.models.neural.batch import Spans
from robustemb.models.neural.loader import TokenizedCorpus
from robustemb.threats import Synonyms, ThreatConfig, Threats
from robustemb.training import presets
from robustemb.training.trainer import Checkpoint, Trainer

AGAINST_SWAPS = "ibp", "ftml", "ascl", "atfl", "sem"
VARIANTS = "ascc", "cl", "acl", "scl", "margin"  # they ask of a model what ascl or ibp does
METHODS = [("cnn", defense) for defense in AGAINST_SWAPS + VARIANTS]
METHODS += [(model, defense) for model in ("bilstm", "pooled", "bow") for defense in ("ibp", "ascl")]
METHODS += [(model, defense) for model in ("decomatt", "bert") for defense in ("ftml", "ascl", "sem")]
METHODS += [("decomatt", "atfl")]


def accuracy(classifier, data, edit=lambda text: text):
    texts = [edit(text) if isinstance(text, str) else (text[0], edit(text[1])) for text in data.texts]
    return np.mean(np.array([label for label, _ in classifier.predict(texts)]) == data.labels)


def swap_cues(text):
    """The task's worst attack: each cue becomes a synonym whose vector leans to the other class."""
    return re.sub(r"(?i)\b(up|down)\d\b", r"\g<0>a", text)


@pytest.fixture(scope="module")
def trained(fit_task):
    """The settings are the same for every defense, so `standard` is what one that did nothing would give."""

    @cache
    def train(model, defense, device, **own):
        same = {"epochs": 16, "batch_size": 48, "dropout": 0, "distill": 0, "fine_tune": False, "vector_rate": 0.1}
        same |= {"rate": 0.005, "epochs": 24} if model == "bert" else {"size": 16}
        return fit_task(model=model, defense=defense, device=device, **same, **own)

    return train


@pytest.mark.parametrize(("model", "defense"), METHODS)
def test_each_defense_stops_the_swaps_that_break_standard_training(model, defense, trained, task, device):
    strong = {"beta": 4, "inner_steps": 1, "tau": 10 if defense in ("cl", "acl") else 1}
    own = {name: value for name, value in strong.items() if name in presets.defaults(model, defense)}
    defended, undefended = trained(model, defense, device, **own), trained(model, "standard", device)
    data = task.data_for(model, 40, seed=9)
    assert min(accuracy(defended, data), accuracy(undefended, data)) >= 0.9
    assert accuracy(undefended, data, swap_cues) <= 0.5
    assert accuracy(defended, data, swap_cues) >= 0.7


def test_atfl_makes_a_transformer_withstand_the_swaps_that_its_gradient_picks(trained, task, device):
    """That is all that the method gives here: behind layer normalization, the gradient learns to miss the real harm."""
    data = task.data(40, seed=9)

    def share_withstood(classifier):
        model, defense = classifier.torch_model.module.cpu(), Atfl(pairing_weight=0.5, inner_steps=2)
        config = ThreatConfig([robustemb.load_synonyms(task.synonyms)])
        defense.prepare(model, Synonyms(config), Counter())
        corpus, targets = (
            TokenizedCorpus(data.texts, classifier.torch_model.preprocessor),
            data.targets(classifier.labels),
        )
        texts = corpus.loader(model.vocabulary, Threats.of(["synonyms"], config), np.array(targets))
        batch = texts.batch(np.arange(40))
        return defense.is_robust(model, batch, TaskLoss.of(batch)).float().mean()

    defended, undefended = (share_withstood(trained("bert", defense, device)) for defense in ("atfl", "standard"))
    assert defended >= max(0.9, undefended + 0.2)


def test_adv_withstands_the_shift_that_breaks_standard_training(trained, task, device):
    """Its ball is far smaller than a swap, so it is attacked by a step along the gradient."""
    data = task.data(40, seed=9)

    def loss_after_a_step(classifier):
        module, labels = classifier.torch_model.module, torch.tensor(data.targets(classifier.labels))
        words = [[module.vocabulary.row(word) for word in text.lower()[:-1].split()] + [0] for text in data.texts]
        spans = Spans(torch.full([40], 10), torch.zeros(40, dtype=torch.int64))
        vectors = module.cpu().embedding(torch.tensor(words)).requires_grad_()

        def loss(vectors):
            return torch.nn.functional.cross_entropy(module.output(module.encode(vectors, spans)), labels)

        (slope,) = torch.autograd.grad(loss(vectors), vectors)
        return loss(vectors + 3 * slope / slope.norm(dim=(1, 2), keepdim=True)).item()

    defended, undefended = trained("cnn", "adv", device, epsilon=3), trained("cnn", "standard", device)
    assert loss_after_a_step(defended) < loss_after_a_step(undefended) / 2


def test_every_defense_is_tried_above():
    built_in = {name for name, kind in DEFENSES.items() if kind.__module__.startswith("robustemb.")}
    assert built_in - {"readings"} == {"standard", "adv", *AGAINST_SWAPS, *VARIANTS}  # readings is tested with bert


@pytest.mark.parametrize(
    ("model", "defense"),
    [("cnn", "ascl"), ("bilstm", "adv"), ("pooled", "ibp"), ("bow", "ftml"), ("decomatt", "ascl"), ("bert", "ascl")],
)
def test_mixed_precision_learns_what_float32_does(model, defense, fit_task, task, device):
    data = task.data_for(model, 40, seed=9)
    full, mixed = (
        fit_task(model=model, defense=defense, epochs=1, precision=each, device=device, dropout=0, rate=0.002)
        for each in ("float32", "bfloat16")
    )
    assert mixed.record["best"]["loss"] == pytest.approx(full.record["best"]["loss"], rel=0.05)
    assert 0 < np.abs(mixed.probabilities(data.texts) - full.probabilities(data.texts)).max() < 0.1


@pytest.mark.parametrize(("asked", "used"), [("no", "float32"), ("bf16", "bfloat16")])
def test_accelerates_precision_is_followed(fit_task, monkeypatch, asked, used):
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", asked)
    assert fit_task(epochs=1).record["settings"]["precision"] == used


def test_the_learning_rate_falls_evenly_and_stays_above_zero_when_long_texts_split_a_batch(fit_task, monkeypatch):
    rates, step = [], torch.optim.Adam.step
    monkeypatch.setattr(loader, "_MAX_POSITIONS", 50)
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: rates.append(self.param_groups[0]["lr"]) or step(self))
    fit_task(defense="standard", epochs=2)
    assert len(rates) > 2 * 2 * 180 / 16
    assert rates == pytest.approx(np.linspace(0.01, 0, len(rates), endpoint=False))
    rates.clear()
    fit_task(defense="standard", epochs=2, warmup=0.25)
    rising = np.minimum(1, 4 * np.arange(1, len(rates) + 1) / len(rates))
    assert rates == pytest.approx(rising * np.linspace(0.01, 0, len(rates), endpoint=False))


def test_refined_vectors_protect_a_standard_model_and_name_its_synonyms(task):
    Path("s.txt").write_text("".join(f"{word} {' '.join(others)}\n" for word, others in task.synonyms.items()))
    robustemb.train(task.vectors, "v.h5", synonyms="s.txt")
    model = robustemb.fit(task.data(200), "v.h5", defense="standard", size=8, rate=0.01, epochs=10, batch_size=16)
    assert [each.name for each in model.synonyms] == ["s.txt"]
    assert accuracy(model, task.data(60, seed=9), swap_cues) >= 0.95


@pytest.mark.parametrize(
    ("settings", "cue", "filler"),
    [({}, False, False), ({"fine_tune": True}, True, True), ({"defense": "ftml", "alpha": 0.01}, True, False)],
)
def test_which_vectors_move(fit_task, task, settings, cue, filler):
    learned = fit_task(**{"defense": "standard", "epochs": 1} | settings).vectors()
    assert [not np.array_equal(learned[word], task.vectors[word]) for word in ("up0", "x50")] == [cue, filler]


@pytest.mark.parametrize("is_refined", [False, True])
def test_ascl_moves_only_plain_vectors(fit_task, task, is_refined):
    vectors = robustemb.train(task.vectors, synonyms=task.synonyms) if is_refined else task.vectors
    learned = fit_task(vectors=vectors, defense="ascl", epochs=1).vectors()
    assert np.array_equal(learned["up0"], vectors["up0"]) == is_refined


@pytest.mark.parametrize("defense", ["ascl", "ftml"])
def test_a_resumed_training_ends_where_an_unbroken_one_does(fit_task, monkeypatch, defense, caplog):
    save = Checkpoint.save

    def save_and_stop(self, path):
        save(self, path)
        if len(self.history) == 2:
            raise KeyboardInterrupt

    fit_task("whole", defense=defense, epochs=4)
    fit_task("model", defense="standard", epochs=1)
    earlier = Path("model/weights.safetensors").read_bytes()
    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        fit_task("model", defense=defense, epochs=4)
    assert Path("model/weights.safetensors").read_bytes() == earlier
    with caplog.at_level("INFO", "robustemb"):
        fit_task("model", defense=defense, epochs=4)
    assert "Resuming after epoch 2" in caplog.text
    assert Path("model/weights.safetensors").read_bytes() == Path("whole/weights.safetensors").read_bytes()
    assert sorted(path.name for path in Path().iterdir()) == ["model", "whole"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_checkpoint_opens_and_serves_only_its_own_run(fit_task, version):
    stored = Checkpoint.load(path := STORED / f"checkpoint-v{version}.safetensors")
    assert ([entry.epoch for entry in stored.history], stored.version) == ([1], version)
    assert stored.part("last").keys() == stored.part("best").keys() == {"taps", "bias", "output.weight", "output.bias"}
    shutil.copy(path, "model.checkpoint")
    with pytest.warns(RobustembWarning, match="starts over"):
        assert fit_task("model", defense="standard", epochs=1).normalizer is not None


def test_the_best_epoch_is_kept(fit_task, monkeypatch):
    scores, weights = iter([0.5, 0.9, 0.7]), []

    def validate(trainer, *_):
        weights.append(trainer.model.taps.detach().clone())
        return [next(scores)] * 2

    monkeypatch.setattr(Trainer, "validate", validate)
    taps = fit_task(defense="standard", epochs=3).model.state().weights["taps"]
    assert [np.array_equal(taps, each) for each in weights] == [False, True, False]


def test_the_callers_random_state_is_left_alone(fit_task):
    before = torch.get_rng_state()
    fit_task(epochs=1)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.filterwarnings("ignore:.*have no vector")
def test_synonyms_that_training_never_saw_keep_their_vectors(fit_task, task):
    fit_task("model", defense="standard", epochs=1, keep_words=0)
    np.testing.assert_array_equal(Classifier.load("model").vectors()["up0a"], task.vectors["up0a"])


def test_refused(fit_task, task):
    with pytest.raises(RobustembError, match="at least two classes"):
        fit_task(data=Dataset(["x1", "x2"], ["a", "a"]))
    with pytest.raises(RobustembError, match="No label occurs twice"):
        fit_task(data=Dataset(["x1", "x2"], ["a", "b"]))
    with pytest.raises(RobustembError, match="No word of the data has a vector"):
        fit_task(vectors=Embeddings(["gut"], [[1]]))
    Path("notes").mkdir()
    Path("notes/mine.txt").write_text("keep")
    with pytest.raises(RobustembError, match="notes"):
        fit_task("notes")
    assert Path("notes/mine.txt").read_text() == "keep"
