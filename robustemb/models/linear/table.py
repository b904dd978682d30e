"""The weights of words, of pairs of neighbors, and of the letter n-grams by which an unknown word is read."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, repeat

import numpy as np

from robustemb.embeddings import Floats, Ints
from robustemb.models import ragged
from robustemb.models.word_level import PAD_ID, Vocabulary

SHIFT = 32  # A pair's key is its first word's id, shifted by this many bits, plus its second word's id.
NGRAM_SIZES = (2, 3, 4, 5)
MAX_SPELLED_LENGTH = 30  # A longer word has no n-grams.


def letter_ngrams(word: str) -> list[str]:
    """Return the n-grams of the word between two spaces, with repeats."""
    if not 0 < len(word) <= MAX_SPELLED_LENGTH:
        return []
    marked = f" {word} "
    return [marked[start : start + size] for size in NGRAM_SIZES for start in range(len(marked) - size + 1)]


class WeightTable:
    """Gives any word, and any two neighbors, a weight for each class.

    Args:
        vocabulary: The id of each known word. The words of a group share one.
        weights: A row for each id, followed by a row for each pair.
        pairs: The sorted keys of the pairs that have weights.
        ngrams: The letter n-grams that have weights.
        ngram_weights: A row for each n-gram.
    """

    def __init__(
        self, vocabulary: Vocabulary, weights: Floats, pairs: Ints, ngrams: Sequence[str], ngram_weights: Floats
    ) -> None:
        self.vocabulary, self.pairs = vocabulary, pairs
        self.words, pair_weights = np.split(ragged.on_grid(weights), [len(weights) - len(pairs)])
        # In both tables, row 0 is for all that is not listed.
        self.pair_weights = np.pad(pair_weights, [(1, 0), (0, 0)])
        self.ngram_weights = np.pad(ragged.on_grid(ngram_weights), [(1, 0), (0, 0)])
        self.ngrams = dict(zip(ngrams, range(1, len(self.ngram_weights)), strict=True))
        self._keys = np.append(-1, pairs)

    def key(self, word: str) -> Hashable:
        """Return the word's id, or the word itself if its letters give it a weight."""
        if self.ngrams and word and not self.vocabulary.knows(word):
            return word
        return self.vocabulary.row(word)

    def look_up(self, keys: Iterable[Hashable]) -> tuple[Ints, Floats]:
        """Return the id and the weights of each of these results of `key`."""
        keys = list(keys)
        spelled = {place: key for place, key in enumerate(keys) if isinstance(key, str)}
        ids = np.array([PAD_ID if isinstance(key, str) else key for key in keys], np.int64)
        weights = self.words[ids]
        weights[list(spelled)] = self.spell(spelled.values())
        return ids, weights

    def spell(self, words: Iterable[str]) -> Floats:
        """Return the weights of unknown words: the sum of their n-grams' weights over the root of their number."""
        ngrams = list(map(letter_ngrams, words))
        counts = np.fromiter(map(len, ngrams), np.int64)
        ids = np.fromiter(map(self.ngrams.get, chain.from_iterable(ngrams), repeat(0)), np.int64)
        sums = ragged.reduce(np.add, self.ngram_weights.take(ids, axis=0), counts)
        return ragged.on_grid(sums / np.sqrt(np.maximum(counts, 1))[:, None])

    def between(self, left: Ints, ids: Ints, right: Ints) -> ragged.Array:
        """Return the weights of the two pairs that each id makes with its neighbors, added up."""
        return np.add(self.of_pairs(left, ids), self.of_pairs(ids, right), dtype=np.float64)

    def of_pairs(self, left: Ints, right: Ints) -> Floats:
        """Return the weights of the pairs of these ids."""
        keys = left << SHIFT | right
        places = self._keys.searchsorted(keys, side="right") - 1
        return self.pair_weights.take(places * (self._keys[places] == keys), axis=0)


def previous(ids: Ints, lengths: Ints) -> Ints:
    """Return the id in front of each id of some texts, which is `PAD_ID` at a text's start."""
    shifted = np.append(PAD_ID, ids)
    shifted[ragged.starts_of(lengths)] = PAD_ID
    return shifted[:-1]
