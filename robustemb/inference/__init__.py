"""A trained classifier: what predicts, what stores and what exports."""

from robustemb.inference.classifier import Classifier

__all__ = ["Classifier"]
