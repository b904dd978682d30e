"""One layer from text to text, which undoes disguises and writes synonyms alike.

`robustemb.Normalizer` is in `estimator`, which is not imported here because scikit-learn takes a second to load.
"""

from robustemb.normalizer.core import TextNormalizer
from robustemb.normalizer.segments import Segment, Segmenter, Variant

__all__ = ["Segment", "Segmenter", "TextNormalizer", "Variant"]
