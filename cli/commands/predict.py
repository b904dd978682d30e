import json
import select
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb import data as datasets
from robustemb.data.sheet import inert
from robustemb.errors import TruncationWarning
from robustemb.inference.wrappers import open_model
from robustemb.text import Text, body_of

from .. import options
from ..terminal import say

_BATCH_TEXTS, _BATCH_CHARACTERS = 1024, 1 << 20
_EXPLAINED_WORDS = 5  # A row of the table shows this many. The JSON has them all.


@click.command()
@click.argument("model")
@click.argument("file", type=options.PATH, default="-")
@click.option("--certify", is_flag=True, help="Say whether each answer is proved, and if not, which words are weak.")
@click.option("--explain", is_flag=True, help="Give each word's share of the answer, its span, and how it was read.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@options.text_columns
@options.encoding
@options.threats("those of the model")
@options.synonym_sources("those of the model")
@click.option("--max-edits", type=click.IntRange(1), help="For any-word.  [default: that of the model]")
@click.option("--labels", metavar="A,B", help="Names for the model's classes, in the model's order.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
def predict(
    model: str,
    file: Path,
    certify: bool,
    explain: bool,
    as_json: bool,
    text_column: tuple[str, ...],
    premise_column: str | None,
    encoding: str,
    labels: str | None,
    device: str,
    **threat: Any,
) -> None:
    """Print a label and its probability for each text, as the texts come.

    MODEL is a folder from fit, or a Hugging Face classifier's name or folder. FILE is a table (CSV, TSV, JSON, Parquet,
    Excel) or has one text a line. Without it, standard input is read.
    """
    if not certify and (threat["threats"] or threat["synonyms"] or threat["max_edits"]):
        raise click.UsageError("--threat, --synonyms and --max-edits say what to prove. Add --certify.")
    wrapper = open_model(model, labels=labels and map(str.strip, labels.split(",")), device=device)
    threat["synonyms"] = options.take_synonyms(threat, encoding)

    def answer(texts: list[Text]) -> list[dict[str, Any]]:
        answers: Sequence[Any]
        if certify:
            answers = robustemb.certify(wrapper, texts, **threat)
        else:
            answers = robustemb.predict(wrapper, texts)
        fields = [each.as_dict() for each in answers]
        if explain:
            for each, words in zip(fields, robustemb.explain(wrapper, texts), strict=True):
                each["explanation"] = [word._asdict() for word in words]
        return fields

    answer([])  # What cannot be proved is refused before any input is awaited.
    done, truncated, shows_count = 0, 0, sys.stderr.isatty() and not sys.stdout.isatty()
    for batch in _batches(datasets.read_texts(file, text_column, premise_column, encoding), piped=str(file) == "-"):
        answers = answer(batch)
        say(*map(json.dumps if as_json else _as_row, answers))
        done, truncated = done + len(batch), truncated + sum(each["truncated"] for each in answers)
        if shows_count:
            click.echo(f"{done:,} texts\r", err=True, nl=False)
    if shows_count:
        click.echo(err=True)
    if truncated:
        warnings.warn(TruncationWarning.of(truncated), stacklevel=1)


def _as_row(answer: dict[str, Any]) -> str:
    cells = [answer["label"], f"{answer['probability']:.4f}"]
    if "certified" in answer:
        cells.append("certified" if answer["certified"] else "not certified")
        cells.append("" if answer["radius"] is None else str(answer["radius"]))
        cells.append(" ".join(answer["weak_spots"]))
    if "explanation" in answer:
        strongest = sorted(answer["explanation"], key=lambda word: -abs(word["weight"]))[:_EXPLAINED_WORDS]
        cells.append(", ".join("{read_as} {weight:+.2f} [{start}:{end}]".format(**word) for word in strongest))
    return "\t".join(inert(" ".join(cell.split())) for cell in cells)


def _batches(texts: Iterator[Text], *, piped: bool) -> Iterator[list[Text]]:
    """Yield full batches while texts keep coming, and what there is when a pipe runs dry, so that no answer waits."""
    batch, characters = [], 0
    for text in texts:
        batch.append(text)
        characters += len(body_of(text))
        if len(batch) == _BATCH_TEXTS or characters > _BATCH_CHARACTERS or (piped and _input_is_dry()):
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _input_is_dry() -> bool:
    try:
        return not select.select([sys.stdin], [], [], 0)[0]
    except (OSError, ValueError):  # Windows can ask only sockets.
        return sys.stdin.isatty()
