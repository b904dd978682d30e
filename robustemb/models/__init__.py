"""Word vectors to features and logits, and bounds on them. One model a file."""

from robustemb.models.registry import ADDITIVE_MODELS, MODELS

__all__ = ["ADDITIVE_MODELS", "MODELS"]
