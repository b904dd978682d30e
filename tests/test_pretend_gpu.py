"""The CUDA paths keep every tensor on its device, and give what the CPU gives."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch

import pretend_gpu
import robustemb
from robustemb import Classifier
from robustemb.defenses import DEFENSES
from robustemb.models import MODELS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # torch's, that it has no autocast for CUDA

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
ANSWERS = {
    "is_available": True,
    "device_count": 1,
    "get_device_capability": (7, 0),
    "get_rng_state": None,
    "set_rng_state": None,
    "is_current_stream_capturing": False,
}
TRAININGS = {
    *((model, "ibp" if kind.has_bounds() else "ftml") for model, kind in MODELS.items()),
    *(("cnn", defense) for defense in DEFENSES if defense != "readings"),
    *((model, "ascl") for model in MODELS),
    ("bert", "readings"),
}


@contextmanager
def gpu():
    with pytest.MonkeyPatch.context() as patch:
        for name, answer in ANSWERS.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
        patch.setattr(torch, "Generator", pretend_gpu.Generator)
        with pretend_gpu.PretendGpu() as mode:
            yield
    assert mode.calls


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(2),
        lambda there: there.numpy(),
        lambda there: torch.ones(2)[there.long()],
        lambda there: torch.cat([there[:1], there.cpu()]),
        lambda there: torch.nn.Linear(2, 2)(there),
        lambda there: torch.rand(2, device=there.device, generator=torch.Generator()),
    ],
)
def test_what_a_gpu_refuses_is_refused(mistake):
    with gpu(), pytest.raises(AssertionError):
        mistake(torch.ones(2).to("cuda"))


@pytest.mark.parametrize(("model", "defense"), sorted(TRAININGS))
def test_training(fit_task, task, model, defense):
    settings = {"model": model, "defense": defense, "epochs": 2, "balance": 0.5, "distill": 0.1}
    data = task.data_for(model, 16)
    expected = fit_task(data=data, **settings).probabilities(data.texts)
    with gpu():
        fit_task("model", data, device="cuda", **settings)
    np.testing.assert_allclose(Classifier.load("model", device="cpu").probabilities(data.texts), expected, atol=0.02)


@pytest.mark.parametrize("model", MODELS)
def test_attacks_and_certificates(fit_task, task, model):
    data = task.data_for(model, 4, seed=1)
    fit_task("model", model=model, defense="standard", epochs=2)

    def measure(device):
        loaded, options = Classifier.load("model", device=device), {"max_queries": 200, "held_out": False}
        proofs = loaded.certify(data.texts)
        result = robustemb.evaluate(loaded, data, attacks=["pwws", "textfooler", "ga"], device=device, **options)
        return [(each.certified, each.radius) for each in proofs], result["clean"], result["worst_case"]["accuracy"]

    expected = measure("cpu")
    with gpu():
        assert measure("cuda") == expected


def test_a_hugging_face_classifier(fit_task, task):
    data, options = task.data(4, seed=1), {"synonyms": task.synonyms, "held_out": False}
    with gpu():
        trained = fit_task(data=task.data(16), model="bert", defense="standard", epochs=1, device="cuda")
        trained.save_transformers("plain")
        found = robustemb.evaluate("plain", data, device="cuda", **options)
    assert found == robustemb.evaluate("plain", data, device="cpu", **options)


def test_refining(task):
    expected = robustemb.train(task.vectors, synonyms=task.synonyms, steps=5, device="cpu")
    with gpu():
        found = robustemb.train(task.vectors, synonyms=task.synonyms, steps=5, device="cuda")
    np.testing.assert_allclose(found.vectors, expected.vectors, atol=1e-3)


def test_the_benchmark_runs_with_only_what_a_bare_machine_has():
    lacking = "faiss gensim nltk polars pooch simplemma spacy xopen puremagic marisa_trie".split()
    code = f"""
import runpy, sys
sys.modules.update(dict.fromkeys({lacking}))
sys.argv[1:] = "--device cpu --small".split()
sys.path.insert(0, {str(BENCHMARKS)!r})
runpy.run_path({str(BENCHMARKS / "gpu.py")!r}, run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, "8 of 8 checks passed" in done.stdout) == (0, True), done.stdout + done.stderr
    assert "Its certificate" in done.stdout
