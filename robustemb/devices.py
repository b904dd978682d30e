"""Choosing between the CPU and a GPU."""

import ctypes.util
import re

from robustemb.errors import RobustembError


def pick_device(name: str) -> str:
    """`cpu`, `cuda` or `cuda:N` for what the user asked. Without NVIDIA's driver, `auto` does not import torch."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise RobustembError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and not any(map(ctypes.util.find_library, ("cuda", "nvcuda")))):
        return "cpu"
    import torch

    found = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        return "cuda" if found else "cpu"
    if int(name.partition(":")[2] or 0) >= found:
        raise RobustembError(
            f"No GPU for {name}: PyTorch {torch.__version__} sees {found} CUDA devices. "
            "Use --device cpu, or install NVIDIA's driver and a CUDA build of PyTorch."
        )
    return name
