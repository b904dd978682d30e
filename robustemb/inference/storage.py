"""Reads and writes the folder in which a classifier is saved. docs/serving.md describes it."""

import hashlib
import json
import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import msgspec
import numpy as np
import safetensors.numpy

from robustemb._utils.devices import resolve_device
from robustemb._utils.files import atomic_write, check_output
from robustemb._utils.versions import Json, StoredFormat
from robustemb.errors import RobustembError, first_line, preview
from robustemb.models import ADDITIVE_MODELS, MODELS
from robustemb.models.base import Model, ModelState
from robustemb.models.linear import AdditiveModel
from robustemb.models.neural.numpy_model import NUMPY_MODELS
from robustemb.normalizer import TextNormalizer
from robustemb.synonyms import SynonymSet
from robustemb.text import NO_TRUNCATION, Preprocessor, Text, full_text
from robustemb.threats import THREATS

if TYPE_CHECKING:
    from robustemb.inference.classifier import Classifier


FORMAT = StoredFormat("robustemb-classifier", version=3)
MANIFEST = "classifier.json"
WEIGHTS = "weights.safetensors"
VOCABULARY = "vocabulary.json"
SYNONYMS = "synonyms.json"
PREPROCESSOR = "reading.json"
SEEN = "seen.json"
NORMALIZER = "normalizer.json"
_COMMON_FILES = MANIFEST, WEIGHTS, VOCABULARY, SYNONYMS, PREPROCESSOR, SEEN, NORMALIZER

Count = Annotated[int, msgspec.Meta(gt=0)]


@dataclass(frozen=True)
class SeenTexts:
    """Remembers the training texts in a Bloom filter with one hash, of which half of the bits are set.

    A text that was never seen matches half of the time, so one match reveals nothing. Only the share of
    matches among many texts is informative.
    """

    bits: bytes

    @classmethod
    def of(cls, texts: Iterable[Text]) -> Self:
        """Build it from the training texts."""
        return cls.from_checksums(_checksums(texts))

    @classmethod
    def from_checksums(cls, checksums: Sequence[int]) -> Self:
        """Build it from each text's CRC-32, which is what version 2 of the classifier folder stored."""
        bits = np.zeros(8 * max(1, round(len(checksums) / math.log(2) / 8)), bool)
        bits[np.array(checksums) % len(bits)] = True
        missing = max(0, len(bits) // 2 - bits.sum())
        bits[np.random.default_rng(sum(checksums)).permutation((~bits).nonzero()[0])[:missing]] = True
        return cls(np.packbits(bits).tobytes())

    def share(self, texts: Iterable[Text]) -> tuple[float, float] | None:
        """Return the estimated share of the distinct texts that were seen, and its standard error if none was."""
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8))
        hashes = np.array(_checksums(texts), np.int64)
        chance = bits.mean()
        if chance == 1 or not len(hashes):
            return None
        estimate = (bits[hashes % len(bits)].mean() - chance) / (1 - chance)
        return max(0.0, float(estimate)), math.sqrt(chance / (1 - chance) / len(hashes))


def _checksums(texts: Iterable[Text]) -> list[int]:
    """Return the distinct checksums of the texts, whatever their case and spacing."""
    return list({zlib.crc32(" ".join(full_text(text).lower().split()).encode(errors="replace")) for text in texts})


class _Header(msgspec.Struct):
    format: str
    version: Count


class _Settings(msgspec.Struct):
    model: str
    defense: str
    size: Count | None = None
    dropout: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    max_tokens: Count | None = None
    max_edits: Count | None = None
    target_class: str | None = None


class _SynonymSet(msgspec.Struct):
    name: str
    sha256: str


class _Record(msgspec.Struct):
    settings: _Settings
    synonyms: list[_SynonymSet]
    vectors: Json
    threats: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = ("synonyms",)


class _Manifest(msgspec.Struct):
    """What the library relies on in `classifier.json`. No checksum guards that file, and people edit it."""

    labels: list[str]
    sha256: dict[str, str]
    record: _Record


def _compact_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def pack_synonyms(sets: Iterable[SynonymSet]) -> bytes:
    """Return the content of `synonyms.json`."""
    return _compact_json([{**synonym_set.identity(), "table": synonym_set.table} for synonym_set in sets])


def unpack_synonyms(packed: bytes) -> list[SynonymSet]:
    """Return the sets in the content of `synonyms.json`."""
    return [SynonymSet.of(**fields) for fields in json.loads(packed)]


def restore_model(state: ModelState, preprocessor: Preprocessor, labels: list[str], record: Json, device: str) -> Model:
    """Build the model from what was stored of it. It runs in numpy if it can, unless a GPU is asked for by name."""
    name = record["settings"]["model"]
    if name in ADDITIVE_MODELS:
        return AdditiveModel(name, state, preprocessor)
    if name in NUMPY_MODELS and device in ("auto", "cpu"):
        model = NUMPY_MODELS[name](state, preprocessor)
        if model.size != record["settings"]["size"]:
            raise ValueError(f"its weights are of size {model.size}")
        return model
    from robustemb.models.neural.torch_model import TorchModel

    return TorchModel.from_state(state, preprocessor, labels, record["settings"], resolve_device(device))


