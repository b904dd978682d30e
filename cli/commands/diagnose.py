from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from .. import options
from ..terminal import plain, say, say_json, say_section

_COLOURS = {"good": "green", "fair": "yellow", "poor": "red"}
_ROWS = 8  # of a long table; the page and the JSON have them all


@click.command()
@click.argument("vectors")
@click.option("--before", metavar="VECTORS", help="The original, to compare with.")
@options.synonym_sources("those in the record, and wordnet-all")
@options.optional_data("to show what the fused words cost that task")
@click.option("--word", "words", metavar="WORD", multiple=True, help="Show its synonyms and neighbours.")
@click.option("--similarity", type=options.PATH, multiple=True, help="Word pairs with human ratings, such as SimLex.")
@click.option("--html", type=options.PATH, help="Also write a self-contained page.")
@options.encoding
@options.as_json
def diagnose(vectors: str, html: Path | None, as_json: bool, **rest: Any) -> None:
    """Show what is fused in any vectors, what is still open, and what it cost."""
    from robustemb.diagnosing import examine
    from robustemb.reporting.diagnosis import tables

    data = options.take_data(rest)
    sets = options.take_synonyms(rest, rest["encoding"])
    result = examine(vectors, synonyms=sets, data=data, html=html, **rest)
    if as_json:
        say_json(asdict(result))
        return
    against = f", against {result.before.name}" if result.before else ""
    say(f"{result.vectors.name}: {result.vectors.words:,} words, {result.vectors.dim} dimensions{against}", "")
    for finding in result.verdict:
        click.echo(f"{click.style(plain(finding.title), _COLOURS[finding.level], bold=True)}. {finding.text}")
    for table in tables(result, _ROWS):
        say_section(table)
    if html:
        say("", f"Wrote {html}")
