"""`export`: a classifier for any ONNX runtime. docs/formats.md describes the two files."""

import hashlib
import json
from pathlib import Path

from robustemb._utils.files import StrPath, check_output, replacing
from robustemb._utils.stored import Json, StoredFormat
from robustemb._utils.version import __version__
from robustemb.errors import RobustembError, require
from robustemb.inference import onnx_graphs
from robustemb.inference.classifier import Classifier, as_classifier
from robustemb.text.tokenizer import TOKEN

FORMAT = StoredFormat("robustemb-onnx", version=1)

_IR_VERSION, _OPSET = 8, 17  # onnxruntime has run these since 1.13
_MOST_BYTES = 2_000_000_000  # in one protobuf message
# One for each rule, so that a reader in another language can be checked.
_EXAMPLES = [
    "",
    "It’s NOT Bob's film-noir,<br />so don't go! Zzqx mayn't.",
    "Call 08712300220 for £1000, or text WIN2day to 80086",
    "pleaes recieve teh mesage tomorow",
    "fr\u0435\u0435 m0ney, \uff43\uff41\uff53\uff48 and pri\u200bze at the cafe\u0301 in \u0130zmir \u2764\ufe0f",
    "f r e e c a s h and p.r.i.z.e",
]


def export(model: StrPath | Classifier, output: StrPath) -> Path:
    """Write `NAME.onnx`, and `NAME.onnx.json` with the rules that turn a text into its input. Gives the second."""
    graph_file, rules_file = Path(output), Path(f"{output}.json")
    if graph_file.suffix.lower() != ".onnx":
        raise RobustembError(f"{graph_file} does not end in .onnx, which is the format that `export` writes.")
    for file in graph_file, rules_file:
        check_output(file)
    classifier = as_classifier(model)
    graph = _graph(classifier)
    with replacing(graph_file) as new_graph, replacing(rules_file) as new_rules:
        new_graph.write_bytes(graph)
        new_rules.write_text(json.dumps(_rules(classifier, graph), separators=(",", ":")))
    return rules_file


def _graph(classifier: Classifier) -> bytes:
    name, weights = classifier.network.architecture.model, classifier.network.stored_weights
    if name not in onnx_graphs.GRAPHS:
        raise RobustembError(
            f"This model is a {name}, and only {', '.join(onnx_graphs.GRAPHS)} can be exported to ONNX. "
            "An encoder can be saved for transformers."
        )
    if sum(each.nbytes for each in weights.values()) > _MOST_BYTES:
        raise RobustembError("This model is over the 2 GB that an ONNX file can hold. Prune it first.")
    onnx, steps = require("onnx", "onnx"), onnx_graphs.whole(name, weights)
    found = onnx.parser.parse_model(f"""
        <ir_version: {_IR_VERSION}, opset_import: ["" : {_OPSET}], producer_name: "robustemb">
        {name} (int64[texts, positions] rows)
            => (float[texts, {len(classifier.labels)}] probabilities, int64[texts] label) {{ {steps.text} }}
    """)
    found.producer_version = __version__
    used = sorted({each for node in found.graph.node for each in node.input} & steps.constants.keys())
    found.graph.initializer.extend(onnx.numpy_helper.from_array(steps.constants[each], each) for each in used)
    return found.SerializeToString()


def _rules(classifier: Classifier, graph: bytes) -> Json:
    network = classifier.network
    return {
        **FORMAT.header,
        "sha256": hashlib.sha256(graph).hexdigest(),
        "labels": classifier.labels,
        "pattern": TOKEN.pattern,
        "max_tokens": classifier.max_tokens,
        "examples": [{"text": text, "rows": network.reader.read(text).rows} for text in _EXAMPLES],
        **network.preprocessor.stored(),
        "vocabulary": network.vocabulary,
    }
