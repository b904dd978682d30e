"""Protect text classifiers from synonym swaps, typos and disguised words, and prove what holds.

The names in `__init__.pyi` are the whole public interface. Each is imported when it is first used, so that a program
that only loads vectors or predicts does not wait for torch.
"""

import lazy_loader

from robustemb._utils.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
