"""Opens Hugging Face models. No code of theirs is run, and no pickle is read."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from robustemb._utils.files import StrPath
from robustemb.errors import RobustembError, first_line, require

CONFIG = "config.json"

_SAFE = {"trust_remote_code": False}
# Without these, transformers fetches compiled kernels, and asks the Hub to convert a repository that has no
# safetensors, which opens a pull request there. Only the environment can forbid both.
_SAFE_ENVIRONMENT = {"DISABLE_SAFETENSORS_CONVERSION": "1", "USE_HUB_KERNELS": "NO"}
_ENVIRONMENT_LOCK = threading.RLock()
_DEFAULT_POSITIONS = 514  # This is assumed of a model without a limit, such as XLNet, whose configuration says -1.


def load(source: StrPath, auto_class: str = "AutoModelForSequenceClassification") -> tuple[Any, Any, set[str]]:
    """Return a model, by default for classification, its tokenizer, and the names of the weights that it lacked."""
    with _safe_transformers(source) as transformers:
        model, loading_info = getattr(transformers, auto_class).from_pretrained(
            os.fspath(source),
            config=load_config(source),
            use_safetensors=True,
            use_kernels=False,
            dtype="float32",
            output_loading_info=True,
            **_SAFE,
        )
    return model, load_tokenizer(source), set(loading_info["missing_keys"])


def load_masked(source: StrPath) -> tuple[Any, Any]:
    """Return a masked language model and its tokenizer."""
    model, tokenizer, missing = load(source, "AutoModelForMaskedLM")
    if missing:
        raise RobustembError(f"Cannot open the Hugging Face model {source}. It has no weights for predicting words.")
    return model, tokenizer


def load_untrained(folder: Path) -> tuple[Any, Any]:
    """Return a model for sequence classification and its tokenizer, from a folder without weights."""
    with _safe_transformers(folder) as transformers:
        model = transformers.AutoModelForSequenceClassification.from_config(load_config(folder), **_SAFE)
    return model, load_tokenizer(folder)


def load_tokenizer(source: StrPath) -> Any:
    """Return a model's tokenizer."""
    with _safe_transformers(source) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(os.fspath(source), **_SAFE)
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers makes up an empty one if there is none.
            raise ValueError("It has no tokenizer. Save one beside it with tokenizer.save_pretrained.")
    return tokenizer


def load_config(source: StrPath) -> Any:
    """Return a model's configuration, without the ways in which it can ask for code or a pickle."""
    with _safe_transformers(source) as transformers:
        config = transformers.AutoConfig.from_pretrained(os.fspath(source), **_SAFE)
        if getattr(config, "quantization_config", None):
            raise ValueError("It is quantised, which needs kernels from elsewhere. Use the model that it came from.")
        if ".safetensors" not in getattr(config, "transformers_weights", ".safetensors"):
            raise ValueError("Its weights are a pickle. Save them as safetensors.")
    config._attn_implementation = config._experts_implementation = None  # Either may name a kernel on the Hub.
    return config


def max_sequence_length(model: Any, tokenizer: Any) -> int:
    """Return the longest input. Where the tokenizer does not say, allow for two positions that RoBERTa reserves."""
    positions = getattr(model.config, "max_position_embeddings", None) or 0
    if positions <= 0:
        positions = _DEFAULT_POSITIONS
    return tokenizer.model_max_length if tokenizer.model_max_length <= positions else positions - 2


@contextmanager
def quiet_transformers() -> Iterator[Any]:
    """Yield the transformers module, without its progress bars and its warnings about untrained heads."""
    transformers = require("transformers", "bert")
    logging = transformers.logging
    level = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


@contextmanager
def _safe_transformers(source: StrPath) -> Iterator[Any]:
    """Yield the transformers module in the safe environment. A failure becomes an error that names `source`."""
    from safetensors import SafetensorError

    with _ENVIRONMENT_LOCK, quiet_transformers() as transformers:
        before = {name: os.environ[name] for name in _SAFE_ENVIRONMENT if name in os.environ}
        os.environ.update(_SAFE_ENVIRONMENT)
        try:
            yield transformers
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            hint = "" if Path(source).is_dir() else "It is not a folder here, and as a name on the hub: "
            raise RobustembError(f"Cannot open the Hugging Face model {source}. {hint}{first_line(error)}") from error
        finally:
            for name in _SAFE_ENVIRONMENT:
                del os.environ[name]
            os.environ.update(before)
