"""Distances between words, and the groups that close pairs form."""

import numpy as np

from robustemb.embeddings import Floats, Ints

FUSED_WITHIN = 0.05  # of the typical distance
MEASURED_ROWS = 100_000

_CHUNK = 2048  # pairs whose differences fit in the processor's cache


def typical_distance(vectors: Floats, p: float = 2) -> float:
    """Return the mean distance between random common words, which is the unit of every other distance."""
    return float(distances(vectors, random_pairs(min(len(vectors), MEASURED_ROWS)), p).mean())


def random_pairs(size: int, count: int = 10_000) -> Ints:
    """Return `count` pairs of rows below `size`, different where they can be, and the same on every call."""
    random = np.random.default_rng(0)
    first = random.integers(size, size=count)
    return np.stack([first, (first + random.integers(1, max(size, 2), size=count)) % size], axis=1)


def distances(vectors: Floats, pairs: Ints, p: float = 2) -> Floats:
    """Return the p-norm distance within each pair of rows."""
    chunks = np.split(pairs, range(_CHUNK, len(pairs), _CHUNK))
    return np.concatenate([np.linalg.norm(vectors[each[:, 0]] - vectors[each[:, 1]], p, axis=1) for each in chunks])


def unit(vectors: Floats) -> Floats:
    """Return vectors of length 1, between which the nearest is the one of highest cosine. Zero stays zero."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-20)


def cosines(a: Floats, b: Floats) -> Floats:
    """Return the cosine between each row of `a` and the same row of `b`."""
    return np.einsum("ij,ij->i", unit(a), unit(b))


def groups_of(pairs: Ints, size: int) -> Ints:
    """Return the connected component of each of `size` rows, in the graph whose edges are `pairs`."""
    from scipy.sparse import coo_array, csgraph

    return csgraph.connected_components(coo_array((np.ones(len(pairs)), pairs.T), (size, size)), directed=False)[1]
