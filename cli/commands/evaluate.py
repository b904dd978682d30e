import sys
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb._utils.files import check_output
from robustemb._utils.stored import Json
from robustemb.attacks import ATTACKS
from robustemb.evaluation.settings import EvaluateSettings

from .. import options
from ..results import say_evaluation
from ..terminal import complain, say, say_json

_NOT_MET = 3  # the exit status


def _well_formed(context: click.Context, option: click.Parameter, written: tuple[str, ...]) -> tuple[str, ...]:
    from robustemb.evaluation.requirements import parse_all

    try:
        parse_all(written)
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
    default=["pwws"],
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
    callback=_well_formed,
    help=f"Exit with {_NOT_MET} unless a key of the JSON is so, as in classes.spam.recall>=0.9. Repeat it for more.",
)
@click.option("--labels", metavar="A,B", help="The data's names for the model's classes, in the model's order.")
@options.settings_of(EvaluateSettings)
@options.as_json
def evaluate(model: str, data: Path, labels: str | None, as_json: bool, **rest: Any) -> None:
    """Measure a classifier: clean, under attack, and certified.

    MODEL is a folder that `fit` wrote, or a Hugging Face text classifier by name or folder. If it is cut short, the
    same command goes on from the last text.
    """
    for output in filter(None, (rest["save"], rest["html"])):
        check_output(output, [data, *rest["synonyms"]])
    columns = options.take_columns(rest)
    sets = options.take_synonyms(rest, columns["encoding"])
    dataset, names = robustemb.read_dataset(data, split="test", **columns), labels and labels.split(",")
    renamed = list(map(str.strip, names)) if names else None
    try:
        result = robustemb.evaluate(model, dataset, synonyms=sets, labels=renamed, distributed=True, **rest)
    except robustemb.RequirementError as error:
        _show(error.result, as_json, rest)
        complain("Failed", error, "red")
        sys.exit(_NOT_MET)
    _show(result, as_json, rest)


def _show(result: Json, as_json: bool, given: dict[str, Any]) -> None:
    if as_json:
        say_json(result)
    else:
        say_evaluation(result, given["transfer"])
        if written := [str(given[name]) for name in ("save", "html") if given[name]]:
            say("", f"Wrote {' and '.join(written)}")
