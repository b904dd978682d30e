"""CPU kernels for a CNN whose words are already projected.

`table[word, tap, filter]` is what a word adds to a filter when it stands at that tap of a window, so a window is a sum
of `width` rows. The taps of all widths lie side by side: widths 3, 4, 5 have taps 0-2, 3-6 and 7-11. Texts are padded
with `MARGIN` blanks on each side, and window `t` of a width starts at position `t`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit, prange

from robustemb._utils.kernels import kernel
from robustemb.embeddings import Floats, Ints
from robustemb.models.base import EMBEDDING, Logits, WordScorer
from robustemb.models.neural.layers import MARGIN, TAPS, WIDTHS
from robustemb.models.neural.numpy_model import NumpyCnn
from robustemb.models.word_level import PAD_ID

FIRST_TAPS = 0, 3, 7  # Each width's taps start here.

_LOWEST = np.float32(-3e38)
_NEGLIGIBLE = 1e-7  # A smaller weight is lost in the rounding of float32.
_START: Any = np.int64(0)  # For a plain 0, numba would compile `_scan` a second time.
_RECENT = 8  # The mixed projections of this many positions are kept in a ring buffer.


class CnnScorer(WordScorer):
    """Projects an attack's words once, and scores a swap without reading the text again."""

    def __init__(self, model: NumpyCnn, words: Sequence[str]) -> None:
        token_ids, rows = np.unique([PAD_ID, *map(model.word_key, words)], return_inverse=True)
        self.model = model
        self.rows = rows[1:]
        self.table = model.project(model.weights[EMBEDDING][token_ids]).reshape(len(token_ids), TAPS, -1)

    def texts(self, texts: Ints) -> Logits:
        tops, _ = winners(self.table, self._padded(texts), np.full(len(texts), texts.shape[1]))
        return self.model.logits(self.model.activate(tops))

    def swaps(self, texts: Ints, owners: Ints, positions: Ints, replacements: Ints) -> Logits:
        order = np.lexsort([positions, owners])
        firsts = owners[order].searchsorted(np.arange(len(texts) + 1))
        swaps = firsts, positions[order] + MARGIN, self.rows[replacements[order]]
        tops = _after_swaps(self.table, self._padded(texts), *swaps)
        return self.model.logits(self.model.activate(tops))[order.argsort()]

    def _padded(self, texts: Ints) -> Ints:
        padded = np.zeros((len(texts), texts.shape[1] + 2 * MARGIN), np.int64)
        padded[:, MARGIN:-MARGIN] = self.rows[texts]
        return padded


def winners(table: Floats, words: Ints, lengths: Ints, weights: Floats | None = None) -> tuple[Floats, Ints]:
    """Return each filter's highest window and its start, both shaped [texts, widths, filters].

    Without `weights`, a position is one of `words` [texts, positions]. With them, it is a weighted sum of k words.
    """
    shape = len(words), len(WIDTHS), table.shape[2]
    results = np.full(shape, _LOWEST), np.zeros(shape, np.int32)
    if weights is None or weights.shape[2] == 1:
        _winners(table, words.reshape(words.shape[:2]), lengths, *results)
    else:
        recent = np.empty((len(words), _RECENT, *table.shape[1:]), np.float32)
        ring = np.arange(words.shape[1]) % _RECENT
        _mixed_winners(_flat(table), words, weights, lengths, ring, recent, _flat(recent), *results)
    return results


@kernel(parallel=True, fastmath=True)
def _winners(table: Floats, words: Ints, lengths: Ints, tops: Floats, starts: Ints) -> None:
    for text in prange(len(words)):
        _scan(table, words[text], _START, MARGIN + lengths[text], tops[text], starts[text])


