from pathlib import Path

import click

from robustemb import pretrained, synonyms
from robustemb.bundle import sample, vectors, wordnet

GLOVE = click.argument("glove", type=click.Path(exists=True, dir_okay=False, path_type=Path))


@click.group()
def build() -> None:
    """Rebuild shipped data in place. See docs/development.md."""


@build.command("wordnet")
@GLOVE
def build_wordnet(glove: Path) -> None:
    """The three WordNet tables. Needs NLTK with its wordnet and stopwords data."""
    wordnet.build(pretrained.load(glove), synonyms.DATA)


@build.command("vectors")
@GLOVE
def build_vectors(glove: Path) -> None:
    """The sample and the pretrained vectors, with their index and cards."""
    sample.build(pretrained.load(glove), vectors.recipe()["source"], pretrained.locate("sample"))
    vectors.build(glove)
    vectors.describe()


@build.command("cards")
def build_cards() -> None:
    """The index and cards alone, after new figures were measured."""
    vectors.describe()


build()
