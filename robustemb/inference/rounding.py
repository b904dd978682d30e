"""A pruned model's word vectors take one byte a number."""

import numpy as np

VECTORS, PEAKS = "embedding.weight", "embedding.peaks"
STEPS = 127  # from 0 to a row's peak

Weights = dict[str, np.ndarray]


def rounded(weights: Weights) -> Weights:
    """No number changes its sign or passes its row's peak, so the limits that a proof rests on still hold."""
    peaks = np.abs(weights[VECTORS]).max(axis=1, keepdims=True)
    steps = np.rint(STEPS * (weights[VECTORS] / np.where(peaks > 0, peaks, 1)))
    return weights | {VECTORS: steps.astype(np.int8), PEAKS: peaks}


def as_floats(weights: Weights) -> Weights:
    if PEAKS not in weights:
        return weights
    others = {name: each for name, each in weights.items() if name != PEAKS}
    return others | {VECTORS: weights[VECTORS] / np.float32(STEPS) * weights[PEAKS]}
