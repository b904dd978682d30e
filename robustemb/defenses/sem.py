"""The synonym encoding method (Wang et al. 2021): synonyms are read as one word, and training is standard."""

from collections import Counter
from collections.abc import Iterable

from robustemb.defenses.base import Defense
from robustemb.models.neural.base import NeuralModel
from robustemb.models.word_level import PAD_ID
from robustemb.threats import Synonyms

SYNONYMS = 10  # A word shares its code with at most this many synonyms.


class Sem(Defense):
    """Standard training, with each word read as its code."""

    refines = True

    def prepare(self, model: NeuralModel, threat: Synonyms, counts: Counter[str]) -> None:
        vocabulary = model.vocabulary
        commonest_first = sorted(threat.table, key=lambda word: (-counts[word], word))
        vocabulary.recode(encode((word for word in commonest_first if vocabulary.row(word) != PAD_ID), threat))


def encode(words: Iterable[str], threat: Synonyms) -> dict[str, str]:
    """Return each word's code. In turn, a word takes a synonym's code or starts its own, and shares it."""
    codes: dict[str, str] = {}
    for word in words:
        if word not in codes:
            synonyms = threat.replacements(word)[:SYNONYMS]
            code = next((codes[synonym] for synonym in synonyms if synonym in codes), word)
            codes |= {member: code for member in (word, *synonyms) if member not in codes}
    return codes
