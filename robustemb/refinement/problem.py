"""The words that take part in a refinement, and how they relate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robustemb.embeddings import Floats, Ints, rows_by_lower_case, zipf
from robustemb.embeddings.excerpts import Excerpt
from robustemb.errors import RobustembError, listing
from robustemb.refinement.corpus import WordCounts
from robustemb.synonyms.named import is_mild
from robustemb.synonyms.table import Replacements, SynonymSet, edges, pair_keys, union, words_of
from robustemb.text.normalising import lower_case

_FEWEST_WORDS = 1000  # A small synonym set borrows common words to be its negatives.
_STEEPNESS = 1.2  # This is above Zipf's 1, so that where a pair must be cut, the rarer word gives way.
_PRIOR_SHARE = 0.1  # This share of the weight stays with rank, for the words that a corpus lacks.


def words_needed(sets: Sequence[SynonymSet], vocabulary: list[str]) -> set[str]:
    """Return the words that a refinement on these sets may read or change."""
    return set(map(lower_case, vocabulary[:_FEWEST_WORDS])).union(*(words_of(each.table) for each in sets))


@dataclass(frozen=True)
class Problem:
    """One row for each lower-case word: first those that move, then the protected ones, then mere negatives.

    Attributes:
        rows: Each word's row in the excerpt.
        ranks: Each word's row in the whole vocabulary.
        frequency: It has a mean of 1 over the words that have a synonym, and is 0 for the others.
        synonyms: Shaped [pairs, 2]: a word, and one that may replace it.
        mild: Which of `synonyms` are close already, and fuse under a weak pull.
    """

    words: list[str]
    rows: Ints
    ranks: Ints
    vectors: Floats
    frequency: np.ndarray
    moving: int
    synonyms: Ints
    antonyms: Ints
    mild: np.ndarray

    @property
    def related(self) -> int:
        """The number of words that have a synonym."""
        return int(np.count_nonzero(self.frequency))

    def after(self, refined: Floats) -> Floats:
        """Return all vectors, given the new ones of the words that move."""
        return np.concatenate([refined, self.vectors[self.moving :]])

    @classmethod
    def of(
        cls,
        source: Excerpt,
        sets: Sequence[SynonymSet],
        antonyms: Replacements,
        protected: set[str],
        counts: WordCounts,
    ) -> "Problem":
        """Pick the words that the sets pair and the vectors know, and weigh them by `counts` or else by rank."""
        synonyms, firm = union(sets), union([each for each in sets if not is_mild(each)] or sets)
        embeddings = source.embeddings
        rows = rows_by_lower_case(embeddings.words, words_needed(sets, embeddings.words))
        paired = set(edges(synonyms, rows).ravel().tolist())
        if not paired:
            raise RobustembError(
                f"No pair of synonyms is in the vocabulary. The synonyms start {listing(synonyms)}, and the vectors "
                f"{listing(embeddings.words)}. Pass `synonyms=` in the language of the vectors."
            )
        ranked = sorted(rows, key=rows.__getitem__)
        moving = [word for word in ranked if rows[word] in paired and word not in protected]
        if not moving:
            raise RobustembError("Every word that has a synonym is protected, so there is nothing to refine.")
        related = moving + [word for word in ranked if rows[word] in paired and word in protected]
        words = related + [word for word in ranked if rows[word] not in paired][: max(0, _FEWEST_WORDS - len(related))]

        frequency = zipf(source.ranks[rows[word]] for word in related) ** _STEEPNESS
        if (seen := counts.totals(related)).any():
            frequency = _PRIOR_SHARE * frequency / frequency.sum() + (1 - _PRIOR_SHARE) * seen / seen.sum()
        frequency = np.pad(frequency / frequency.mean(), (0, len(words) - len(related)))

        local, chosen = {word: n for n, word in enumerate(words)}, np.array([rows[word] for word in words])
        opposed = {word: tuple(set(others) - set(synonyms.get(word, ()))) for word, others in antonyms.items()}
        pairs = edges(synonyms, local), edges(opposed, local)
        mild = ~np.isin(pair_keys(pairs[0]), pair_keys(edges(firm, local)))
        return cls(
            words, chosen, source.ranks[chosen], embeddings.vectors[chosen], frequency, len(moving), *pairs, mild
        )
