"""How a string becomes the words that a model reads."""

from robustemb.text.preprocessor import NO_TRUNCATION, Preprocessor
from robustemb.text.shapes import SHAPES, learnable_tokens, learnable_words, shape_of
from robustemb.text.strings import Edit, differences, lower_case, match_case, splice
from robustemb.text.tokenizer import Text, body_of, full_text, is_word, spans, tokenize, with_body

__all__ = [
    "NO_TRUNCATION",
    "SHAPES",
    "Edit",
    "Preprocessor",
    "Text",
    "body_of",
    "differences",
    "full_text",
    "is_word",
    "learnable_tokens",
    "learnable_words",
    "lower_case",
    "match_case",
    "shape_of",
    "spans",
    "splice",
    "tokenize",
    "with_body",
]
