import os

import pytest
import torch
from click.testing import CliRunner

import robustemb
from robustemb.attacks import ATTACKS
from robustemb.experiments.inputs import Task
from robustemb.models import ADDITIVE_MODELS
from robustemb_cli.main import commands

os.environ["HF_HUB_OFFLINE"] = "1"  # read when transformers is first imported
torch.set_num_threads(1)  # the models here are so small that threads only wait for each other


@pytest.fixture(scope="session", autouse=True)
def no_network(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROBUSTEMB_OFFLINE", "1")
        patch.setenv("ROBUSTEMB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def own_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROBUSTEMB_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def run():
    """Run a command line, and check its exit status and that it did not crash."""

    def invoke(*arguments, status=0, input=None):
        result = CliRunner().invoke(commands, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return request.param


@pytest.fixture(scope="session")
def task():
    return Task()


@pytest.fixture(scope="session")
def encoder(task, tmp_path_factory):
    return task.encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def fit_task(task, request):
    def fit(output=None, data=None, model="cnn", **settings):
        """Fit a small model quickly. A neural one is trained by ascl unless a defense is named."""
        if model not in ADDITIVE_MODELS:
            small = {"defense": "ascl", "epochs": 6, "batch_size": 16, "rate": 0.01, "word_dropout": 0, "device": "cpu"}
            settings = small | ({} if model == "bert" else {"size": 8}) | settings
        source = {"encoder": request.getfixturevalue("encoder")} if model == "bert" else {"vectors": task.vectors}
        source |= {"target_class": "up"} if model == "evidence" else {}
        if data is None:
            data = task.pairs(200) if model in ("bow", "decomatt") else task.data(200)
        return robustemb.fit(data, output=output, synonyms=task.synonyms, model=model, **source | settings)

    return fit


@pytest.fixture(scope="session")
def standard(fit_task):
    return fit_task(defense="standard")


@pytest.fixture
def replace_attack(monkeypatch):
    return lambda name, attack: monkeypatch.setitem(ATTACKS.data, name, attack)
