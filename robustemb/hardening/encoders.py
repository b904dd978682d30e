"""The kinds of encoder, each opened and saved by its own library. No code of theirs is run, and no pickle is read."""

import json
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors import SafetensorError

from robustemb._utils import huggingface
from robustemb._utils.files import StrPath
from robustemb.embeddings import Floats
from robustemb.embeddings.geometry import cosines
from robustemb.errors import RobustembError, first_line, preview, require
from robustemb.hardening.tokenizing import Tokenizer

_HUB_FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.skops", "model_head.pkl", "README.md"]
_TOKENIZER_SETTINGS = ("model_max_length", "model_input_names", "padding_side", "truncation_side")
_LIBRARY_CONFIG = "config_sentence_transformers.json"
_CROSS_ENCODER_FILES = (_LIBRARY_CONFIG, "modules.json", "sentence_bert_config.json")
# Any file of weights holds a head, unless it is the encoder's own or the state of a trainer.
_HEAD_FILE = re.compile(
    r"config_setfit\.json|(?!(model(-.*)?|optimizer|scheduler|scaler)\.).*\.(safetensors|pkl|skops|joblib|pt)"
)
# These architectures have no head, or only that of a masked language model, which may be dropped.
_BARE_ARCHITECTURE = re.compile(r"(?!.*(For|LMHead)).*|.*For(MaskedLM|PreTraining)")


class Encoder(ABC):
    """A model that reads text through a tokenizer and a table of token vectors.

    Attributes:
        table: The embedding matrix, with one row for each token.
        static: Whether a text's vector is just the mean of its rows.
    """

    library: ClassVar[str]
    tokenizer: Tokenizer
    table: Floats
    static = False

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Return the model's output for each text."""

    @abstractmethod
    def save_with(self, tokenizer: Tokenizer, table: Floats, folder: Path) -> None:
        """Save the model with this tokenizer and table. After that, this object is of no more use."""

    def similarity(self, a: np.ndarray, b: np.ndarray) -> float:
        """Return how alike two results of `encode` are on average, where 1 means equal."""
        return float(cosines(a, b).mean())


class Model2Vec(Encoder):
    library = "model2vec"
    static = True

    def __init__(self, folder: Path) -> None:
        self.model = model = require("model2vec", "encoders").StaticModel.from_pretrained(folder)
        self.tokenizer = _plain_copy(model.tokenizer)
        rows = model.embedding if model.token_mapping is None else model.embedding[model.token_mapping]
        self.table = (rows if model.weights is None else rows * model.weights[:, None]).astype(np.float32)

    def encode(self, texts: Sequence[str]) -> Floats:
        # The library cuts a long text by its characters, which would give different vectors for the same rows.
        return self.model.encode(list(texts), max_length=None).astype(np.float32)

    def save_with(self, tokenizer: Tokenizer, table: Floats, folder: Path) -> None:
        old = self.model
        rows = table.astype(old.embedding.dtype if old.embedding.dtype.kind == "f" else np.float32)
        type(old)(rows, tokenizer, old.config, old.normalize, max_length=old.max_length).save_pretrained(folder)


class SentenceTransformer(Encoder):
    library = "sentence-transformers"

    def __init__(self, folder: Path) -> None:
        _refuse_code_and_pickles(folder)
        self.model = require("sentence_transformers", "encoders").SentenceTransformer(
            str(folder), device="cpu", trust_remote_code=False, model_kwargs={"use_safetensors": True}
        )
        first = self.model[0]
        self.static = type(first).__name__ == "StaticEmbedding"
        if self.static:
            self.tokenizer = _plain_copy(first.tokenizer)
            self.table = _weight_of(first.embedding)
        elif hasattr(first, "auto_model"):
            self.tokenizer = _backend_copy(first.tokenizer)
            self.table = _weight_of(first.auto_model.get_input_embeddings())
        else:
            raise ValueError(f"It starts with a {type(first).__name__}, not a Transformer or StaticEmbedding.")

    def encode(self, texts: Sequence[str]) -> Floats:
        return self.model.encode(list(texts), show_progress_bar=False).astype(np.float32)

    def save_with(self, tokenizer: Tokenizer, table: Floats, folder: Path) -> None:
        first = self.model[0]
        if self.static:
            if truncation := first.tokenizer.truncation:
                tokenizer.enable_truncation(**truncation)
            self.model[0] = type(first)(tokenizer, table)
        else:
            _set_embeddings(first.auto_model, table)
        self.model.save(str(folder), create_model_card=False)
        if not self.static:
            _save_tokenizer(tokenizer, first.tokenizer, folder)


