"""How a string becomes the words that a model reads."""

from robustemb.text.editing import Edit, differences, match_case, splice
from robustemb.text.preprocessor import Care, Preprocessor
from robustemb.text.tokenizer import Text, body_of, is_word, spans, tokenize, with_body

__all__ = [
    "Care",
    "Edit",
    "Preprocessor",
    "Text",
    "body_of",
    "differences",
    "is_word",
    "match_case",
    "spans",
    "splice",
    "tokenize",
    "with_body",
]
