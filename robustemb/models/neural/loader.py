"""Tokenizing texts once, and cutting them into batches for one model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count

import numpy as np
import torch

from robustemb.embeddings import Floats, Ints
from robustemb.models.neural.batch import Batch
from robustemb.models.word_level import Vocabulary
from robustemb.text import Preprocessor, Text, body_of
from robustemb.text.tokenizer import in_addresses
from robustemb.threats import Threats

_DROPPED_RUN = 4  # words are blanked out this many in a row, so that the rest still stand beside their neighbours
_MAX_POSITIONS = 1 << 20  # in a batch of several texts
_SORTED_BATCHES = 8  # so many are filled from one pool of texts, by length


class TokenizedCorpus:
    """Texts as arrays of indices into one list of distinct tokens.

    Attributes:
        tokens: The distinct tokens. The first is the blank.
        first_fixed: No threat edits the tokens from this index on. So a word of a premise or a URL is another entry
            than the same word elsewhere.
        premises: How many of each text's first tokens are its premise.
        pairs: How many of the texts are pairs.
    """

    def __init__(self, texts: Iterable[Text], preprocessor: Preprocessor) -> None:
        free: dict[str, int] = defaultdict(count(1).__next__)
        fixed: dict[str, int] = defaultdict(count(-1, -1).__next__)
        numbered, premises, truncated = [], [], []
        self.preprocessor, self.pairs = preprocessor, 0
        for text in texts:
            read = preprocessor.tokens(text)
            body = _numbered(read.body, free)
            if inside := sorted(in_addresses(body_of(preprocessor.normalize_unicode(text)), len(body))):
                body[inside] = _numbered([read.body[n] for n in inside], fixed)
            numbered.append(np.concatenate([_numbered(read.premise, fixed), body, _numbered(read.joined, fixed)]))
            premises.append(len(read.premise))
            truncated.append(read.truncated)
            self.pairs += not isinstance(text, str)
        self.tokens, self.first_fixed = ["", *free, *reversed(fixed)], 1 + len(free)
        self.texts = [text % len(self.tokens) for text in numbered]  # the fixed ones were counted from the end
        self.lengths = np.array([len(text) for text in self.texts], np.int64)
        self.premises, self.truncated = np.array(premises, np.int64), np.array(truncated, bool)

    def __len__(self) -> int:
        return len(self.texts)

    def counts(self) -> Counter[str]:
        """Return how often each token occurs."""
        found: Counter[str] = Counter()
        for token, times in zip(self.tokens, np.bincount(np.concatenate(self.texts)).tolist(), strict=False):
            found[token] += times
        return +found


def _numbered(tokens: list[str], numbers: dict[str, int]) -> np.ndarray:
    return np.fromiter(map(numbers.__getitem__, tokens), np.int32, len(tokens))


class BatchLoader:
    """A corpus in one model's token ids, with the candidates that the threats can put in each place."""

    def __init__(
        self,
        corpus: TokenizedCorpus,
        vocabulary: Vocabulary,
        threats: Threats | None = None,
        labels: Sequence[int] | Ints | None = None,
        weights: Floats | None = None,
    ) -> None:
        self.corpus, preprocessor = corpus, corpus.preprocessor
        self.labels = np.zeros(len(corpus), np.int64) if labels is None else np.array(labels, np.int64)
        self.weights = np.ones(len(corpus), np.float32) if weights is None else weights
        token_id = cache(lambda token: vocabulary.row(preprocessor.word(token)))
        candidates = [[token_id(token)] for token in corpus.tokens]
        if threats:
            for index in range(1, corpus.first_fixed):
                reachable = threats.perturbation_set(corpus.tokens[index], preprocessor)
                candidates[index] = list(dict.fromkeys(map(token_id, reachable)))
        self._sizes = np.array([len(each) for each in candidates])
        self._starts = self._sizes.cumsum() - self._sizes
        self._candidates = np.array([candidate for each in candidates for candidate in each], np.int64)

    def rows(self, index: int) -> Ints:
        """Return the token ids of one text as it is written."""
        return self._candidates[self._starts[self.corpus.texts[index]]]

    def batch(self, indices: Ints, seed: int = 0, dropout: float = 0) -> Batch:
        """Return these texts as a batch, with a share `dropout` of their words blanked out."""
        lengths = self.corpus.lengths[indices]
        padded = np.zeros((len(indices), lengths.max() + 1), np.int64)  # a spare column, so that 0 is always there
        for row, index in enumerate(indices):
            padded[row, : lengths[row]] = self.corpus.texts[index]
        if dropout:
            random, places = np.random.default_rng(seed), np.arange(padded.shape[1])
            runs = (places + random.integers(_DROPPED_RUN, size=(len(padded), 1))) // _DROPPED_RUN
            padded *= np.take_along_axis(random.random(size=(len(padded), len(places))), runs, axis=1) >= dropout
        used, words = np.unique(padded, return_inverse=True)
        return Batch(
            words=torch.from_numpy(words.reshape(padded.shape)),
            lengths=torch.from_numpy(lengths),
            premises=torch.from_numpy(self.corpus.premises[indices]),
            labels=torch.from_numpy(self.labels[indices]),
            candidates=torch.from_numpy(self._table(used)),
            weights=torch.from_numpy(self.weights[indices]),
            seed=seed,
        )

    def by_length(self, size: int, indices: Ints | None = None) -> list[Ints]:
        """Return groups of `size` texts of like length, so that little is padding. Very long texts go in fewer."""
        indices = np.arange(len(self.labels)) if indices is None else indices
        order, groups = indices[np.argsort(self.corpus.lengths[indices], kind="stable")], []
        for start in range(0, len(order), size):
            group = order[start : start + size]
            parts = 1 + len(group) * self.corpus.lengths[group[-1]] // _MAX_POSITIONS
            groups += np.array_split(group, min(len(group), parts))
        return groups

    def shuffled(self, size: int, indices: Ints, random: np.random.Generator) -> list[Ints]:
        """Return one epoch's groups of texts, in random order."""
        pool = _SORTED_BATCHES * size
        pools = np.split(random.permutation(indices), range(pool, len(indices), pool))
        groups = [group for each in pools for group in self.by_length(size, each)]
        return [groups[number] for number in random.permutation(len(groups))]

    def _table(self, tokens: Ints) -> Ints:
        """Return the candidates of these tokens [tokens, k]. A shorter row is filled up with its first."""
        columns = np.arange(self._sizes[tokens].max())
        return self._candidates[self._starts[tokens, None] + columns * (columns < self._sizes[tokens, None])]
