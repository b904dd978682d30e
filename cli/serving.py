"""The commands that use a trained classifier, or prepare one for serving."""

import dataclasses
import json
import select
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb import data as datasets
from robustemb._utils.versions import Json
from robustemb.data.columns import escape_formula
from robustemb.errors import TruncationWarning
from robustemb.inference.any_model import open_model
from robustemb.inference.pruning import DEFAULT_MEGABYTES
from robustemb.text import Text, body_of, splice

from . import options
from .terminal import echo, echo_json, echo_table

_BATCH_TEXTS = 1024
_BATCH_CHARACTERS = 1 << 20
_EXPLAINED_WORDS = 5  # A row of the table shows this many. The JSON has them all.

_CALIBRATION_ROWS = {"false_alarms": "False alarms", "precision": "Precision", "recall": "Recall"}

_PRUNING_ROWS = {
    "megabytes": ("Megabytes", ",.2f"),
    "words": ("Words", ","),
    "vectors": ("Vectors", ","),
    "blank_swaps": ("Listed swaps that lead to an unknown word", ".1%"),
    "clean": ("Clean accuracy", ".1%"),
    "certified": ("Certified accuracy", ".1%"),
}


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
@options.labels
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
    labels: list[str] | None,
    device: str,
    **threat: Any,
) -> None:
    """Print a label and its probability for each text, as the texts come.

    MODEL is a folder from fit, or a Hugging Face classifier's name or folder. FILE is a table (CSV, TSV, JSON, Parquet,
    Excel) or has one text a line. Without it, standard input is read.
    """
    if not certify and (threat["threats"] or threat["synonyms"] or threat["max_edits"]):
        raise click.UsageError("--threat, --synonyms and --max-edits say what to prove. Add --certify.")
    wrapper = open_model(model, labels=labels, device=device)
    threat["synonyms"] = options.take_synonyms(threat, encoding)

    def answer(texts: list[Text]) -> list[Json]:
        results = robustemb.certify(wrapper, texts, **threat) if certify else robustemb.predict(wrapper, texts)
        answers = [result.as_dict() for result in results]
        if explain:
            for fields, words in zip(answers, robustemb.explain(wrapper, texts), strict=True):
                fields["explanation"] = [word._asdict() for word in words]
        return answers

    answer([])  # What cannot be proved is refused before any input is awaited.
    count = truncated = 0
    shows_count = sys.stderr.isatty() and not sys.stdout.isatty()
    for batch in _batches(datasets.read_texts(file, text_column, premise_column, encoding), piped=str(file) == "-"):
        answers = answer(batch)
        echo(*map(json.dumps if as_json else _as_row, answers))
        count += len(batch)
        truncated += sum(fields["truncated"] for fields in answers)
        if shows_count:
            click.echo(f"{count:,} texts\r", err=True, nl=False)
    if shows_count:
        click.echo(err=True)
    if truncated:
        warnings.warn(TruncationWarning.of(truncated), stacklevel=1)


def _as_row(answer: Json) -> str:
    """Return an answer as one line of cells between tabs."""
    cells = [answer["label"], f"{answer['probability']:.4f}"]
    if "certified" in answer:
        cells.append("certified" if answer["certified"] else "not certified")
        cells.append("" if answer["radius"] is None else str(answer["radius"]))
        cells.append(" ".join(answer["weak_spots"]))
    if "explanation" in answer:
        strongest = sorted(answer["explanation"], key=lambda word: -abs(word["weight"]))[:_EXPLAINED_WORDS]
        cells.append(", ".join("{read_as} {weight:+.2f} [{start}:{end}]".format(**word) for word in strongest))
    return "\t".join(escape_formula(" ".join(cell.split())) for cell in cells)


def _batches(texts: Iterator[Text], *, piped: bool) -> Iterator[list[Text]]:
    """Yield full batches while texts keep coming, and what there is when a pipe is empty, so that no answer waits."""
    batch, characters = [], 0
    for text in texts:
        batch.append(text)
        characters += len(body_of(text))
        if len(batch) == _BATCH_TEXTS or characters > _BATCH_CHARACTERS or (piped and _input_is_empty()):
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _input_is_empty() -> bool:
    try:
        return not select.select([sys.stdin], [], [], 0)[0]
    except (OSError, ValueError):  # Windows can ask only sockets.
        return sys.stdin.isatty()


