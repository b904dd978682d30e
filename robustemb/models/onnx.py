"""The models in ONNX's text syntax. The additive one computes in float64, to stay exact on the longest text."""

import numpy as np

from robustemb.models.base import Weights
from robustemb.models.linear.model import AdditiveModel
from robustemb.models.linear.readouts import BestSpan, DistinctWords, Mean, Votes
from robustemb.models.linear.table import SHIFT
from robustemb.models.neural.numpy_model import WIDTHS, NumpyCnn, NumpyModel

_SUMS = """
    exact = Cast<to = 11>(vectors)
    sums = ReduceSum<keepdims = 0>(exact, axis_1)
"""
_OTHERS_AT_ZERO = """
    features = Where(target, evidence, sums)
    scaled = Mul(features, scale)
    scores = Add(scaled, offsets)
    others = Where(target, lowest, scores)
    best = ReduceMax<axes = [1]>(others)
    lowered = Sub(scores, best)
    rounded = Cast<to = 1>(lowered)
    unchanged = Cast<to = 1>(scores)
    logits = Where(target, unchanged, rounded)
"""
_LOGITS = """
    scaled = Mul(features, scale)
    scores = Add(scaled, offsets)
    logits = Cast<to = 1>(scores)
"""
_MEAN = """
    nearest = Gather(table, place)
    known = Equal(nearest, keys)
    places = Where(known, place, zero)
    pair_vectors = Gather(pair_matrix, places)
    exact_pairs = Cast<to = 11>(pair_vectors)
    pair_sums = ReduceSum<keepdims = 0>(exact_pairs, axis_1)
    both = Add(sums, pair_sums)
    ones = Cast<to = 11>(real)
    counts = ReduceSum(ones, axis_1)
    lengths = Max(counts, unit)
    roots = Sqrt(lengths)
    features = Div(both, roots)
"""
# ONNX has no running minimum, so a scan over the positions keeps the best span that ends at each.
_BEST_SPAN = """
    start = Sub(sums, sums)
    last, running = Scan<num_scan_inputs = 1, scan_input_axes = [1], body = step (before, word) => (after, noted) {
        extended = Add(before, word)
        floor = Sub(extended, extended)
        after = Max(extended, floor)
        noted = Identity(after)
    }>(start, exact)
    evidence = ReduceMax<axes = [0], keepdims = 0>(running)
"""
# Once the words are sorted, one that has come before stands beside its twin.
_DISTINCT_WORDS = """
    width = Shape<start = 1>(words)
    ordered, order = TopK(words, width)
    earlier = Pad(ordered, shift, zero)
    repeats = Equal(ordered, earlier)
    repeated = ScatterElements<axis = 1>(repeats, order, repeats)
    again = Unsqueeze(repeated, axis_2)
    counted = Where(again, nothing, exact)
    evidence = ReduceSum<keepdims = 0>(counted, axis_1)
"""

_CNN_START = """
    channels = Transpose<perm = [0, 2, 1]>(vectors)
    ones = Cast<to = 7>(real)
    counts = ReduceSum(ones, axis_1)
    lengths = Unsqueeze(counts, axis_2)
    positions = Shape<start = 1>(words)
    end = Squeeze(positions)
"""
_CNN_WIDTH = """
    windows{width} = Conv<pads = [{margin}, {margin}]>(channels, taps{width}, bias{width})
    first{width} = Constant<value_int = -{margin}>()
    starts{width} = Range(first{width}, end, one)
    inside{width} = Less(starts{width}, lengths)
    counted{width} = Where(inside{width}, windows{width}, never)
    tops{width} = ReduceMax<axes = [2], keepdims = 0>(counted{width})
"""
_CNN_END = """
    tops = Concat<axis = 1>(tops3, tops4, tops5)
    features = Relu(tops)
"""
_POOLED = """
    products = MatMul(vectors, word_weight)
    biased = Add(products, word_bias)
    rectified = Relu(biased)
    ones = Cast<to = 1>(real)
    counts = ReduceSum(ones, axis_1)
    shortest = Constant<value_float = 1.0>()
    lengths = Max(counts, shortest)
    roots = Sqrt(lengths)
    mask = Unsqueeze(ones, axis_2)
    units = Mul(rectified, mask)
    tops = ReduceMax<axes = [1], keepdims = 0>(units)
    sums = ReduceSum<keepdims = 0>(units, axis_1)
    scaled = Div(sums, roots)
    features = Concat<axis = 1>(tops, scaled)
"""
_OUTPUT = "logits = Gemm<transB = 1>(features, weight, bias)"


