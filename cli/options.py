"""Options that several commands share."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb import synonyms as synonym_sets
from robustemb._utils.settings import Settings, field_type
from robustemb.embeddings import formats
from robustemb.threats import THREATS

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path, readable=False)  # The library says what is wrong with a path.

encoding = click.option(
    "--encoding", default="utf-8", show_default=True, metavar="NAME", help="Encoding of text inputs."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
output_folder = click.option("-o", "--output", type=PATH, required=True, metavar="FOLDER", help="The folder to write.")
file_format = click.option("--format", type=click.Choice(formats.FORMATS), help="Overrides the output's suffix.")


def _split_labels(context: click.Context, option: click.Parameter, value: str | None) -> list[str] | None:
    return [label.strip() for label in value.split(",")] if value else None


labels = click.option(
    "--labels", metavar="A,B", callback=_split_labels, help="Your names for the model's classes, in the model's order."
)


def default_output(name: str, format: str | None) -> Path:
    """Return a file name with the suffix of a vector format."""
    suffixes = {its_format: suffix for suffix, its_format in formats.SUFFIXES.items()}
    return Path(name + suffixes.get(format or "glove", ""))


def stack(decorators: Sequence[Decorator]) -> Decorator:
    """Return one decorator that adds several options, in this order."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def settings_of(settings: type[Settings]) -> Decorator:
    """Return an option for each field, with its default and help."""
    return stack([_option(field) for field in dataclasses.fields(settings)])


def _option(field: dataclasses.Field[Any]) -> Decorator:
    flag = field.name.replace("_", "-")
    choices = field.metadata["choices"]
    common = {"default": field.default, "help": field.metadata["help"]}
    if field.name == "target_class":
        return target_class(field.metadata["help"])
    if field_type(field) is bool:
        return click.option(f"--{flag}" if field.default is False else f"--{flag}/--no-{flag}", is_flag=True, **common)
    parser = click.Choice(choices, case_sensitive=False) if choices else field_type(field)
    return click.option(f"--{flag}", type=parser, show_default=field.default is not None, **common)


def synonym_sources(default: str) -> Decorator:
    names = ", ".join(synonym_sets.NAMED)
    return stack(
        [
            click.option(
                "--synonyms",
                metavar="SOURCE",
                multiple=True,
                help=f"{names} or a file. Repeat it for more.  [default: {default}]",
            ),
            click.option(
                "--neighbors",
                type=click.IntRange(1, 1000),
                default=synonym_sets.NEIGHBORS,
                show_default=True,
                help="Synonyms for each word, when SOURCE holds counter-fitted vectors.",
            ),
            click.option(
                "--min-cosine",
                type=click.FloatRange(-1, 1),
                default=synonym_sets.MIN_COSINE,
                show_default=True,
                help="Least cosine of those synonyms.",
            ),
        ]
    )


def threats(default: str) -> Decorator:
    return click.option(
        "--threat",
        "threats",
        type=click.Choice([*THREATS, "all"], case_sensitive=False),
        multiple=True,
        help=f"What the attacker may do. Repeat it for more.  [default: {default}]",
    )


def take_synonyms(options: dict[str, Any], encoding: str) -> list[Any]:
    """Remove what `synonym_sources` added to a command's options, and load the sets."""
    search = {name: options.pop(name) for name in ("neighbors", "min_cosine")}
    return [robustemb.load_synonyms(source, encoding=encoding, **search) for source in options.pop("synonyms")]


text_column = click.option(
    "--text-column", metavar="NAME", multiple=True, help="By name or number. Repeat it to join several."
)
_premise_column = click.option("--premise-column", metavar="NAME", help="For pairs: the first text, never attacked.")
text_columns = stack([text_column, _premise_column])
weight_column = click.option("--weight-column", metavar="NAME", help="The weight of each row, by name or number.")


def _only_one(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(set(values)) > 1:
        raise click.BadParameter(f"it was given {len(values)} times, and takes one value.")
    return next(iter(values), None)


def target_class(help: str) -> Decorator:
    """Return an option of which a second value is an error, where click would keep the last."""
    return click.option("--target-class", metavar="LABEL", multiple=True, callback=_only_one, help=help)


label_column = click.option("--label-column", metavar="NAME", help="By name or number.")
labelled_data = stack(
    [
        click.option("--data", type=PATH, required=True, help="CSV, TSV, JSON, Parquet, Excel or a folder of classes."),
        text_columns,
        label_column,
        encoding,
    ]
)


def optional_data(purpose: str) -> Decorator:
    return stack([click.option("--data", type=PATH, help=f"Labelled texts, {purpose}."), text_columns, label_column])


def take_data(options: dict[str, Any]) -> robustemb.Dataset | None:
    """Remove what `optional_data` added to a command's options, and read it."""
    path, columns = options.pop("data"), take_columns(options)
    options["encoding"] = columns["encoding"]
    return path and robustemb.read_dataset(path, **columns)


def take_columns(options: dict[str, Any]) -> dict[str, Any]:
    """Remove what `labelled_data` added to a command's options, as arguments for `read_dataset`."""
    names = "text_column", "premise_column", "label_column", "weight_column", "encoding"
    return {name: options.pop(name) for name in names if name in options}
