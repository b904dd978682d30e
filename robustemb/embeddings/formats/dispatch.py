"""Reading and writing vector files. Content decides how a file is read, and the suffix how one is written."""

import gzip
import pickle
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, cast

from robustemb._utils import kinds
from robustemb._utils.files import (
    StrPath,
    check_output,
    check_text,
    inner_suffix,
    is_utf8,
    kind_of,
    on_disk,
    open_bytes,
    replacing,
)
from robustemb._utils.progress import stage
from robustemb.embeddings import Embeddings, Floats
from robustemb.embeddings.formats import binary, hdf5, spacy, text
from robustemb.errors import RobustembError, listing, require, warn

SUFFIXES = {".txt": "glove", ".vec": "word2vec", ".bin": "word2vec-binary", ".h5": "hdf5", ".kv": "gensim"}
FORMATS = (*SUFFIXES.values(), "spacy")

_STREAMED: dict[str, Callable[..., None]] = {
    "glove": partial(text.write, header=False),
    "word2vec": partial(text.write, header=True),
    "word2vec-binary": binary.write,
}
# What only gensim should open: the way out, and the function that loads it.
_FOR_GENSIM = {
    kinds.FASTTEXT: ("Use the .vec file published beside it, or export its vectors", "fasttext.load_facebook_vectors"),
    kinds.PICKLE: ("If you trust it, export its vectors", "KeyedVectors.load"),
}
_SPACE = re.compile(r"[ \t\n\r\f\v]|^$")


def read(path: Path, encoding: str = "utf-8") -> Embeddings:
    is_utf8(encoding)
    if path.is_dir():
        with stage(f"Reading {path.name}"):
            return spacy.read(path)
    packed = on_disk(path).suffix.lower() in (".gz", ".zip")
    with open_bytes(path) as stream:
        kind = kind_of(stream)
        if kind in _FOR_GENSIM:
            advice, loader = _FOR_GENSIM[kind]
            export = f"import gensim; gensim.models.{loader}({str(path)!r}).save_word2vec_format('vectors.vec')"
            raise kind.refusal(path, f"{advice} in Python:\n  {export}")
        with stage(f"Reading {path.name}", None if packed else path.stat().st_size) as advance:
            if kind is kinds.HDF5:
                if packed:
                    raise RobustembError(f"{path} is a compressed HDF5 file. Unpack it first.")
                return hdf5.read(path)
            if kind is kinds.WORD2VEC_BINARY:
                return binary.read(stream, path, encoding, advance)
            check_text(kind, path, encoding, "Word vectors are read from GloVe, word2vec, spaCy and our HDF5 files.")
            return text.read(stream, path, encoding, advance)


def holds_vectors(path: Path) -> bool:
    with open_bytes(path) as stream:
        return kind_of(stream) in (kinds.VECTOR_TEXT, kinds.WORD2VEC_BINARY, kinds.HDF5, *_FOR_GENSIM)


def save(embeddings: Embeddings, path: StrPath, format: str | None = None) -> None:
    """Write vectors in the format that the suffix, or `format`, names. A failure leaves an older file as it was."""
    path = Path(path)
    format = check_target(path, format)
    with replacing(path) as new, stage(f"Writing {path.name}", len(embeddings)) as advance:
        if format == "hdf5":
            hdf5.write(embeddings, new)
        elif format == "spacy":
            spacy.write(embeddings, new)
        elif format == "gensim":
            with new.open("wb") as file:
                pickle.dump(embeddings.to_gensim(), file, protocol=5)
        else:
            with new.open("wb") as file, _packing(file, path) as stream:
                _STREAMED[format](stream, *_without_spaces(embeddings, path), advance)


def format_of(path: Path, format: str | None) -> str:
    """The format to write: the one that was named, or else that of the suffix."""
    format = format or SUFFIXES.get(inner_suffix(path))
    if format not in FORMATS or path.suffix.lower() == ".zip":
        raise RobustembError(
            f"Cannot tell which format to write {path} in. End its name in {', '.join(SUFFIXES)}, "
            f"or set `format=` to one of {', '.join(FORMATS)}."
        )
    return format


def check_target(path: Path, format: str | None, *inputs: object) -> str:
    """The format to write, once it is sure that the output can be written and is none of the inputs."""
    format = format_of(path, format)
    if path.suffix.lower() == ".gz" and format not in _STREAMED:
        raise RobustembError(f"The {format} format cannot be gzipped. Remove .gz from {path}.")
    if format == "spacy":
        require("spacy", "spacy")
    if format == "gensim":
        require("gensim")
    check_output(path, inputs, marker=spacy.RECORD if format == "spacy" else None, signature=_is_vector_file)
    return format


def _is_vector_file(path: Path) -> bool:
    """Return whether a file is one that `save` could have written. A Keras .h5 or a fastText .bin is not."""
    with open_bytes(path) as stream:
        kind = kind_of(stream)
        head = stream.read(1 << 16)
    if kind is kinds.HDF5:
        return hdf5.is_ours(path)
    if kind is kinds.PICKLE:
        return b"gensim.models.keyedvectors" in head[:60]
    return kind is kinds.WORD2VEC_BINARY or text.is_vector_text(head)


def _packing(file: IO[bytes], path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".gz":
        return file
    # No name and no time, so that equal vectors give equal bytes. Higher levels take far longer for a tenth less.
    return cast(IO[bytes], gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0))


def _without_spaces(embeddings: Embeddings, path: Path) -> tuple[list[str], Floats]:
    """Words and vectors for a format in which a space ends the word."""
    spaced = [word for word in embeddings.words if _SPACE.search(word)]
    if not spaced:
        return embeddings.words, embeddings.vectors
    words, taken = list(embeddings.words), set(embeddings.words)
    for word in spaced:
        name = _SPACE.sub("_", word)
        while name in taken:
            name += "_"
        taken.add(name)
        words[embeddings.index[word]] = name
    renamed = listing(words[embeddings.index[word]] for word in spaced)
    warn(f"{path} cannot hold spaces in words, so {len(spaced):,} got _ instead: {renamed}. An .h5 file keeps them.")
    return words, embeddings.vectors
