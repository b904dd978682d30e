"""Reading the vectors of a spaCy pipeline, and writing a blank pipeline that holds ours."""

import json
import shutil
from importlib import resources
from pathlib import Path
from typing import Any

from robustemb.embeddings import Embeddings
from robustemb.errors import RobustembError, require

CONFIG = "textcat.cfg"
RECORD = "robustemb.json"  # It says how the vectors were made, and marks a folder as one that we may replace.


def read(folder: Path) -> Embeddings:
    """Read the vectors of a pipeline's folder."""
    # An installed package keeps its pipeline one level down.
    tables = [*folder.glob("vocab/vectors"), *folder.glob("*/vocab/vectors")]
    if len(tables) != 1:
        raise RobustembError(f"{folder} is a folder, but not one spaCy pipeline. Name a vector file or a pipeline.")
    try:
        # Only the vocabulary is read, since loading a pipeline runs whatever its config names.
        vocab = require("spacy", "spacy").vocab.Vocab().from_disk(tables[0].parent, exclude=["lookups"])
        meta = tables[0].parents[1] / "meta.json"
        return from_vocab(vocab, str(folder), json.loads(meta.read_bytes()).get("lang") if meta.exists() else None)
    except (OSError, ValueError, LookupError, EOFError) as error:
        raise RobustembError(f"The vectors in {folder} look damaged ({error}).") from error


def from_vocab(vocab: Any, place: str, language: str | None) -> Embeddings:
    """Return the vectors of a spaCy vocabulary, in the order of their rows."""
    rows = vocab.vectors.key2row
    if not rows:
        raise RobustembError(f"{place} has no table of word vectors. Use a pipeline with one, such as en_core_web_lg.")
    keys = sorted(rows, key=rows.__getitem__)
    words = [vocab.strings[key] for key in keys]
    return Embeddings(words, vocab.vectors.data[[rows[key] for key in keys]], language=language)


def write(embeddings: Embeddings, folder: Path) -> None:
    """Write a blank pipeline, with a text classifier's config and the record beside it."""
    embeddings.to_spacy(embeddings.language or "en").to_disk(folder)
    shutil.copyfile(str(resources.files("robustemb_vectors") / CONFIG), folder / CONFIG)
    (folder / RECORD).write_text(json.dumps(embeddings.record, indent=2))
