"""Certificates for models that are not ours, against brute force over real strings."""

import random
import zlib
from functools import partial

import numpy as np
import pytest
import torch
import transformers
from attackers import with_swaps, with_typos
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import robustemb
import spam
from robustemb import RobustembError
from robustemb.normalizer import TextNormalizer

SYNONYMS = spam.SYNONYMS | {"prize": ["price", "love"], "lunch": ["free", "memo"], "a": ["n"], "some": ["so", "fr"]}
GROUPS = {"gratis": "free", "money": "cash", "house": "home", "gain": "win"}


def texts(count, length=4):
    rng, gaps = random.Random(1), [" "] * 5 + [", ", "-", "'s ", "!", " (", "<br />"]
    words = [*SYNONYMS, *spam.WORDS, "Free", "CASH", "fr33", "ee", "w i", "me", "www.free.org "]
    return ["".join(rng.choice(words) + rng.choice(gaps) for _ in range(length)) for _ in range(count)]


def assert_exact(model, predict, attacker=partial(with_swaps, table=SYNONYMS), some=None, **options):  # noqa: B008
    """Every safe text is proved, and every other has a counterexample that the attacker can write."""
    some = some or texts(60)
    found = robustemb.certify(model, some, synonyms=SYNONYMS, **options)
    for text, certificate in zip(some, found, strict=True):
        versions = attacker(text)
        flipped = {each for each, label in zip(versions, predict(versions), strict=True) if label != certificate.label}
        assert certificate.status == ("broken" if flipped else "proved"), text
        assert certificate.counterexample in (flipped or {None})
    assert {each.status for each in found} == {"proved", "broken"}


def erratic(strings, one_in=12):
    """A model that notices every character, so that no reading can be skipped unseen."""
    return [[0.9, 0.1] if zlib.crc32(text.encode()) % one_in else [0.2, 0.8] for text in strings]


def test_a_function():
    assert_exact(erratic, lambda strings: map(str, np.argmax(erratic(strings), axis=1)))


@pytest.mark.parametrize("disguises", [False, True])
def test_a_function_behind_a_normalizer(disguises):
    normalizer = TextNormalizer.learn(groups=GROUPS, disguises=disguises)
    predict = lambda strings: map(str, np.argmax(erratic(normalizer.transform(strings)), axis=1))  # noqa: E731
    assert_exact(erratic, predict, some=texts(150), normalizer=normalizer)


def test_typos_behind_a_normalizer():
    normalizer, model = TextNormalizer.learn(groups=GROUPS), partial(erratic, one_in=150)
    predict = lambda strings: map(str, np.argmax(model(normalizer.transform(strings)), axis=1))  # noqa: E731
    some = ["win", "Cash!", "a-ok", "w1n", "it's", "so me", "the", "now 1", "FREE", "नमः"]
    assert_exact(model, predict, with_typos, some, threats="typos", normalizer=normalizer)


@pytest.mark.parametrize("normalizes", [False, True])
def test_a_pipeline(normalizes):
    front = [robustemb.Normalizer(vectors=spam.VECTORS, synonyms=spam.SYNONYMS)] if normalizes else []
    data = spam.messages(90, classes=("ham", "spam", "work"))
    pipeline = make_pipeline(*front, TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression())
    assert_exact(pipeline.fit(data.texts, data.labels), pipeline.predict)


def test_a_transformer_is_enumerated_by_the_rows_that_it_can_tell_apart():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *spam.WORDS, *",-'!(", "##s"]
    torch.manual_seed(0)
    shape = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(pieces), initializer_range=0.7, **shape)
    model = transformers.BertForSequenceClassification(config).eval()
    tokenizer = transformers.BertTokenizer({piece: n for n, piece in enumerate(pieces)})
    table = model.get_input_embeddings().weight.data
    table[[pieces.index(word) for word in GROUPS]] = table[[pieces.index(word) for word in GROUPS.values()]]
    with torch.no_grad():
        logits = lambda strings: model(**tokenizer(strings, padding=True, return_tensors="pt")).logits  # noqa: E731
        model.classifier.bias -= logits(texts(20)).mean(dim=0)
    pipeline = transformers.pipeline("text-classification", model, tokenizer=tokenizer, device="cpu")
    assert_exact(pipeline, lambda strings: [f"LABEL_{n}" for n in logits(strings).argmax(dim=1)], some=texts(25))
    assert robustemb.certify(pipeline, ["cash home " * 30], synonyms=SYNONYMS, max_readings=1)[0].certified


def counting(most):
    """A model that gives way once a text has more than `most` swapped words."""
    return lambda strings: [[most + 0.5 - text.count("money"), 0] for text in strings]


def test_a_text_with_too_many_readings_gets_the_swaps_that_are_proved():
    certify = partial(robustemb.certify, texts=["cash " * 12], synonyms=SYNONYMS)
    found = [certify(counting(12), max_readings=limit)[0] for limit in (12, 13, 78, 79, 4095, 4096)]
    assert [each.proved_swaps for each in found] == [0, 1, 1, 2, 11, None]
    assert [each.status for each in found] == ["undecided"] * 5 + ["proved"]


def test_a_break_that_takes_many_swaps_is_found_in_few_passes():
    passes = []
    model = lambda strings: passes.append(len(strings)) or counting(29)(strings)  # noqa: E731
    found = robustemb.certify(model, ["cash " * 30] * 50, synonyms=SYNONYMS)
    assert {(each.counterexample, each.weak_spots) for each in found} == {("money " * 30, ("cash",))}
    assert sum(passes) < 50 * 40
    assert sum(size > 1 for size in passes) < 12, "the texts share their batches"


@pytest.mark.parametrize("margin", [1e-7, 0, -1e-7])
def test_a_margin_within_rounding_is_undecided(margin):
    model = lambda strings: [[margin if "money" in text else 3, 0] for text in strings]  # noqa: E731
    found = robustemb.certify(model, ["cash", "money", "home"], synonyms=SYNONYMS)
    assert [each.status for each in found] == ["undecided", "undecided", "proved"]
    assert found[0].proved_swaps == 0


def test_only_the_hypothesis_of_a_pair_is_attacked():
    model = lambda pairs: [[3 - 6 * ("money" in premise + body), 0] for premise, body in pairs]  # noqa: E731
    found = robustemb.certify(model, [("cash", "home"), ("cash", "Win cash")], synonyms=SYNONYMS)
    assert [each.counterexample for each in found] == [None, ("cash", "Win money")]


def test_odd_input():
    assert robustemb.certify(erratic, [], synonyms=SYNONYMS) == []
    assert [each.status for each in robustemb.certify(erratic, ["", " \n"], synonyms=SYNONYMS)] == ["proved"] * 2
    assert robustemb.certify(counting(99), ["/".join(["cash"] * 40)], synonyms=SYNONYMS)[0].status == "undecided"
    with pytest.raises(RobustembError, match="no certificate against padding"):
        robustemb.certify(erratic, ["cash"], threats="padding")
    with pytest.raises(RobustembError, match="max_readings"):
        robustemb.certify(erratic, ["cash"], synonyms=SYNONYMS, max_readings=0)
