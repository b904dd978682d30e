import dataclasses
import json
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb import data as datasets
from robustemb.text import body_of, splice

from .. import options
from ..terminal import say


@click.command()
@click.argument("file", type=options.PATH, default="-")
@click.option("--model", type=options.PATH, help="A model's folder or a saved normalizer, whose words are then known.")
@click.option("--vectors", metavar="VECTORS", help="Also write each synonym as its group's commonest word.")
@options.synonym_sources("those that the vectors were refined on")
@click.option("--text-column", metavar="NAME", multiple=True, help="By name or number. Repeat it to join several.")
@options.encoding
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line, with the spans that changed.")
def normalize(
    file: Path,
    model: Path | None,
    vectors: str | None,
    text_column: tuple[str, ...],
    encoding: str,
    as_json: bool,
    **sources: Any,
) -> None:
    """Print each text with its disguises and typos undone, as the texts come.

    FILE is a table (CSV, TSV, JSON, Parquet, Excel) or has one text a line. Without it, standard input is read.
    """
    from robustemb.normalizer import TextNormalizer

    normalizer = TextNormalizer.load(model) if model else TextNormalizer.learn()
    synonyms = options.take_synonyms(sources, encoding)
    if vectors or synonyms:
        groups = robustemb.Normalizer(vectors=vectors, synonyms=synonyms).text_normalizer
        normalizer = dataclasses.replace(normalizer, groups=groups.groups) if model else groups
    for text in map(body_of, datasets.read_texts(file, text_column, None, encoding)):
        changes = normalizer.changes(text)
        if as_json:
            say(json.dumps({"text": splice(text, changes), "changes": changes}))
        else:
            say(" ".join(splice(text, changes).splitlines()))
