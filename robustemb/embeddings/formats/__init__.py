"""Reading and writing vector files. Content decides how a file is read, and the suffix how one is written."""

import pickle
import re
from collections.abc import Iterable
from pathlib import Path

from robustemb._utils import files, filetypes
from robustemb._utils.files import StrPath
from robustemb._utils.progress import progress_stage
from robustemb.embeddings import Embeddings
from robustemb.embeddings.formats import binary, hdf5, spacy, text
from robustemb.errors import RobustembError, preview, require, warn

SUFFIXES = {".txt": "glove", ".vec": "word2vec", ".bin": "word2vec-binary", ".h5": "hdf5", ".kv": "gensim"}
FORMATS = (*SUFFIXES.values(), "spacy")

_LINE_WRITERS = {"glove": text.format_lines, "word2vec": text.format_lines, "word2vec-binary": binary.format_lines}
# Only gensim should open these files. Each has the advice to give, and the gensim function that loads it.
_FOR_GENSIM = {
    filetypes.FASTTEXT: ("Use the .vec file published beside it, or export it", "fasttext.load_facebook_vectors"),
    filetypes.PICKLE: ("If you trust it, export its vectors", "KeyedVectors.load"),
}
_SPACE = re.compile(r"[ \t\n\r\f\v]|^$")


def read(path: Path, encoding: str = "utf-8") -> Embeddings:
    """Read a vector file of any format, or a spaCy pipeline's folder."""
    files.is_utf8(encoding)  # This refuses an unknown encoding.
    if path.is_dir():
        with progress_stage(f"Reading {path.name}"):
            return spacy.read(path)
    with files.open_bytes(path) as stream:
        file_type = files.type_of(stream)
        if file_type in _FOR_GENSIM:
            advice, loader = _FOR_GENSIM[file_type]
            export = f"import gensim; gensim.models.{loader}({str(path)!r}).save_word2vec_format('vectors.vec')"
            raise filetypes.wrong_type(path, file_type, f"{advice} in Python:\n  {export}")
        with progress_stage(f"Reading {path.name}", files.size_of(stream)) as advance:
            if file_type == filetypes.HDF5:
                if not stream.seekable():
                    raise RobustembError(f"{path} is a compressed HDF5 file. Unpack it first.")
                return hdf5.read(path)
            if file_type == filetypes.WORD2VEC_BINARY:
                return binary.read(stream, path, encoding, advance)
            advice = "Word vectors are read from GloVe, word2vec, spaCy and our HDF5 files."
            files.check_text(stream, path, encoding, advice)
            return text.read(stream, path, encoding, advance)


def holds_vectors(path: Path) -> bool:
    """Return whether a file is one for `read`, and not a list of words."""
    with files.open_bytes(path) as stream:
        return files.type_of(stream) in (filetypes.VECTOR_TEXT, filetypes.WORD2VEC_BINARY, filetypes.HDF5, *_FOR_GENSIM)


def save(embeddings: Embeddings, path: StrPath, format: str | None = None) -> None:
    """Write vectors to a file. A failure leaves an older file as it was, and only a vector file is ever replaced.

    Args:
        embeddings: The words and their vectors.
        path: The output. Its suffix picks the format: .txt, .vec, .bin, .h5 or .kv. The first three may be followed
            by .gz, .bz2, .xz or .zst.
        format: "glove", "word2vec", "word2vec-binary", "hdf5", "gensim" or "spacy", whatever the suffix.

    Example:
        >>> robustemb.save(robustemb.load("sample"), "sample.vec")
    """
    path = Path(path)
    format = check_target(path, format)
    if format in _LINE_WRITERS:
        blocks = _LINE_WRITERS[format](_replace_spaces(embeddings, path), embeddings.vectors)
        write_blocks(path, format, embeddings.vectors.shape, blocks)
        return
    with files.atomic_write(path) as new, progress_stage(f"Writing {path.name}"):
        if format == "hdf5":
            hdf5.write(embeddings, new)
        elif format == "spacy":
            spacy.write(embeddings, new)
        else:
            with new.open("wb") as file:
                pickle.dump(embeddings.to_gensim(), file, protocol=5)


def write_blocks(path: Path, format: str, shape: tuple[int, ...], blocks: Iterable[bytes]) -> None:
    """Write a GloVe or word2vec file from blocks of its lines, compressed if its suffix says so."""
    with (
        files.atomic_write(path) as new,
        progress_stage(f"Writing {path.name}"),
        new.open("wb", files.BUFFER_BYTES) as stream,
    ):
        if compression := _compression(path):
            from xopen import xopen

            # Higher levels take far longer, and save a tenth.
            stream = xopen(stream, "wb", format=compression, compresslevel=1, threads=0)  # type: ignore[assignment]
        with stream:
            if format != "glove":
                stream.write(b"%d %d\n" % shape)
            stream.writelines(blocks)


def format_of(path: Path, format: str | None) -> str:
    """Return the format to write: the one that was named, or else that of the suffix."""
    format = format or SUFFIXES.get(files.inner_suffix(path))
    if format not in FORMATS or path.suffix.lower() == ".zip":
        raise RobustembError(
            f"Cannot tell which format to write {path} in. End its name in {', '.join(SUFFIXES)}, "
            f"or set `format=` to one of {', '.join(FORMATS)}."
        )
    return format


def check_target(path: Path, format: str | None, *inputs: object) -> str:
    """Return the format to write, once it is sure that the output can be written and destroys nothing."""
    format = format_of(path, format)
    if _compression(path) and format not in _LINE_WRITERS:
        raise RobustembError(f"The {format} format cannot be compressed. Remove {path.suffix} from {path}.")
    if format == "gensim":
        require("gensim")
    if format == "spacy":
        require("spacy", "spacy")
        files.check_output(path, inputs, marker=spacy.RECORD)
    else:
        files.check_output(path, inputs, signature=_is_vector_file)
    return format


def _replace_spaces(embeddings: Embeddings, path: Path) -> list[str]:
    """Return the words for a format in which a space ends the word. No new name is in the vocabulary already."""
    renamed = {}
    taken = set(embeddings.words)
    for word in filter(_SPACE.search, embeddings.words):
        name = _SPACE.sub("_", word)
        while name in taken:
            name += "_"
        renamed[word] = name
        taken.add(name)
    if renamed:
        warn(
            f"{path} cannot hold spaces in words, so {len(renamed):,} got _ instead: {preview(renamed.values())}. "
            "An .h5 file keeps them."
        )
    return [renamed.get(word, word) for word in embeddings.words]


def _compression(path: Path) -> str | None:
    return next((name for name in files.COMPRESSIONS if path.suffix.lower() == f".{name}"), None)


def _is_vector_file(path: Path) -> bool:
    """Return whether `save` could have written a file. That rules out a Keras .h5 and a fastText .bin."""
    with files.open_bytes(path) as stream:
        file_type = files.type_of(stream)
        head = stream.read(files.BUFFER_BYTES)
    if file_type == filetypes.HDF5:
        return hdf5.FORMAT.name.encode() in head
    if file_type == filetypes.PICKLE:
        return b"gensim.models.keyedvectors" in head[:60]
    return file_type == filetypes.WORD2VEC_BINARY or text.is_vector_text(head)
