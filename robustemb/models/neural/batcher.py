"""From a corpus to batches."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from robustemb.embeddings import Floats, Ints
from robustemb.models.neural.batch import Batch, EditBudget
from robustemb.models.neural.corpus import Corpus
from robustemb.models.vocabulary import Vocabulary
from robustemb.text import Care, is_word, joining
from robustemb.threats import Threats

RUN = 4  # words are blanked out this many in a row, so that the rest still stand beside their neighbours
_MAX_POSITIONS = 1 << 20  # in a batch of several texts


class Batcher:
    """A corpus as one model sees it, with the rows that the threats can put in each place."""

    def __init__(
        self,
        corpus: Corpus,
        vocabulary: Vocabulary,
        threats: Threats | None = None,
        labels: Sequence[int] | Ints | None = None,
        weights: Floats | None = None,
    ) -> None:
        self.corpus, self.threats, preprocessor = corpus, threats or Threats(), corpus.preprocessor
        self.labels = np.zeros(len(corpus.texts), np.int64) if labels is None else np.array(labels, np.int64)
        self.weights = np.ones(len(corpus), np.float32) if weights is None else weights
        edits = self.threats.free_edits
        # Where lone letters are joined, a new one is a word itself and can complete another.
        self.edit_budget = EditBudget(edits, 2 if Care.DISGUISES in preprocessor.care else 1, self.threats.adds_text)
        row = cache(lambda token: vocabulary.row(preprocessor.word(token)))
        options = [[row(token)] for token in corpus.tokens]
        for index in range(1, corpus.first_fixed) if threats else ():
            options[index] = list(
                dict.fromkeys(map(row, self.threats.perturbation_set(corpus.tokens[index], preprocessor)))
            )
        self.sizes = np.array([len(rows) for rows in options])
        self.starts = self.sizes.cumsum() - self.sizes
        self.options = np.array([row for rows in options for row in rows], np.int64)

    def rows(self, index: int) -> Ints:
        """Of one text as it is written."""
        return self.options[self.starts[self.corpus.texts[index]]]

    def candidates(self, token: int) -> Ints:
        """The rows that one of the corpus's tokens can be read as, its own first."""
        return self.options[self.starts[token] :][: self.sizes[token]]

    def steady(self) -> NDArray[np.bool_]:
        """The texts in which no edit can change what lone letters are joined into. Only those can be certified."""
        corpus, found = self.corpus, np.ones(len(self.corpus), bool)
        if Care.DISGUISES not in corpus.preprocessor.care:
            return found
        reach = [self.threats.perturbation_set(token, corpus.preprocessor) for token in corpus.tokens]
        words = np.array([is_word(token) or joining.is_lone_letter(token) for token in corpus.tokens])
        lone = np.array([any(map(joining.is_lone_letter, tokens)) for tokens in reach])
        moves = np.array([len(tokens) > 1 for tokens in reach]) | bool(
            self.edit_budget.edits or self.edit_budget.adds_text
        )
        for index, text in enumerate(corpus.texts):
            if len(text := text[words[text]]) >= joining.SHORTEST:
                runs = sliding_window_view(text, joining.SHORTEST)
                found[index] = not (lone[runs].all(axis=1) & moves[runs].any(axis=1)).any()
        return found & ~corpus.truncated

    def batch(self, indices: Ints, seed: int = 0, dropout: float = 0) -> Batch:
        """These texts, with a share `dropout` of their words blanked out, in runs."""
        lengths = self.corpus.lengths[indices]
        padded = np.zeros((len(indices), lengths.max() + 1), np.int64)  # a spare column, so that 0 is always there
        for row, index in enumerate(indices):
            padded[row, : lengths[row]] = self.corpus.texts[index]
        if dropout:
            random, places = np.random.default_rng(seed), np.arange(padded.shape[1])
            runs = (places + random.integers(RUN, size=(len(padded), 1))) // RUN
            padded *= np.take_along_axis(random.random(size=(len(padded), len(places))), runs, axis=1) >= dropout
        used, words = np.unique(padded, return_inverse=True)
        arrays = (
            words.reshape(padded.shape),
            lengths,
            self.corpus.premises[indices],
            self.labels[indices],
            self._table(used),
            self.weights[indices],
        )
        return Batch(*map(torch.from_numpy, arrays), seed=seed, edit_budget=self.edit_budget)  # type: ignore[arg-type, misc]

    def _table(self, tokens: Ints) -> Ints:
        """Their candidates, filled up with the first [tokens, k]."""
        starts, sizes = self.starts[tokens], self.sizes[tokens]
        owners = np.repeat(np.arange(len(tokens)), sizes)
        columns = np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners]
        table = np.repeat(self.options[starts, None], sizes.max(), axis=1)
        table[owners, columns] = self.options[starts[owners] + columns]
        return table

    def by_length(self, size: int, indices: Ints | None = None) -> list[Ints]:
        """Groups of `size` texts of like length, so that little of a batch is padding."""
        indices = np.arange(len(self.labels)) if indices is None else indices
        order = indices[np.argsort(self.corpus.lengths[indices], kind="stable")]
        groups = [order[start : start + size] for start in range(0, len(order), size)]
        parts = [
            min(len(group), 1 + len(group) * self.corpus.lengths[group[-1]] // _MAX_POSITIONS) for group in groups
        ]
        return [part for group, count in zip(groups, parts, strict=True) for part in np.array_split(group, count)]

    def shuffled(self, size: int, indices: Ints, random: np.random.Generator) -> list[Ints]:
        pools = np.split(random.permutation(indices), range(8 * size, len(indices), 8 * size))
        groups = [group for pool in pools for group in self.by_length(size, pool)]
        return [groups[number] for number in random.permutation(len(groups))]
