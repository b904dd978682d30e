"""Laying new vectors over some words of a vocabulary, capitals included."""

from collections.abc import Mapping

import numpy as np

from robustemb.embeddings import Embeddings, Floats
from robustemb.geometry import cosines

# The least cosine between a word and its case variant, before any change, at which the variant follows the word.
CASE_RULES = {"close": 0.5, "all": -np.inf, "none": np.inf}


def overlay(embeddings: Embeddings, rows: Mapping[str, int], new: Floats, rule: str) -> int:
    """Give the lower-case words at `rows` the vectors `new`, in place. Returns how many case variants followed them."""
    position, targets = {word: n for n, word in enumerate(rows)}, np.fromiter(rows.values(), np.int64)
    found = [
        (row, position[lower])
        for row, word in enumerate(embeddings.words)
        if (lower := word.lower()) in position and row != rows[lower]
    ]
    variants, leaders = np.array(found, np.int64).reshape(-1, 2).T
    vectors = embeddings.vectors
    follows = cosines(vectors[variants], vectors[targets[leaders]]) >= CASE_RULES[rule]
    vectors[targets] = new
    vectors[variants[follows]] = new[leaders[follows]]
    return int(follows.sum())
