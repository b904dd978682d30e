from pathlib import Path

import click

from robustemb import pretrained, synonyms
from robustemb.bundle import sample, wordnet

SOURCE = "GloVe Common Crawl (Pennington, Socher and Manning 2014) as pruned in spaCy's en_core_web_lg 3.8.0"


@click.command()
@click.argument("what", type=click.Choice(["wordnet", "sample"]))
@click.argument("glove")
def build(what: str, glove: str) -> None:
    """Rebuild shipped data in place, from a GloVe file. See docs/development.md."""
    embeddings = pretrained.load(Path(glove))
    if what == "wordnet":
        wordnet.build(embeddings, synonyms.DATA)
    else:
        sample.build(embeddings, SOURCE, pretrained.locate("sample"))


build()
