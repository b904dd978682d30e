"""Finds what an attacker with no list puts in: the data's own words and texts that sway the model most."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from robustemb.embeddings import Ints
from robustemb.inference.wrappers import ModelWrapper
from robustemb.models.base import Logits
from robustemb.text import Text, body_of, is_word, tokenize, with_body
from robustemb.threats import TriggerWords

_TEXTS_READ, _WORDS_PROBED = 5000, 2000
_WORDS, _TEXTS = 8, 20
_LONGEST = 2000  # characters of a text that is added


class TriggerWordFinder:
    """Asks the model once about each word that marks a class. Those queries serve all texts, and are not counted."""

    def __init__(self, wrapper: ModelWrapper, texts: Sequence[Text], targets: Ints, scores: Logits) -> None:
        self.texts, self.targets, self.scores = texts, targets, scores
        rows = np.random.default_rng(0).permutation(len(texts))[:_TEXTS_READ]
        counter = CountVectorizer(analyzer=_words, binary=True)
        bayes = MultinomialNB().partial_fit(
            counter.fit_transform(texts[row] for row in rows), targets[rows], range(scores.shape[1])
        )
        frequencies = bayes.feature_log_prob_.T
        ranked = np.argsort(frequencies.mean(axis=1, keepdims=True) - frequencies, axis=0, kind="stable")
        chosen = list(dict.fromkeys(ranked.flat))[:_WORDS_PROBED]
        self.words, self.frequencies = counter.get_feature_names_out()[chosen], frequencies[chosen]
        self.word_scores = wrapper.answer(with_body(texts[0], word) for word in self.words).scores

    def __call__(self, row: int) -> TriggerWords:
        """Return the words and texts that sway the model towards its second likeliest class for this text."""
        own = self.targets[row]
        rival = np.where(np.arange(self.scores.shape[1]) == own, -np.inf, self.scores[row]).argmax()
        # Where the model's scores tie, the data decides.
        words = np.lexsort([each[:, own] - each[:, rival] for each in (self.frequencies, self.word_scores)])
        others = (self.targets != own).nonzero()[0]
        texts = others[np.argsort(self.scores[others, own] - self.scores[others, rival], kind="stable")[:_TEXTS]]
        return TriggerWords(self.words[words[:_WORDS]].tolist(), [body_of(self.texts[n])[:_LONGEST] for n in texts])


def _words(text: Text) -> list[str]:
    """A text without words gets a common one, since scikit-learn refuses an empty vocabulary."""
    return list(filter(is_word, tokenize(body_of(text)))) or ["the"]
