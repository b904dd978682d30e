"""The folder in which a classifier is saved. docs/formats.md describes it."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from robustemb._utils.files import check_output, replacing, sha256
from robustemb._utils.stored import Json, StoredFormat
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError, listing
from robustemb.inference import manifest as manifests
from robustemb.inference.network import Architecture, Network
from robustemb.models import MODELS
from robustemb.synonyms import SynonymSet
from robustemb.text import Preprocessor

FORMAT = StoredFormat("robustemb-classifier", version=2)
MANIFEST, WEIGHTS, VOCABULARY, SYNONYMS = "classifier.json", "weights.safetensors", "vocabulary.json", "synonyms.json"
READING, SEEN = "reading.json", "seen.json"  # since version 2

_MOST_COPIED = 32 << 20  # bytes of weights. More are mapped, so that only the words in use take memory
_DTYPES = {"F32": "<f4", "F16": "<f2", "F64": "<f8", "I64": "<i8", "I8": "i1", "BOOL": "?"}


class Contents(NamedTuple):
    network: Network
    stored_synonyms: bytes  # predicting has no use for them, and they are slow to unpack
    labels: list[str]
    record: Json
    seen: Ints


def pack(sets: Iterable[SynonymSet]) -> bytes:
    return json.dumps([{**each.identity(), "table": each.table} for each in sets], separators=(",", ":")).encode()


def unpack(stored: bytes) -> list[SynonymSet]:
    return [SynonymSet.of(**each) for each in json.loads(stored)]


def files(contents: Contents) -> dict[str, bytes]:
    network = contents.network
    tables = {VOCABULARY: network.vocabulary, READING: network.preprocessor.stored(), SEEN: contents.seen.tolist()}
    found = {name: json.dumps(table).encode() for name, table in tables.items()}
    found |= {
        WEIGHTS: safetensors.numpy.save(network.stored_weights),
        SYNONYMS: contents.stored_synonyms,
        **network.extras,
    }
    hashes = {name: hashlib.sha256(found[name]).hexdigest() for name in sorted(found)}
    manifest = {**FORMAT.header, "labels": contents.labels, "sha256": hashes, "record": contents.record}
    if len(found[WEIGHTS]) > _MOST_COPIED:
        manifest["crc32"] = {WEIGHTS: zlib.crc32(found[WEIGHTS])}
    return found | {MANIFEST: json.dumps(manifest, indent=2).encode()}


def save(contents: Contents, folder: Path) -> None:
    check_output(folder, marker=MANIFEST)
    with replacing(folder) as new:
        for name, content in files(contents).items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).write_bytes(content)


def load(folder: Path, device: str) -> Contents:
    if not (folder / MANIFEST).is_file():
        raise RobustembError(f"{folder} is not a model folder: it has no {MANIFEST}. `robustemb fit` writes one.")
    try:
        return _read(folder, device)
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise RobustembError(f"The model in {folder} is damaged ({cause}). Copy or train it again.") from error


def _read(folder: Path, device: str) -> Contents:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except ValueError as error:
        raise ValueError(f"{MANIFEST} is not JSON: {error}") from error
    manifests.check_header(manifest)
    version = FORMAT.version_in(manifest, folder)
    manifests.check(manifest)
    added = (READING, SEEN) if version >= 2 or READING in manifest["sha256"] else ()
    labels, settings = manifest["labels"], manifest["record"]["settings"]
    if settings["model"] not in MODELS:
        raise RobustembError(
            f"{folder / MANIFEST} names the model {listing([settings['model']])}, which this robustemb does not have. "
            "Upgrade to open it."
        )
    extras = sorted({file.relative_to(folder).as_posix() for file in folder.glob("*/*")} & manifest["sha256"].keys())
    for name in (WEIGHTS, VOCABULARY, SYNONYMS, *added, *extras):
        if not _is_unchanged(folder, name, manifest):
            raise ValueError(f"{name} has changed since it was saved")
    rules, seen = (json.loads((folder / name).read_bytes()) for name in added) if added else ({}, [])
    network = Network(
        Architecture.of(settings, labels),
        _arrays(folder / WEIGHTS),
        json.loads((folder / VOCABULARY).read_bytes()),
        Preprocessor.restore(settings["max_tokens"], **rules),
        {name: (folder / name).read_bytes() for name in extras},
        device,
    )
    network.prepare()
    if settings.get("target_class") not in (None, *labels):
        raise ValueError(f"record.settings.target_class in {MANIFEST} is none of its labels")
    return Contents(network, (folder / SYNONYMS).read_bytes(), labels, manifest["record"], np.array(seen, np.int64))


def _is_unchanged(folder: Path, name: str, manifest: Json) -> bool:
    """The SHA-256 of large weights takes longer than all the rest of a first answer. A CRC finds damage too."""
    if name not in manifest.get("crc32", ()):
        return sha256(folder / name) == manifest["sha256"][name]
    found = 0
    with (folder / name).open("rb") as stream:
        while part := stream.read(1 << 18):
            found = zlib.crc32(part, found)
    return found == manifest["crc32"][name]


def _arrays(file: Path) -> dict[str, np.ndarray]:
    """safetensors' own reader copies each array for numpy, and most of a large model is vectors that no text uses."""
    raw = np.asarray(np.memmap(file, mode="c")) if file.stat().st_size > _MOST_COPIED else np.fromfile(file, np.uint8)
    start = 8 + int.from_bytes(raw[:8], "little")
    header, data = json.loads(raw[8:start].tobytes()), raw[start:]
    header.pop("__metadata__", None)
    return {
        name: data[slice(*each["data_offsets"])].view(_DTYPES[each["dtype"]]).reshape(each["shape"])
        for name, each in header.items()
    }
