"""The commands that train classifiers."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb._utils.distributed import ProcessGroup
from robustemb._utils.files import check_output
from robustemb.embeddings import formats
from robustemb.embeddings import sources as vector_sources
from robustemb.errors import RobustembError
from robustemb.experiments import catalog
from robustemb.threats import THREATS, ThreatConfig, Threats
from robustemb.threats.base import threat_names
from robustemb.training.presets import FitSettings, choose_method, family_of

from . import options
from .evaluation import echo_classes
from .terminal import echo, echo_table, echo_wrapped

_SECTIONS = {
    "Start here": "data output threats target_class encoder",
    "Reading the data": "text_column label_column premise_column weight_column encoding validation validation_share",
    "Classes": "balance min_precision",
    "Threats": "synonyms neighbors min_cosine max_edits",
    "Model": "model vectors coarseness keep_words size own_words max_tokens fine_tune",
    "Defense": "defense worst_case_weight beta tau inner_steps alpha epsilon adversarial_weight pairing_weight",
    "Export": "export_vectors export_transformers",
}
_OTHER_OPTIONS = "Training"


class _SectionedCommand(click.Command):
    """A command whose help lists its options under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {option.name: option.get_help_record(ctx) for option in self.get_params(ctx)}
        sections = {title: [records.pop(name) for name in names.split()] for title, names in _SECTIONS.items()}
        for title, rows in (sections | {_OTHER_OPTIONS: list(records.values())}).items():
            with formatter.section(title):
                formatter.write_dl(list(filter(None, rows)))


@click.command(cls=_SectionedCommand)
@options.labelled_data
@options.weight_column
@click.option(
    "--vectors", metavar="VECTORS", help="A vector file or a pretrained name.  [default: newest robust-glove]"
)
@click.option("-o", "--output", type=options.PATH, metavar="MODEL", required=True, help="Folder to save the model in.")
@options.threats("synonyms")
@options.synonym_sources("those that the vectors were refined on")
@click.option("--validation", type=options.PATH, help="Data to validate on, instead of a share of --data.")
@click.option("--export-vectors", type=options.PATH, help="Also write the model's word vectors to this file.")
@click.option("--export-transformers", type=options.PATH, help="Also write the encoder as a transformers folder.")
@options.settings_of(FitSettings)
def fit(
    data: Path,
    vectors: str | None,
    output: Path,
    validation: Path | None,
    export_vectors: Path | None,
    export_transformers: Path | None,
    **rest: Any,
) -> None:
    """Train a text classifier that is hard to evade.

    \b
    robustemb fit --data train.csv -o model
    robustemb fit --data sms.csv -o filter --threat typos --threat padding --target-class spam
    robustemb fit --data train.csv -o model --encoder sentence-transformers/all-MiniLM-L6-v2

    Most defaults depend on the model and the defense, and an option that does not apply to them is an error. A neural
    training that is cut short goes on from its last whole epoch when the same command is run again.
    """
    from robustemb.inference.storage import MANIFEST

    inputs = data, validation, vectors and vector_sources.locate(vectors), rest["encoder"], *rest["synonyms"]
    check_output(output, inputs, marker=MANIFEST)
    columns = options.take_columns(rest)
    dataset = robustemb.read_dataset(data, **columns)
    del columns["weight_column"]  # The validation file need not have it.
    synonyms, threats = options.take_synonyms(rest, columns["encoding"]), rest.pop("threats")
    _check_exports(output, export_vectors, export_transformers, inputs, FitSettings.of(rest), threats, dataset)
    held_out = validation and robustemb.read_dataset(validation, split="dev", **columns)
    classifier = robustemb.fit(
        dataset, vectors, output, threats=threats, synonyms=synonyms, validation=held_out, **rest
    )
    _echo_outcome(classifier, dataset, output)
    if export_vectors and ProcessGroup.from_environment().is_main:
        robustemb.save(classifier.vectors(), export_vectors)
        echo(f"Wrote its word vectors to {export_vectors}")
    if export_transformers and ProcessGroup.from_environment().is_main:
        classifier.save_transformers(export_transformers)
        echo(f"Wrote {export_transformers}, which transformers opens with from_pretrained or pipeline")
    echo(f"Measure it: robustemb evaluate {shlex.quote(str(output))} --data TEST_FILE")


def _check_exports(
    output: Path,
    vectors: Path | None,
    transformers: Path | None,
    inputs: tuple[Any, ...],
    settings: FitSettings,
    names: list[str],
    dataset: robustemb.Dataset,
) -> None:
    """Refuse before the training an export that could not be written after it."""
    if not (vectors or transformers):
        return
    if output.resolve() in (path.resolve() for path in (vectors, transformers) if path):
        raise click.UsageError(f"The model and its export need a place each, and both are {output}.")
    threats = Threats.of(threat_names(names), ThreatConfig())
    model, defense = choose_method(settings, threats, dataset.of_pairs)
    if vectors:
        if "embedding" not in family_of(model):
            raise click.UsageError(f"--export-vectors needs a model on word vectors, not {model}. Add --model cnn.")
        formats.check_target(vectors, None, *inputs)
    if transformers:
        from robustemb.models.transformer import export

        if "transformer" not in family_of(model):
            raise click.UsageError("--export-transformers needs a transformer. Add --encoder NAME.")
        if defense == "sem" or threats.needs_speller:
            raise RobustembError(export.RECODES_WORDS)
        check_output(transformers, inputs, marker=export.MARKER)


def _echo_outcome(classifier: "robustemb.Classifier", dataset: robustemb.Dataset, output: Path) -> None:
    record = classifier.record
    sets = " + ".join(synonym_set.name for synonym_set in classifier.synonyms)
    against = ", ".join(f"{name} ({sets})" if THREATS[name].uses_sets else name for name in classifier.threats)
    # A model that ignores the text withstands every attack, so its accuracy is the one to beat.
    ((commonest, count),) = Counter(dataset.labels).most_common(1)
    echo_wrapped(
        "Saved {0}: {model}, {defense}, against {1}".format(output, against, **record["settings"]),
        f"Accuracy: {record['validation']['accuracy']:.1%} on {record['data']['validation']:,} validation texts",
        f"Always answering {commonest!r} would be right on {count / len(dataset):.1%} of the data",
    )
    if record["threshold"] is not None:
        echo(f"For that precision, the threshold of {classifier.target_class!r} moved by {record['threshold']:+.2f}")
    if record["padding"]:
        rates = ", ".join(f"{share:.1%} of {texts}" for texts, share in record["padding"].items())
        echo_wrapped(f"False alarms on so many innocent validation texts joined into one: {rates}")
    echo("")
    echo_classes(record["validation"])
    echo("")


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
        echo(f"Wrote {robustemb.reproduce(experiments, output, **rest)}")
        return
    rows = [
        [name, experiment.title, sum(run.plan(rest["size"]) is not None for run in catalog.runs_of(name))]
        for name, experiment in catalog.experiments().items()
    ]
    echo_table(["Experiment", "Shows", f"Runs at the size {rest['size']}"], rows, left=2)
    echo("", "Try one: robustemb reproduce ascl-ablations --size smoke")
