"""Each model's forward pass in ONNX's text syntax, with the constants that it names."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustemb.models.linear.word_pairs import PAIRS, SHIFT
from robustemb.models.neural.numpy_model import WIDTHS
from robustemb.models.quantization import EMBEDDING, PEAKS, STEPS, Weights, dequantize

PADDING = -1

_LOOKED_UP = {"matrix": EMBEDDING, "peaks": PEAKS}
_ROOTS = """
    ones = Cast<to = 1>(real)
    counts = ReduceSum(ones, axis_1)
    shortest = Constant<value_float = 1.0>()
    lengths = Max(counts, shortest)
    roots = Sqrt(lengths)
"""


class Steps(NamedTuple):
    """A model's own go from `vectors` [texts, positions, dim], `words` and `real` [texts, positions] to `logits`."""

    text: str
    constants: Weights


def whole(model: str, weights: Weights) -> Steps:
    """From `rows` to `probabilities` and `label`."""
    own = GRAPHS[model](weights)
    lookup = "vectors = Gather(matrix, words)"
    if PEAKS in weights:
        lookup = """
            bytes = Gather(matrix, words)
            steps = Cast<to = 1>(bytes)
            shares = Div(steps, most_steps)
            own_peaks = Gather(peaks, words)
            vectors = Mul(shares, own_peaks)
        """
    # A column of padding is added, so that no axis is empty. Padding reads as the blank, which is row 0.
    text = f"""
        padded = Pad(rows, one_more, padding)
        real = Greater(padded, padding)
        words = Max(padded, zero)
        {lookup}
        {own.text}
        probabilities = Softmax(logits)
        label = ArgMax<axis = 1, keepdims = 0>(logits)
    """
    numbers = {"zero": 0, "one": 1, "padding": PADDING, "one_more": [0, 0, 0, 1], "axis_1": [1], "axis_2": [2]}
    constants = {name: np.array(value, np.int64) for name, value in numbers.items()}
    constants |= {"never": np.array(-np.inf, np.float32), "most_steps": np.array(STEPS, np.float32)}
    names = _LOOKED_UP | {"weight": "output.weight", "bias": "output.bias"}
    return Steps(
        text, constants | {name: weights[key] for name, key in names.items() if key in weights} | own.constants
    )


def cnn(weights: Weights) -> Steps:
    widths, constants = WIDTHS, Weights()
    text = """
        channels = Transpose<perm = [0, 2, 1]>(vectors)
        ones = Cast<to = 7>(real)
        counts = ReduceSum(ones, axis_1)
        lengths = Unsqueeze(counts, axis_2)
        positions = Shape<start = 1>(words)
    """
    for width, taps, bias in zip(widths, np.split(weights["taps"], np.cumsum(widths)), weights["bias"], strict=False):
        constants |= {
            f"taps{width}": taps.transpose(1, 2, 0),
            f"bias{width}": bias,
            f"first{width}": np.array(1 - width),
        }
        text += """
            windows# = Conv<pads = [@, @]>(channels, taps#, bias#)
            end# = Squeeze(positions)
            starts# = Range(first#, end#, one)
            inside# = Less(starts#, lengths)
            counted# = Where(inside#, windows#, never)
            tops# = ReduceMax<axes = [2], keepdims = 0>(counted#)
        """.replace("#", str(width)).replace("@", str(width - 1))
    text += f"""
        tops = Concat<axis = 1>({", ".join(f"tops{width}" for width in widths)})
        features = Relu(tops)
        logits = Gemm<transB = 1>(features, weight, bias)
    """
    return Steps(text, constants)


def pooled(weights: Weights) -> Steps:
    text = f"""
        products = MatMul(vectors, word_weight)
        biased = Add(products, word_bias)
        rectified = Relu(biased)
        {_ROOTS}
        mask = Unsqueeze(ones, axis_2)
        units = Mul(rectified, mask)
        tops = ReduceMax<axes = [1], keepdims = 0>(units)
        sums = ReduceSum<keepdims = 0>(units, axis_1)
        scaled = Div(sums, roots)
        features = Concat<axis = 1>(tops, scaled)
        logits = Gemm<transB = 1>(features, weight, bias)
    """
    layer = {"word_weight": weights["word.weight"].T, "word_bias": weights["word.bias"]}
    return Steps(text, layer)


def bigrams(weights: Weights) -> Steps:
    """ONNX cannot search a sorted table, so each halving is spelled out. It has no key 0, which stands in front."""
    pairs = weights[PAIRS]
    words, halvings = len(weights[EMBEDDING]) - len(pairs), len(pairs).bit_length()
    constants = {name: weights[key][:words] for name, key in _LOOKED_UP.items() if key in weights} | {
        "table": np.pad(pairs, (1, 2**halvings - 1 - len(pairs)), constant_values=(0, np.iinfo(np.int64).max)),
        "pair_matrix": np.pad(dequantize(weights)[EMBEDDING][words:], [(1, 0), (0, 0)]),
        "key_base": np.array(1 << SHIFT),
        "shift": np.array([0, 1, 0, -1]),
    }
    text = """
        earlier = Pad(words, shift, zero)
        raised = Mul(earlier, key_base)
        keys = Add(raised, words)
        place0 = Mul(keys, zero)
    """
    for n in range(halvings):
        constants[f"stride{n}"] = np.array(2 ** (halvings - 1 - n))
        text += f"""
            further{n} = Add(place{n}, stride{n})
            there{n} = Gather(table, further{n})
            too_far{n} = Greater(there{n}, keys)
            place{n + 1} = Where(too_far{n}, place{n}, further{n})
        """
    text += f"""
        nearest = Gather(table, place{halvings})
        known = Equal(nearest, keys)
        places = Where(known, place{halvings}, zero)
        pair_vectors = Gather(pair_matrix, places)
        both = Add(vectors, pair_vectors)
        {_ROOTS}
        scaled_roots = Unsqueeze(roots, axis_2)
        scaled = Div(both, scaled_roots)
        {_add_up("scaled", into="logits")}
    """
    return Steps(text, constants)


def votes(weights: Weights) -> Steps:
    return Steps(_add_up("vectors", into="logits"), {})


def evidence(weights: Weights) -> Steps:
    """A word that has come before is found beside its twin, once the words are sorted."""
    text = f"""
        positions = Shape<start = 1>(words)
        ordered, order = TopK(words, positions)
        earlier = Pad(ordered, shift, padding)
        repeats = Equal(ordered, earlier)
        repeated = ScatterElements<axis = 1>(repeats, order, repeats)
        again = Unsqueeze(repeated, axis_2)
        silent = And(again, target)
        counted = Where(silent, nothing, vectors)
        {_add_up("counted", into="scores")}
        others = Where(target, never, scores)
        best = ReduceMax<axes = [1]>(others)
        lowered = Sub(scores, best)
        logits = Where(target, scores, lowered)
    """
    return Steps(text, {"target": weights["target"], "shift": np.array([0, 1, 0, -1]), "nothing": np.zeros((), "f4")})


def _add_up(cast: str, into: str) -> str:
    """In float64, which is exact enough for the longest text."""
    return f"""
        exact = Cast<to = 11>({cast})
        sums = ReduceSum<keepdims = 0>(exact, axis_1)
        features = Cast<to = 1>(sums)
        {into} = Gemm<transB = 1>(features, weight, bias)
    """


GRAPHS: dict[str, Callable[[Weights], Steps]] = {
    "cnn": cnn,
    "pooled": pooled,
    "bigrams": bigrams,
    "votes": votes,
    "evidence": evidence,
}
