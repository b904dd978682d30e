"""Presents results as tables for the terminal and as self-contained pages. It measures nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from robustemb._utils.files import atomic_write
from robustemb._utils.versions import __version__


class Table(NamedTuple):
    """A table under a title. `format_cell` says how each value is shown.

    Attributes:
        left: How many of the first columns hold words. The others hold numbers.
        graded: Whether a page colours each share by how high it is.
    """

    title: str
    note: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    left: int = 1
    graded: bool = False


def format_cell(value: Any) -> str:
    """Show a float as a share, of which only all is 100.0% and only none is 0.0%, and what was not measured as -."""
    if isinstance(value, float):
        return f"{min(max(value, 0.001), 0.999) if 0 < value < 1 else value:.1%}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else str(value)


def write_page(template: str, path: Path, **values: Any) -> None:
    """Fill a template of this folder. All that comes from a user stays text."""
    import jinja2

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["cell"] = format_cell
    page = environment.get_template(template).render(version=__version__, **values)
    with atomic_write(path) as new:
        new.write_text(page, encoding="utf-8", errors="backslashreplace")
