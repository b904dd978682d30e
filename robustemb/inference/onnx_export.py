"""`export`: a classifier for any ONNX runtime. docs/serving.md describes the two files.

The graphs are written in ONNX's text syntax, since an exporter that traces them would need torch and onnxscript. The
additive model computes in float64, to stay exact on the longest text.
"""

import hashlib
import json
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from filelock import FileLock

from robustemb._utils.files import StrPath, check_output, digest, temporary_sibling
from robustemb._utils.versions import Json, StoredFormat, __version__
from robustemb.errors import RobustembError, require
from robustemb.inference.classifier import Classifier, as_classifier
from robustemb.models.base import EMBEDDING, PEAKS, STEPS, Weights
from robustemb.models.linear import AdditiveModel
from robustemb.models.linear.readouts import BestSpan, DistinctWords, Mean, Votes
from robustemb.models.linear.table import SHIFT
from robustemb.models.neural.layers import WIDTHS
from robustemb.models.neural.numpy_model import NumpyCnn, NumpyModel
from robustemb.models.word_level import Vocabulary
from robustemb.text.tokenizer import TOKEN

FORMAT = StoredFormat("robustemb-onnx", version=2)
_MAX_BYTES = 2_000_000_000  # One protobuf message holds no more.

# onnxruntime has run this version of the format since 1.13. It crashes on an empty axis in some releases, so one text
# and one position of padding are added. Padding reads as row 0.
_MODEL = """
    <ir_version: 8, opset_import: ["" : 17], producer_name: "robustemb">
    classifier (int64[texts, positions] rows {inputs}) => (float[texts, {classes}] probabilities, int64[texts] label) {{
        padded = Pad(rows, one_more, padding)
        real = Greater(padded, padding)
        words = Max(padded, zero)
        {lookup}
        {spelling}
        {model}
        all_probabilities = Softmax(logits)
        all_labels = ArgMax<axis = 1, keepdims = 0>(logits)
        probabilities = Slice(all_probabilities, first_text, last_text)
        label = Slice(all_labels, first_text, last_text)
    }}
"""
_LOOKUP = "listed = Gather(matrix, words)"
_QUANTIZED_LOOKUP = """
    bytes = Gather(matrix, words)
    steps = Cast<to = 1>(bytes)
    shares = Div(steps, most_steps)
    own_peaks = Gather(peaks, words)
    listed = Mul(shares, own_peaks)
"""
_NO_SPELLING = "vectors = Identity(listed)"
_SPELLING = """
    is_given = OptionalHasElement(spelled)
    vectors = If<
        then_branch = given () => (float[?, ?, ?] with_letters) {
            letters = OptionalGetElement(spelled)
            padded_letters = Pad(letters, one_more_of_three)
            with_letters = Add(listed, padded_letters)
        },
        else_branch = absent () => (float[?, ?, ?] without_letters) { without_letters = Identity(listed) }
    >(is_given)
"""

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
# Once the words are sorted, one that has come before stands beside its first occurrence.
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

_NUMBERS = {"zero": 0, "padding": -1, "first_text": [0], "last_text": [-1]}
_NUMBERS |= {"one_more": [0, 0, 1, 1], "one_more_of_three": [0, 0, 0, 1, 1, 0]}

# Each rule has an example, so that a reader in another language can be checked.
_EXAMPLES = [
    "",
    "It’s NOT Bob's film-noir,<br />so don't go! Zzqx mayn't.",
    "Call 08712300220 for £1000, or text WIN2day to 80086 with key a1b2c3d4e5f6a7b8",
    "pleaes recieve teh mesage tomorow",
    "fr\u0435\u0435 m0ney, \uff43\uff41\uff53\uff48 and pri\u200bze at the cafe\u0301 in \u0130zmir \u2764\ufe0f",
    "f r e e c a s h and p.r.i.z.e",
]


def export(model: StrPath | Classifier, output: StrPath) -> Path:
    """Write a classifier for any ONNX runtime, with the rules that turn a text into its input.

    Args:
        model: A classifier that predicts in numpy, or its folder.
        output: The file to write, `NAME.onnx`. The rules go beside it, in `NAME.onnx.json`.

    Returns:
        The path of the rules.

    Example:
        >>> robustemb.export("model", "model.onnx")
        PosixPath('model.onnx.json')
    """
    graph_file, rules_file = Path(output), Path(f"{output}.json")
    if graph_file.suffix.lower() != ".onnx":
        raise RobustembError(f"{graph_file} does not end in .onnx, which is the format that `export` writes.")
    check_output(graph_file, signature=rb"\A..\x12\x09robustemb")
    check_output(rules_file, signature=FORMAT.name.encode())
    classifier = as_classifier(model)
    graph = _graph(classifier)
    rules = json.dumps(_rules(classifier, graph), separators=(",", ":"))
    _replace_both(graph_file, graph, rules_file, rules.encode())
    return rules_file