class TextClassifier(Encoder):
    library = "transformers"

    def __init__(self, folder: Path) -> None:
        self.model, self.hf_tokenizer, untrained = huggingface.load(folder)
        if untrained:
            raise ValueError(f"It has no weights for {preview(sorted(untrained), 2)}. Fine-tune it first.")
        self.folder = folder
        self.tokenizer = _backend_copy(self.hf_tokenizer)
        self.table = _weight_of(self.model.get_input_embeddings())

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Return whether each text is in each class."""
        max_length = huggingface.max_sequence_length(self.model, self.hf_tokenizer)
        inputs = (
            self.hf_tokenizer(text, return_tensors="pt", truncation=True, max_length=max_length) for text in texts
        )
        logits = torch.cat([self.model(**encoded).logits for encoded in inputs])
        multi_label = logits.shape[1] == 1 or self.model.config.problem_type == "multi_label_classification"
        return (logits > 0 if multi_label else logits == logits.amax(dim=1, keepdim=True)).numpy()

    def similarity(self, a: np.ndarray, b: np.ndarray) -> float:
        return float((a == b).all(axis=1).mean())

    def save_with(self, tokenizer: Tokenizer, table: Floats, folder: Path) -> None:
        _set_embeddings(self.model, table)
        self.model.save_pretrained(folder)
        _save_tokenizer(tokenizer, self.hf_tokenizer, folder)
        for name in _CROSS_ENCODER_FILES:
            if (self.folder / name).is_file():
                shutil.copyfile(self.folder / name, folder / name)


def locate(source: StrPath) -> Path:
    """Return the folder itself, or the one in Hugging Face's cache for a name on its hub."""
    if (path := Path(source).expanduser()).is_dir():
        return path
    if path.exists():
        raise RobustembError(f"{source} is a file. Give the encoder's folder; word vectors go to `robustemb train`.")
    try:
        return Path(require("huggingface_hub", "encoders").snapshot_download(str(source), allow_patterns=_HUB_FILES))
    except (OSError, ValueError) as error:
        raise RobustembError(f"{source} is not a folder here, and as a name on the hub: {first_line(error)}") from error


def open_encoder(folder: Path) -> Encoder:
    """Open a folder with the library that it was made for."""
    try:
        return _encoder_class(folder)(folder)
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        raise RobustembError(f"Cannot open the encoder in {folder}. {first_line(error)}") from error


def _encoder_class(folder: Path) -> Callable[[Path], Encoder]:
    """Return the class that can save all that the folder holds, and refuse a folder for which there is none."""
    config = _read_json(folder / huggingface.CONFIG)
    modules = _read_json(folder / "modules.json")
    architectures = config.get("architectures") or []
    model_type = _read_json(folder / _LIBRARY_CONFIG).get("model_type", "SentenceTransformer")
    if heads := sorted(path.name for path in folder.iterdir() if _HEAD_FILE.fullmatch(path.name)):
        raise ValueError(
            f"It holds a head ({preview(heads)}) that was fitted to the old vectors. "
            "Harden a copy of the folder without it, and fit the head again on the result."
        )
    if any(name.endswith("ForSequenceClassification") for name in architectures) and len(modules) <= 1:
        return TextClassifier
    if model_type != "SentenceTransformer":
        raise ValueError(f"It is a {model_type}, which would lose its own output. Harden a dense encoder instead.")
    if config.get("model_type") == "model2vec" or "normalize" in config:
        return Model2Vec
    if not modules and not all(map(_BARE_ARCHITECTURE.fullmatch, architectures)):
        raise ValueError(f"It is a {architectures[0]}, which would lose its head. Save its base model, and use that.")
    if config or modules:
        return SentenceTransformer
    raise ValueError(f"It holds no {huggingface.CONFIG} or modules.json. Save the model there with save_pretrained.")


def _refuse_code_and_pickles(folder: Path) -> None:
    """Refuse a folder for which sentence-transformers would import its classes, fetch kernels, or read a pickle."""
    modules = _read_json(folder / "modules.json")
    if foreign := [module["type"] for module in modules if not module["type"].startswith("sentence_transformers.")]:
        raise ValueError(f"It needs code of its own, which is never run: {preview(foreign)}.")
    for path in {folder, *(folder / module["path"] for module in modules)}:
        config = _read_json(path / huggingface.CONFIG)
        on_hub = [value for key, value in config.items() if key.endswith("_implementation") and "/" in str(value)]
        if on_hub or config.get("quantization_config"):
            raise ValueError("It needs kernels from elsewhere, which are never run. Use the model that it came from.")
        only_pickled = (path / "pytorch_model.bin").exists() and not any(path.glob("*.safetensors"))
        if only_pickled or ".safetensors" not in config.get("transformers_weights", ".safetensors"):
            raise ValueError(f"The weights in {path} are a pickle, which is never read. Save them as safetensors.")


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _backend_copy(tokenizer: Any) -> Tokenizer:
    """Return a copy of the `tokenizers` object inside a tokenizer of transformers."""
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("It has no tokenizer.json. Save one beside it with tokenizer.save_pretrained.")
    return _plain_copy(tokenizer.backend_tokenizer)


def _plain_copy(tokenizer: Tokenizer) -> Tokenizer:
    """Return a copy that neither pads nor truncates."""
    copy = tokenizer.from_str(tokenizer.to_str())
    copy.no_padding()
    copy.no_truncation()
    return copy


def _weight_of(layer: torch.nn.Module) -> Floats:
    return layer.get_parameter("weight").detach().float().numpy()


@torch.no_grad()
def _set_embeddings(model: Any, table: Floats) -> None:
    model.resize_token_embeddings(len(table), mean_resizing=False).weight.copy_(torch.from_numpy(table))


def _save_tokenizer(tokenizer: Tokenizer, old: Any, folder: Path) -> None:
    """Save the tokenizer as the generic class. A model's own class builds its normalizer anew, and would drop ours."""
    settings = {name: getattr(old, name) for name in _TOKENIZER_SETTINGS}
    config = {"tokenizer_class": "PreTrainedTokenizerFast", **settings, **old.special_tokens_map}
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2))
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
