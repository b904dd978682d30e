"""95% confidence intervals."""

import math
import statistics
from collections.abc import Sequence

_Z = statistics.NormalDist().inv_cdf(0.975)

Figure = dict[str, float | list[float] | None]


def share(name: str, hits: int, total: int) -> Figure:
    """A share with Wilson's interval, which holds near 0 and 1 as well."""
    if not total:
        return {name: None, f"{name}_interval": None}
    middle = (hits + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return {name: hits / total, f"{name}_interval": [max(0.0, middle - half), min(1.0, middle + half)]}


def mean(name: str, values: Sequence[float]) -> Figure:
    """A mean of values that are never negative, with the normal interval."""
    if len(values) < 2:
        return {name: values[0] if values else None, f"{name}_interval": None}
    middle, half = statistics.fmean(values), _Z * statistics.stdev(values) / math.sqrt(len(values))
    return {name: middle, f"{name}_interval": [max(0.0, middle - half), middle + half]}
