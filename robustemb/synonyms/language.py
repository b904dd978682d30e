"""Whether a synonym set is in the language of some vectors.

Shared words alone cannot tell, since a large vocabulary holds much of every other language. Spelling can: the
words of a foreign set have runs of letters that are rare among the vectors' common words.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress, islice
from statistics import fmean

import numpy as np

from robustemb.embeddings import Embeddings
from robustemb.errors import listing, warn
from robustemb.synonyms.table import SynonymSet

_COMMON = 20_000
_SAMPLED = 2000
_FEWEST_WORDS = 30
_ODD, _FOREIGN = 1.15, 1.38  # beside GloVe, English sets have 1.0, medical terms and Italian 1.2, and Swedish 1.4


def warn_of_foreign(sets: Iterable[SynonymSet], embeddings: Embeddings) -> None:
    for each in sets:
        if is_foreign(each, embeddings):
            warn(
                f"The synonym set {each.name} seems to be in another language than the vectors, and would then protect "
                f"little. It has {listing(_spread(list(each.table), 4))}; they have "
                f"{listing(_common_words(embeddings), 4)}. Pass `synonyms=` in the vectors' language."
            )


def is_foreign(synonyms: SynonymSet, embeddings: Embeddings) -> bool:
    """False where either has too few words to tell."""
    common = _common_words(embeddings)
    listed = _spread(list(filter(str.isalpha, synonyms.table)), _SAMPLED)
    if min(len(common) // 2, len(listed)) < _FEWEST_WORDS:
        return False
    # Jargon and inflected forms are spelled oddly too. But the first has vectors, and the second has common words.
    has_vectors = fmean(word in embeddings or word.title() in embeddings for word in listed) > 0.5
    has_common_words = fmean(word in synonyms.table for word in common) > 0.2
    return _strangeness(listed, common) > (_FOREIGN if has_vectors or has_common_words else _ODD)


def _common_words(embeddings: Embeddings) -> list[str]:
    # A pruned spaCy table lists, after each common word, the rare ones that borrow its row.
    leading = compress(embeddings.words, np.diff(embeddings.vectors[:, 0], prepend=np.inf))
    return list(dict.fromkeys(word.lower() for word in islice(filter(str.isalpha, leading), _COMMON)))


def _strangeness(listed: list[str], native: list[str]) -> float:
    """The surprise at each letter of the listed words, as a multiple of that at native ones."""
    known, held_out = native[::2], _spread(native[1::2], _SAMPLED)
    triples, starts = Counter(_triples(known)), Counter(triple[:2] for triple in _triples(known))

    def surprise(words: Sequence[str]) -> float:
        return fmean(math.log((starts[triple[:2]] + 3) / (triples[triple] + 0.1)) for triple in _triples(words))

    return surprise(listed) / surprise(held_out)


def _triples(words: Sequence[str]) -> list[str]:
    return [f"  {word} "[n : n + 3] for word in words for n in range(len(word) + 1)]


def _spread(words: list[str], count: int) -> list[str]:
    return words[:: max(1, len(words) // count)][:count]
