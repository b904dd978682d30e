"""Word vectors and text classifiers that resist synonym-swap attacks.

The names here are the whole public interface; docs/python.md describes them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robustemb._utils.version import __version__
from robustemb.data import Dataset, read_dataset
from robustemb.embeddings import Embeddings
from robustemb.embeddings.formats import save
from robustemb.embeddings.sources import convert, load
from robustemb.errors import RequirementError, RobustembError, RobustembWarning
from robustemb.hub import available, download, publish
from robustemb.synonyms import load_synonyms

if TYPE_CHECKING:
    from robustemb.defenses.ascl import ascl_loss
    from robustemb.diagnostics.diagnosing import diagnose
    from robustemb.evaluation.evaluating import evaluate
    from robustemb.experiments.reproducing import reproduce
    from robustemb.hardening.hardening import harden
    from robustemb.inference import Classifier
    from robustemb.inference.onnx_export import export
    from robustemb.inference.pruning import prune
    from robustemb.refinement.refining import train
    from robustemb.training.fitting import fit

# Imported on first use, since using vectors must not need torch.
_LAZY = {
    "Classifier": "inference",
    "ascl_loss": "defenses.ascl",
    "diagnose": "diagnostics.diagnosing",
    "evaluate": "evaluation.evaluating",
    "export": "inference.onnx_export",
    "fit": "training.fitting",
    "harden": "hardening.hardening",
    "prune": "inference.pruning",
    "reproduce": "experiments.reproducing",
    "train": "refinement.refining",
}

__all__ = [
    "Classifier",
    "Dataset",
    "Embeddings",
    "RequirementError",
    "RobustembError",
    "RobustembWarning",
    "__version__",
    "ascl_loss",
    "available",
    "convert",
    "diagnose",
    "download",
    "evaluate",
    "export",
    "fit",
    "harden",
    "load",
    "load_synonyms",
    "prune",
    "publish",
    "read_dataset",
    "reproduce",
    "save",
    "train",
]


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return import_module("robustemb.sklearn")
    if name not in _LAZY:
        raise AttributeError(f"module 'robustemb' has no attribute {name!r}")
    return getattr(import_module(f"robustemb.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
