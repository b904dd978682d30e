"""A pruned model stores its embedding matrix with one byte for each number."""

import numpy as np

EMBEDDING, PEAKS = "embedding.weight", "embedding.peaks"
STEPS = 127  # The number of steps from 0 to a row's peak.

Weights = dict[str, np.ndarray]


def quantize(weights: Weights) -> Weights:
    """Round the matrix to int8. No number changes its sign or passes its row's peak, so bounds on them still hold."""
    peaks = np.abs(weights[EMBEDDING]).max(axis=1, keepdims=True)
    steps = np.rint(STEPS * (weights[EMBEDDING] / np.where(peaks > 0, peaks, 1)))
    return weights | {EMBEDDING: steps.astype(np.int8), PEAKS: peaks}


def dequantize(weights: Weights) -> Weights:
    """Return the weights with the matrix in float32, whether it was quantized or not."""
    if PEAKS not in weights:
        return weights
    others = {name: array for name, array in weights.items() if name != PEAKS}
    return others | {EMBEDDING: weights[EMBEDDING] / np.float32(STEPS) * weights[PEAKS]}
