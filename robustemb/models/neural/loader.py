"""Tokenizing texts once, and cutting them into batches for one model."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import chain, count

import numpy as np
import torch
from numpy.typing import ArrayLike

from robustemb.embeddings import Ints
from robustemb.models import ragged
from robustemb.models.neural.batch import Batch
from robustemb.models.word_level import Vocabulary
from robustemb.text import Preprocessor, Text, body_of
from robustemb.text.tokenizer import in_addresses
from robustemb.threats import Threats

_DROPPED_RUN = 4  # Word dropout blanks this many words in a row, so that the others keep their neighbors.
_MAX_POSITIONS = 1 << 20  # A batch of several texts holds about this many positions at most.
_SORTED_BATCHES = 8  # The texts of this many batches are sorted by length together.


class TokenizedCorpus:
    """Texts as arrays of indices into one list of distinct tokens.

    Attributes:
        tokens: The distinct tokens. The first is the blank.
        first_fixed: No threat edits the tokens from this index on. So a word of a premise or a URL is another entry
            than the same word elsewhere.
        premises: How many of each text's first tokens are its premise.
        truncated: Whether each text was cut short.
    """

    def __init__(self, texts: Iterable[Text], preprocessor: Preprocessor) -> None:
        free: dict[str, int] = defaultdict(count(1).__next__)
        fixed: dict[str, int] = defaultdict(count(-1, -1).__next__)
        numbered = []
        self.preprocessor = preprocessor
        self.premises: list[int] = []
        self.truncated: list[bool] = []
        for text in texts:
            tokens = preprocessor.tokens(text)
            body = _number_tokens(tokens.body, free)
            if in_address := sorted(in_addresses(body_of(preprocessor.normalize_unicode(text)), len(body))):
                body[in_address] = _number_tokens([tokens.body[position] for position in in_address], fixed)
            numbered.append(
                np.concatenate([_number_tokens(tokens.premise, fixed), body, _number_tokens(tokens.joined, fixed)])
            )
            self.premises.append(len(tokens.premise))
            self.truncated.append(tokens.truncated)
        self.tokens = ["", *free, *reversed(fixed)]
        self.first_fixed = 1 + len(free)
        self.texts = [text % len(self.tokens) for text in numbered]  # The fixed tokens were counted from the end.

    def counts(self) -> Counter[str]:
        """Return how often each token occurs."""
        counts: Counter[str] = Counter()
        for token, times in zip(self.tokens, np.bincount(np.concatenate(self.texts)).tolist(), strict=False):
            counts[token] += times
        return +counts  # The plus drops the tokens that never occur.

    def loader(
        self, vocabulary: Vocabulary, threats: Threats | None = None, labels: ArrayLike = 0, weights: ArrayLike = 1
    ) -> "BatchLoader":
        """Return a loader of the texts in one model's token ids, with the candidates that the threats allow."""
        token_id = cache(lambda token: vocabulary.row(self.preprocessor.word(token)))
        candidates = [[token_id(token)] for token in self.tokens]
        if threats:
            for index in range(1, self.first_fixed):
                reachable = threats.perturbation_set(self.tokens[index], self.preprocessor)
                candidates[index] = list(dict.fromkeys(map(token_id, reachable)))
        return BatchLoader(self.texts, self.premises, candidates, labels, weights)


def _number_tokens(tokens: list[str], numbers: dict[str, int]) -> np.ndarray:
    return np.fromiter(map(numbers.__getitem__, tokens), np.int32, len(tokens))


class BatchLoader:
    """Cuts texts into batches.

    Args:
        texts: Each text's indices into `candidates`.
        premises: How many of each text's first positions are its premise.
        candidates: The token ids that can stand for each word, its own first. The first word is the blank.
        labels: Each text's class.
        weights: Each text's weight.
    """

    def __init__(
        self,
        texts: Sequence[Ints | list[int]],
        premises: Sequence[int],
        candidates: Collection[Sequence[int]],
        labels: ArrayLike,
        weights: ArrayLike = 1,
    ) -> None:
        self.texts = texts
        self.lengths = np.fromiter(map(len, texts), np.int64)
        self.premises = np.array(premises, np.int64)
        self.labels = np.full(len(texts), labels, np.int64)
        self.weights = np.full(len(texts), weights, np.float32)
        self._sizes = np.fromiter(map(len, candidates), np.int64)
        self._starts = ragged.starts_of(self._sizes)
        self._candidates = np.fromiter(chain.from_iterable(candidates), np.int64)

    def token_ids(self, index: int) -> Ints:
        """Return the token ids of one text as it is written."""
        return self._candidates[self._starts[self.texts[index]]]

    def batch(self, indices: Ints, seed: int = 0, dropout: float = 0) -> Batch:
        """Return these texts as a batch, with a share `dropout` of their words blanked out."""
        lengths = self.lengths[indices]
        padded = np.zeros((len(indices), lengths.max() + 1), np.int64)  # Every text ends in a blank.
        for row, index in enumerate(indices):
            padded[row, : lengths[row]] = self.texts[index]
        if dropout:
            random = np.random.default_rng(seed)
            positions = np.arange(padded.shape[1])
            runs = (positions + random.integers(_DROPPED_RUN, size=(len(padded), 1))) // _DROPPED_RUN
            padded *= np.take_along_axis(random.random(size=(len(padded), len(positions))), runs, axis=1) >= dropout
        used, words = np.unique(padded, return_inverse=True)
        return Batch(
            words=torch.from_numpy(words.reshape(padded.shape)),
            lengths=torch.from_numpy(lengths),
            premises=torch.from_numpy(self.premises[indices]),
            labels=torch.from_numpy(self.labels[indices]),
            candidates=torch.from_numpy(self._table(used)),
            weights=torch.from_numpy(self.weights[indices]),
            seed=seed,
        )

    def by_length(self, size: int, indices: Ints, max_positions: int | None = None) -> list[Ints]:
        """Return groups of `size` texts of like length, so that little is padding. Very long texts go in fewer."""
        order = indices[np.argsort(self.lengths[indices], kind="stable")]
        groups = []
        for start in range(0, len(order), size):
            group = order[start : start + size]
            parts = 1 + len(group) * self.lengths[group[-1]] // (max_positions or _MAX_POSITIONS)
            groups += np.array_split(group, min(len(group), parts))
        return groups

    def shuffled(self, size: int, indices: Ints, random: np.random.Generator) -> list[Ints]:
        """Return one epoch's groups of texts, in random order."""
        pool_size = _SORTED_BATCHES * size
        pools = np.split(random.permutation(indices), range(pool_size, len(indices), pool_size))
        groups = [group for pool in pools for group in self.by_length(size, pool)]
        return [groups[number] for number in random.permutation(len(groups))]

    def _table(self, tokens: Ints) -> Ints:
        """Return the candidates of these tokens [tokens, k]. A shorter row is filled up with its first."""
        columns = np.arange(self._sizes[tokens].max())
        return self._candidates[self._starts[tokens, None] + columns * (columns < self._sizes[tokens, None])]
