"""Builds `sample`: a slice of GloVe, small enough to ship, in which most words have a synonym."""

from robustemb import synonyms as synonym_sets
from robustemb.embeddings import Embeddings
from robustemb.embeddings.formats import hdf5
from robustemb.embeddings.sources import locate

COMMONEST = 600  # all of these, so that there are function words, and words with capitals
ROWS = 3300
_SHOWCASE = "good bad love hate best worst terrible awful boring brilliant funny wonderful"


def build(glove: Embeddings, source: str) -> None:
    table = synonym_sets.load_synonyms("wordnet").table
    chosen: set[str] = set()
    for word in [*glove.words[:COMMONEST], *_SHOWCASE.split(), *filter(table.__contains__, glove.words)]:
        group = {word, *(other for other in table.get(word, ()) if other in glove)}
        if len(chosen) + len(group) > ROWS:
            break
        chosen |= group
    rows = sorted(glove.index[word] for word in chosen)
    hdf5.write(
        Embeddings([glove.words[row] for row in rows], glove.vectors[rows], {"source": source}), locate("sample")
    )
