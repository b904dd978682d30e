"""Predicts, certifies and explains with a trained classifier, and stores and exports it."""

from robustemb.inference.classifier import Classifier

__all__ = ["Classifier"]
