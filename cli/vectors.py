"""The commands that make and inspect word vectors and encoders."""

import re
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import robustemb
from robustemb._utils.files import check_output, stem
from robustemb.data.word_counts import LabelProfile
from robustemb.embeddings import formats
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.subsets import CASE_RULES
from robustemb.hardening.settings import HardenSettings
from robustemb.hub.encoders import RECORD
from robustemb.hub.index import ENCODER
from robustemb.refinement.settings import TrainSettings
from robustemb.synonyms.files import read_words

from . import options
from .terminal import as_flags, echo, echo_json, echo_section, echo_table, loading_line, plain

_COLORS = {"good": "green", "fair": "yellow", "poor": "red"}
_MAX_KEPT_APART = 20  # `train` prints this many pairs. The record of an .h5 file has more.
_MAX_TABLE_ROWS = 8  # `diagnose` prints this many rows of a ranking. The page and the JSON have them all.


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
    # The library is given the data and the sets already loaded, so it cannot tell that the output is one of them.
    inputs = vector_sources.locate(glove), rest["data"], *rest["synonyms"], *protect
    format = formats.check_target(output, format, *inputs)
    data = options.take_data(rest)
    sets = options.take_synonyms(rest, rest["encoding"])
    words = [word for argument in protect for word in _read_protected(argument, rest["encoding"])]
    result = robustemb.train(glove, output, synonyms=sets, data=data, protect=words, format=format, **rest)

    summary = result.record["summary"]
    echo(
        f"Wrote {output}: {len(result):,} words, {result.dim} dimensions",
        f"  Covered   {summary['words']:,} words (about {summary['text_share']:.0%} of running text) "
        f"and {summary['case_variants']:,} case variant(s)",
        f"  Fused     {summary['fused']:.1%} of {summary['pairs']:,} pairs; the largest group has "
        f"{summary['largest_group']:,} words",
        "  Distance  to synonyms {:.2f} -> {:.2f}, ".format(*summary["synonym_distance"])
        + "to random words {:.2f} -> {:.2f}".format(*summary["random_distance"]),
        _resists_line(result.record["synonyms"]),
        f"  Load it   {loading_line(output, format)}",
    )
    if summary["shortfall"]:
        echo(f"  Warning   {as_flags(summary['shortfall'])}")
    if data:
        _echo_kept_apart(summary["kept_apart"][:_MAX_KEPT_APART])


def _resists_line(sets: list[dict[str, str]]) -> str:
    names = " and ".join(identity["name"] for identity in sets)
    return f"  Resists   swaps from {names}, and no others"


def _echo_kept_apart(pairs: list[dict[str, Any]]) -> None:
    if not pairs:
        echo("", "The labels tell no fused words apart, so none were kept apart.")
        return
    echo("", f"Kept apart, since they go with different labels (the clearest {len(pairs)}):")
    rows = [[LabelProfile(**pair["one"]), LabelProfile(**pair["other"]), f"{pair['evidence']:.0f}"] for pair in pairs]
    echo_table(["Words", "From", "Evidence"], rows, left=2)


def _read_protected(argument: str, encoding: str) -> list[str]:
    """Return the words of one `--protect`, which is a file or a list of words."""
    if Path(argument).is_file() or re.search(r"/|\.(txt|csv|tsv)$", argument):
        return read_words(Path(argument), encoding)
    return argument.replace(",", " ").split()


@click.command()
@click.argument("name", required=False)
@click.option("-o", "--output", type=options.PATH, metavar="OUT", help="For an encoder, a folder.  [default: NAME.txt]")
@options.file_format
@click.option("--onto", metavar="GLOVE", help="Your full copy of the original file, to lay the refined rows over.")
@click.option(
    "--case-variants",
    type=click.Choice(list(CASE_RULES)),
    default="close",
    show_default=True,
    help="With --onto: which of Good and GOOD take the new vector of good.",
)
@click.option("--from", "source", metavar="URL|FOLDER", help="A published folder.  [default: the shipped vectors]")
@options.encoding
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
def download(name: str | None, output: Path | None, format: str | None, as_json: bool, **rest: Any) -> None:
    """List pretrained vectors, or write NAME in any format, or a published encoder to a folder."""
    if name is None:
        if output or format or rest["onto"]:
            raise click.UsageError("Name the vectors to write. `robustemb download` alone lists them.")
        show = echo_json if as_json else _echo_entries
        show(robustemb.available(rest["source"]))
        return
    output = output or options.default_output(Path(name).name, format)
    result = robustemb.download(name, output, format=format, **rest)
    if isinstance(result, Path):
        echo(f"Wrote {output}, a hardened encoder. Its README.md says how to load it, and what it resists.")
        return
    echo(f"Wrote {output}: {len(result):,} words, {result.dim} dimensions")
    if rest["onto"]:
        echo("  Refined   {words:,} words and {case_variants:,} case variant(s)".format(**result.record["onto"]))
    if sets := result.record.get("synonyms"):
        echo(_resists_line(sets))
    echo(f"  Load it   {loading_line(output, formats.format_of(output, format))}")


