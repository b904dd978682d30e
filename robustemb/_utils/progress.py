"""Progress: a bar while standard error is a terminal, and a line in the `robustemb` log either way."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from robustemb._utils.processes import Processes

log = logging.getLogger("robustemb")

Advance = Callable[[float], None]

_quiet = ContextVar("quiet", default=False)
log.addFilter(lambda _: not _quiet.get())


@contextmanager
def quietly() -> Iterator[None]:
    """No progress from the steps within, in this thread."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


@contextmanager
def stage(title: str, total: float | None = None, *, logged: bool = True) -> Iterator[Advance]:
    """Show one stage of the work, and yield the function that moves its bar on."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    start = time.perf_counter()
    shown = console.is_terminal and Processes.launched().leads and not _quiet.get()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not shown) as bar:
        yield partial(bar.advance, bar.add_task(title, total=total))
    if logged:
        log.info("%s: %.1f s", title, time.perf_counter() - start)
