import _ctypes
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import robustemb
from robustemb._utils import devices
from robustemb._utils.devices import precision_context, resolve_device
from robustemb.models.neural.batch import Spans
from robustemb.models.neural.bilstm import BiLstm
from robustemb.training.trainer import Checkpoint

pytestmark = pytest.mark.filterwarnings("ignore:.*Disabling autocast")  # torch's, where there is no GPU

BACKENDS = torch.backends
SWITCHES = {"cpu": [BACKENDS.mkldnn.matmul], "cuda": [BACKENDS.cuda.matmul, BACKENDS.cudnn.conv, BACKENDS.cudnn.rnn]}


def precisions(device):
    return {each.fp32_precision for each in SWITCHES[device]}


@contextmanager
def asking(switch, precision):
    before, switch.fp32_precision = switch.fp32_precision, precision
    try:
        yield
    finally:
        switch.fp32_precision = before


@pytest.fixture
def hasty():
    """A program that has set torch's precisions, in a way after which `cudnn.flags` fails."""
    with asking(BACKENDS.mkldnn.matmul, "bf16"), asking(BACKENDS.cuda.matmul, "tf32"), asking(BACKENDS, "ieee"):
        yield


def test_float32_is_float32_whatever_the_program_has_set(hasty, fit_task, task):
    classifier, seen = fit_task(model="bilstm", defense="ibp", epochs=1), set()
    output = classifier.torch_model.module.output
    output.register_forward_hook(lambda *call: seen.update({call[2].dtype}, precisions("cpu")))
    with torch.autocast("cpu", torch.bfloat16):
        classifier.certify(task.data(2).texts)
    assert (seen, precisions("cpu")) == ({torch.float32, "ieee"}, {"bf16"})


def test_tf32_stays_off_until_the_last_thread_has_left(hasty):
    one, other = precision_context("float32", "cuda"), precision_context("float32", "cuda:0")
    one.__enter__()
    other.__enter__()
    one.__exit__(None, None, None)
    assert precisions("cuda") == {"ieee"}
    other.__exit__(None, None, None)
    assert "tf32" in precisions("cuda")


def test_cudnns_default_is_overruled_and_leaves_no_trace():
    def after_asking_for_ieee():
        with asking(BACKENDS, "ieee"):
            return precisions("cuda")

    assert precisions("cuda") == {"none", "tf32"}
    untouched = after_asking_for_ieee()
    with precision_context("float32", "cuda"):
        assert precisions("cuda") == {"ieee"}
    assert (precisions("cuda"), after_asking_for_ieee()) == ({"none", "tf32"}, untouched)


def test_the_lstm_is_kept_from_cudnns_float16_and_from_its_mode_without_gradients():
    model, seen = BiLstm(np.ones((3, 4), "f"), 2, 2, 0.5).eval(), []
    model.forwards.register_forward_hook(
        lambda layer, *_: seen.append((layer.training, torch.is_autocast_enabled("cpu")))
    )
    with precision_context("bfloat16", "cpu"):
        model.features(torch.tensor([[1, 0]]), Spans(torch.tensor([1]), torch.tensor([0])))
    assert (seen, model.dropout.training) == ([(True, False)], False)


@pytest.mark.skipif(sys.platform != "linux" or not hasattr(_ctypes, "__file__"), reason="needs Linux's loader")
def test_a_driver_on_the_library_path_is_found():
    Path("libcuda.so.1").symlink_to(_ctypes.__file__)  # any library will do
    script = "from robustemb._utils.devices import _has_driver; assert _has_driver()"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"LD_LIBRARY_PATH": ".", "PATH": ""}, check=True)


def test_amds_driver_is_found(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "_NVIDIA_DRIVER", "none")
    monkeypatch.setattr(devices, "_AMD_DRIVER", Path("kfd"))
    assert resolve_device("auto") == "cpu"
    Path("kfd").touch()
    assert resolve_device("auto") == "cuda"


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("work", "place"),
    [
        (raising(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")), "GPU memory"),
        (raising(torch.AcceleratorError("CUDA error: out of memory")), "GPU memory"),
        (raising(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`")), "GPU memory"),
        (lambda *_, **__: torch.empty(2**60, dtype=torch.uint8), "memory"),
    ],
)
def test_running_out_of_memory_gets_a_message(run, monkeypatch, work, place):
    monkeypatch.setattr(robustemb, "reproduce", work)
    assert f"Error: Out of {place}. " in run("reproduce", "all", status=1).stderr


def test_another_error_of_torch_is_not_blamed_on_memory(run, monkeypatch):
    monkeypatch.setattr(robustemb, "reproduce", lambda *_, **__: torch.ones(2) + torch.ones(3))
    with pytest.raises(RuntimeError, match="size of tensor"):
        run("reproduce", "all")


@pytest.mark.skipif(sys.platform == "darwin", reason="psutil lists no maps there")
def test_a_loaded_checkpoint_holds_no_map_of_its_file():
    Checkpoint("run", [], {"last/weight": torch.ones(4)}).save(Path("so-far"))
    state = Checkpoint.load(Path("so-far"))
    assert [each.path for each in psutil.Process().memory_maps() if "so-far" in each.path] == []
    assert state.part("last")["weight"].sum() == 4
