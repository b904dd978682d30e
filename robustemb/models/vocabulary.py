"""The token ids of a model's words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustemb.embeddings import Embeddings, Floats, rows_by_lower_case
from robustemb.text.normalising import lower_case

PAD_ID = 0  # of padding and of unknown words, whose vector is all zeros and is never trained
_NEW_SPREAD = 0.5  # of a new word's numbers, against the others'


@dataclass
class Vocabulary:
    """Each lower-case word's row in a model's matrix. Words with equal vectors share one, and so stay merged."""

    rows: dict[str, int]

    @classmethod
    def select(cls, embeddings: Embeddings, needed: set[str], commonest: int) -> tuple["Vocabulary", Floats]:
        """Return a vocabulary of the `needed` words and the `commonest` others, and its matrix."""
        wanted = needed | set(map(lower_case, embeddings.words[:commonest])) | {"n't"}
        found = rows_by_lower_case(embeddings.words, wanted)
        distinct = {bytes(4 * embeddings.dim): PAD_ID}
        rows = {word: distinct.setdefault(embeddings.vectors[n].tobytes(), len(distinct)) for word, n in found.items()}
        return cls(rows), np.frombuffer(bytearray().join(distinct), np.float32).reshape(-1, embeddings.dim)

    def extend(self, words: Iterable[str], matrix: Floats, seed: int) -> Floats:
        """Give each of these words that has no vector a random one, for the task to move. Return the longer matrix."""
        new = [word for word in words if word not in self.rows]
        noise = np.random.default_rng(seed).normal(0, _NEW_SPREAD * matrix.std(), (len(new), matrix.shape[1]))
        vectors = matrix[[self.row(word) for word in new]] + noise.astype(np.float32)
        self.rows |= {word: len(matrix) + n for n, word in enumerate(new)}
        return np.concatenate([matrix, vectors])

    def row(self, token: str) -> int:
        """Return the token's id."""
        # Many vector files have no "wasn't", and to lose its negation would turn the sentence round.
        return self.rows.get(token, self.rows.get("n't", PAD_ID) if token.endswith("n't") else PAD_ID)

    def knows(self, token: str) -> bool:
        """Return whether the token is more than an unknown word."""
        return token in self.rows or self.row(token) != PAD_ID

    def fits(self, rows: list[int], premise: int) -> bool:
        """Return whether the model has room for all of a text, whose first tokens are its `premise`."""
        return True

    def words(self, needed: Iterable[str]) -> Iterable[str]:
        """Return the words that it knows. A vocabulary that can spell any word gives the `needed` ones."""
        return self.rows

    def recode(self, codes: Mapping[str, str]) -> None:
        """From now on, read each word as its code."""
        self.rows |= {word: self.row(code) for word, code in codes.items() if self.knows(code)}

    def stored(self) -> Mapping[str, Any]:
        """Return what a classifier's folder keeps of it."""
        return self.rows
