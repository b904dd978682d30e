from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb.inference.pruning import DEFAULT_MEGABYTES

from .. import options
from ..terminal import say, say_json, say_table

_ROWS = {
    "megabytes": ("Megabytes", ",.2f"),
    "words": ("Words", ","),
    "vectors": ("Vectors", ","),
    "blank_swaps": ("Listed swaps that lead to an unknown word", ".1%"),
    "clean": ("Clean accuracy", ".1%"),
    "certified": ("Certified accuracy", ".1%"),
}


@click.command()
@click.argument("model", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FOLDER", help="The folder to write.")
@click.option("--megabytes", default=DEFAULT_MEGABYTES, show_default=True, help="The most that it may hold.")
@options.optional_data("on which to compare the two models")
@options.encoding
@options.as_json
def prune(model: Path, output: Path, megabytes: float, data: Path | None, as_json: bool, **others: Any) -> None:
    """Write a smaller copy of a classifier, and say what that does to its proof."""
    dataset = data and robustemb.read_dataset(data, split="test", **options.take_columns(others))
    small = robustemb.prune(model, output, megabytes=megabytes, data=dataset)
    found = small.record["pruning"]
    before, after = found["before"], found["after"]
    if as_json:
        say_json(found)
        return
    rows = [
        [title, format(before[key], style), format(after[key], style)]
        for key, (title, style) in _ROWS.items()
        if None not in (before[key], after[key])
    ]
    say_table(["", "Before", "After"], rows)
    if after["certified"] is not None:
        whose = f"the texts of {small.target_class!r}" if small.target_class else "all texts"
        say(f"Certified accuracy is on {whose}, against what can be proved of: {', '.join(small.threats)}.")
    if before == after:
        say("", f"Wrote {output}. The model was small enough, so it and its certificates are as they were.")
    else:
        say("", f"Wrote {output}. It is another model, so certificates given by {model} do not carry over.")
        say("Its own are sound against the same threats, but it may give fewer. --data measures that.")
