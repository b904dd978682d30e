from pathlib import Path
from typing import Any

import click

import robustemb

from .. import options
from ..terminal import say, say_json, say_table

_ROWS = {"false_alarms": "False alarms", "precision": "Precision", "recall": "Recall"}


@click.command()
@click.argument("model", type=options.PATH)
@options.labelled_data
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FOLDER", help="The folder to write.")
@click.option("--max-false-alarms", type=float, metavar="SHARE", help="Of the other classes' texts, such as 0.001.")
@click.option("--min-precision", type=float, metavar="SHARE", help="Of the flagged texts, such as 0.99.")
@options.target_class("The class to flag.  [default: that of the model]")
@options.as_json
def calibrate(model: Path, data: Path, output: Path, as_json: bool, **others: Any) -> None:
    """Set a classifier's threshold for a false-alarm rate or a precision, without training again.

    Use texts that the model was not trained on. Certificates follow the new threshold.
    """
    dataset = robustemb.read_dataset(data, split="dev", **options.take_columns(others))
    found = robustemb.calibrate(model, dataset, output, **others).record["calibration"]
    if as_json:
        say_json(found)
        return
    rows = [
        [title, f"{rate['share']:.2%}", "{:.2%} to {:.2%}".format(*rate["interval"]), f"{rate['texts']:,}"]
        for key, title in _ROWS.items()
        if (rate := found[key])["texts"]
    ]
    say_table(["", "On this data", "95% interval", "Of texts"], rows)
    say("", f"Wrote {output}. The threshold of {found['target_class']!r} moved by {found['threshold']:+.2f}.")
