"""Which words may replace each word."""

from robustemb.synonyms.sources import (
    DEFAULT,
    MIN_COSINE,
    NAMED,
    NEIGHBORS,
    SHIPPED,
    WIDEST_FIRST,
    SynonymSource,
    SynonymSources,
    antonyms,
    as_list,
    default_sets,
    load_all,
    load_antonyms,
    load_recorded,
    load_synonyms,
)
from robustemb.synonyms.table import SynonymSet

__all__ = [
    "DEFAULT",
    "MIN_COSINE",
    "NAMED",
    "NEIGHBORS",
    "SHIPPED",
    "WIDEST_FIRST",
    "SynonymSet",
    "SynonymSource",
    "SynonymSources",
    "antonyms",
    "as_list",
    "default_sets",
    "load_all",
    "load_antonyms",
    "load_recorded",
    "load_synonyms",
]