@kernel(parallel=True, fastmath=True)
def _mixed_winners(
    flat: Floats,
    words: Ints,
    weights: Floats,
    lengths: Ints,
    ring: Ints,
    recent: Floats,
    rows: Floats,
    tops: Floats,
    starts: Ints,
) -> None:
    """Mix each position into the ring buffer `recent`, of which `rows` is a flat view, and scan its window."""
    for text in prange(len(words)):
        for t in range(lengths[text] + 2 * MARGIN):
            _mix(rows[text, ring[t]], flat, words[text, t], weights[text, t])
            if t >= MARGIN:
                _scan(recent[text], ring, t - MARGIN, t - MARGIN + 1, tops[text], starts[text])


@njit(fastmath=True)
def _mix(mixed: Floats, flat: Floats, words: Ints, weights: Floats) -> None:
    for i in range(len(mixed)):
        mixed[i] = 0
    for k in range(len(words)):
        if weights[k] > _NEGLIGIBLE:
            _add(mixed, flat[words[k]], weights[k])


def _flat(table: np.ndarray) -> np.ndarray:
    """Return the table with taps and filters on one axis."""
    return table.reshape(*table.shape[:-2], TAPS * table.shape[-1])


@njit(fastmath=True)
def _scan(table: Floats, row: Ints, begin: int, end: int, tops: Floats, starts: Ints) -> None:
    """Update the maxima with the windows that start from `begin` to `end`. The hottest loop is unrolled by hand."""
    for t in range(begin, end):
        if t >= MARGIN - 2:
            a, b, c = table[row[t], 0], table[row[t + 1], 1], table[row[t + 2], 2]
            top, start = tops[0], starts[0]
            for f in range(len(top)):
                _keep_highest(top, start, f, t, a[f] + b[f] + c[f])
        if t >= MARGIN - 3:
            a, b, c, d = table[row[t], 3], table[row[t + 1], 4], table[row[t + 2], 5], table[row[t + 3], 6]
            top, start = tops[1], starts[1]
            for f in range(len(top)):
                _keep_highest(top, start, f, t, a[f] + b[f] + c[f] + d[f])
        a, b, c, d = table[row[t], 7], table[row[t + 1], 8], table[row[t + 2], 9], table[row[t + 3], 10]
        e, top, start = table[row[t + 4], 11], tops[2], starts[2]
        for f in range(len(top)):
            _keep_highest(top, start, f, t, a[f] + b[f] + c[f] + d[f] + e[f])


@kernel(fastmath=True)
def mixture_gradient(table: Floats, words: Ints, starts: Ints, upstream: Floats, gradient: Floats) -> None:
    """Add up the winners' `gradient` for the weights of k > 1 words. Filling and words with no others get none."""
    for text in range(len(words)):
        for w in range(len(WIDTHS)):
            for f in range(table.shape[2]):
                for j in range(WIDTHS[w] if upstream[text, w, f] != 0 else 0):
                    t, tap = starts[text, w, f] + j, FIRST_TAPS[w] + j
                    for k in range(words.shape[2]):
                        if words[text, t, max(k, 1)] != words[text, t, 0]:
                            gradient[text, t, k] += upstream[text, w, f] * table[words[text, t, k], tap, f]


@kernel(parallel=True, fastmath=True)
def model_gradients(
    vectors: Floats,
    taps: Floats,
    words: Ints,
    weights: Floats,
    sources: Ints,
    starts: Ints,
    upstream: Floats,
    vector_grad: Floats,
    tap_grad: Floats,
) -> None:
    """Add up the winners' gradients for the `vectors` [rows, dim] and `taps` [taps, filters, dim] of the table.

    The table has a row for each vector, and may go on with rows of `extremes`, for which `sources` [rows, taps,
    filters] names the vector behind each entry. `vector_grad` has a copy for each thread, with no rows if unwanted.
    """
    for thread in prange(len(vector_grad)):
        for f in range(thread, taps.shape[1], len(vector_grad)):
            for w in range(len(WIDTHS)):
                for text in range(len(words)):
                    for j in range(WIDTHS[w] if upstream[text, w, f] != 0 else 0):
                        t, tap = starts[text, w, f] + j, FIRST_TAPS[w] + j
                        for k in range(words.shape[2]):
                            if weights[text, t, k] > _NEGLIGIBLE:
                                word = words[text, t, k]
                                row = word if word < len(vectors) else sources[word - len(vectors), tap, f]
                                factor = upstream[text, w, f] * weights[text, t, k]
                                _add(tap_grad[tap, f], vectors[row], factor)
                                if vector_grad.shape[1]:
                                    _add(vector_grad[thread, row], taps[tap, f], factor)