def _graph(classifier: Classifier) -> bytes:
    model, classes = classifier.model, len(classifier.labels)
    parts = {"inputs": "", "classes": classes, "lookup": _LOOKUP, "spelling": _NO_SPELLING}
    if isinstance(model, AdditiveModel):
        text, constants = _additive_graph(model)
        if model.table.ngrams:
            parts |= {"inputs": f", optional(float[texts, positions, {classes}]) spelled", "spelling": _SPELLING}
    elif isinstance(model, NumpyModel):
        text, constants = _neural_graph(model)
    else:
        raise RobustembError(
            f"This model is a {classifier.record['settings']['model']}, and only cnn, pooled and the additive models "
            "can be exported to ONNX. An encoder can be saved for transformers."
        )
    weights, vocabulary, _ = model.state()
    if sum(array.nbytes for array in weights.values()) > _MAX_BYTES:
        raise RobustembError("This model is over the 2 GB that an ONNX file can hold. Prune it first.")
    words = 1 + max(vocabulary.values(), default=0)
    constants |= {name: np.array(value, np.int64) for name, value in _NUMBERS.items()}
    constants["matrix"] = weights[EMBEDDING][:words]
    if PEAKS in weights:
        constants |= {"peaks": weights[PEAKS][:words], "most_steps": np.array(STEPS, np.float32)}
        parts["lookup"] = _QUANTIZED_LOOKUP

    onnx, source = require("onnx", "onnx"), _MODEL.format(model=text, **parts)
    proto = onnx.parser.parse_model(source)
    proto.producer_version = __version__
    used = sorted(constants.keys() & set(re.findall(r"\w+(?=[,)])", source)))
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(constants[name], name) for name in used)
    return proto.SerializeToString()


def _additive_graph(model: AdditiveModel) -> tuple[str, Weights]:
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
        Mean: _binary_search(halvings) + _MEAN + _LOGITS,
        Votes: "features = Identity(sums)" + _LOGITS,
        BestSpan: _BEST_SPAN + _OTHERS_AT_ZERO,
        DistinctWords: _DISTINCT_WORDS + _OTHERS_AT_ZERO,
    }
    return _SUMS + steps[type(readout)], constants


def _binary_search(halvings: int) -> str:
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


def _neural_graph(model: NumpyModel) -> tuple[str, Weights]:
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


def _rules(classifier: Classifier, graph: bytes) -> Json:
    model, preprocessor = classifier.model, classifier.model.preprocessor
    vocabulary = Vocabulary(dict(model.state().vocabulary))
    ngrams = {}
    if isinstance(model, AdditiveModel):
        ngrams = {ngram: model.table.ngram_weights[row].tolist() for ngram, row in model.table.ngrams.items()}
    return {
        **FORMAT.header,
        "sha256": hashlib.sha256(graph).hexdigest(),
        "labels": classifier.labels,
        "pattern": TOKEN.pattern,
        "max_tokens": classifier.max_tokens,
        "examples": [{"text": text, "rows": list(map(vocabulary.row, model.words(text)[0]))} for text in _EXAMPLES],
        **preprocessor.stored(),
        "vocabulary": vocabulary.rows,
        "ngrams": ngrams,
        "normalizer": classifier.normalizer and classifier.normalizer.to_dict(),
    }


def _replace_both(graph_file: Path, graph: bytes, rules_file: Path, rules: bytes) -> None:
    """Replace the two files so that they are never from different models, even after a kill or beside another export.

    The old rules go first and the new ones come last. A failure undoes the renames.
    """
    lock = Path(tempfile.gettempdir(), f"robustemb-{digest(str(graph_file.resolve()))[:16]}.lock")
    with temporary_sibling(graph_file) as scratch, FileLock(lock), ExitStack() as undo:
        (scratch / "graph").write_bytes(graph)
        (scratch / "rules").write_bytes(rules)
        renames = [(rules_file, scratch / "old"), (graph_file, scratch / "old graph")]
        for source, target in [*renames, (scratch / "graph", graph_file), (scratch / "rules", rules_file)]:
            if source.exists():
                source.replace(target)
                undo.callback(target.replace, source)
        undo.pop_all()
