"""Distances between words, nearest neighbours, and the groups that close pairs form."""

import math
from typing import Any

import numpy as np

from robustemb.embeddings import Floats, Ints

FUSED_WITHIN = 0.05  # Two words count as fused when they are closer than this share of the typical distance.
MEASURED_ROWS = 100_000  # The typical distance is measured among this many of the commonest words.

_MAX_EXACT_ROWS = 4000  # Up to this size, a search for neighbours is always exact.
_CHUNK_PAIRS = 2048  # The differences of this many pairs fit in the processor's cache.


def typical_distance(vectors: Floats, p: float = 2) -> float:
    """Return the mean distance between random common words, which is the unit of every other distance."""
    return float(distances(vectors, random_pairs(min(len(vectors), MEASURED_ROWS)), p).mean())


def random_pairs(size: int, count: int = 10_000) -> Ints:
    """Return `count` pairs of rows below `size`, different where they can be, and the same on every call."""
    rng = np.random.default_rng(0)
    first = rng.integers(size, size=count)
    return np.stack([first, (first + rng.integers(1, max(size, 2), size=count)) % size], axis=1)


def distances(vectors: Floats, pairs: Ints, p: float = 2) -> Floats:
    """Return the p-norm distance within each pair of rows."""
    chunks = np.split(pairs, range(_CHUNK_PAIRS, len(pairs), _CHUNK_PAIRS))
    return np.concatenate([np.linalg.norm(vectors[chunk[:, 0]] - vectors[chunk[:, 1]], p, axis=1) for chunk in chunks])


def unit(vectors: Floats) -> Floats:
    """Return vectors of length 1, between which the nearest is the one of highest cosine. Zero stays zero."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-20)


def cosines(a: Floats, b: Floats) -> Floats:
    """Return the cosine between each row of `a` and the same row of `b`, or between two single vectors."""
    return np.einsum("...j,...j", unit(a), unit(b))


def groups_of(pairs: Ints, size: int) -> Ints:
    """Return the connected component of each of `size` rows, in the graph whose edges are `pairs`."""
    from scipy.sparse import coo_array, csgraph

    return csgraph.connected_components(coo_array((np.ones(len(pairs)), pairs.T), (size, size)), directed=False)[1]


def nearest(base: Floats, queries: Floats, k: int, *, probes: int | None = None) -> tuple[Floats, Ints]:
    """Return the squared distances and the rows of the `k` nearest in `base`. A row is -1 where there is none.

    With `probes`, a large base is searched through an inverted file, in that many of its cells.
    """
    import faiss

    index: Any = faiss.IndexFlatL2(base.shape[1])
    if probes is not None and len(base) > _MAX_EXACT_ROWS:
        index = faiss.IndexIVFFlat(index, base.shape[1], math.isqrt(len(base)))
        index.cp.niter = 4
        index.cp.max_points_per_centroid = 64
        index.cp.min_points_per_centroid = 1
        index.nprobe = probes
        index.train(base)
    index.add(base)
    return index.search(queries, k)