def additive_graph(model: AdditiveModel) -> tuple[str, Weights]:
    """Return the steps from `words`, `real` and `vectors` to `logits`, and the constants that they name."""
    readout, pairs = model.readout, model.table.pairs
    halvings = len(pairs).bit_length()
    numbers = {"scale": readout.scale, "offsets": readout.bias, "unit": 1, "nothing": 0, "lowest": -np.inf}
    whole_numbers = {"zero": 0, "axis_1": [1], "axis_2": [2], "shift": [0, 1, 0, -1], "key_base": 1 << SHIFT}
    whole_numbers |= {f"stride{step}": 2 ** (halvings - 1 - step) for step in range(halvings)}
    constants = {name: np.array(value, np.float64) for name, value in numbers.items()}
    constants |= {name: np.array(value, np.int64) for name, value in whole_numbers.items()}
    constants |= {
        "target": np.arange(len(readout.bias)) == readout.target,
        "table": np.pad(pairs, (1, 2**halvings - 1 - len(pairs)), constant_values=(0, np.iinfo(np.int64).max)),
        "pair_matrix": model.table.pair_weights,
    }
    steps = {
        Mean: _search(halvings) + _MEAN + _LOGITS,
        Votes: "features = Identity(sums)" + _LOGITS,
        BestSpan: _BEST_SPAN + _OTHERS_AT_ZERO,
        DistinctWords: _DISTINCT_WORDS + _OTHERS_AT_ZERO,
    }
    return _SUMS + steps[type(readout)], constants


def _search(halvings: int) -> str:
    """Return the steps that find the `place` of each pair. ONNX cannot search a table, so each halving is written."""
    text = """
        earlier = Pad(words, shift, zero)
        raised = Mul(earlier, key_base)
        keys = Add(raised, words)
        place0 = Mul(keys, zero)
    """
    for step in range(halvings):
        text += f"""
            further{step} = Add(place{step}, stride{step})
            there{step} = Gather(table, further{step})
            too_far{step} = Greater(there{step}, keys)
            place{step + 1} = Where(too_far{step}, place{step}, further{step})
        """
    return f"{text} place = Identity(place{halvings})"


def neural_graph(model: NumpyModel) -> tuple[str, Weights]:
    """Return the steps from `words`, `real` and `vectors` to `logits`, and the constants that they name."""
    weights = model.weights
    constants = {"weight": weights["output.weight"], "bias": weights["output.bias"], "never": np.array(-np.inf, "f4")}
    constants |= {"one": np.array(1), "axis_1": np.array([1]), "axis_2": np.array([2])}
    if not isinstance(model, NumpyCnn):
        constants |= {"word_weight": weights["word.weight"].T, "word_bias": weights["word.bias"]}
        return _POOLED + _OUTPUT, constants
    text = _CNN_START
    for width, taps, bias in zip(WIDTHS, np.split(weights["taps"], np.cumsum(WIDTHS)), weights["bias"], strict=False):
        constants |= {f"taps{width}": taps.transpose(1, 2, 0), f"bias{width}": bias}
        text += _CNN_WIDTH.format(width=width, margin=width - 1)
    return text + _CNN_END + _OUTPUT, constants