def extremes(table: Floats, candidates: Ints) -> Ints:
    """Fill the table's last rows with the lowest, then the highest, entries among each word's `candidates` [words, k].

    Return the row that each of those entries came from.
    """
    sources = np.empty((2 * len(candidates), *table.shape[1:]), np.int32)
    if len(candidates):  # A training without bounds then never compiles the kernel.
        _extremes(_flat(table), candidates, _flat(sources))
    return sources


@kernel(parallel=True, fastmath=True)
def _extremes(flat: Floats, candidates: Ints, sources: Ints) -> None:
    count = len(candidates)
    for word in prange(count):
        low, high, own = flat[len(flat) - 2 * count + word], flat[len(flat) - count + word], candidates[word, 0]
        lowest, highest, row = sources[word], sources[count + word], flat[own]
        for i in range(len(row)):
            low[i], high[i], lowest[i], highest[i] = row[i], row[i], own, own
        for candidate in candidates[word]:
            if candidate != own:
                row = flat[candidate]
                for i in range(len(row)):
                    least, source = low[i], lowest[i]
                    low[i], lowest[i] = min(least, row[i]), np.int32(candidate) if row[i] < least else source
                for i in range(len(row)):
                    _keep_highest(high, highest, i, candidate, row[i])


@kernel(fastmath=True)
def _after_swaps(table: Floats, texts: Ints, firsts: Ints, positions: Ints, replacements: Ints) -> Floats:
    """Return each filter's highest window [swaps, widths, filters] after each single swap in a padded text.

    Text `n` has the swaps from `firsts[n]` to `firsts[n + 1]`, in order of position. Only the windows over a swap
    change; the highest before and after those come from one scan from each end.
    """
    tops = np.empty((len(positions), len(WIDTHS), table.shape[2]), np.float32)
    best = np.empty((len(WIDTHS), table.shape[2]), np.float32)
    unused = np.empty(best.shape, np.int32)
    for n in range(len(texts)):
        text, end = texts[n], texts.shape[1] - MARGIN
        best.fill(_LOWEST)
        scanned = _START
        for swap in range(firsts[n], firsts[n + 1]):
            _scan(table, text, scanned, positions[swap] - MARGIN, best, unused)
            scanned = positions[swap] - MARGIN
            for w in range(len(WIDTHS)):
                _maximum(tops[swap, w], best[w], best[w])
        best.fill(_LOWEST)
        for swap in range(firsts[n + 1] - 1, firsts[n] - 1, -1):
            t = positions[swap]
            _scan(table, text, t + 1, end, best, unused)
            end = t + 1
            word, text[t] = text[t], replacements[swap]
            for w in range(len(WIDTHS)):
                _maximum(tops[swap, w], tops[swap, w], best[w])
            _scan(table, text, t - MARGIN, t + 1, tops[swap], unused)
            text[t] = word
    return tops


@njit(fastmath=True)
def _add(total: Floats, row: Floats, weight: np.float32) -> None:
    for i in range(len(total)):
        total[i] += weight * row[i]


@njit(fastmath=True)
def _keep_highest(top: Floats, starts: Ints, f: int, start: int, window: np.float32) -> None:
    best, best_start = top[f], starts[f]
    top[f], starts[f] = max(best, window), np.int32(start) if window > best else best_start


@njit(fastmath=True)
def _maximum(out: Floats, a: Floats, b: Floats) -> None:
    for i in range(len(out)):
        out[i] = max(a[i], b[i])
