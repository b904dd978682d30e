"""A perturbation set as a neural model sees it: what may stand at each position, and which swaps do most harm."""

import numpy as np

from robustemb.models.base import Model, margins
from robustemb.models.vocabulary import Vocabulary
from robustemb.threats.perturbations import PerturbationSet

Choices = list[tuple[int, ...]]  # The token ids that can stand at each position of a text, its own first.

_MOST_RESCORED = 1 << 22  # The search for a text's weak spots reads at most this many positions.
_LEAST_HARM = 1e-4


def token_id_choices(text: PerturbationSet, vocabulary: Vocabulary) -> Choices | None:
    """Return each position's distinct token ids, or None if an edit can change the text's length."""
    if any(None in words for words in text.positions):
        return None
    positions = *zip(text.premise), *text.positions
    return [tuple(dict.fromkeys(map(vocabulary.row, words))) for words in positions]  # type: ignore[arg-type]


def weak_spots(model: Model, text: PerturbationSet, label: int) -> list[int]:
    """Return the positions where a single swap lowers the label's margin, the most harmful first."""
    written = text.premise + [words[0] or "" for words in text.positions]
    swaps = [(place, word or "") for place, words in enumerate(text.positions) for word in words[1:]]
    if not (swaps := swaps[: _MOST_RESCORED // (1 + len(written))]):
        return []
    scorer = model.scorer(written + [word for _, word in swaps], len(text.premise))
    original, places = np.arange(len(written))[None], np.array([place for place, _ in swaps])
    after = scorer.swaps(original, 0 * places, len(text.premise) + places, len(written) + np.arange(len(swaps)))
    harms = margins(scorer.texts(original), label) - margins(after, label)
    order = np.argsort(-harms, kind="stable")[: np.sum(harms > _LEAST_HARM)]
    return list(dict.fromkeys(places[order].tolist()))
