from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb._utils.files import check_output
from robustemb.hardening.settings import HardenSettings
from robustemb.hub.encoders import RECORD

from .. import options
from ..terminal import say, say_json, say_table


@click.command()
@click.argument("encoder")
@click.option("-o", "--output", type=options.PATH, metavar="FOLDER", required=True, help="A new or hardened folder.")
@options.synonym_sources("counter-fitted and wordnet")
@click.option("--corpus", type=options.PATH, help="Text like yours, to weigh words by their real frequency.")
@click.option("--data", type=options.PATH, help="Labelled texts, to shape the groups and to measure the result.")
@options.text_column
@options.label_column
@options.encoding
@options.settings_of(HardenSettings)
@options.as_json
def harden(encoder: str, output: Path, data: Path | None, as_json: bool, **rest: Any) -> None:
    """Make an encoder read a text and its swapped or disguised twin alike.

    ENCODER is the folder or hub name of a sentence-transformers model, a model2vec model or a Hugging Face text
    classifier. The same library loads the result, with nothing of robustemb. No labels are needed.
    """
    check_output(output, [data, *rest["synonyms"]], marker=RECORD)
    columns = {name: rest.pop(name) for name in ("text_column", "label_column")}
    sets = options.take_synonyms(rest, rest["encoding"])
    dataset = data and robustemb.read_dataset(data, split="train", encoding=rest["encoding"], **columns)
    result = robustemb.harden(encoder, output, synonyms=sets, data=dataset, **rest)
    if as_json:
        say_json(asdict(result))
        return
    say(
        f"Wrote {output}, with its card in README.md",
        f"  Fused     {result.words:,} words into {result.groups:,} vectors",
        f"  Closed    every swap of {result.closed_share:.0%} of these words, by frequency",
        f"  Resists   swaps from {' and '.join(each['name'] for each in result.synonyms)}, and no others",
        f"  Load it   {result.loading_line(output)}",
        "",
    )
    say_table(["", "Original", "Hardened"], result.rows())
    if data is None:
        say("", "Measured on random strings of words. --data gives accuracy and a certificate on your own task.")
