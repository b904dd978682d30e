import re
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb._utils.files import stem
from robustemb.data.word_labels import Usage
from robustemb.embeddings import formats
from robustemb.embeddings import sources as vector_sources
from robustemb.refinement.settings import TrainSettings
from robustemb.synonyms.files import read_words

from .. import options
from ..terminal import as_flags, loading_line, say, say_table

_SHOWN = 20  # The record of an .h5 file has more.


@click.command()
@click.option("--glove", metavar="FILE|sample", required=True, help="The vectors to refine, in any format we read.")
@click.option("-o", "--output", type=options.PATH, metavar="OUT", help="[default: <input name>.robust.txt]")
@options.file_format
@options.synonym_sources("counter-fitted and wordnet")
@options.optional_data("to keep apart the words that their labels tell apart")
@click.option("--corpus", type=options.PATH, help="Text like yours, to weigh words by their real frequency.")
@click.option("--protect", metavar="WORD|FILE", multiple=True, help="Words that keep their vectors, in any case.")
@click.option("--antonyms", type=options.PATH, help="Pairs to keep apart.  [default: WordNet's]")
@options.encoding
@options.settings_of(TrainSettings)
def train(glove: str, output: Path | None, format: str | None, protect: tuple[str, ...], **rest: Any) -> None:
    """Refine word vectors so that synonym swaps stop working.

    The result has the same words, order and format. Retrain your classifier on it, and keep the vectors frozen.
    """
    output = output or options.default_output(f"{stem(Path(glove))}.robust", format)
    inputs = vector_sources.locate(glove), rest["data"], *rest["synonyms"], *protect
    format = formats.check_target(output, format, *inputs)
    data = options.take_data(rest)
    sets = options.take_synonyms(rest, rest["encoding"])
    words = [word for each in protect for word in _protected(each, rest["encoding"])]
    result = robustemb.train(glove, output, synonyms=sets, data=data, protect=words, format=format, **rest)

    summary = result.record["summary"]
    names = " and ".join(each["name"] for each in result.record["synonyms"])
    say(
        f"Wrote {output}: {len(result):,} words, {result.dim} dimensions",
        f"  Covered   {summary['words']:,} words (about {summary['text_share']:.0%} of running text) "
        f"and {summary['case_variants']:,} case variant(s)",
        f"  Fused     {summary['fused']:.1%} of {summary['pairs']:,} pairs; the largest group has "
        f"{summary['largest_group']:,} words",
        "  Distance  to synonyms {:.2f} -> {:.2f}, ".format(*summary["synonym_distance"])
        + "to random words {:.2f} -> {:.2f}".format(*summary["random_distance"]),
        f"  Resists   swaps from {names}, and no others",
        f"  Load it   {loading_line(output, format)}",
    )
    if summary["shortfall"]:
        say(f"  Warning   {as_flags(summary['shortfall'])}")
    if data:
        _say_kept_apart(summary["kept_apart"])


def _say_kept_apart(found: list[dict[str, Any]]) -> None:
    if not found:
        say("", "The labels tell no fused words apart, so none were kept apart.")
        return
    say("", f"Kept apart, since they go with different labels (the clearest {len(found[:_SHOWN])}):")
    rows = [[Usage(**each["one"]), Usage(**each["other"]), f"{each['evidence']:.0f}"] for each in found[:_SHOWN]]
    say_table(["Words", "From", "Evidence"], rows, left=2)


def _protected(argument: str, encoding: str) -> list[str]:
    if Path(argument).is_file() or re.search(r"/|\.(txt|csv|tsv)$", argument):
        return read_words(Path(argument), encoding)
    return argument.replace(",", " ").split()
