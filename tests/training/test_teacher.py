from itertools import pairwise

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from helpers import batcher_of
from robustemb.models.word_level import Vocabulary
from robustemb.training import teacher
from robustemb.training.teacher import Teacher


def batcher(texts, labels, words):
    return batcher_of(texts, Vocabulary({word: n + 1 for n, word in enumerate(words)}), labels=labels)


def soft_labels(data, learned_from, classes=2, share=1):
    taught = Teacher.learn(data, np.arange(learned_from), classes).teach(data.batch(np.arange(len(data.labels))), share)
    return taught.soft_labels.numpy()


def test_it_agrees_with_scikit_learn_on_texts_seen_and_new():
    random, words = np.random.default_rng(0), [f"w{n}" for n in range(30)]
    texts = [list(random.choice(words, 12)) for _ in range(150)]
    labels = np.array([len({"w0", "w1", "w2", "w3"} & set(text)) > 1 for text in texts], int)
    counter = CountVectorizer(analyzer=lambda text: [*text, *map(" ".join, pairwise(text))], binary=True, min_df=2)
    present = counter.fit(texts[:100]).transform(texts).toarray()
    negative, positive = (1 + present[:100][labels[:100] == label].sum(axis=0) for label in (0, 1))
    scaled = present * np.log((positive / positive.sum()) / (negative / negative.sum()))
    # Two columns of weights share the work of its one, at half the penalty.
    model = LogisticRegression(C=2 / teacher.PENALTY, fit_intercept=False, tol=1e-8).fit(scaled[:100], labels[:100])
    found = soft_labels(batcher(map(" ".join, texts), labels, words), 100)
    np.testing.assert_allclose(found, model.predict_proba(scaled), atol=1e-3)


def test_it_reads_word_order_but_not_across_a_blank():
    texts, labels = ["a b", "b a", "c a"] * 50 + ["a unknown b", "b unknown a"], [0, 1, 2] * 50 + [0, 0]
    found = soft_labels(batcher(texts, labels, "abc"), 150, classes=3)
    assert (found[:3].diagonal() > 0.9).all()
    np.testing.assert_allclose(found[-1], found[-2])


def test_with_nothing_to_learn_from_its_share_is_spread_evenly():
    found = soft_labels(batcher(["a", "b", ""], [0, 1, 1], "ab"), 3, share=0.5)
    assert found.tolist() == [[0.75, 0.25], [0.25, 0.75], [0.25, 0.75]]


def test_with_too_many_weights_the_commonest_are_kept(monkeypatch):
    monkeypatch.setattr(teacher, "_MAX_WEIGHTS", 4)
    data = batcher(list("abbcccdddd"), [0, 1] * 5, "abcd")
    assert Teacher.learn(data, np.arange(10), 2).ngrams.tolist() == [3, 4]


def test_fit_keeps_the_validation_texts_from_it(fit_task, task, monkeypatch):
    seen, learn = [], Teacher.learn
    monkeypatch.setattr(
        Teacher, "learn", lambda data, indices, *rest: seen.extend(indices) or learn(data, indices, *rest)
    )
    plain, taught = (fit_task(defense="standard", validation=task.data(30, seed=5), distill=each) for each in (0, 1))
    assert seen == list(range(200))
    assert taught.record["best"]["accuracy"] == pytest.approx(plain.record["best"]["accuracy"], abs=0.1)
    assert not np.array_equal(*(each.model.state().weights["taps"] for each in (plain, taught)))


def test_sentence_pairs_have_one_only_on_request(fit_task, task):
    single, pairs = task.data(20), task.pairs(20)
    cases = (single, None), (pairs, None), (pairs, 0.5)
    models = (fit_task(data=data, defense="ibp", epochs=1, distill=share) for data, share in cases)
    assert [model.record["settings"]["distill"] for model in models] == [1, 0, 0.5]
