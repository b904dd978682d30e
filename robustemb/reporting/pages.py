"""Self-contained pages, in which all that comes from a user stays text."""

from pathlib import Path
from typing import Any

import jinja2

from robustemb._utils.files import replacing
from robustemb._utils.version import __version__


def write_page(template: str, path: Path, **values: Any) -> None:
    """`template` is a file's path within the package."""
    loader = jinja2.FileSystemLoader(Path(__file__).parents[1])
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["extract"] = lambda key, whole: environment.getitem(whole, key)
    page = environment.get_template(template).render(version=__version__, **values)
    with replacing(path) as new:
        new.write_text(page, encoding="utf-8", errors="backslashreplace")
