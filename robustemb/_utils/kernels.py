"""numba's kernels, made fit for a server: a read-only install, forked workers, threads and signals."""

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

_POOL = threading.Lock()  # numba's own pool, which it uses where there is no OpenMP, aborts if two threads enter it


def kernel(*, parallel: bool = False, fastmath: bool | set[str] = False) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Compile a function that Python calls. One that only kernels call takes a plain `njit`, and is cached in them.

    Arrays that the caller makes, for the kernel to fill, halve the time that it takes to compile.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        serial = _compiled(function, "serial", fastmath=fastmath, nogil=True)
        threaded = _compiled(function, "threaded", fastmath=fastmath, parallel=True) if parallel else None

        @wraps(function)
        def call(*arguments: P.args, **named: P.kwargs) -> T:
            try:
                if threaded is None or is_forked():
                    return serial(*arguments, **named)
                with _POOL:
                    return threaded(*arguments, **named)
            except SystemError as error:
                # A signal's handler runs while numba hands back the result, and what it raises gets wrapped.
                raise _first_cause(error) from None

        return call

    return decorate


def _compiled(function: Any, variant: str, **options: Any) -> Any:
    twin = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    twin.__qualname__ = f"{function.__qualname__}_{variant}"  # the cache goes by name, and ignores the options
    compiled = njit(**options)(twin)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
        compiled.enable_caching()
    return compiled


class _CompileLogger(event.Listener):
    """Says what takes the time. numba tells it only of functions that are not in its cache."""

    def on_start(self, compiling: event.Event) -> None:
        name, _, variant = compiling.data["dispatcher"].py_func.__qualname__.rpartition("_")
        if variant in ("serial", "threaded"):
            log.info("Compiling the kernel %s, once after an install", name.strip("_").replace("_", " "))

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _CompileLogger())


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if isinstance(error, SystemError) and error.__cause__ else error
