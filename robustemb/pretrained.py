"""Vectors by name, path or object: the one place where a `VECTORS` argument is resolved."""

import os
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from robustemb import formats
from robustemb.embeddings import Embeddings
from robustemb.files import StrPath

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

VectorSource: TypeAlias = "StrPath | Embeddings | KeyedVectors"

NAMES = ("sample",)


def bundled(filename: str) -> Path:
    return Path(str(resources.files("robustemb_vectors") / filename))


def locate(source: StrPath) -> Path:
    """The file behind a name or path. A name always means the shipped vectors; `./sample` means a file."""
    return bundled(f"{source}.h5") if source in NAMES else Path(source).expanduser()


def load(source: VectorSource, *, encoding: str = "utf-8") -> Embeddings:
    """Vectors from a file, a pretrained name, or gensim's KeyedVectors."""
    if isinstance(source, Embeddings):
        return source
    if isinstance(source, str | os.PathLike):
        return formats.read(locate(source), encoding)
    if hasattr(source, "index_to_key"):
        return Embeddings(source.index_to_key, source.vectors)
    raise TypeError(f"Expected a path, a name, Embeddings or KeyedVectors, not {type(source).__name__}.")


def convert(source: StrPath, output: StrPath, *, format: str | None = None, encoding: str = "utf-8") -> Embeddings:
    """Write a vector file again in another format."""
    formats.check_target(Path(output), format, locate(source))
    embeddings = load(source, encoding=encoding)
    formats.save(embeddings, output, format)
    return embeddings
