"""Results go to standard output; progress, warnings and errors to standard error. Users' text stays text."""

import ast
import errno
import json
import logging
import os
import re
import shlex
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from robustemb._utils.distributed import ProcessGroup
from robustemb._utils.progress import log
from robustemb.errors import RobustembError
from robustemb.reporting import Table, format_cell

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ARGUMENT = re.compile(r"`([a-z_][a-z0-9_]*)=([^`\n]*)`")
_LOADERS = {
    "glove": "gensim.models.KeyedVectors.load_word2vec_format({!r}, no_header=True)",
    "word2vec": "gensim.models.KeyedVectors.load_word2vec_format({!r})",
    "word2vec-binary": "gensim.models.KeyedVectors.load_word2vec_format({!r}, binary=True)",
    "gensim": "gensim.models.KeyedVectors.load({!r})",
    "spacy": "spacy.load({!r})",
    "hdf5": "robustemb.load({!r})",
}


def plain(text: object) -> str:
    """Spell out control characters, so that a token cannot move the cursor or recolour the screen."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def as_flags(message: str) -> str:
    """Turn the arguments in a message, such as `text_column=` or `model="bert"`, into the flags that set them.

    The running command's own flag goes first. What no command takes is left as it is.
    """
    context = click.get_current_context(silent=True)
    root = context and context.find_root()
    if root is None or not isinstance(root.command, click.Group):
        return message
    commands = sorted(root.command.commands.values(), key=lambda command: command.name == root.invoked_subcommand)
    options = {param.name: param for command in commands for param in command.params if isinstance(param, click.Option)}
    return _ARGUMENT.sub(
        lambda match: _as_flag(options[match[1]], match[2]) if match[1] in options else match[0], message
    )


def _as_flag(option: click.Option, written: str) -> str:
    """Return what the user types to give an option the value that Python writes so."""
    try:
        value = ast.literal_eval(written)
    except (ValueError, TypeError, SyntaxError):
        value = written
    flag = max(option.opts, key=len)
    if value is False or value is None:
        return next(iter(option.secondary_opts), f"no {flag}")
    if option.is_flag or value in ("", ..., [...]):
        return flag
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"{flag} {shlex.quote(str(item))}" for item in values)


def echo(*lines: object) -> None:
    """Print lines. Of several processes, only the first does."""
    if not (lines and ProcessGroup.from_environment().is_main):
        return
    try:
        click.echo("\n".join(map(plain, lines)))
    except OSError as error:
        # Python flushes once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:  # The reader has stopped, as `head` does.
            sys.exit(141)
        raise RobustembError(f"Cannot write to standard output: {error.strerror}. It is incomplete.") from error


def echo_json(result: object) -> None:
    echo(json.dumps(result, indent=2))


def echo_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """Print a table. The first `left` columns are aligned left, and the others right."""
    import rich.table
    from rich.console import Console

    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, heading in enumerate(headings):
        table.add_column(plain(heading), justify="left" if column < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(plain(format_cell(cell)) for cell in row))
    for line in Console(width=_width(), markup=False, emoji=False).render_lines(table, pad=False):
        echo("".join(segment.text for segment in line).rstrip())


def echo_section(table: Table) -> None:
    """Print a table of a report, under its title and note."""
    echo_wrapped("", f"{table.title}. {table.note}")
    echo_table(table.headings, table.rows, left=table.left)


def echo_wrapped(*paragraphs: str, indent: int = 0) -> None:
    """Print paragraphs, broken between words. Indented ones are items of a list, whose further lines hang."""
    margins = " " * indent, " " * 2 * indent
    wrapper = textwrap.TextWrapper(min(_width(), 120), *margins, break_on_hyphens=False)
    echo(*(wrapper.fill(plain(paragraph)) for paragraph in paragraphs))


def _width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 120


def loading_line(path: Path, format: str) -> str:
    """Return the Python that opens a vector file."""
    return _LOADERS[format].format(str(path))


def echo_stderr(kind: str, message: object, color: str) -> None:
    click.echo(click.style(f"{kind}: ", fg=color, bold=True) + plain(as_flags(str(message))), file=sys.stderr)


class _Progress(logging.Handler):
    """Prints the log. It looks up `sys.stderr` each time, since a progress bar replaces that."""

    def emit(self, record: logging.LogRecord) -> None:
        click.echo(plain(as_flags(record.getMessage())), file=sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    if ProcessGroup.from_environment().is_main:
        echo_stderr("Warning", message, "yellow")


def attach(context: click.Context) -> None:
    """Show the library's log and warnings for as long as the command runs."""
    handler = _Progress()
    log.addHandler(handler)
    log.setLevel(logging.INFO if ProcessGroup.from_environment().is_main else logging.WARNING)
    context.call_on_close(lambda: log.removeHandler(handler))
    context.with_resource(warnings.catch_warnings())
    warnings.filterwarnings("always", category=UserWarning, module="robustemb")
    warnings.showwarning = _show_warning
