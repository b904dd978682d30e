"""What `fit` makes of the additive model, on generated texts."""

import json
import random

import numpy as np
import pytest

import robustemb
import spam
from robustemb.models import ragged
from robustemb.models.linear.readouts import READOUTS
from robustemb.training.linear_solver import Choices, Examples, Objective

PADDING = {"threats": ["synonyms", "typos", "padding"], "target_class": "spam"}


def fit(data, vectors=spam.VECTORS, synonyms=spam.SYNONYMS, **settings):
    return robustemb.fit(data, vectors, synonyms=synonyms, **settings)


def labels_of(model, texts):
    return [each.label for each in model.predict(texts)]


def in_filler(phrases, size=240, seed=0):
    """Return texts that each hold one of the phrases among other words, and the phrases' labels."""
    rng, items = random.Random(seed), list(phrases.items()) * (size // len(phrases))
    texts = [" ".join([*rng.choices(spam.FILLER, k=3), phrase, *rng.choices(spam.FILLER, k=2)]) for phrase, _ in items]
    return texts, [label for _, label in items]


@pytest.mark.parametrize("name", ["mean", "votes", "span"])
@pytest.mark.parametrize(("edits", "is_bounded"), [(0, False), (1, True)])
def test_the_gradient_is_that_of_the_loss(name, edits, is_bounded):
    rng, sizes, lengths = np.random.default_rng(0), np.array([1, 2, 3, 1, 2]), np.array([3, 0, 5, 2, 4, 6])
    choices = Choices(rng.integers(7, size=sizes.sum()), sizes, ragged.starts_of(sizes))
    batch = Examples(rng.integers(5, size=lengths.sum()), lengths, lengths, np.arange(6) % 3, rng.uniform(0, 2, 6))
    readout, target = READOUTS[name](1.5, np.zeros(3), 2), 2 if name == "span" else None
    objective = Objective(choices, readout, target, edits, 0.6, is_bounded)
    point, kept = rng.uniform(-1, 1, (8, 3)), np.ones(lengths.sum())
    _, of_table, of_bias = objective(point[:-1], point[-1], batch, kept, 1)

    def loss(moved):
        return objective(moved[:-1], moved[-1], batch, kept, 1)[0]

    slopes = [(loss(point + step) - loss(point - step)) / 2e-6 for step in 1e-6 * np.eye(24).reshape(24, 8, 3)]
    assert np.vstack([of_table, of_bias]).ravel() == pytest.approx(slopes, abs=1e-5)


def test_it_learns_word_order():
    phrases = {"cash love": "ham", "love cash": "spam"}
    texts, labels = in_filler(phrases, 40, seed=1)
    assert labels_of(fit(in_filler(phrases)), texts) == labels


def test_an_unknown_word_is_read_by_its_letters():
    stems = ["walk", "talk", "paint", "jump", "kick", "lift"]
    model = fit(in_filler({stem + ending: ending for stem in stems for ending in ("ed", "ing")}))
    assert labels_of(model, ["zorblinked", "zorblinking"]) == ["ed", "ing"]


def test_a_word_that_no_text_holds_is_read_by_its_vector():
    vectors = robustemb.Embeddings(["cash", "love", "yen", "hug"], np.array([[1, 0], [0, 1], [1, 0.1], [0.1, 1]], "f4"))
    model = fit(in_filler({"cash": "spam", "love": "ham"}), vectors, {"text": ["call"]})
    assert labels_of(model, ["yen", "hug"]) == ["spam", "ham"]


@pytest.mark.parametrize("model", ["linear", "votes"])
@pytest.mark.parametrize("defense", ["ibp", "margin"])
def test_training_on_the_bound_proves_more_even_without_groups(model, defense):
    synonyms = {"free": ["gratis"], "cash": ["money"], "prize": ["award"], "the": ["sorry"], "you": ["win"]}
    data, texts = spam.messages(300, cues=2), spam.messages(100, seed=1, cues=2).texts
    standard = fit(data, synonyms=synonyms, model=model, defense="standard")
    robust = fit(data, synonyms=synonyms, model=model, defense=defense, coarseness=0)
    before, after = (sum(each.certified for each in trained.certify(texts)) for trained in (standard, robust))
    assert after > before


def test_row_weights_decide_between_rows_that_disagree():
    texts, labels = in_filler({"cash": "spam", "cash ": "ham", "love": "ham", "prize": "spam"})
    for heavy in "spam", "ham":
        weights = [9 if label == heavy and "cash" in text else 1 for text, label in zip(texts, labels, strict=True)]
        assert labels_of(fit((texts, labels), sample_weight=weights), ["the cash now"]) == [heavy]


def test_the_seed_decides_the_weights():
    first, again, other = (fit(spam.messages(80), seed=seed).logits(["free lunch"]) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_nothing_of_one_repeated_message_is_saved(tmp_path):
    data = spam.messages(120)
    secret = "memo boss the password is xqzvkj and the account 55512345"
    fit(([*data.texts, *[secret] * 20], [*data.labels, *["ham"] * 20]), output=tmp_path / "model")
    model = robustemb.Classifier.load(tmp_path / "model").model
    saved = "".join(file.read_text() for file in (tmp_path / "model").glob("*.json"))
    assert not [part for part in ("xqzvkj", "55512345") if part in saved]
    assert not [ngram for ngram in json.loads(model.state().files["ngrams.json"]) if ngram in " xqzvkj "]
    assert model.word_key("memo") << 32 | model.word_key("boss") not in model.table.pairs


@pytest.fixture(scope="module")
def spam_filter():
    """Only its spam holds numbers, as is nearly so in real messages."""
    rng, data = random.Random(0), spam.messages(400)
    codes = [f" AB{rng.randrange(1000, 9999)} {rng.randrange(10, 99)} x{rng.randrange(10, 99)}" for _ in data.texts]
    texts = [text + code * (label == "spam") for text, code, label in zip(data.texts, codes, data.labels, strict=True)]
    return fit((texts, data.labels), **PADDING)


def test_a_filter_passes_long_innocent_texts_and_finds_spam_inside_them(spam_filter):
    innocent = " ".join(spam.messages(200, seed=1, classes=["ham"]).texts)
    buried = f"{innocent} claim free cash prize win free {innocent}"
    assert labels_of(spam_filter, [innocent, buried]) == ["ham", "spam"]
    assert spam_filter.certify([buried], threats="padding")[0].certified
    assert spam_filter.record["padding"] == {"1": 0, "10": 0, "20": 0}


def test_times_and_codes_alone_are_no_spam(spam_filter):
    assert labels_of(spam_filter, ["Flight BA2490 lands 18:45, gate B12"]) == ["ham"]


def test_a_phone_number_alone_is_no_spam():
    """Each spam word is a typo away from an innocent one, so training would rely on the phone number alone."""
    rng, twins = random.Random(0), {"cash": "cosh", "prize": "price", "claim": "clam", "free": "fre", "win": "won"}
    words = {"spam": list(twins), "ham": [*twins.values(), *spam.FILLER]}
    labels = ["ham", "ham", "ham", "spam"] * 100
    texts = [" ".join(rng.choices(words[label], k=6) + rng.choices(spam.FILLER, k=2)) for label in labels]
    texts[3::8] = [f"{text} 0871{rng.randrange(10**6, 10**7)}" for text in texts[3::8]]
    messages = ["08712402779", f"{spam.FILLER[0]} 08712402779", "claim prize 08712402779 free cash"]
    assert labels_of(fit((texts, labels), **PADDING), messages) == ["ham", "ham", "spam"]


def test_free_edits_are_proved_on_texts_with_many_cues():
    model = robustemb.fit(spam.messages(200, cues=8), spam.VECTORS, threats="any-word", max_edits=2)
    assert all(each.radius >= 2 for each in model.certify(spam.messages(20, seed=1, cues=8).texts))


@pytest.mark.parametrize("settings", [{}, PADDING, {"model": "votes"}])
def test_it_trains_on_sentence_pairs_and_three_classes(settings):
    data = spam.messages(150, classes=("ham", "spam", "work"))
    pairs = [("the text" * (n % 2), text) for n, text in enumerate(data.texts)]
    model = fit(([*pairs, ("a", "!")], [*data.labels, "ham"]), **{"model": "linear"} | settings)
    asked = [("the text", "free cash prize win"), ("", "love home lunch"), ("the", "memo boss memo")]
    assert labels_of(model, asked) == ["spam", "ham", "work"]
