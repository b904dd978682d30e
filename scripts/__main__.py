from pathlib import Path

import click

from robustemb.embeddings import sources as vector_sources
from robustemb.synonyms.sources import DATA
from scripts import sample, vectors, wordnet

GLOVE = click.argument("glove", type=click.Path(exists=True, dir_okay=False, path_type=Path))


@click.group()
def build() -> None:
    """Rebuild shipped data in place. See docs/architecture.md."""


@build.command("wordnet")
@GLOVE
def build_wordnet(glove: Path) -> None:
    """The three WordNet tables. Needs NLTK with its wordnet and stopwords data."""
    wordnet.build(vector_sources.load(glove), DATA)


@build.command("sample")
@GLOVE
def build_sample(glove: Path) -> None:
    """The slice of GloVe to try `train` on."""
    sample.build(vector_sources.load(glove), vectors.recipe()["source"])
    vectors.describe()


@build.command("vectors")
@GLOVE
@click.argument("names", nargs=-1, required=True)
def build_vectors(glove: Path, names: tuple[str, ...]) -> None:
    """The named pretrained vectors, with the index and cards. A name that was released must keep its values."""
    vectors.build(glove, names)
    vectors.describe()


@build.command("cards")
def build_cards() -> None:
    """The index and cards alone, after new figures were measured."""
    vectors.describe()


build()
