"""The synonym sets that have a name, and what each is like."""

import json
import lzma
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from robustemb._utils.downloads import DownloadError, cache_folder, fetch
from robustemb._utils.files import sha256
from robustemb.synonyms import wordnets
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
    """A table in the package's data. Each caller gets its own, to change as it likes."""
    digest, table = _unpacked(name)
    return SynonymSet(name, digest, dict(table))


def antonyms() -> SynonymSet:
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


class Named(NamedTuple):
    load: Callable[[], SynonymSet]
    ships: bool = True  # with the package, so that it needs no download
    mild: bool = False  # its pairs are close in most vectors already, and fuse under a weak pull


NAMED = {
    "counter-fitted": Named(_counter_fitted, ships=False),
    "wordnet": Named(partial(shipped, "wordnet"), mild=True),
    "wordnet-all": Named(partial(shipped, "wordnet-all")),
}
DEFAULT = ({"name": "counter-fitted"}, {"name": "wordnet"})
WIDEST_FIRST = ("wordnet-all", "counter-fitted", "wordnet")


def find(name: str) -> Named | None:
    """The set of this name, in any letter case, or the wordnet that `wn:LEXICON` stands for."""
    if name.startswith(wordnets.PREFIX):
        return Named(partial(wordnets.read, name), ships=False)
    return NAMED.get(name.lower().replace("_", "-"))


def is_mild(synonyms: SynonymSet) -> bool:
    return synonyms.name in NAMED and NAMED[synonyms.name].mild


def name_of(digest: str) -> str | None:
    """The name of the set whose file a user has a copy of."""
    return "counter-fitted" if digest == COUNTER_FITTED_SHA256 else None
