"""Synonym sets by name, file or mapping."""

import json
import lzma
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from robustemb._utils.downloads import DownloadError, cache_folder, fetch
from robustemb._utils.files import StrPath, atomic_write, containing_file, digest, sha256
from robustemb.embeddings import formats
from robustemb.errors import RobustembError, warn
from robustemb.synonyms import files, thesaurus
from robustemb.synonyms.table import Replacements, SynonymSet

DATA = Path(__file__).parent / "data"

COUNTER_FITTED_FILE = "counterfitted_neighbors.json"
COUNTER_FITTED_BYTES = 1_976_448
COUNTER_FITTED_SHA256 = "103247143f39bd5dd66850f3a912393392641dbd98093c61e2b24a4cc8a96fb0"
COUNTER_FITTED_URL = (
    "https://raw.githubusercontent.com/robinjia/certified-word-sub/"
    f"42006fe9ea68663443be794a96d9daccfc664dc4/data/{COUNTER_FITTED_FILE}"
)

SHIPPED = ("wordnet", "wordnet-all")
NAMED = ("counter-fitted", *SHIPPED)
DEFAULT = ({"name": "counter-fitted"}, {"name": "wordnet"})
WIDEST_FIRST = ("wordnet-all", "counter-fitted", "wordnet")

SynonymSource = StrPath | Mapping[str, Iterable[str]] | SynonymSet
SynonymSources = SynonymSource | Sequence[SynonymSource]

NEIGHBORS, MIN_COSINE = 8, 0.75  # FTML's own set has the 8 nearest unit vectors within squared distance 0.5.


def shipped(name: str) -> SynonymSet:
    """Return a set from the package's data. Each caller gets a copy, which it may change."""
    file_hash, table = _read_shipped(name)
    return SynonymSet(name, file_hash, dict(table))


def antonyms() -> SynonymSet:
    """Return WordNet's antonyms."""
    return shipped("wordnet-antonyms")


@cache
def _read_shipped(name: str) -> tuple[str, Replacements]:
    path = DATA / f"{name}.json.xz"
    table = json.loads(lzma.decompress(path.read_bytes()))
    return sha256(path), {word: tuple(synonyms) for word, synonyms in table.items()}


def _fetch_counter_fitted() -> SynonymSet:
    try:
        path = fetch(COUNTER_FITTED_URL, COUNTER_FITTED_SHA256, COUNTER_FITTED_FILE, COUNTER_FITTED_BYTES)
    except DownloadError as error:
        raise DownloadError(
            f"The counter-fitted set is not cached, and {error}. Get that file on any machine, then pass "
            f'`synonyms="{COUNTER_FITTED_FILE}"` or put it in {cache_folder()}.'
        ) from error
    return SynonymSet.of("counter-fitted", json.loads(path.read_bytes()), COUNTER_FITTED_SHA256)


def _find_loader(name: str) -> Callable[[], SynonymSet] | None:
    """Return the function that loads a named set, in any letter case, or the wordnet that `wn:LEXICON` stands for."""
    if name.startswith(thesaurus.WORDNET_PREFIX):
        return partial(thesaurus.read_wordnet, name)
    name = name.lower().replace("_", "-")
    if name == "counter-fitted":
        return _fetch_counter_fitted
    return partial(shipped, name) if name in SHIPPED else None


def is_mild(synonyms: SynonymSet) -> bool:
    """Return whether most vectors have a set's pairs close already, so that a weak pull fuses them."""
    return synonyms.name == "wordnet"


def load_synonyms(
    source: SynonymSource, *, neighbors: int = NEIGHBORS, min_cosine: float = MIN_COSINE, encoding: str = "utf-8"
) -> SynonymSet:
    """Load one synonym set. A file's set is kept in the cache, where vectors that were refined on it find it again.

    Args:
        source: A name ("counter-fitted", "wordnet", "wordnet-all" or "wn:LEXICON"), a file, or a mapping from
            each word to its replacements.
        neighbors: For a file of counter-fitted vectors, how many nearest neighbours of a word are its synonyms.
        min_cosine: For such a file, the lowest cosine of a synonym.
        encoding: The encoding of a file.

    Returns:
        A set with a `name`, a `sha256`, and a `table` of each word's replacements.

    Example:
        >>> robustemb.load_synonyms({"big": ["Large", "huge"]}).table
        {'big': ('large', 'huge')}
    """
    return _load(source, neighbors, min_cosine, encoding, antonyms=False)


