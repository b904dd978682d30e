"""The `evaluate` command, and how its result is printed."""

import sys
from pathlib import Path
from typing import Any

import click
import msgspec

import robustemb
from robustemb._utils.versions import Json
from robustemb.attacks import ATTACKS
from robustemb.evaluation import results
from robustemb.evaluation.requirements import parse_requirements
from robustemb.evaluation.results import ClassScores, Confusion, Evaluation, marked
from robustemb.evaluation.settings import DEFAULT_ATTACK, EvaluateSettings
from robustemb.reporting import evaluation as report

from . import options
from .terminal import as_flags, echo, echo_json, echo_section, echo_stderr, echo_table, echo_wrapped

_NOT_MET = 3  # The command exits with this status if a requirement is not met.

_MAX_CLASSES = 12

# These many characters are kept at each end of a piece of an example, and of the whole example.
_PIECE_ENDS = 25
_EXAMPLE_ENDS = 100


def _check_syntax(context: click.Context, option: click.Parameter, written: tuple[str, ...]) -> tuple[str, ...]:
    try:
        parse_requirements(written)
    except robustemb.RobustembError as error:
        raise click.BadParameter(str(error)) from None
    return written


@click.command()
@click.argument("model")
@options.labelled_data
@click.option(
    "--attack",
    "attacks",
    type=click.Choice([*ATTACKS, "all", "none"], case_sensitive=False),
    multiple=True,
    default=[DEFAULT_ATTACK],
    show_default=True,
    help="Repeat it for more, and the worst case over them is given too.",
)
@options.threats("those that the model was trained for, else synonyms")
@options.synonym_sources("the model's")
@click.option("--save", type=options.PATH, help="Write the adversarial texts to this .jsonl, .csv or .tsv file.")
@click.option("--transfer", type=options.PATH, help="Also try the texts that --save wrote for another model.")
@click.option("--html", type=options.PATH, help="Also write a self-contained page.")
@click.option(
    "--require",
    metavar='"KEY>=VALUE"',
    multiple=True,
    callback=_check_syntax,
    help=f"Exit with {_NOT_MET} unless a key of the JSON is so, as in classes.spam.recall>=0.9. Repeat it for more.",
)
@options.labels
@options.settings_of(EvaluateSettings)
@options.as_json
def evaluate(model: str, data: Path, as_json: bool, **rest: Any) -> None:
    """Measure a classifier: clean, under attack, and certified.

    MODEL is a folder that `fit` wrote, or a Hugging Face text classifier by name or folder. If it is cut short, the
    same command goes on from the last text.
    """
    from robustemb.auditing import audit, check_requirements

    columns = options.take_columns(rest)
    sets = options.take_synonyms(rest, columns["encoding"])
    dataset = robustemb.read_dataset(data, split="test", **columns)
    written = [rest[name] for name in ("save", "html") if rest[name]]
    if any(path.exists() and path.samefile(data) for path in written):
        raise robustemb.RobustembError(f"That would overwrite the input {data}. Choose another output.")
    result = audit(model, dataset, synonyms=sets, distributed=True, **rest)
    if as_json:
        echo_json(results.as_json(result))
    else:
        echo_evaluation(result)
        if written:
            echo("", f"Wrote {' and '.join(map(str, written))}")
    try:
        check_requirements(result)
    except robustemb.RequirementError as error:
        echo_stderr("Failed", error, "red")
        sys.exit(_NOT_MET)


def echo_evaluation(result: Evaluation) -> None:
    """Print the tables, the first broken text of each threat, and last what a reader must not miss."""
    cut = f" ({result.truncated:,} truncated)" if result.truncated else ""
    echo(f"Clean accuracy: {report.with_interval(result.clean)} on {result.texts:,} texts{cut}")
    for table in report.tables(result, _MAX_CLASSES):
        echo_section(table)
    examples: dict[str, str] = {}
    for example in result.examples:
        text = marked(
            (report.readable(old, _PIECE_ENDS), new and report.readable(new, _PIECE_ENDS))
            for old, new in example.pieces
        )
        line = f"{example.threat}, {example.label} to {example.prediction}: {report.readable(text, _EXAMPLE_ENDS)}"
        examples.setdefault(example.threat, " ".join(line.split()))
    _echo_list("Broken texts, to judge whether the meaning was kept:", list(examples.values()))
    not_covered = f"Not covered: {', '.join([*result.not_covered, report.NEVER_COVERED])}."
    echo_wrapped("", *report.certificate(result), not_covered, "Ranges are 95% confidence intervals.")
    _echo_list("Read with care:", list(map(as_flags, result.warnings)))
    verdicts = [f"{check.requirement} is {'met' if check.met else 'NOT met'}" for check in result.requirements]
    _echo_list("Required:", verdicts)


def echo_classes(validation: Json) -> None:
    """Print the figures by class that a classifier's record keeps."""
    scores = msgspec.convert(validation["classes"], dict[str, ClassScores])
    table = report.classes(scores, msgspec.convert(validation["confusions"], list[Confusion]), _MAX_CLASSES)
    echo_table(table.headings, table.rows)
    echo_wrapped(table.note)


def _echo_list(title: str, items: list[str]) -> None:
    if items:
        echo("", title)
        echo_wrapped(*items, indent=2)
