"""Words and their vectors, in memory."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from robustemb.errors import RobustembError, preview, require
from robustemb.text.strings import lower_case

if TYPE_CHECKING:
    import torch
    from gensim.models import KeyedVectors
    from spacy.language import Language

Floats = NDArray[np.float32]
Ints = NDArray[np.integer]


@dataclass(eq=False, repr=False)
class Embeddings:
    """Words and their vectors.

    Args:
        words: Distinct words, commonest first.
        vectors: A row for each word, which is kept as float32.
        record: How the vectors were made.
        language: spaCy's code for their language, where the source says.

    Example:
        >>> Embeddings(["good", "bad"], [[1, 0], [0, 1]])["good"]
        array([1., 0.], dtype=float32)
    """

    words: list[str]
    vectors: Floats
    record: dict[str, Any] = field(default_factory=dict)
    language: str | None = None

    def __post_init__(self) -> None:
        self.words = list(self.words)
        self.vectors = np.ascontiguousarray(self.vectors, dtype=np.float32)
        if self.vectors.ndim != 2 or len(self.vectors) != len(self.words) or not self.vectors.size:
            raise RobustembError(f"{len(self.words)} words need a row each, but the matrix is {self.vectors.shape}.")
        if non_strings := [word for word in self.words if not isinstance(word, str)]:
            raise RobustembError(f"Words must be strings, unlike {preview(non_strings)}.")
        if len(self.index) < len(self.words):
            repeated = (word for row, word in enumerate(self.words) if self.index[word] != row)
            raise RobustembError(f"Words must be distinct, but these repeat: {preview(repeated)}.")
        finite = np.isfinite(self.vectors.sum(axis=1))
        if not finite.all():
            raise RobustembError(f"The vector of {self.words[finite.argmin()]!r} holds a number that is not finite.")

    @cached_property
    def index(self) -> dict[str, int]:
        """Return the row of each word."""
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @property
    def dim(self) -> int:
        """Return the length of a vector."""
        return self.vectors.shape[1]

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self.index

    def __getitem__(self, word: str) -> Floats:
        return self.vectors[self.index[word]]

    def __repr__(self) -> str:
        return f"<Embeddings: {len(self):,} words, {self.dim} dimensions>"

    def to_gensim(self) -> "KeyedVectors":
        """Return gensim's KeyedVectors, which share this matrix."""
        keyed = require("gensim.models").KeyedVectors(self.dim)
        keyed.index_to_key, keyed.key_to_index, keyed.vectors = list(self.words), dict(self.index), self.vectors
        keyed.next_index = len(self)
        # gensim orders and samples by count; as in its own loader, the rank stands in for that.
        keyed.expandos["count"] = np.arange(len(self), 0, -1)
        return keyed

    def to_spacy(self, lang: str = "en") -> "Language":
        """Return a blank spaCy pipeline for the language `lang`, which shares this matrix."""
        spacy = require("spacy", "spacy")
        try:
            nlp = spacy.blank(lang)
        except ImportError as error:
            raise RobustembError(f"spaCy cannot make a pipeline for the language {lang!r}: {error}") from error
        nlp.vocab.vectors = spacy.vectors.Vectors(strings=nlp.vocab.strings, data=self.vectors, name="robustemb")
        for row, word in enumerate(self.words):
            nlp.vocab.vectors.add(nlp.vocab.strings.add(word), row=row)
        return nlp

    def to_torch(self) -> "torch.nn.Embedding":
        """Return a frozen `torch.nn.Embedding` with a copy of the matrix. `index` gives each word's row."""
        import torch

        return torch.nn.Embedding.from_pretrained(torch.tensor(self.vectors), freeze=True)


def rows_by_lower_case(words: Sequence[str], wanted: Container[str] | None = None) -> dict[str, int]:
    """Return the row that stands for each lower-case form: its own, or else that of its commonest case variant.

    Failing both, it is a word that Unicode spells otherwise: `İzmir` for `izmir`, or one with a combining accent.
    """
    rows: dict[str, int] = {}
    for row, word in enumerate(words):
        lower = word.lower()
        if (wanted is None or lower in wanted) and (lower == word or lower not in rows):
            rows[lower] = row
    non_ascii = ((lower_case(word), row) for row, word in enumerate(words) if not word.isascii())
    for lower, row in non_ascii:
        if lower and (wanted is None or lower in wanted):
            rows.setdefault(lower, row)
    return rows


def zipf(rows: Iterable[int]) -> NDArray[np.float64]:
    """Return the frequency that Zipf's law gives the words at these rows, in a file that is sorted by frequency."""
    return 1 / (np.fromiter(rows, np.float64) + 100)