def _echo_entries(entries: list[dict[str, Any]]) -> None:
    rows = [
        [
            entry["name"] + (" (encoder)" if entry["kind"] == ENCODER else ""),
            ", ".join(entry["synonyms"]) or "nothing",
            f"{entry['words']:,}",
            f"{entry['bytes'] / 1e6:.1f}",
        ]
        for entry in entries
    ]
    echo_table(["Name", "Refined on", "Words", "MB"], rows, left=2)
    echo("", "Cards:", *(f"  {entry['card']}" for entry in entries))


@click.command()
@click.argument("source", metavar="IN")
@click.argument("output", metavar="OUT", type=options.PATH)
@options.file_format
@options.encoding
def convert(source: str, output: Path, format: str | None, encoding: str) -> None:
    """Write a vector file in another format.

    The suffix of OUT picks it: .txt GloVe, .vec and .bin word2vec, .h5 our own, .kv gensim.
    The first three may be followed by .gz, .bz2, .xz or .zst.
    """
    embeddings = robustemb.convert(source, output, format=format, encoding=encoding)
    echo(f"Wrote {output}: {len(embeddings):,} words, {embeddings.dim} dimensions")


@click.command()
@click.argument("vectors")
@click.option("--before", metavar="VECTORS", help="The original, to compare with.")
@options.synonym_sources("those in the record, and wordnet-all")
@options.optional_data("to show what the fused words cost that task")
@click.option("--word", "words", metavar="WORD", multiple=True, help="Show its synonyms and neighbours.")
@click.option("--similarity", type=options.PATH, multiple=True, help="Word pairs with human ratings, such as SimLex.")
@click.option("--html", type=options.PATH, help="Also write a self-contained page.")
@options.encoding
@options.as_json
def diagnose(vectors: str, html: Path | None, as_json: bool, **rest: Any) -> None:
    """Show what is fused in any vectors, what is still open, and what it cost."""
    from robustemb.auditing import examine
    from robustemb.reporting.diagnosis import tables

    data = options.take_data(rest)
    sets = options.take_synonyms(rest, rest["encoding"])
    result = examine(vectors, synonyms=sets, data=data, html=html, **rest)
    if as_json:
        echo_json(asdict(result))
        return
    against = f", against {result.before.name}" if result.before else ""
    echo(f"{result.vectors.name}: {result.vectors.words:,} words, {result.vectors.dim} dimensions{against}", "")
    for finding in result.verdict:
        click.echo(f"{click.style(plain(finding.title), _COLORS[finding.level], bold=True)}. {finding.text}")
    for table in tables(result, _MAX_TABLE_ROWS):
        echo_section(table)
    if html:
        echo("", f"Wrote {html}")


@click.command()
@click.argument("vectors", nargs=-1, required=True)
@click.option("--to", "folder", type=options.PATH, metavar="FOLDER", required=True, help="A new or published folder.")
@click.option("--licence", "--license", "licence", metavar="TEXT", help="The terms to state on the cards.")
@options.encoding
def publish(vectors: tuple[str, ...], folder: Path, licence: str | None, encoding: str) -> None:
    """Put vectors or hardened encoders in a folder that any static host can serve.

    It holds an index, the files, a card for each, and their SHA-256.
    """
    for entry in robustemb.publish(vectors, folder, licence=licence, encoding=encoding):
        echo(f"Published {entry['name']}: {entry['words']:,} words in {entry['file']}, with the card {entry['card']}")
    echo(f"Serve the folder as it is, or try it: robustemb download --from {shlex.quote(str(folder))}")


@click.command()
@click.argument("encoder")
@click.option("-o", "--output", type=options.PATH, metavar="FOLDER", required=True, help="A new or hardened folder.")
@options.synonym_sources("counter-fitted and wordnet")
@click.option("--corpus", type=options.PATH, help="Text like yours, to weigh words by their real frequency.")
@click.option("--data", type=options.PATH, help="Labelled texts, to shape the groups and to measure the result.")
@options.text_column
@options.label_column
@options.encoding
@options.settings_of(HardenSettings)
@options.as_json
def harden(encoder: str, output: Path, as_json: bool, **rest: Any) -> None:
    """Make an encoder read a text and its swapped or disguised twin alike.

    ENCODER is the folder or hub name of a sentence-transformers model, a model2vec model or a Hugging Face text
    classifier. The same library loads the result, with nothing of robustemb. No labels are needed.
    """
    check_output(output, [rest["data"], *rest["synonyms"]], marker=RECORD)
    data = options.take_data(rest)
    sets = options.take_synonyms(rest, rest["encoding"])
    result = robustemb.harden(encoder, output, synonyms=sets, data=data, **rest)
    if as_json:
        echo_json(asdict(result))
        return
    echo(
        f"Wrote {output}, with its card in README.md",
        f"  Fused     {result.words:,} words into {result.groups:,} vectors",
        f"  Closed    every swap of {result.closed_share:.0%} of these words, by frequency",
        _resists_line(result.synonyms),
        f"  Load it   {result.loading_line(output)}",
        "",
    )
    echo_table(["", "Original", "Hardened"], result.rows())
    if data is None:
        echo("", "Measured on random strings of words. --data gives accuracy and a certificate on your own task.")
