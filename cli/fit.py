import shlex
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb import formats, pretrained
from robustemb.files import check_output
from robustemb.fit_settings import FitSettings

from . import options
from .terminal import say


@click.command()
@options.labelled_data
@click.option("--vectors", metavar="VECTORS", required=True, help="A vector file or a pretrained name.")
@click.option("-o", "--output", type=options.PATH, metavar="MODEL", required=True, help="Folder to save the model in.")
@options.synonym_sources("those in the vectors' record, else as for train")
@click.option("--validation", type=options.PATH, help="Data to pick the best epoch on, instead of a share of --data.")
@click.option("--export-vectors", type=options.PATH, help="Also write the model's word vectors to this file.")
@options.settings_of(FitSettings)
def fit(
    data: Path, vectors: str, output: Path, validation: Path | None, export_vectors: Path | None, **rest: Any
) -> None:
    """Train a text classifier that resists synonym swaps.

    If it is cut short, the same command goes on from the last whole epoch.
    """
    from robustemb.classifier import MANIFEST

    inputs = data, validation, pretrained.locate(vectors), *rest["synonyms"]
    check_output(output, inputs, marker=MANIFEST)
    if export_vectors:
        formats.check_target(export_vectors, None, *inputs)
    columns = options.take_columns(rest)
    classifier = robustemb.fit(
        robustemb.read_dataset(data, **columns),
        vectors,
        output,
        synonyms=options.take_synonyms(rest, columns["encoding"]),
        validation=validation and robustemb.read_dataset(validation, split="dev", **columns),
        **rest,
    )
    best, sets = classifier.record["best"], " + ".join(each["name"] for each in classifier.record["synonyms"])
    say(
        f"Saved {output}: {rest['model']}, {rest['defense']}, with {sets}",
        f"Epoch {best['epoch']} of {len(classifier.record['history'])} was best: {best['accuracy']:.1%} on "
        f"{classifier.record['data']['validation']:,} validation texts",
    )
    if export_vectors:
        robustemb.save(classifier.vectors(), export_vectors)
        say(f"Wrote its word vectors to {export_vectors}")
    say(f"Measure it: robustemb evaluate {shlex.quote(str(output))} --data TEST_FILE")
