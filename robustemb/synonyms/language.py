"""What depends on the language: English words that must stay apart, and whether a set suits some vectors."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress, islice
from statistics import fmean

import numpy as np

from robustemb.embeddings import Embeddings
from robustemb.errors import preview, warn
from robustemb.synonyms.table import SynonymSet

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve"
_TEENS = "thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_LARGE = "twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion"
_MONTHS = "january february march april may june july august september october november december"

# These words change what a text says when one stands for another of its kind, whatever a synonym set claims.
KINDS = {
    "numbers": f"{_UNITS} {_TEENS} {_LARGE}".split(),
    "days": "monday tuesday wednesday thursday friday saturday sunday today tonight tomorrow yesterday".split(),
    "months": _MONTHS.split(),
}
NEGATIONS = "not no never n't nor neither none nothing nobody nowhere without cannot".split()

_COMMON_WORDS = 20_000  # This many of the vectors' first words stand for their language.
_SAMPLE_SIZE = 2000
_MIN_WORDS = 30
# These are limits for `_relative_entropy`. Beside GloVe, English has 1.0, medical terms and Italian 1.2, Swedish 1.4.
_STRICT_LIMIT = 1.15
_LENIENT_LIMIT = 1.38


def warn_if_foreign(sets: Iterable[SynonymSet], embeddings: Embeddings) -> None:
    """Warn of each set that seems to be in another language than the vectors."""
    for synonyms in sets:
        if is_foreign(synonyms, embeddings):
            warn(
                f"The synonym set {synonyms.name} seems to be in another language than the vectors, and would then "
                f"protect little. It has {preview(_sample(list(synonyms.table), 4))}; they have "
                f"{preview(_common_words(embeddings), 4)}. Pass `synonyms=` in the vectors' language."
            )


def is_foreign(synonyms: SynonymSet, embeddings: Embeddings) -> bool:
    """Return whether a set is in another language than the vectors. With too few words to tell, it is not.

    Shared words alone cannot tell, since a large vocabulary holds much of every other language. Spelling can: the
    words of a foreign set have runs of letters that are rare among the vectors' common words.
    """
    common = _common_words(embeddings)
    listed = _sample(list(filter(str.isalpha, synonyms.table)), _SAMPLE_SIZE)
    if min(len(common) // 2, len(listed)) < _MIN_WORDS:
        return False
    # Jargon and inflected forms are spelled oddly too, but jargon has vectors, and inflected sets have common words.
    has_vectors = fmean(word in embeddings or word.title() in embeddings for word in listed) > 0.5
    has_common_words = fmean(word in synonyms.table for word in common) > 0.2
    return _relative_entropy(listed, common) > (_LENIENT_LIMIT if has_vectors or has_common_words else _STRICT_LIMIT)


def _common_words(embeddings: Embeddings) -> list[str]:
    # A pruned spaCy table lists, after each common word, the rare ones that borrow its row.
    row_owners = compress(embeddings.words, np.diff(embeddings.vectors[:, 0], prepend=np.inf))
    return list(dict.fromkeys(word.lower() for word in islice(filter(str.isalpha, row_owners), _COMMON_WORDS)))


def _relative_entropy(listed: list[str], native: list[str]) -> float:
    """Return the cross-entropy of the listed words under letter trigrams, as a multiple of that of native words."""
    known = native[::2]
    held_out = _sample(native[1::2], _SAMPLE_SIZE)
    trigrams = Counter(_trigrams(known))
    starts = Counter(trigram[:2] for trigram in _trigrams(known))

    def entropy(words: Sequence[str]) -> float:
        return fmean(math.log((starts[trigram[:2]] + 3) / (trigrams[trigram] + 0.1)) for trigram in _trigrams(words))

    return entropy(listed) / entropy(held_out)


def _trigrams(words: Sequence[str]) -> list[str]:
    return [f"  {word} "[start : start + 3] for word in words for start in range(len(word) + 1)]


def _sample(words: list[str], count: int) -> list[str]:
    """Return up to `count` evenly spaced words."""
    return words[:: max(1, len(words) // count)][:count]
