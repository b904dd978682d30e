"""The synonym sets that have a name, and what each is like."""

import json
import lzma
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from robustemb._utils.downloads import DownloadError, cache_folder, fetch
from robustemb._utils.files import sha256
from robustemb.synonyms import thesaurus
from robustemb.synonyms.table import Replacements, SynonymSet

DATA = Path(__file__).parent / "data"

COUNTER_FITTED_FILE = "counterfitted_neighbors.json"
COUNTER_FITTED_BYTES = 1_976_448
COUNTER_FITTED_SHA256 = "103247143f39bd5dd66850f3a912393392641dbd98093c61e2b24a4cc8a96fb0"
COUNTER_FITTED_URL = (
    "https://raw.githubusercontent.com/robinjia/certified-word-sub/"
    f"42006fe9ea68663443be794a96d9daccfc664dc4/data/{COUNTER_FITTED_FILE}"
)


def shipped(name: str) -> SynonymSet:
    """Return a set from the package's data. Each caller gets its own, to change as it likes."""
    digest, table = _unpacked(name)
    return SynonymSet(name, digest, dict(table))


def antonyms() -> SynonymSet:
    """Return WordNet's antonyms."""
    return shipped("wordnet-antonyms")


@cache
def _unpacked(name: str) -> tuple[str, Replacements]:
    path = DATA / f"{name}.json.xz"
    return sha256(path), {word: tuple(each) for word, each in json.loads(lzma.decompress(path.read_bytes())).items()}


def _counter_fitted() -> SynonymSet:
    try:
        path = fetch(COUNTER_FITTED_URL, COUNTER_FITTED_SHA256, COUNTER_FITTED_FILE, COUNTER_FITTED_BYTES)
    except DownloadError as error:
        raise DownloadError(
            f"The counter-fitted set is not cached, and {error}. Get that file on any machine, then pass "
            f'`synonyms="{COUNTER_FITTED_FILE}"` or put it in {cache_folder()}.'
        ) from error
    return SynonymSet.of("counter-fitted", json.loads(path.read_bytes()), COUNTER_FITTED_SHA256)


class NamedSet(NamedTuple):
    """How to load a set, whether it ships with the package, and whether most vectors have its pairs close already."""

    load: Callable[[], SynonymSet]
    ships: bool = True
    mild: bool = False


NAMED = {
    "counter-fitted": NamedSet(_counter_fitted, ships=False),
    "wordnet": NamedSet(partial(shipped, "wordnet"), mild=True),
    "wordnet-all": NamedSet(partial(shipped, "wordnet-all")),
}
DEFAULT = ({"name": "counter-fitted"}, {"name": "wordnet"})
WIDEST_FIRST = ("wordnet-all", "counter-fitted", "wordnet")


def find(name: str) -> NamedSet | None:
    """Return the set of this name, in any letter case, or the wordnet that `wn:LEXICON` stands for."""
    if name.startswith(thesaurus.WORDNET_PREFIX):
        return NamedSet(partial(thesaurus.read_wordnet, name), ships=False)
    return NAMED.get(name.lower().replace("_", "-"))


def is_mild(synonyms: SynonymSet) -> bool:
    """Return whether a set's pairs fuse under a weak pull."""
    return synonyms.name in NAMED and NAMED[synonyms.name].mild
