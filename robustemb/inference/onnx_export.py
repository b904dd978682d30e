"""`export`: a classifier for any ONNX runtime. docs/serving.md describes the two files."""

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
from robustemb.models.base import EMBEDDING, PEAKS, STEPS
from robustemb.models.linear import AdditiveModel
from robustemb.models.neural.numpy_model import NumpyModel
from robustemb.models.onnx import additive_graph, neural_graph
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
_NUMBERS = {"zero": 0, "padding": -1, "first_text": [0], "last_text": [-1]}
_NUMBERS |= {"one_more": [0, 0, 1, 1], "one_more_of_three": [0, 0, 0, 1, 1, 0]}

# There is one for each rule, so that a reader in another language can be checked.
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
        text, constants = additive_graph(model)
        if model.table.ngrams:
            parts |= {"inputs": f", optional(float[texts, positions, {classes}]) spelled", "spelling": _SPELLING}
    elif isinstance(model, NumpyModel):
        text, constants = neural_graph(model)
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


def _rules(classifier: Classifier, graph: bytes) -> Json:
    model, preprocessor = classifier.model, classifier.model.preprocessor
    vocabulary, ngrams = Vocabulary(dict(model.state().vocabulary)), {}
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
