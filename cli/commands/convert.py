from pathlib import Path

import click

import robustemb

from .. import options
from ..terminal import say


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
    say(f"Wrote {output}: {len(embeddings):,} words, {embeddings.dim} dimensions")
