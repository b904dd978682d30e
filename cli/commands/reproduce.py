from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb.experiments import catalog

from .. import options
from ..terminal import say, say_table


@click.command()
@click.argument("experiments", nargs=-1, metavar="[EXPERIMENT]...")
@click.option("--data", type=options.PATH, help="A folder with imdb, ag_news, snli, yelp5 or yahoo in it.")
@click.option("--glove", type=options.PATH, help="The vector file to start from.")
@click.option("--size", type=click.Choice(catalog.SIZES), default="cpu", show_default=True, help="smoke needs no data.")
@click.option("-o", "--output", type=options.PATH, default="reproduced", show_default=True, help="Folder to work in.")
@click.option("--only", metavar="PATTERN", default="*", help="Do only the runs with such names, as in 'snli-bow-*'.")
@click.option("--report-only", is_flag=True, help="Run nothing, and write the page of the results so far.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
def reproduce(experiments: tuple[str, ...], output: Path, **rest: Any) -> None:
    """Run the papers' experiments, and put our figures beside theirs.

    Without an EXPERIMENT it lists them, and `all` runs them all. Finished runs are skipped, and broken ones resume.
    """
    if experiments or rest["report_only"]:
        say(f"Wrote {robustemb.reproduce(experiments, output, **rest)}")
        return
    rows = [
        [name, each.title, sum(run.plan(rest["size"]) is not None for run in catalog.runs_of(name))]
        for name, each in catalog.experiments().items()
    ]
    say_table(["Experiment", "Shows", f"Runs at the size {rest['size']}"], rows, left=2)
    say("", "Try one: robustemb reproduce ascl-ablations --size smoke")
