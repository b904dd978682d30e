"""The models, by name. Listing them imports none."""

from typing import TYPE_CHECKING

from robustemb._utils.registry import Registry

if TYPE_CHECKING:
    from robustemb.models.neural.base import NeuralModel

ADDITIVE_MODELS = "linear", "bigrams", "votes", "evidence"  # They need no torch, and have their own trainer.

MODELS: "Registry[type[NeuralModel]]" = Registry(
    "robustemb.models",
    {
        "cnn": "neural.cnn:Cnn",
        "bilstm": "neural.bilstm:BiLstm",
        "bow": "neural.pairs:Bow",
        "decomatt": "neural.pairs:DecomAtt",
        "bert": "transformer.bert:Bert",
        "pooled": "neural.pooled:Pooled",
    },
)
