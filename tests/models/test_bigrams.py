"""Weights for words and neighbours: by hand, against brute force, and from training to a pruned export."""

import itertools
import random

import numpy as np
import onnxruntime
import pytest
import torch

import robustemb
from helpers import batcher_of, random_vectors
from robustemb import Classifier, Dataset
from robustemb.models.linear.bigrams import Bigrams
from robustemb.models.vocabulary import Vocabulary

WORDS = ["not", "good", "bad", "the", "film", "movie"]


def model_of(table, pairs):
    model = Bigrams(np.array(table, np.float32), len(pairs), len(table[0]), 0).eval()
    model.vocabulary = Vocabulary({word: n + 1 for n, word in enumerate(WORDS)})
    model.pairs = torch.tensor([a << 32 | b for a, b in sorted(pairs)], dtype=torch.int64)
    model.embedding.requires_grad_()
    with torch.no_grad():
        model.output.weight.copy_(2 * torch.eye(len(table[0])))
        model.output.bias.zero_()
    return model


def random_model(rng, classes):
    pairs = rng.sample(list(itertools.product(range(1, 7), repeat=2)), 20)
    return model_of([[rng.gauss(0, 1) * bool(row) for _ in range(classes)] for row in range(27)], pairs)


def batch_of(model, texts, synonyms=None, labels=None):
    return batcher_of(texts, model.vocabulary, synonyms, labels).batch(np.arange(len(texts)))


def test_by_hand():
    model = model_of([[0, 0], [1, 0], [0, 2], [2, 0], *[[0, 0]] * 3, [5, 0]], [(1, 2)])
    logits = model(batch_of(model, ["the not good film", "good not the film", "not xyz good the", ""]))
    assert logits.tolist() == [[6, 2], [1, 2], [1, 2], [0, 0]]


@pytest.mark.parametrize("seed", range(6))
def test_the_worst_case_and_its_gradient_are_those_of_the_worst_string(seed):
    rng, classes, words = random.Random(seed), 2 + seed % 3, [*WORDS, "xyz"]
    model, synonyms = random_model(rng, classes), {word: rng.sample(words, 2) for word in rng.sample(words, 4)}
    texts = [" ".join(rng.choices(words, k=length)) for length in range(7)]
    labels = [rng.randrange(classes) for _ in texts]
    expected = []
    for text, label in zip(texts, labels, strict=True):
        versions = itertools.product(*([word, *synonyms.get(word, [])] for word in text.split()))
        logits = model(batch_of(model, list(map(" ".join, versions))))
        expected.append((logits - logits[:, [label]]).amax(dim=0))
    batch = batch_of(model, texts, synonyms, labels)
    both = model.worst_case(batch, batch.labels)[1], torch.stack(expected)
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), model.embedding.weight)[0][1:] for each in both))


def test_a_swap_is_read_as_the_whole_text_would_be():
    rng = np.random.default_rng(0)
    reader, texts = random_model(random.Random(0), 3).reader(np.arange(7), 0), rng.integers(7, size=(3, 5))
    owners, positions, replacements = (rng.integers(most, size=60) for most in (3, 5, 7))
    edited = texts[owners]
    edited[np.arange(60), positions] = replacements
    torch.testing.assert_close(reader.swaps(texts, owners, positions, replacements), reader.texts(edited))


@pytest.fixture(scope="module")
def negations():
    """No word alone tells the label, but for "awful"."""
    rng, rare = random.Random(0), [f"rare{a}{b}" for a in "abcdefgh" for b in "abcdefgh"]
    phrases = {"not good": "neg", "not bad": "pos", "so good": "pos", "so bad": "neg", "awful": "neg"}
    said = rng.choices(list(phrases), k=600)
    texts = [f"{rng.choice(rare)} {rng.choice(['film', 'movie'])} {phrase} {rng.choice(rare)}" for phrase in said]
    synonyms = {"film": ["movie", "flick"], "so": ["awful"]}
    vectors = random_vectors([*WORDS, "so", "flick", "awful", *rare])
    data = Dataset(texts, [phrases[phrase] for phrase in said])
    return robustemb.fit(data, vectors, synonyms=synonyms, model="bigrams", epochs=20, rate=0.05, beta=0.5), data


def test_it_learns_word_order(negations):
    model, data = negations
    assert [label for label, _ in model.predict(data.texts)] == data.labels
    assert model.record["best"]["epoch"] == 20


def test_synonyms_are_read_as_one_unless_the_labels_tell_them_apart(negations):
    rows = negations[0].network.vocabulary
    assert rows["film"] == rows["movie"] == rows["flick"]
    assert rows["so"] != rows["awful"]


def test_pruned_saved_and_exported_it_keeps_the_pairs_of_the_words_that_stay(negations, tmp_path):
    whole, data = negations
    whole.save("whole")
    size = sum(file.stat().st_size for file in (tmp_path / "whole").iterdir())
    robustemb.prune(whole, "small", megabytes=0.85 * size / 1e6)
    small, texts = Classifier.load("small"), ["movie not good", "film not bad", "so good", "so bad", ""]
    assert 0 < len(small.network.weights["pairs"]) < len(whole.network.weights["pairs"])
    np.testing.assert_allclose(small.probabilities(texts), whole.probabilities(texts), atol=0.01)
    for model in whole, small:
        robustemb.export(model, "model.onnx")
        rows = [model.network.reader.read(text).rows for text in texts + data.texts]
        padded = np.array([each + [-1] * (5 - len(each)) for each in rows])
        found = onnxruntime.InferenceSession("model.onnx").run(None, {"rows": padded})[0]
        np.testing.assert_allclose(found, model.probabilities(texts + data.texts), atol=1e-5)
