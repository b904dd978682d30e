"""The command group, and the one place where an error becomes a message."""

import io
import os
import signal
import sys
import threading
from typing import Any

import click

import robustemb
from robustemb._utils.devices import exhausted_memory

from . import terminal
from .evaluation import evaluate
from .serving import calibrate, export, normalize, predict, prune
from .training import fit, reproduce
from .vectors import convert, diagnose, download, harden, publish, train

_FOR_VECTORS = train, download, convert, diagnose, publish, harden
_FOR_CLASSIFIERS = fit, predict, evaluate, normalize, calibrate, prune, export, reproduce


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        terminal.attach(ctx)
        try:
            return super().invoke(ctx)
        except robustemb.RobustembError as error:
            terminal.echo_stderr("Error", error, "red")
        except MemoryError:
            terminal.echo_stderr("Error", "Out of memory. Use fewer rows or a larger machine.", "red")
        except RuntimeError as error:
            if not (place := exhausted_memory(error)):
                raise
            way_out = "Use a smaller model (in fit, also a lower --batch-size or --max-tokens), or another --device."
            terminal.echo_stderr("Error", f"Out of {place}. {way_out}", "red")
        except KeyboardInterrupt:
            terminal.echo_stderr("Interrupted", "no file was written, and older files are as they were.", "red")
            sys.exit(130)
        sys.exit(1)


@click.group(
    cls=_Commands,
    commands=[*_FOR_VECTORS, *_FOR_CLASSIFIERS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(robustemb.__version__, prog_name="robustemb")
def commands() -> None:
    """Word vectors and text classifiers that resist synonym-swap attacks.

    Try it: robustemb train --glove sample
    """


def _interrupt_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Repeat a Ctrl-C that Python discarded in a finalizer or a callback from C. numba runs many as it compiles."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(unraisable)


def main() -> None:
    sys.unraisablehook = _interrupt_again
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A kill then also clears away temporary files.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A word need not fit the terminal's encoding.
    commands(prog_name="robustemb")
