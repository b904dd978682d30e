"""Vectors by name, path or object: the one place where a `VECTORS` argument is resolved."""

import os
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from robustemb._utils.files import StrPath, containing_file
from robustemb.embeddings import Embeddings, formats
from robustemb.errors import RobustembError

if TYPE_CHECKING:
    from gensim.models import KeyedVectors
    from spacy.language import Language

VectorSource: TypeAlias = "StrPath | Embeddings | KeyedVectors | Language"


class Pretrained(NamedTuple):
    """The synonym sets that `train` takes for some shipped vectors, if not the default ones."""

    refine_on: tuple[str, ...] = ()


DEFAULT_VECTORS = "robust-glove-4"
PRETRAINED = {
    DEFAULT_VECTORS: Pretrained(),
    "robust-glove-3": Pretrained(),
    "robust-glove": Pretrained(),
    "robust-glove-strict": Pretrained(),
    "sample": Pretrained(refine_on=("wordnet",)),  # A first try then needs no download.
}


def shipped_file(filename: str) -> Path:
    """Return the path of a file in the package of shipped vectors."""
    return Path(str(resources.files("robustemb_vectors") / filename))


def locate(source: StrPath) -> Path:
    """Return the file behind a name or path. A name always means the shipped vectors; `./sample` means a file."""
    if source in PRETRAINED:
        return shipped_file(f"{source}.h5")
    path = Path(source).expanduser()
    if not containing_file(path).exists() and not path.suffix and str(path) == path.name:
        raise RobustembError(f"{source} is neither a file nor a pretrained name ({', '.join(PRETRAINED)}).")
    return path


def load(source: VectorSource, *, encoding: str = "utf-8") -> Embeddings:
    """Load word vectors. A file's format is told by its content.

    Args:
        source: A pretrained name, a GloVe, word2vec or HDF5 file, gensim's KeyedVectors, or a spaCy pipeline or its
            folder.
        encoding: The encoding of the words in a file.

    Returns:
        The words and their vectors.

    Example:
        >>> keyed = robustemb.load("sample").to_gensim()
    """
    if isinstance(source, Embeddings):
        return source
    if isinstance(source, str | os.PathLike):
        return formats.read(locate(source), encoding)
    if hasattr(source, "index_to_key") and hasattr(source, "vectors"):
        words = list(source.index_to_key)
        while words and words[-1] is None:  # gensim leaves an empty row at the end for each repeated word.
            words.pop()
        return Embeddings(words, source.vectors[: len(words)])
    if hasattr(source, "vocab"):
        return formats.spacy.from_vocab(source.vocab, "The pipeline", source.vocab.lang or None)
    raise TypeError(
        f"Expected a path, a name, Embeddings, KeyedVectors or a spaCy pipeline, not {type(source).__name__}."
    )


def convert(source: StrPath, output: StrPath, *, format: str | None = None, encoding: str = "utf-8") -> Embeddings:
    """Write a vector file again in another format.

    Args:
        source: A file or a pretrained name.
        output: The new file, whose suffix picks the format as in `save`.
        format: The format to write, whatever the suffix.
        encoding: The encoding of the words in `source`.

    Returns:
        The vectors.

    Example:
        >>> vectors = robustemb.convert("glove.6B.zip/glove.6B.50d.txt", "glove.bin")
    """
    formats.check_target(Path(output), format, locate(source))
    embeddings = load(source, encoding=encoding)
    formats.save(embeddings, output, format)
    return embeddings
