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
from robustemb.inference.results import Certificate, Prediction
from robustemb.text import Text, body_of

from .. import options
from ..terminal import counting, say

_MOST_TEXTS, _MOST_CHARACTERS = 1024, 1 << 20  # in a batch


@click.command()
@click.argument("model", type=options.PATH)
@click.argument("file", type=options.PATH, default="-")
@options.text_columns
@options.encoding
@click.option("--certify", is_flag=True, help="Say whether each answer is proved, and if not, which words are weak.")
@options.threats("those of the model")
@options.synonym_sources("those of the model")
@click.option("--max-edits", type=click.IntRange(1), help="For any-word.  [default: that of the model]")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
def predict(
    model: Path,
    file: Path,
    text_column: tuple[str, ...],
    premise_column: str | None,
    encoding: str,
    certify: bool,
    as_json: bool,
    device: str,
    **config: Any,
) -> None:
    """Print a label and its probability for each text, as the texts come.

    FILE is a table (CSV, TSV, JSON, Parquet, Excel) or has one text a line. Without it, standard input is read.
    """
    if not certify and (config["threats"] or config["synonyms"] or config["max_edits"]):
        raise click.UsageError("--threat, --synonyms and --max-edits say what to prove. Add --certify.")
    classifier = robustemb.Classifier.load(model, device=device)
    synonyms = options.take_synonyms(config, encoding)

    def answer(texts: list[Text]) -> Sequence[Prediction | Certificate]:
        return classifier.certify(texts, synonyms=synonyms, **config) if certify else classifier.predict(texts)

    answer([])  # what cannot be proved is refused before any input is awaited
    texts, truncated = datasets.read_texts(file, text_column, premise_column, encoding), 0
    with counting("texts") as count, warnings.catch_warnings(action="ignore", category=TruncationWarning):
        for batch in _batches(texts, piped=str(file) == "-"):
            answers = answer(batch)
            say(*map(_as_json if as_json else _as_row, answers))
            truncated += sum(each.truncated for each in answers)
            count(len(batch))
    if truncated:
        warnings.warn(TruncationWarning.of(truncated, classifier.max_tokens), stacklevel=1)


def _as_json(answer: Prediction | Certificate) -> str:
    return json.dumps(answer.as_dict())


def _as_row(answer: Prediction | Certificate) -> str:
    row = f"{inert(' '.join(answer.label.split()))}\t{answer.probability:.4f}"
    if isinstance(answer, Prediction):
        return row
    verdict, radius = "certified" if answer.certified else "not certified", answer.radius
    return f"{row}\t{verdict}\t{'' if radius is None else radius}\t{inert(' '.join(answer.weak_spots))}"


def _batches(texts: Iterator[Text], *, piped: bool) -> Iterator[list[Text]]:
    """Full batches while texts keep coming, and what there is when a pipe runs dry, so that no answer waits."""
    batch, characters = [], 0
    for text in texts:
        batch.append(text)
        characters += len(body_of(text))
        if len(batch) == _MOST_TEXTS or characters > _MOST_CHARACTERS or (piped and _input_is_dry()):
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _input_is_dry() -> bool:
    try:
        return not select.select([sys.stdin], [], [], 0)[0]
    except (OSError, ValueError):  # Windows can ask only sockets
        return sys.stdin.isatty()
