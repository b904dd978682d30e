"""Opening a model asks nothing of the Hub but its files, and fetches no code."""

import json
import os
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import transformers
from transformers import modeling_utils

from robustemb import RobustembError
from robustemb._utils import huggingface


def with_config(encoder, **changes):
    config = shutil.copytree(encoder, Path("changed")) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    return config.parent


def test_a_repository_without_safetensors_is_not_sent_for_conversion(encoder, monkeypatch):
    repository, commit, asked = Path("hub/models--owner--old"), "0" * 40, []
    shutil.copytree(encoder, repository / "snapshots" / commit, ignore=shutil.ignore_patterns("*.safetensors"))
    for folder in (repository / "refs", repository / ".no_exist" / commit):
        folder.mkdir(parents=True)
    (repository / "refs" / "main").write_text(commit)
    for name in ("model.safetensors", "model.safetensors.index.json"):
        (repository / ".no_exist" / commit / name).touch()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", "hub")
    # The files come from that cache, and only the code that decides on a conversion takes itself to be online.
    monkeypatch.setattr(modeling_utils, "is_offline_mode", lambda: False)
    monkeypatch.setattr(modeling_utils, "auto_conversion", lambda name, **_: asked.append(name) or (None, None, False))
    with pytest.raises(RobustembError, match="safetensors"):
        huggingface.load("owner/old")
    assert (asked, "DISABLE_SAFETENSORS_CONVERSION" in os.environ) == ([], False)
    with pytest.raises(OSError, match="safetensors"):
        transformers.AutoModel.from_pretrained("owner/old", use_safetensors=True)
    assert asked == ["owner/old"], "left to itself, transformers does ask"


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_no_kernel_is_fetched(encoder, key):
    folder = with_config(encoder, **{key: "someone/attention"})
    for model, *_ in (huggingface.load(folder), huggingface.load_untrained(folder)):
        assert (model.config._attn_implementation, model.use_kernels) == ("sdpa", False)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"transformers_weights": "adapter_model.bin"}, "pickle"),
        ({"quantization_config": {"quant_method": "mxfp4"}}, "quantised"),
    ],
)
def test_a_configuration_that_asks_for_a_pickle_or_kernels_is_refused(encoder, changes, cause):
    with pytest.raises(RobustembError, match=cause):
        huggingface.load(with_config(encoder, **changes))
