"""Synonym sets by name, file or mapping."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from robustemb._utils.downloads import DownloadError
from robustemb._utils.files import StrPath, on_disk, sha256
from robustemb.embeddings import formats
from robustemb.errors import RobustembError, warn
from robustemb.synonyms import files, openthesaurus
from robustemb.synonyms.named import DEFAULT, NAMED, find, name_of
from robustemb.synonyms.table import SynonymSet

SynonymSource = StrPath | Mapping[str, Iterable[str]] | SynonymSet
SynonymSources = SynonymSource | Sequence[SynonymSource]

NEIGHBORS, MIN_COSINE = 8, 0.75  # FTML's own set: the 8 nearest unit vectors within squared distance 0.5


def load_synonyms(
    source: SynonymSource, *, neighbors: int = NEIGHBORS, min_cosine: float = MIN_COSINE, encoding: str = "utf-8"
) -> SynonymSet:
    """One synonym set. `neighbors` and `min_cosine` apply when the source is a file of counter-fitted vectors."""
    return _load(source, neighbors, min_cosine, encoding, antonyms=False)


def load_antonyms(source: SynonymSource, encoding: str = "utf-8") -> SynonymSet:
    """Opposites, in any form that synonyms may have. Of a table with columns for both, the antonyms."""
    return _load(source, NEIGHBORS, MIN_COSINE, encoding, antonyms=True)


def _load(source: SynonymSource, neighbors: int, min_cosine: float, encoding: str, *, antonyms: bool) -> SynonymSet:
    if isinstance(source, SynonymSet):
        return source
    if not isinstance(source, str | os.PathLike):
        return SynonymSet.of("custom", files.from_data(source, "synonyms"))
    if isinstance(source, str) and (named := find(source)):
        return named.load()
    path = Path(source).expanduser()
    if not on_disk(path).exists():
        raise RobustembError(f"{source} is neither a file nor a named synonym set ({', '.join(NAMED)}).")
    if formats.holds_vectors(path):
        # The set depends on the options too, so it is known by its own hash and not by the file's.
        found = SynonymSet.of(str(path), files.from_vectors(path, neighbors, min_cosine, encoding))
    elif openthesaurus.is_export(path):
        found = SynonymSet.of(str(path), openthesaurus.read(path, encoding))
    else:
        table, digest = files.from_text(path, encoding, antonyms=antonyms), sha256(path)
        found = SynonymSet.of(name_of(digest) or str(path), table, digest)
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
    if find(name) or Path(name).is_file():
        found = load_synonyms(name)
        if found.sha256 == identity.get("sha256", found.sha256):
            return found
    raise RobustembError(
        f"The vectors were refined on the synonym set {name!r}, which is gone or has changed. Pass it as `synonyms=`."
    )
