"""Operations on runs of different lengths that lie end to end in one array, such as the words of several texts."""

from collections.abc import Callable

import numpy as np

from robustemb.embeddings import Ints

Array = np.ndarray

_GRID = np.float32(2**24)


def on_grid(weights: Array) -> Array:
    """Round to multiples of 2**-24. Sums of these are exact in float64, so they do not depend on the batch."""
    return np.rint(weights.astype(np.float32) * _GRID) / _GRID


def starts_of(lengths: Ints) -> Ints:
    """Return the index at which each run begins."""
    return lengths.cumsum() - lengths


def owners_of(lengths: Ints) -> Ints:
    """Return the run that each item belongs to."""
    return np.repeat(np.arange(len(lengths)), lengths)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Return `range(start, start + length)` for each run, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - starts_of(lengths), lengths)


def reduce(function: np.ufunc, values: Array, lengths: Ints) -> Array:
    """Reduce each run along the first axis, in float64. An empty run gives 0."""
    results = np.zeros((len(lengths), *values.shape[1:]))
    filled = lengths > 0
    results[filled] = function.reduceat(values, starts_of(lengths)[filled], dtype=np.float64)
    return results


def running_best(values: Array, lengths: Ints) -> Array:
    """Return for each item the highest sum of a span that ends there, within its run. The span may be empty."""
    # The cumulative sum drops by a run's total gain before the next run, so that no span gains by crossing into it.
    drops = np.repeat(starts_of(reduce(np.add, np.maximum(values, 0), lengths)), lengths)
    sums = values.cumsum(dtype=np.float64) - drops
    return np.maximum(sums - np.minimum.accumulate(sums - values), 0)


def best_spans(values: Array, lengths: Ints) -> Array:
    """Return a mask of the first span with the highest sum in each run."""
    running = running_best(values, lengths)
    indices = np.arange(len(values))
    is_peak = running == np.repeat(reduce(np.maximum, running, lengths), lengths)
    ends = np.repeat(reduce(np.minimum, np.where(is_peak, indices, len(values)), lengths), lengths)
    starts = np.repeat(reduce(np.maximum, (1 + indices) * ((running == 0) & (indices <= ends)), lengths), lengths)
    return (starts <= indices) & (indices <= ends)


def top_sums(values: Array, lengths: Ints) -> Callable[[Ints], Array]:
    """Return a function that adds up the `counts[run]` highest positive values of each run and column."""
    gains = np.maximum(values, 0)
    starts = starts_of(lengths)
    # Each run gets a larger offset than the last, so that one sort orders the gains within every run.
    offsets = owners_of(lengths)[:, None] * (1.0 + np.ceil(gains.max(initial=0), dtype=np.float64))
    sums = np.pad((offsets - np.sort(offsets - gains, axis=0)).cumsum(axis=0), [(1, 0), (0, 0)])
    return lambda counts: sums[starts + np.minimum(counts, lengths)] - sums[starts]
