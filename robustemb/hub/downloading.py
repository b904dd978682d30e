"""`download` gets shipped or published vectors and encoders, and can put refined rows into the user's own file."""

import hashlib
import re
import zlib
from pathlib import Path

from msgspec.structs import asdict

from robustemb._utils import downloads
from robustemb._utils.files import StrPath, atomic_write, check_output, sha256
from robustemb._utils.versions import Json
from robustemb.embeddings import Embeddings, formats, rows_by_lower_case
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.subsets import CASE_RULES, Patch, load_subset, provenance, replace_vectors
from robustemb.errors import RobustembError, preview, warn
from robustemb.hub import encoders, index
from robustemb.hub.index import Entry
from robustemb.text.strings import lower_case


def available(source: StrPath | None = None) -> list[Json]:
    """List what `download` offers.

    Args:
        source: The URL or path of a published folder. By default, the vectors that ship with the package.

    Returns:
        For each entry its `name`, `kind`, `file`, `card`, `sha256`, `bytes`, `words`, `dim` and `synonyms`.

    Example:
        >>> names = [entry["name"] for entry in robustemb.available()]
    """
    origin = _resolve_origin(source)
    return [asdict(entry) | {"card": f"{origin}/{entry.card}"} for entry in _load_index(origin).values()]


def download(
    name: str,
    output: StrPath | None = None,
    *,
    source: StrPath | None = None,
    onto: StrPath | None = None,
    case_variants: str = "close",
    format: str | None = None,
    encoding: str = "utf-8",
) -> Embeddings | Path:
    """Get vectors by name, and write them to `output` if one is given.

    Args:
        name: One of the names that `available` lists.
        output: A vector file to write, or for a hardened encoder a folder.
        source: The URL or path of a published folder. By default, the vectors that ship with the package.
        onto: A full copy of the file that the vectors were refined from. The result is that file with the refined rows.
        case_variants: With `onto`, which of `Good` and `GOOD` take the new vector of `good`: "close", "all" or "none".
        format: The format of `output`, if its suffix does not say.
        encoding: The encoding of `onto`.

    Returns:
        The vectors, or the path of an encoder's folder.

    Example:
        >>> vectors = robustemb.download("sample", "sample.vec")
    """
    if case_variants not in CASE_RULES:
        raise RobustembError(f"`case_variants=` must be one of {', '.join(CASE_RULES)}, not {case_variants!r}.")
    origin = _resolve_origin(source)
    entries = _load_index(origin)
    if name not in entries:
        raise RobustembError(f"There is no {name!r} to download. There is {preview(entries, 20)}.")
    entry = entries[name]
    if entry.kind == index.ENCODER:
        if output is None or Path(output).suffix in formats.SUFFIXES or onto or format:
            raise RobustembError(f"{name} is an encoder. Name a folder with `output=`, and no `onto=` or `format=`.")
        check_output(Path(output), [origin], marker=encoders.RECORD)
        encoders.unpack(_get_file(origin, entry), entry, Path(output))
        return Path(output)
    if output is not None:
        formats.check_target(Path(output), format, onto, isinstance(origin, Path) and origin / entry.file)
    embeddings = vector_sources.load(_get_file(origin, entry))
    if onto is not None:
        return _apply_patch(embeddings, name, onto, case_variants, output, format, encoding)
    if output is not None:
        formats.save(embeddings, output, format)
    return embeddings


def _resolve_origin(source: StrPath | None) -> Path | str:
    """Return a folder or a URL. Either may have been given as that of its index."""
    if source is None:
        return vector_sources.shipped_file(index.FILE).parent
    if re.match("https?://", str(source), re.IGNORECASE):
        return str(source).removesuffix(f"/{index.FILE}").rstrip("/")
    path = Path(source).expanduser()
    return path.parent if path.name == index.FILE else path


def _load_index(origin: Path | str) -> dict[str, Entry]:
    """Return the entries of an index. The last one from a URL is cached, and serves when that is out of reach."""
    if isinstance(origin, Path):
        return index.read(origin)
    url = f"{origin}/{index.FILE}"
    cached = downloads.cache_folder() / hashlib.sha256(origin.encode()).hexdigest()[:32]
    try:
        content = b"".join(downloads.stream(url, index.MAX_BYTES))
    except downloads.DownloadError as error:
        if not (isinstance(error, downloads.UnreachableError) and (cached / index.FILE).is_file()):
            raise RobustembError(f"No index: {error}. `source=` takes the address of a published folder.") from error
        if not downloads.is_offline():
            warn(f"Using the cached index, since {error}.")
        return index.read(cached)
    entries = index.loads(content, url)
    with atomic_write(cached / index.FILE, parents=True) as new:
        new.write_bytes(content)
    return entries


def _get_file(origin: Path | str, entry: Entry) -> Path:
    """Return the local file of an entry, once its hash is checked."""
    if isinstance(origin, str):
        cached = entry.sha256 + (".zip" if entry.kind == index.ENCODER else ".h5")
        try:
            return downloads.fetch(f"{origin}/{entry.file}", entry.sha256, cached, entry.bytes)
        except downloads.DownloadError as error:
            raise RobustembError(f"Cannot get {entry.name}: {error}. Nothing was kept; try again.") from error
    path = origin / entry.file
    if not path.is_file() or sha256(path) != entry.sha256:
        raise RobustembError(f"{path} is missing, or does not have the SHA-256 in the index. Copy the folder again.")
    return path


def _apply_patch(
    refined: Embeddings, name: str, onto: StrPath, rule: str, output: StrPath | None, format: str | None, encoding: str
) -> Embeddings:
    """Return the vectors in the file `onto`, with the refined rows in place of theirs."""
    try:
        patch = Patch.from_record(refined.record["patch"], len(refined))
    except (KeyError, TypeError, ValueError, AttributeError, zlib.error) as error:
        raise RobustembError(f"{name} does not record which rows were refined, so `onto=` cannot be used.") from error
    refined_rows = {lower_case(refined.words[row]): row for row in patch.rows}
    source = load_subset(onto, lambda _: {*refined_rows, *patch.landmarks}, output, format, encoding)
    base = source.embeddings
    if mismatch := patch.mismatch(base):
        raise RobustembError(
            f"{onto} is not the file that {name} was refined from: {mismatch}. Rows from another space would be "
            "meaningless in it. To make these vectors robust, run `robustemb train` on them."
        )
    rows = rows_by_lower_case(base.words, refined_rows)
    followed = replace_vectors(base, rows, refined.vectors[[refined_rows[word] for word in rows]], rule)
    summary = {"name": Path(onto).name, "sha256": source.sha256(), "words": len(rows), "case_variants": followed}
    return source.finish(provenance(refined) | {"onto": summary})
