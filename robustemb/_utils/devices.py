"""Choosing between the CPU and a GPU, and the precision to compute in."""

import ctypes
import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from robustemb._utils.distributed import ProcessGroup, is_forked
from robustemb.errors import RobustembError, warn

PRECISIONS = ("auto", "float32", "bfloat16")

_NVIDIA_DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
_AMD_DRIVER = Path("/dev/kfd")  # PyTorch for ROCm calls its devices cuda too.
_OUT_OF_MEMORY = {"GPU memory": r"(CUDA|HIP)( error:)? out of memory|_ALLOC_FAILED", "memory": "DefaultCPUAllocator"}

# torch's float32 precision holds for the whole process, so it is restored when the last thread has finished.
_FLOAT32_LOCK = threading.Lock()
_RESTORE_FLOAT32 = ExitStack()
_float32_users = 0


def resolve_device(name: str) -> str:
    """Return `cpu`, `cuda` or `cuda:N` for a device's name. Without a GPU driver, `auto` does not import torch."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise RobustembError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and not _has_driver()):
        return "cpu"
    import torch

    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto" and not gpu_count:
        return "cpu"
    if name in ("auto", "cuda"):
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if ProcessGroup.from_environment().size > 1 else "cuda"
    if int(name.partition(":")[2] or 0) >= gpu_count:
        raise RobustembError(
            f"No GPU for {name}: PyTorch {torch.__version__} sees {gpu_count} CUDA devices. "
            'Use `device="cpu"`, or install the driver and a build of PyTorch for CUDA or ROCm.'
        )
    return name


def _has_driver() -> bool:
    try:
        ctypes.CDLL(_NVIDIA_DRIVER)  # Only the loader knows every place, such as LD_LIBRARY_PATH.
    except OSError:
        return _AMD_DRIVER.exists()
    return True


def exhausted_memory(error: RuntimeError) -> str | None:
    """Return which memory ran out, or None for any other error. torch mostly says so in the message alone."""
    return next((memory for memory, pattern in _OUT_OF_MEMORY.items() if re.search(pattern, str(error))), None)


def resolve_precision(name: str, device: str, *, mixed_on_gpus: bool) -> str:
    """Return `float32` or `bfloat16`. Under `accelerate launch`, `auto` follows its `--mixed_precision`."""
    import torch

    if name != "auto":
        return name
    requested = os.environ.get("ACCELERATE_MIXED_PRECISION", "").lower()
    if requested in ("no", "bf16"):
        return "float32" if requested == "no" else "bfloat16"
    has_bfloat16 = device != "cpu" and torch.cuda.get_device_capability(device)[0] >= 8
    precision = "bfloat16" if has_bfloat16 and (requested or mixed_on_gpus) else "float32"
    if requested:
        warn(
            f"{requested} would round the small gradients of the search for swaps to 0, so {precision} is used instead."
        )
    return precision


@contextmanager
def precision_context(precision: str, device: str) -> Iterator[None]:
    """Run a model in this precision, whatever the program around it has told torch."""
    import torch

    if is_forked():
        torch.set_num_threads(1)
    device_type = device.partition(":")[0]
    # With autocast's cache, a weight that a search cast without a gradient would be reused by the training step.
    autocast = torch.autocast(device_type, torch.bfloat16, enabled=precision == "bfloat16", cache_enabled=False)
    with _ieee_float32(device_type), autocast:
        yield


@contextmanager
def _ieee_float32(device_type: str) -> Iterator[None]:
    """Compute float32 in full. By default cuDNN rounds it to 10 bits (TF32), which a certificate cannot allow for."""
    global _float32_users
    with _FLOAT32_LOCK:
        _switch_to_ieee(device_type)
        _float32_users += 1
    try:
        yield
    finally:
        with _FLOAT32_LOCK:
            _float32_users -= 1
            if not _float32_users:
                _RESTORE_FLOAT32.close()


def _switch_to_ieee(device_type: str) -> None:
    import torch

    backends: Any = torch.backends
    if device_type == "cpu":
        parents, operators = [backends], [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    else:
        parents, operators = [backends, backends.cudnn], [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    if any(operator.fp32_precision not in ("ieee", "none") for operator in operators):
        # The parents go first, because an operator stops following them once it has been set itself.
        for backend in parents + operators:
            if backend.fp32_precision != "ieee":
                _RESTORE_FLOAT32.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
                backend.fp32_precision = "ieee"
