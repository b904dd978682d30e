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

_TEXTS_READ = 5000  # Naive Bayes ranks the words of this many texts.
_WORDS_PROBED = 2000  # The model is asked about this many of them.
_MAX_WORDS = 8
_MAX_TEXTS = 20
_MAX_CHARACTERS = 2000  # A text that is added is cut to this length.


class TriggerWordFinder:
    """Asks the model once about each word that marks a class. Those queries serve all texts, and are not counted."""

    def __init__(self, wrapper: ModelWrapper, texts: Sequence[Text], targets: Ints, scores: Logits) -> None:
        self.texts = texts
        self.targets = targets
        self.scores = scores
        rows = np.random.default_rng(0).permutation(len(texts))[:_TEXTS_READ]
        counter = CountVectorizer(analyzer=_words, binary=True)
        bayes = MultinomialNB().partial_fit(
            counter.fit_transform(texts[row] for row in rows), targets[rows], range(scores.shape[1])
        )
        frequencies = bayes.feature_log_prob_.T
        ranked = np.argsort(frequencies.mean(axis=1, keepdims=True) - frequencies, axis=0, kind="stable")
        probed = list(dict.fromkeys(ranked.flat))[:_WORDS_PROBED]
        self.words = counter.get_feature_names_out()[probed]
        self.frequencies = frequencies[probed]
        self.word_scores = wrapper.answer(with_body(texts[0], word) for word in self.words).scores

    def __call__(self, row: int) -> TriggerWords:
        """Return the words and texts that sway the model towards its second likeliest class for this text."""
        label = self.targets[row]
        rival = np.where(np.arange(self.scores.shape[1]) == label, -np.inf, self.scores[row]).argmax()
        # Where the model's scores tie, the data decides.
        words = np.lexsort([table[:, label] - table[:, rival] for table in (self.frequencies, self.word_scores)])
        others = np.flatnonzero(self.targets != label)
        margins = self.scores[others, label] - self.scores[others, rival]
        rows = others[margins.argsort(kind="stable")[:_MAX_TEXTS]]
        texts = [body_of(self.texts[index])[:_MAX_CHARACTERS] for index in rows]
        return TriggerWords(self.words[words[:_MAX_WORDS]].tolist(), texts)


def _words(text: Text) -> list[str]:
    """Return a text's words. One without any gets a common word, since scikit-learn refuses an empty vocabulary."""
    return list(filter(is_word, tokenize(body_of(text)))) or ["the"]
