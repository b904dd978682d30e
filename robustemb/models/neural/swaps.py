"""A perturbation set as a neural model sees it: what may stand at each position, and which swaps do most harm."""

from collections.abc import Callable, Sequence
from itertools import chain, combinations

import numpy as np

from robustemb.embeddings import Ints
from robustemb.models.base import Logits, Model, WordScorer, margins
from robustemb.models.word_level import Vocabulary
from robustemb.threats.perturbations import PerturbationSet

Choices = list[tuple[int, ...]]  # They are the token ids that can stand at each position, the written one first.

_MAX_RESCORED = 1 << 22  # The search for a text's weak spots reads at most this many positions.
_MIN_HARM = 1e-4  # A swap that lowers the margin by less than this many logits is only rounding.
_MAX_OPTIONAL = 6  # Each position that can be empty doubles a text's alignments, so only this many are allowed.


class TokenIdScorer(WordScorer):
    """Scores versions of a text by `forward`, which maps token ids [texts, positions] to logits."""

    def __init__(self, words: Sequence[str], vocabulary: Vocabulary, forward: Callable[[Ints], Logits]) -> None:
        self.token_ids = np.array(list(map(vocabulary.row, words)), np.int64)
        self.forward = forward

    def texts(self, texts: Ints) -> Logits:
        # Where synonyms share a token id, most versions are the same to the model.
        distinct, inverse = np.unique(self.token_ids[texts], axis=0, return_inverse=True)
        return np.concatenate([self.forward(distinct[part]) for part in self.parts(*distinct.shape)])[inverse.ravel()]


def alignments(text: PerturbationSet, vocabulary: Vocabulary) -> list[Choices]:
    """Return each position's distinct token ids, once for each way to leave out the positions that can be empty.

    A text is proved if all of its alignments are. The list is empty if there would be too many.
    """
    positions = *zip(text.premise), *text.positions
    optional = [place for place, words in enumerate(positions) if None in words]
    if len(optional) > _MAX_OPTIONAL:
        return []
    ids = [tuple(dict.fromkeys(vocabulary.row(word) for word in words if word is not None)) for words in positions]
    left_out = chain.from_iterable(combinations(optional, count) for count in range(len(optional) + 1))
    return [[choice for place, choice in enumerate(ids) if choice and place not in empty] for empty in left_out]


def weak_spots(model: Model, text: PerturbationSet, label: int) -> list[int]:
    """Return the positions where a single swap lowers the label's margin, the most harmful first."""
    written = text.premise + [words[0] or "" for words in text.positions]
    swaps = [(place, word or "") for place, words in enumerate(text.positions) for word in words[1:]]
    del swaps[_MAX_RESCORED // (1 + len(written)) :]
    if not swaps:
        return []
    scorer = model.scorer(written + [word for _, word in swaps], len(text.premise))
    original = np.arange(len(written))[None]
    places = np.array([place for place, _ in swaps])
    replacements = len(written) + np.arange(len(swaps))
    after = scorer.swaps(original, np.zeros_like(places), len(text.premise) + places, replacements)
    harms = margins(scorer.texts(original), label) - margins(after, label)
    order = np.argsort(-harms, kind="stable")[: np.sum(harms > _MIN_HARM)]
    return list(dict.fromkeys(places[order].tolist()))
