"""Opens Hugging Face models. No code of theirs is run, and no pickle is read."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from robustemb._utils.files import StrPath
from robustemb.errors import RobustembError, require

CONFIG = "config.json"

_SAFE = {"trust_remote_code": False}
# Without these, transformers fetches compiled kernels, and asks the Hub to convert a repository that has no
# safetensors, which opens a pull request there. Only the environment can forbid both.
_SAFE_ENVIRONMENT = {"DISABLE_SAFETENSORS_CONVERSION": "1", "USE_HUB_KERNELS": "NO"}
_OPENING = threading.RLock()
_DEFAULT_POSITIONS = 514  # For a model without a limit, such as XLNet, whose configuration says -1.


def load(source: StrPath) -> tuple[Any, Any, set[str]]:
    """Return a model for sequence classification, its tokenizer, and the names of the weights that it lacked."""
    with _opening(source) as transformers:
        model, missing = _pretrained(transformers, transformers.AutoModelForSequenceClassification, source)
        return model, _tokenizer(transformers, source), missing


def load_masked(source: StrPath) -> tuple[Any, Any]:
    """Return a masked language model and its tokenizer."""
    with _opening(source) as transformers:
        model, missing = _pretrained(transformers, transformers.AutoModelForMaskedLM, source)
        if missing:
            raise ValueError("It has no weights for predicting words.")
        return model, _tokenizer(transformers, source)


def load_untrained(folder: Path) -> tuple[Any, Any]:
    """Return a model for sequence classification and its tokenizer, from a folder without weights."""
    with _opening(folder) as transformers:
        model = transformers.AutoModelForSequenceClassification.from_config(_config(transformers, folder), **_SAFE)
        return model, _tokenizer(transformers, folder)


def load_tokenizer(source: StrPath) -> Any:
    """Return a model's tokenizer alone."""
    with _opening(source) as transformers:
        return _tokenizer(transformers, source)


def load_config(source: StrPath) -> Any:
    """Return a model's configuration alone."""
    with _opening(source) as transformers:
        return _config(transformers, source)


def most_pieces(model: Any, tokenizer: Any) -> int:
    """Return the longest input. Where the tokenizer does not say, allow for two positions that RoBERTa reserves."""
    positions = max(getattr(model.config, "max_position_embeddings", None) or 0, 0) or _DEFAULT_POSITIONS
    return tokenizer.model_max_length if tokenizer.model_max_length <= positions else positions - 2


@contextmanager
def quiet() -> Iterator[Any]:
    """Yield the transformers module, without its progress bars and its notes on heads that are new."""
    transformers = require("transformers", "bert")
    logging = transformers.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _pretrained(transformers: Any, kind: Any, source: StrPath) -> tuple[Any, set[str]]:
    model, found = kind.from_pretrained(
        os.fspath(source),
        config=_config(transformers, source),
        use_safetensors=True,
        use_kernels=False,
        dtype="float32",
        output_loading_info=True,
        **_SAFE,
    )
    return model, set(found["missing_keys"])


def _config(transformers: Any, source: StrPath) -> Any:
    """Return the configuration, without the ways in which it can ask for code or a pickle."""
    config = transformers.AutoConfig.from_pretrained(os.fspath(source), **_SAFE)
    if getattr(config, "quantization_config", None):
        raise ValueError("It is quantised, which needs kernels from elsewhere. Use the model that it was made from.")
    if ".safetensors" not in getattr(config, "transformers_weights", ".safetensors"):
        raise ValueError("Its weights are a pickle. Save them as safetensors.")
    config._attn_implementation = config._experts_implementation = None  # Either may name a kernel on the Hub.
    return config


def _tokenizer(transformers: Any, source: StrPath) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(os.fspath(source), **_SAFE)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # That is what transformers makes of a folder without one.
        raise ValueError("It has no tokenizer. Save one beside it with tokenizer.save_pretrained.")
    return tokenizer


@contextmanager
def _opening(source: StrPath) -> Iterator[Any]:
    from safetensors import SafetensorError

    with _OPENING, quiet() as transformers, _environment(_SAFE_ENVIRONMENT):
        try:
            yield transformers
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            what = "" if Path(source).is_dir() else "It is not a folder here, and as a name on the hub: "
            cause = str(error).strip().partition("\n")[0]
            raise RobustembError(f"Cannot open the Hugging Face model {source}. {what}{cause}") from error


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