def to_files(classifier: "Classifier") -> dict[str, bytes]:
    """Return the content of each file in the folder."""
    state = classifier.model.state()
    files = {
        VOCABULARY: _compact_json(state.vocabulary),
        PREPROCESSOR: _compact_json(classifier.model.preprocessor.stored()),
        WEIGHTS: safetensors.numpy.save(state.weights),
        SYNONYMS: classifier.packed_synonyms,
        **state.files,
    }
    if classifier.seen_texts:
        files[SEEN] = _compact_json({"bits": classifier.seen_texts.bits.hex()})
    if classifier.normalizer:
        files[NORMALIZER] = _compact_json(classifier.normalizer.to_dict())
    hashes = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    manifest = {**FORMAT.header, "labels": classifier.labels, "sha256": hashes, "record": classifier.record}
    return files | {MANIFEST: json.dumps(manifest, indent=2).encode()}


def from_files(files: Mapping[str, bytes], device: str) -> tuple[Any, ...]:
    """Build a classifier's fields from the files of a folder of any version."""
    manifest = json.loads(files[MANIFEST])
    labels = manifest["labels"]
    record = {"threats": ["synonyms"]} | manifest["record"]
    model_files = {name: content for name, content in files.items() if name not in _COMMON_FILES}
    state = ModelState(safetensors.numpy.load(files[WEIGHTS]), json.loads(files[VOCABULARY]), model_files)
    max_tokens = record["settings"].get("max_tokens") or NO_TRUNCATION
    preprocessor = Preprocessor.restore(max_tokens, **json.loads(files.get(PREPROCESSOR, "{}")))
    model = restore_model(state, preprocessor, labels, record, device)
    if model.predict([("", "")]).logits.shape[1] != len(labels):
        raise ValueError(f"its weights are not for {len(labels)} labels")
    normalizer = None
    if NORMALIZER in files:
        normalizer = TextNormalizer.from_dict(json.loads(files[NORMALIZER]))
    return model, labels, record, files[SYNONYMS], normalizer, _restore_seen_texts(json.loads(files.get(SEEN, "[]")))


def save(classifier: "Classifier", folder: Path) -> None:
    """Write a classifier's folder, which replaces an earlier one only when it is whole."""
    check_output(folder, marker=MANIFEST)
    with atomic_write(folder) as new:
        for name, content in to_files(classifier).items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).write_bytes(content)


def load(folder: Path, device: str) -> tuple[Any, ...]:
    """Return a classifier's fields from a folder, once every file has passed its checksum."""
    if not (folder / MANIFEST).is_file():
        raise RobustembError(f"{folder} is not a model folder: it has no {MANIFEST}. `robustemb fit` writes one.")
    try:
        files = {MANIFEST: (folder / MANIFEST).read_bytes()}
        for name, expected in _parse_manifest(json.loads(files[MANIFEST]), folder / MANIFEST).sha256.items():
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise ValueError(f"{MANIFEST} names a file outside the folder")
            files[name] = (folder / name).read_bytes()
            if hashlib.sha256(files[name]).hexdigest() != expected:
                raise ValueError(f"{name} has changed since it was saved")
        return from_files(files, device)
    except KeyError as error:
        raise RobustembError(f"The model in {folder} is damaged (it lacks {error}). Copy it again.") from error
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, OverflowError, msgspec.MsgspecError) as error:
        cause = first_line(error)
        raise RobustembError(f"The model in {folder} is damaged ({cause}). Copy or train it again.") from error


def _parse_manifest(content: Json, path: Path) -> _Manifest:
    """Return the manifest, once it is known to be consistent and to name only what this release has."""
    msgspec.convert(content, _Header)
    FORMAT.version_in(content, path.parent)
    manifest = msgspec.convert(content, _Manifest)
    settings = manifest.record.settings
    unknown = {settings.model}.difference(MODELS, ADDITIVE_MODELS) | set(manifest.record.threats).difference(THREATS)
    if unknown:
        raise RobustembError(
            f"{path} names {preview(unknown)}, which is no model or threat of this robustemb. Upgrade it, or first "
            "call `robustemb.register` as the program that trained the model did."
        )
    if len(set(manifest.labels)) < len(manifest.labels):
        raise ValueError(f"{MANIFEST} has the same label twice")
    if settings.target_class not in (None, *manifest.labels):
        raise ValueError(f"the target_class in {MANIFEST} is none of its labels")
    required = {WEIGHTS, VOCABULARY, SYNONYMS} | {name for name in _COMMON_FILES[1:] if path.with_name(name).exists()}
    if unlisted := required - manifest.sha256.keys():
        raise ValueError(f"{MANIFEST} has no checksum of {min(unlisted)}")
    return manifest


def _restore_seen_texts(stored: Json | list[int]) -> SeenTexts | None:
    """Read `seen.json`. Version 1 has no such file, and version 2 has the texts' checksums in it."""
    if isinstance(stored, dict):
        return SeenTexts(bytes.fromhex(stored["bits"]))
    return SeenTexts.from_checksums(stored) if stored else None
