"""Progress: a bar while standard error is a terminal, and a line in the `robustemb` log either way."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from robustemb._utils.distributed import ProcessGroup

log = logging.getLogger("robustemb")

Advance = Callable[[float], None]


@contextmanager
def progress_stage(title: str, total: float | None = None, *, logged: bool = True) -> Iterator[Advance]:
    """Show one stage of the work, and yield the function that moves its bar on."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    start = time.perf_counter()
    has_bar = console.is_terminal and ProcessGroup.from_environment().is_main
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not has_bar) as bar:
        yield partial(bar.advance, bar.add_task(escape(title), total=total))
    if logged:
        log.info("%s: %.1f s", title, time.perf_counter() - start)
