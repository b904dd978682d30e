"""The additive model, which gives each word a weight for each class."""

from robustemb.models.linear.model import AdditiveModel

__all__ = ["AdditiveModel"]
