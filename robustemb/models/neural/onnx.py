"""The cnn and the pooled model in ONNX's text syntax."""

import numpy as np

from robustemb.models.neural.numpy_model import WIDTHS, NumpyCnn, NumpyModel
from robustemb.models.quantization import Weights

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


def graph(model: NumpyModel) -> tuple[str, Weights]:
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
