"""Synonym sets by name, file or mapping."""

import json
import lzma
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from robustemb.errors import RobustembError, warn
from robustemb.fetch import DownloadError, cache_folder, fetch
from robustemb.files import StrPath, on_disk, sha256
from robustemb.synonyms import files
from robustemb.synonyms.table import SynonymSet

SynonymSource = StrPath | Mapping[str, Iterable[str]] | SynonymSet
SynonymSources = SynonymSource | Sequence[SynonymSource]

NAMES = ("counter-fitted", "wordnet", "wordnet-all")
DEFAULT = ({"name": "counter-fitted"}, {"name": "wordnet"})
DATA = Path(__file__).parent / "data"
NEIGHBORS, MIN_COSINE = 8, 0.75  # FTML's own set: the 8 nearest unit vectors within squared distance 0.5

COUNTER_FITTED_FILE = "counterfitted_neighbors.json"
COUNTER_FITTED_BYTES = 1_976_448
COUNTER_FITTED_SHA256 = "103247143f39bd5dd66850f3a912393392641dbd98093c61e2b24a4cc8a96fb0"
COUNTER_FITTED_URL = (
    "https://raw.githubusercontent.com/robinjia/certified-word-sub/"
    f"42006fe9ea68663443be794a96d9daccfc664dc4/data/{COUNTER_FITTED_FILE}"
)


def load_synonyms(
    source: SynonymSource, *, neighbors: int = NEIGHBORS, min_cosine: float = MIN_COSINE, encoding: str = "utf-8"
) -> SynonymSet:
    """One synonym set. `neighbors` and `min_cosine` apply when the source is a file of counter-fitted vectors."""
    if isinstance(source, SynonymSet):
        return source
    if not isinstance(source, str | os.PathLike):
        return SynonymSet.of("custom", files.from_data(source, "synonyms"))
    name = source.lower().replace("_", "-") if isinstance(source, str) else None
    if name in ("wordnet", "wordnet-all"):
        return bundled(name)
    path, encoding = (_counter_fitted(), "utf-8") if name == "counter-fitted" else (Path(source).expanduser(), encoding)
    if not on_disk(path).exists():
        raise RobustembError(f"{source} is neither a file nor a named synonym set ({', '.join(NAMES)}).")
    if files.holds_vectors(path):
        # The set depends on the options too, so it is known by its own hash and not by the file's.
        found = SynonymSet.of(str(path), files.from_vectors(path, neighbors, min_cosine, encoding))
    else:
        table, digest = files.from_text(path, encoding), sha256(path)
        found = SynonymSet.of("counter-fitted" if digest == COUNTER_FITTED_SHA256 else str(path), table, digest)
    if not found.table:
        raise RobustembError(f"{path} holds no synonyms. Put two or more words that mean the same on each line.")
    return found


def load_all(sources: SynonymSources | None, encoding: str = "utf-8") -> list[SynonymSet]:
    return [load_synonyms(source, encoding=encoding) for source in as_list(sources)]


def as_list(sources: SynonymSources | None) -> list[SynonymSource]:
    if sources is None:
        return []
    return [sources] if isinstance(sources, str | os.PathLike | Mapping | SynonymSet) else list(sources)


def default_sets(recorded: Sequence[Mapping[str, str]] = ()) -> tuple[list[SynonymSet], str | None]:
    """The sets to use when the user named none: those `recorded` with the vectors, or else the default ones.

    When `counter-fitted` is out of reach, the others go on alone. The warning given then is returned too.
    """
    sets, failure = [], None
    for identity in recorded or DEFAULT:
        try:
            sets.append(find_again(identity))
        except DownloadError as error:
            failure = error
    if failure is None:
        return sets, None
    if not sets:
        raise failure
    names = " and ".join(each.name for each in sets)
    warn(message := f"Using {names} alone, so the result will NOT stop the published attacks. {failure}")
    return sets, message


def find_again(identity: Mapping[str, str]) -> SynonymSet:
    """The set that a record names, provided that it still has the hash there."""
    name = identity["name"]
    if name in NAMES or Path(name).is_file():
        found = load_synonyms(name)
        if found.sha256 == identity.get("sha256", found.sha256):
            return found
    raise RobustembError(
        f"The vectors were refined on the synonym set {name!r}, which is gone or has changed. Pass it with --synonyms."
    )


@cache
def bundled(name: str) -> SynonymSet:
    """`wordnet`, `wordnet-all` or `wordnet-antonyms`."""
    path = DATA / f"{name}.json.xz"
    table = json.loads(lzma.decompress(path.read_bytes()))
    return SynonymSet(name, sha256(path), {word: tuple(others) for word, others in table.items()})


def _counter_fitted() -> Path:
    try:
        return fetch(COUNTER_FITTED_URL, COUNTER_FITTED_SHA256, COUNTER_FITTED_FILE, COUNTER_FITTED_BYTES)
    except DownloadError as error:
        raise DownloadError(
            f"The counter-fitted set is not cached, and {error}. Get that file on any machine, then pass "
            f"--synonyms {COUNTER_FITTED_FILE} or put it in {cache_folder()}."
        ) from error
