"""From texts to the tensors that a model reads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from torch import Tensor

from robustemb.embeddings import Embeddings, Floats, Ints, rows_by_lower_case
from robustemb.text import Text, is_word, read_tokens

BLANK = 0  # the row of padding and of unknown words: all zeros, and never trained


@dataclass(frozen=True)
class Vocabulary:
    """The row of each lower-case word in a model's matrix. Words with equal vectors share a row, and so stay fused."""

    rows: dict[str, int]

    @classmethod
    def select(cls, embeddings: Embeddings, needed: set[str], commonest: int) -> tuple["Vocabulary", Floats]:
        """A vocabulary of the `needed` words and the `commonest` others, and its matrix."""
        wanted = needed | {word.lower() for word in embeddings.words[:commonest]} | {"n't"}
        found = rows_by_lower_case(embeddings.words, wanted)
        distinct = {bytes(4 * embeddings.dim): BLANK}
        rows = {word: distinct.setdefault(embeddings.vectors[n].tobytes(), len(distinct)) for word, n in found.items()}
        return cls(rows), np.frombuffer(bytearray().join(distinct), np.float32).reshape(-1, embeddings.dim)

    def row(self, token: str) -> int:
        # Many vector files have no "wasn't", and to lose its negation would turn the sentence round.
        return self.rows.get(token, self.rows.get("n't", BLANK) if token.endswith("n't") else BLANK)


@dataclass(frozen=True)
class Batch:
    """Texts as indices into `candidates`, padded with 0, which stands for the blank row."""

    words: Tensor  # [texts, positions]
    lengths: Tensor  # [texts]
    candidates: Tensor  # [words, k]: a word's row, the other rows that may replace it, then its row again as filling
    labels: Tensor  # [texts]

    @property
    def rows(self) -> Tensor:
        """The rows of the texts as written [texts, positions]."""
        return self.candidates[:, 0][self.words]

    @property
    def distinct(self) -> Tensor:
        """Which candidates are not filling [words, k]."""
        mask = self.candidates != self.candidates[:, :1]
        mask[:, 0] = True
        return mask

    def narrowed(self, most: int) -> "Batch":
        """With at most `most` replacements for each word, drawn at random."""
        if self.candidates.shape[1] <= most + 1:
            return self
        priority = torch.rand_like(self.candidates, dtype=torch.float32) + self.distinct
        priority[:, 0] = 3
        return replace(self, candidates=self.candidates.gather(1, priority.topk(most + 1).indices))

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(getattr(self, field.name).to(device) for field in fields(self)))


class Corpus:
    """Texts tokenized once, ready to be cut into batches."""

    def __init__(self, texts: Iterable[Text], max_tokens: int) -> None:
        # A word of a premise cannot be attacked, so it is another entry than the same word in the text.
        fixed: dict[str, int] = {}
        free: dict[str, int] = {}
        self.texts: list[Ints] = []
        self.truncated = 0
        for text in texts:
            context, tokens, cut = read_tokens(text, max_tokens)
            ids = [-fixed.setdefault(token, len(fixed) + 1) for token in context]
            self.texts.append(np.array(ids + [free.setdefault(token, len(free) + 1) for token in tokens], np.int32))
            self.truncated += cut
        self.tokens = ["", *free, *reversed(fixed)]  # a premise's negative indices count from the end
        self.attackable = len(free)
        self.lengths = np.array([len(text) for text in self.texts], np.int64)

    def counts(self) -> Ints:
        """How often each of `tokens` occurs."""
        return np.bincount(np.concatenate(self.texts) % len(self.tokens), minlength=len(self.tokens))


class Batcher:
    """A corpus as one model sees it, with the replacements that one synonym table allows."""

    def __init__(
        self,
        corpus: Corpus,
        vocabulary: Vocabulary,
        synonyms: Mapping[str, Sequence[str]] | None = None,
        labels: Sequence[int] | None = None,
    ) -> None:
        self.corpus = corpus
        self.labels = np.zeros(len(corpus.texts), np.int64) if labels is None else np.array(labels, np.int64)
        options = [[vocabulary.row(token)] for token in corpus.tokens]
        for index, token in enumerate(corpus.tokens[: corpus.attackable + 1] if synonyms else ()):
            others = map(vocabulary.row, replacements(token, synonyms or {}))
            options[index] = list(dict.fromkeys([*options[index], *others]))
        self.sizes = np.array([len(rows) for rows in options])
        self.starts = self.sizes.cumsum() - self.sizes
        self.options = np.array([row for rows in options for row in rows], np.int64)

    def batch(self, indices: Ints) -> Batch:
        lengths = self.corpus.lengths[indices]
        padded = np.zeros((len(indices), lengths.max() + 1), np.int64)  # a spare column, so that 0 is always there
        for row, index in enumerate(indices):
            padded[row, : lengths[row]] = self.corpus.texts[index] % len(self.sizes)
        used, words = np.unique(padded, return_inverse=True)
        k = np.arange(self.sizes[used].max())
        candidates = self.options[self.starts[used, None] + np.where(k < self.sizes[used, None], k, 0)]
        return Batch(*map(torch.from_numpy, (words.reshape(padded.shape), lengths, candidates, self.labels[indices])))

    def in_order_of_length(self, size: int, indices: Ints | None = None) -> Iterator[tuple[Ints, Batch]]:
        indices = np.arange(len(self.labels)) if indices is None else indices
        order = indices[np.argsort(self.corpus.lengths[indices], kind="stable")]
        for start in range(0, len(order), size):
            yield order[start : start + size], self.batch(order[start : start + size])

    def shuffled(self, size: int, indices: Ints, random: np.random.Generator) -> Iterator[Batch]:
        """Batches in random order, each of texts of like length, so that little of it is padding."""
        pools = np.split(random.permutation(indices), range(8 * size, len(indices), 8 * size))
        order = np.concatenate([pool[np.argsort(self.corpus.lengths[pool], kind="stable")] for pool in pools])
        for start in random.permutation(range(0, len(order), size)):
            yield self.batch(order[start : start + size])


def replacements(token: str, synonyms: Mapping[str, Sequence[str]]) -> list[str]:
    """What may replace a token: its synonyms that are exactly one word. Training, attack and proof all ask here."""
    return [word for word in synonyms[token] if is_word(word)] if token in synonyms and is_word(token) else []
