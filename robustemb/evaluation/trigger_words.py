"""Finds what an attacker with no list puts in: the data's own words and texts that sway the model most."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from robustemb.embeddings import Ints
from robustemb.inference.wrappers import ModelWrapper
from robustemb.models.base import Logits
from robustemb.text import Text, body_of, is_word, tokenize, with_body
from robustemb.threats import TriggerWords

_TEXTS_READ, _WORDS_PROBED = 5000, 2000
_WORDS, _TEXTS = 8, 20
_LONGEST = 2000  # characters of a text that is added


class TriggerWordFinder:
    """Asks the model once about each of the likeliest words. Those queries serve all texts, and are not counted."""

    def __init__(self, wrapper: ModelWrapper, texts: Sequence[Text], targets: Ints, scores: Logits) -> None:
        self.texts, self.targets, self.scores = texts, targets, scores
        self.words, self.log_frequencies = _class_markers(texts, targets, scores.shape[1])
        self.word_scores = wrapper.answer(with_body(texts[0], word) for word in self.words).scores

    def __call__(self, row: int) -> TriggerWords:
        """Return the words and texts that sway the model towards its second likeliest class for this text."""
        own = self.targets[row]
        rival = np.where(np.arange(self.scores.shape[1]) == own, -np.inf, self.scores[row]).argmax()
        # Where the model's scores tie, the data decides.
        words = np.lexsort([each[:, own] - each[:, rival] for each in (self.log_frequencies, self.word_scores)])[
            :_WORDS
        ]
        others = (self.targets != own).nonzero()[0]
        texts = others[np.argsort(self.scores[others, own] - self.scores[others, rival], kind="stable")[:_TEXTS]]
        return TriggerWords([self.words[n] for n in words], [body_of(self.texts[n])[:_LONGEST] for n in texts])


def _class_markers(texts: Sequence[Text], targets: Ints, classes: int) -> tuple[list[str], Logits]:
    """Return the words that most mark a class in the data, and the log of their frequency in each [words, classes]."""
    rows = np.random.default_rng(0).permutation(len(texts))[:_TEXTS_READ]
    counts = Counter((word, targets[row]) for row in rows for word in dict.fromkeys(tokenize(body_of(texts[row]))))
    index = {word: n for n, word in enumerate(filter(is_word, dict.fromkeys(word for word, _ in counts)))}
    table = np.ones((len(index), classes))
    for (word, label), count in counts.items():
        if word in index:
            table[index[word], label] += count
    log_frequencies = np.log(table / table.sum(axis=0))
    places = np.argsort(log_frequencies.mean(axis=1, keepdims=True) - log_frequencies, axis=0, kind="stable")
    chosen, words = list(dict.fromkeys(places.ravel().tolist()))[:_WORDS_PROBED], list(index)
    return [words[n] for n in chosen], log_frequencies[chosen]