def load_antonyms(source: SynonymSource, encoding: str = "utf-8") -> SynonymSet:
    """Load opposites, in any form that synonyms may have. A table with columns for both gives its antonyms."""
    return _load(source, NEIGHBORS, MIN_COSINE, encoding, antonyms=True)


def _load(source: SynonymSource, neighbors: int, min_cosine: float, encoding: str, *, antonyms: bool) -> SynonymSet:
    if isinstance(source, SynonymSet):
        return source
    if not isinstance(source, str | os.PathLike):
        return SynonymSet.of("custom", files.from_data(source, "synonyms"))
    if isinstance(source, str) and (load := _find_loader(source)):
        return load()
    path = Path(source).expanduser()
    if not containing_file(path).exists():
        raise RobustembError(f"{source} is neither a file nor a named synonym set ({', '.join(NAMED)}).")
    if formats.holds_vectors(path):
        # The set depends on the options too, so it is known by its own hash and not by the file's.
        synonyms = SynonymSet.of(path.name, files.from_vectors(path, neighbors, min_cosine, encoding))
    elif thesaurus.is_openthesaurus(path):
        synonyms = SynonymSet.of(path.name, thesaurus.read_openthesaurus(path, encoding))
    else:
        table = files.from_text(path, encoding, antonyms=antonyms)
        file_hash = sha256(path)
        name = "counter-fitted" if file_hash == COUNTER_FITTED_SHA256 else path.name
        synonyms = SynonymSet.of(name, table, file_hash)
    if not synonyms.table:
        raise RobustembError(f"{path} holds no synonyms. Put two or more words that mean the same on each line.")
    if not antonyms:
        # A cache that cannot be written only means that the set must be named again later.
        with suppress(RobustembError), atomic_write(_cache_path(synonyms.identity()), parents=True) as new:
            new.write_text(json.dumps(synonyms.table))
    return synonyms


def _cache_path(identity: Mapping[str, str]) -> Path:
    return cache_folder() / "synonyms" / f"{digest(identity['name'], identity.get('sha256'))}.json"


def load_all(sources: SynonymSources | None, encoding: str = "utf-8") -> list[SynonymSet]:
    """Load every set of a `synonyms=` argument."""
    return [load_synonyms(source, encoding=encoding) for source in as_list(sources)]


def as_list(sources: SynonymSources | None) -> list[SynonymSource]:
    """Return a `synonyms=` argument as a list."""
    if sources is None:
        return []
    return [sources] if isinstance(sources, str | os.PathLike | Mapping | SynonymSet) else list(sources)


def default_sets(recorded: Sequence[Mapping[str, str]] = ()) -> tuple[list[SynonymSet], str | None]:
    """Return the sets to use when the user named none: those `recorded` with the vectors, or else the default ones.

    When `counter-fitted` is out of reach, the others go on alone. The warning given then is returned too.
    """
    sets = []
    failure = None
    for identity in recorded or DEFAULT:
        try:
            sets.append(load_recorded(identity))
        except DownloadError as error:
            failure = error
    if failure is None:
        return sets, None
    if not sets:
        raise failure
    names = " and ".join(synonyms.name for synonyms in sets)
    message = f"Using {names} alone, so the result will NOT stop the published attacks. {failure}"
    warn(message)
    return sets, message


def load_recorded(identity: Mapping[str, str]) -> SynonymSet:
    """Return the set that a record names: from the cache, or else by its name if it still has the recorded hash."""
    name = identity["name"]
    with suppress(OSError, ValueError):
        return SynonymSet.of(name, json.loads(_cache_path(identity).read_bytes()), identity["sha256"])
    if _find_loader(name) or Path(name).is_file():
        synonyms = load_synonyms(name)
        if synonyms.sha256 == identity.get("sha256", synonyms.sha256):
            return synonyms
    raise RobustembError(
        f"The vectors were refined on the synonym set {name!r}, which is gone or has changed. Pass it as `synonyms=`."
    )