@click.command()
@click.argument("file", type=options.PATH, default="-")
@click.option("--model", type=options.PATH, help="A model's folder or a saved normalizer, whose words are then known.")
@click.option("--vectors", metavar="VECTORS", help="Also write each synonym as its group's commonest word.")
@options.synonym_sources("those that the vectors were refined on")
@options.text_column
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
            echo(json.dumps({"text": splice(text, changes), "changes": changes}))
        else:
            echo(" ".join(splice(text, changes).splitlines()))


@click.command()
@click.argument("model", type=options.PATH)
@options.labelled_data
@options.output_folder
@click.option("--max-false-alarms", type=float, metavar="SHARE", help="Of the other classes' texts, such as 0.001.")
@click.option("--min-precision", type=float, metavar="SHARE", help="Of the flagged texts, such as 0.99.")
@options.target_class("The class to flag.  [default: that of the model]")
@options.as_json
def calibrate(model: Path, data: Path, output: Path, as_json: bool, **rest: Any) -> None:
    """Set a classifier's threshold for a false-alarm rate or a precision, without training again.

    Use texts that the model was not trained on. Certificates follow the new threshold.
    """
    dataset = robustemb.read_dataset(data, split="dev", **options.take_columns(rest))
    calibration = robustemb.calibrate(model, dataset, output, **rest).record["calibration"]
    if as_json:
        echo_json(calibration)
        return
    rows = [
        [title, f"{rate['share']:.2%}", "{:.2%} to {:.2%}".format(*rate["interval"]), f"{rate['texts']:,}"]
        for key, title in _CALIBRATION_ROWS.items()
        if (rate := calibration[key])["texts"]
    ]
    echo_table(["", "On this data", "95% interval", "Of texts"], rows)
    echo(
        "",
        f"Wrote {output}. The threshold of {calibration['target_class']!r} moved by {calibration['threshold']:+.2f}.",
    )


@click.command()
@click.argument("model", type=options.PATH)
@options.output_folder
@click.option("--megabytes", default=DEFAULT_MEGABYTES, show_default=True, help="The most that it may hold.")
@options.optional_data("on which to compare the two models")
@options.encoding
@options.as_json
def prune(model: Path, output: Path, megabytes: float, data: Path | None, as_json: bool, **rest: Any) -> None:
    """Write a smaller copy of a classifier, and say what that does to its proof."""
    dataset = data and robustemb.read_dataset(data, split="test", **options.take_columns(rest))
    pruned = robustemb.prune(model, output, megabytes=megabytes, data=dataset)
    figures = pruned.record["pruning"]
    if as_json:
        echo_json(figures)
        return
    before, after = figures["before"], figures["after"]
    rows = [
        [title, format(before[key], style), format(after[key], style)]
        for key, (title, style) in _PRUNING_ROWS.items()
        if None not in (before[key], after[key])
    ]
    echo_table(["", "Before", "After"], rows)
    if after["certified"] is not None:
        whose = f"the texts of {pruned.target_class!r}" if pruned.target_class else "all texts"
        echo(f"Certified accuracy is on {whose}, against what can be proved of: {', '.join(pruned.threats)}.")
    if before == after:
        echo("", f"Wrote {output}. The model was small enough, so it and its certificates are as they were.")
    else:
        echo("", f"Wrote {output}. It is another model, so certificates given by {model} do not carry over.")
        echo("Its own are sound against the same threats, but it may give fewer. --data measures that.")


@click.command()
@click.argument("model", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FILE.onnx", help="The file to write.")
def export(model: Path, output: Path) -> None:
    """Write a classifier for any ONNX runtime.

    Its labels, its vocabulary and its tokenizer's rules go beside it, in FILE.onnx.json.
    """
    rules = robustemb.export(model, output)
    echo(f"Wrote {output} ({output.stat().st_size / 1e6:,.1f} MB) and {rules} ({rules.stat().st_size / 1e6:,.1f} MB).")
