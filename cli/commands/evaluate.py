import sys
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb.attacks import ATTACKS
from robustemb.evaluation import results
from robustemb.evaluation.settings import DEFAULT_ATTACK, EvaluateSettings

from .. import options
from ..results import say_evaluation
from ..terminal import complain, say, say_json

_NOT_MET = 3  # the exit status


def _well_formed(context: click.Context, option: click.Parameter, written: tuple[str, ...]) -> tuple[str, ...]:
    from robustemb.evaluation.requirements import parse_requirements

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
    from robustemb.auditing import audit, check_requirements

    columns = options.take_columns(rest)
    sets = options.take_synonyms(rest, columns["encoding"])
    dataset = robustemb.read_dataset(data, split="test", **columns)
    names = [name.strip() for name in labels.split(",")] if labels else None
    written = [rest[name] for name in ("save", "html") if rest[name]]
    if any(path.exists() and path.samefile(data) for path in written):
        raise robustemb.RobustembError(f"That would overwrite the input {data}. Choose another output.")
    result = audit(model, dataset, synonyms=sets, labels=names, distributed=True, **rest)
    if as_json:
        say_json(results.as_json(result))
    else:
        say_evaluation(result)
        if written:
            say("", f"Wrote {' and '.join(map(str, written))}")
    try:
        check_requirements(result)
    except robustemb.RequirementError as error:
        complain("Failed", error, "red")
        sys.exit(_NOT_MET)
