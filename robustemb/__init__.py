"""Protect text classifiers from synonym swaps, typos and disguised words, and prove what holds.

The names in `__init__.pyi` are the whole public interface. Each is imported when it is first used, so that a program
that only loads vectors or predicts does not wait for torch.
"""

import os

import lazy_loader

from robustemb._utils.versions import __version__ as __version__

# OpenMP's idle threads spin for milliseconds, on the cores that another process's working threads need. Two trainings
# at once then take many times as long as one after the other. The runtimes read these variables when they are loaded.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
