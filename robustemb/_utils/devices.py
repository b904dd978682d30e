"""Choosing between the CPU and a GPU, and the precision to compute in."""

import ctypes
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from robustemb._utils.distributed import ProcessGroup, is_forked
from robustemb.errors import RobustembError, warn

PRECISIONS = ("auto", "float32", "bfloat16")

_NVIDIA_DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
_AMD_DRIVER = Path("/dev/kfd")  # PyTorch for ROCm calls its devices cuda too
_OUT_OF = {"GPU memory": r"(CUDA|HIP)( error:)? out of memory|_ALLOC_FAILED", "memory": "DefaultCPUAllocator"}


def resolve_device(name: str) -> str:
    """`cpu`, `cuda` or `cuda:N` for what the user asked. Without a GPU's driver, `auto` does not import torch."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise RobustembError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and not _has_driver()):
        return "cpu"
    import torch

    found = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto" and not found:
        return "cpu"
    if name in ("auto", "cuda"):
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if ProcessGroup.from_environment().size > 1 else "cuda"
    if int(name.partition(":")[2] or 0) >= found:
        raise RobustembError(
            f"No GPU for {name}: PyTorch {torch.__version__} sees {found} CUDA devices. "
            'Use `device="cpu"`, or install the driver and a build of PyTorch for CUDA or ROCm.'
        )
    return name


def _has_driver() -> bool:
    try:
        ctypes.CDLL(_NVIDIA_DRIVER)  # only the loader knows every place, such as LD_LIBRARY_PATH
    except OSError:
        return _AMD_DRIVER.exists()
    return True


def exhausted_memory(error: RuntimeError) -> str | None:
    """Which memory has run out, if that is the error. Only one of torch's ways to say so has a class of its own."""
    return next((place for place, words in _OUT_OF.items() if re.search(words, str(error))), None)


def resolve_precision(name: str, device: str, *, mixed_on_gpus: bool) -> str:
    """`float32` or `bfloat16`. Under `accelerate launch`, `auto` follows its `--mixed_precision`."""
    import torch

    if name != "auto":
        return name
    asked = os.environ.get("ACCELERATE_MIXED_PRECISION", "").lower()
    if asked in ("no", "bf16"):
        return "float32" if asked == "no" else "bfloat16"
    able = device != "cpu" and torch.cuda.get_device_capability(device)[0] >= 8
    chosen = "bfloat16" if able and (asked or mixed_on_gpus) else "float32"
    if asked:
        warn(f"{asked} would round the small gradients of the search for swaps to 0, so {chosen} is used instead.")
    return chosen


@contextmanager
def precision_context(precision: str, device: str) -> Iterator[None]:
    """Run a model in this precision, whatever the program around it has told torch."""
    import torch

    if is_forked():
        torch.set_num_threads(1)
    # The cache would hand a weight that was cast without a gradient, during a search, to the step after it.
    kind, mixed = device.partition(":")[0], precision == "bfloat16"
    with _TRUE_FLOAT32.on(kind), torch.autocast(kind, torch.bfloat16, enabled=mixed, cache_enabled=False):
        yield


class _TrueFloat32:
    """cuDNN rounds float32 to 10 bits by default (TF32), which is more than a certificate's margin allows for.

    torch's switches hold for the whole process, so they are put back when the last thread has left.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0
        self._before: list[tuple[Any, str]] = []

    @contextmanager
    def on(self, kind: str) -> Iterator[None]:
        with self._lock:
            self._switch(kind)
            self._inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._inside -= 1
                while self._before and not self._inside:
                    switch, value = self._before.pop()
                    switch.fp32_precision = value

    def _switch(self, kind: str) -> None:
        """General switches go first, since a particular one no longer follows them once it has been set."""
        import torch

        backends: Any = torch.backends
        gpu, cpu = backends.cudnn, backends.mkldnn
        general = [backends] if kind == "cpu" else [backends, gpu]
        particular = [cpu.matmul, cpu.conv, cpu.rnn] if kind == "cpu" else [backends.cuda.matmul, gpu.conv, gpu.rnn]
        if any(each.fp32_precision not in ("ieee", "none") for each in particular):
            for switch in (each for each in general + particular if each.fp32_precision != "ieee"):
                self._before.append((switch, switch.fp32_precision))
                switch.fp32_precision = "ieee"


_TRUE_FLOAT32 = _TrueFloat32()
