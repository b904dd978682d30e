"""The models that predict with numpy alone. Each repeats its torch model's forward pass.

No sum here depends on another text, so an answer is the same to the last bit in any batch, thread or worker.
"""

from collections.abc import Callable
from itertools import accumulate, chain, filterfalse
from typing import NamedTuple

import numpy as np

from robustemb.embeddings import Floats
from robustemb.inference.rounding import VECTORS, Weights
from robustemb.models.linear.word_pairs import PAIRS, pair_keys, places_of

Forward = Callable[[list[list[int]]], Floats]  # from the rows of a few texts to their logits [texts, classes]

_POSITIONS = 256  # that are held at once, however long the text
_PROJECTED_BYTES = 64 << 20  # of the words that a cnn has met lately


def cnn(weights: Weights) -> Forward:
    bias, projections = weights["bias"].ravel(), _Projections(weights)
    spare = len(projections.opening)

    def forward(texts: list[list[int]]) -> Floats:
        if new := list(filterfalse(projections.__contains__, set(chain(*texts)))):
            projections.add(new[: 4 * _POSITIONS])
        tops = np.full((len(texts), len(bias)), -np.inf, np.float32)
        sums = np.empty((min(max(map(len, texts)), _POSITIONS) + spare, len(bias)), np.float32)
        around = [sums[n : n + spare + 1].ravel()[projections.skipped :] for n in range(len(sums) - spare)]
        for rows, top in zip(texts, tops, strict=True):
            sums[:spare] = projections.opening
            for start in range(0, len(rows) or 1, _POSITIONS):
                part = rows[start : start + _POSITIONS]
                sums[spare : spare + len(part)] = 0
                for windows, row in zip(around, part, strict=False):
                    windows += projections[row]
                if start + _POSITIONS < len(rows):
                    np.maximum(top, sums[:-spare].max(axis=0), out=top)
                    sums[:spare] = sums[-spare:]
            np.maximum(top, sums[: spare + len(part)].max(axis=0), out=top)
        return _output(weights, np.maximum(tops + bias, 0))

    return forward


class _Projections(dict[int, Floats]):
    """What a word adds to each window that it stands in [windows * widths * filters], the earliest window first."""

    def __init__(self, weights: Weights) -> None:
        self.vectors, self.taps, widths = weights[VECTORS], weights["taps"], widths_of(weights)
        reach, filters = max(widths), self.taps.shape[1]
        places = np.array(
            [(reach - 1 - tap) * len(widths) + n for n, width in enumerate(widths) for tap in range(width)]
        )
        self.places, self.skipped = places - places.min(), places.min() * filters  # narrow filters reach less far back
        only_padding = np.arange(reach - 1)[:, None] < reach - np.repeat(widths, filters)
        self.opening = np.where(only_padding, np.float32(-np.inf), np.float32(0))  # the windows before the first word

    def add(self, rows: list[int]) -> Floats:
        found = np.zeros((len(rows), self.places.max() + 1, self.taps.shape[1]), np.float32)
        vectors = self.vectors[rows]
        for place, tap in zip(self.places, self.taps, strict=True):
            found[:, place] = _times(tap, vectors)  # a tap at a time, which stays in the processor's cache
        found = found.reshape(len(rows), -1)
        if (len(self) + len(rows)) * found[0].nbytes > _PROJECTED_BYTES:
            self.clear()
        self.update(zip(rows, found, strict=True))
        return found

    def __missing__(self, row: int) -> Floats:
        return self.add([row])[0]


def pooled(weights: Weights) -> Forward:
    def forward(texts: list[list[int]]) -> Floats:
        place = {row: n for n, row in enumerate(set(chain(*texts)))}
        units = np.maximum(_times(weights["word.weight"], weights[VECTORS][list(place)]) + weights["word.bias"], 0)
        places = [[place[row] for row in rows] for rows in texts]
        tops = [units.take(list(set(own)), axis=0).max(axis=0, initial=0) for own in places]
        return _output(weights, np.hstack([tops, _add_up(units, places) / _roots(texts)]))

    return forward


def votes(weights: Weights) -> Forward:
    return lambda texts: _output(weights, _add_up(weights[VECTORS], texts))


def bigrams(weights: Weights) -> Forward:
    vectors, pairs = weights[VECTORS], weights[PAIRS]

    def with_pairs(rows: list[int]) -> list[int]:
        return rows + (len(vectors) - len(pairs) + places_of(pair_keys(np.array(rows, np.int64)), pairs)).tolist()

    return lambda texts: _output(weights, _add_up(vectors, list(map(with_pairs, texts))) / _roots(texts))


def evidence(weights: Weights) -> Forward:
    vectors, target = weights[VECTORS], weights["target"]

    def forward(texts: list[list[int]]) -> Floats:
        once = _add_up(vectors, [list(dict.fromkeys(rows)) for rows in texts])  # as evidence, a word counts once
        logits = _output(weights, np.where(target, once, _add_up(vectors, texts)))
        return logits - ~target * logits[:, ~target].max(axis=1, keepdims=True)

    return forward


class Pass(NamedTuple):
    build: Callable[[Weights], Forward]
    own_weights: tuple[str, ...] = ()
    sized: str | None = None  # a weight whose last axis is as long as the model's `size`


DEFAULT_WEIGHTS = VECTORS, "output.weight", "output.bias"
FORWARDS = {
    "cnn": Pass(cnn, ("taps", "bias"), sized="bias"),
    "pooled": Pass(pooled, ("word.weight", "word.bias"), sized="word.bias"),
    "bigrams": Pass(bigrams, (PAIRS,)),
    "votes": Pass(votes),
    "evidence": Pass(evidence, ("target",)),
}


def widths_of(weights: Weights) -> list[int]:
    """Of a cnn's filters. They follow each other, as 3, 4 and 5 do, so its shapes tell them."""
    count = len(weights["bias"])
    first = (len(weights["taps"]) - sum(range(count))) // count
    return list(range(first, first + count))


def _times(matrix: Floats, vectors: Floats) -> Floats:
    """One product for each vector. In one product of matrices, the rounding would depend on how many there are."""
    return np.matmul(matrix, vectors[:, :, None])[:, :, 0]


def _output(weights: Weights, features: Floats) -> Floats:
    return _times(weights["output.weight"], features) + weights["output.bias"]


def _roots(texts: list[list[int]]) -> Floats:
    return np.sqrt([[len(rows) or 1] for rows in texts], dtype=np.float32)


def _add_up(vectors: Floats, texts: list[list[int]]) -> Floats:
    """Each text's vectors [texts, dim], in float64, which is exact enough for the longest."""
    sums = np.zeros((len(texts), vectors.shape[1]))
    for start in range(0, max(map(len, texts)), _POSITIONS):
        parts = {n: rows[start : start + _POSITIONS] for n, rows in enumerate(texts) if len(rows) > start}
        cast = vectors.take(list(chain(*parts.values())), axis=0).astype(np.float64)
        sums[list(parts)] += np.add.reduceat(cast, [0, *accumulate(map(len, parts.values()))][:-1])
    return sums.astype(np.float32)
