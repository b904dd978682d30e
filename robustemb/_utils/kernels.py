"""Compiles numba kernels that also work in a server: with a read-only install, forks, threads and signals."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

from numba import njit
from numba.core import event

from robustemb._utils.distributed import is_forked
from robustemb._utils.progress import log

P = ParamSpec("P")
T = TypeVar("T")

# numba's own thread pool, which it uses where there is no OpenMP, aborts if two threads enter it.
_POOL_LOCK = threading.Lock()


def kernel(*, parallel: bool = False, fastmath: bool | set[str] = False) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Compile a function that Python calls. A helper that only kernels call takes a plain `njit`.

    A kernel compiles in half the time if its caller allocates the arrays that it fills.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        serial = _compile(function, "serial", fastmath=fastmath, nogil=True)
        threaded = _compile(function, "threaded", fastmath=fastmath, parallel=True) if parallel else None

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            try:
                if threaded is None or is_forked():
                    return serial(*args, **kwargs)
                with _POOL_LOCK:
                    return threaded(*args, **kwargs)
            except SystemError as error:
                # A signal's handler runs while numba hands back the result, and numba wraps what it raises.
                raise _unwrap(error) from None

        return call

    return decorate


def _compile(function: Any, variant: str, **options: Any) -> Any:
    copy = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    copy.__qualname__ = f"{function.__qualname__}_{variant}"  # The cache goes by name, and ignores the options.
    compiled = njit(**options)(copy)
    with suppress(RuntimeError):  # No folder can be written, so each process compiles for itself.
        compiled.enable_caching()
    return compiled


class _CompileLogger(event.Listener):
    """Logs each kernel that is compiled. numba sends no event for one that it loads from its cache."""

    def on_start(self, compiling: event.Event) -> None:
        name, _, variant = compiling.data["dispatcher"].py_func.__qualname__.rpartition("_")
        if variant in ("serial", "threaded"):
            log.info("Compiling the kernel %s, once after an install", name.strip("_").replace("_", " "))

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _CompileLogger())


def _unwrap(error: BaseException) -> BaseException:
    return _unwrap(error.__cause__) if isinstance(error, SystemError) and error.__cause__ else error
