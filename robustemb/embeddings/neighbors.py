"""Nearest neighbours without a vocabulary-squared matrix. The only module that imports FAISS."""

import math

from robustemb.embeddings import Floats, Ints

_EXACT_UP_TO = 4000


def nearest(base: Floats, queries: Floats, k: int, *, probes: int | None = None) -> tuple[Floats, Ints]:
    """Return the squared distances and the rows of the `k` nearest in `base`. A row is -1 where there is none.

    With `probes`, a large base is searched through an inverted file, in that many of its cells.
    """
    import faiss

    index: faiss.Index
    index = flat = faiss.IndexFlatL2(base.shape[1])
    if probes is not None and len(base) > _EXACT_UP_TO:
        index = cells = faiss.IndexIVFFlat(flat, base.shape[1], math.isqrt(len(base)))
        cells.cp.niter, cells.cp.max_points_per_centroid, cells.cp.min_points_per_centroid = 4, 64, 1
        cells.nprobe = probes
        cells.train(base)
    index.add(base)
    return index.search(queries, k)
