"""Trading the target class's recall for its precision."""

import numpy as np

from robustemb.embeddings import Ints
from robustemb.errors import warn
from robustemb.inference.certificates import margins

_PAST_THE_LAST = 1.0
_LEAST_GAP = 0.01  # a cut between closer texts would be at the mercy of rounding


def threshold_for(precision: float, logits: np.ndarray, targets: Ints, target: int) -> float:
    """The lead that the target class must have, for the most recall at this precision; halfway between two texts."""
    leads = margins(logits, target)
    order = np.argsort(-leads, kind="stable")
    leads, hits = leads[order], (targets[order] == target).cumsum()
    following = np.append(leads[1:], leads[-1] - _PAST_THE_LAST)
    reached = np.where(leads > following + _LEAST_GAP, hits / np.arange(1, len(leads) + 1), -1)
    if reached.max() < precision:
        warn(f"No threshold has a precision of {precision:.1%} in validation. The best has {reached.max():.1%}.")
    if hits[-1] * (1 - precision) < 1:
        warn(
            f"{hits[-1]:,} validation texts of the target class are too few to measure a precision of {precision:.1%}."
        )
    cut = np.where(reached >= min(precision, reached.max()), hits, -1).argmax()
    return float(leads[cut] + following[cut]) / 2
