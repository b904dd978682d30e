import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb._utils import huggingface
from robustemb._utils.files import check_output
from robustemb._utils.processes import Processes
from robustemb.defenses import DEFENSES
from robustemb.embeddings import formats
from robustemb.embeddings import sources as vector_sources
from robustemb.models import MODELS
from robustemb.text import Care
from robustemb.threats import THREATS, ThreatConfig, Threats
from robustemb.threats.combination import threat_names
from robustemb.training.settings import FitSettings

from .. import options
from ..results import say_classes
from ..terminal import say, say_wrapped


@click.command()
@options.labelled_data
@click.option(
    "--vectors",
    metavar="VECTORS",
    help="A vector file or a pretrained name, for a model that reads vectors. auto has its own.",
)
@click.option("-o", "--output", type=options.PATH, metavar="MODEL", required=True, help="Folder to save the model in.")
@options.threats("synonyms")
@options.synonym_sources("those in the vectors' record, else as for train")
@click.option("--validation", type=options.PATH, help="Data to pick the best epoch on, instead of a share of --data.")
@click.option("--export-vectors", type=options.PATH, help="Also write the model's word vectors to this file.")
@click.option("--export-transformers", type=options.PATH, help="Also write a bert model as a transformers folder.")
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

    If it is cut short, the same command goes on from the last whole epoch.
    """
    from robustemb.inference import exports
    from robustemb.inference.storage import MANIFEST
    from robustemb.training.method import model_for

    inputs = data, validation, vectors and vector_sources.locate(vectors), rest["encoder"], *rest["synonyms"]
    check_output(output, inputs, marker=MANIFEST)
    threats = Threats.of(threat_names(rest["threats"]), ThreatConfig())
    model = MODELS[rest["model"] or model_for(threats, has_target=rest["target_class"] is not None)]
    for export in filter(None, (export_vectors, export_transformers)):
        if export.resolve() == output.resolve():
            raise click.UsageError(f"The model and its export need a place each, and both are {output}.")
    if export_vectors:
        exports.check_has_word_vectors(model)
        formats.check_target(export_vectors, None, *inputs)
    if export_transformers:
        recodes = rest["defense"] in DEFENSES and DEFENSES[rest["defense"]].recodes_words
        exports.check_is_transformer(model, recodes_words=recodes or bool(threats.needs & ~Care.WHOLE_TEXT))
        check_output(export_transformers, inputs, marker=huggingface.CONFIG)
    columns = options.take_columns(rest)
    dataset = robustemb.read_dataset(data, **columns)
    classifier = robustemb.fit(
        dataset,
        vectors,
        output,
        synonyms=options.take_synonyms(rest, columns["encoding"]),
        validation=validation and robustemb.read_dataset(validation, split="dev", **columns),
        **rest,
    )
    _say_outcome(classifier, dataset, output)
    if export_vectors and Processes.launched().leads:
        robustemb.save(classifier.vectors(), export_vectors)
        say(f"Wrote its word vectors to {export_vectors}")
    if export_transformers and Processes.launched().leads:
        classifier.save_transformers(export_transformers)
        say(f"Wrote {export_transformers}, which transformers opens with from_pretrained or pipeline")
    say(f"Measure it: robustemb evaluate {shlex.quote(str(output))} --data TEST_FILE")


def _say_outcome(classifier: "robustemb.Classifier", dataset: robustemb.Dataset, output: Path) -> None:
    record, sets = classifier.record, " + ".join(each.name for each in classifier.synonyms)
    against = ", ".join(f"{name} ({sets})" if THREATS[name].uses_sets else name for name in classifier.threats)
    # A model that ignores the text withstands every attack, so its accuracy is the one to beat.
    ((commonest, count),) = Counter(dataset.labels).most_common(1)
    say_wrapped(
        "Saved {0}: {model}, {defense}, against {1}".format(output, against, **record["settings"]),
        f"Epoch {record['best']['epoch']} of {len(record['history'])} was best: "
        f"{record['validation']['accuracy']:.1%} on {record['data']['validation']:,} validation texts",
        f"Always answering {commonest!r} would be right on {count / len(dataset):.1%} of the data",
    )
    if record["threshold"] is not None:
        say(f"For that precision, the threshold of {classifier.target_class!r} moved by {record['threshold']:+.2f}")
    say("")
    say_classes(record["validation"])
    say("")
