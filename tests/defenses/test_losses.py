import math

import numpy as np
import pytest
import torch

import robustemb
from helpers import random_vectors
from robustemb.defenses import DEFENSES, ftml
from robustemb.defenses.contrastive import contrastive_loss, divergence
from robustemb.defenses.hull import worst_mixture
from robustemb.fit_settings import FitSettings
from robustemb.models.batch import Batch, Batcher, Corpus, Vocabulary
from robustemb.models.bilstm import BiLstm
from robustemb.models.cnn import Cnn, PlainCnn


def test_contrastive_loss_pair_by_pair():
    features, groups, tau = torch.randn(6, 4, generator=torch.Generator().manual_seed(0)), [0, 1, 0, 1, 0, 1], 0.3
    z = [row / row.norm() for row in features]
    total = 0
    for i in range(6):
        everyone = sum(math.exp(z[i] @ z[k] / tau) for k in range(6) if k != i)
        positives = [j for j in range(6) if j != i and groups[j] == groups[i]]
        total += sum(-math.log(math.exp(z[i] @ z[j] / tau) / everyone) for j in positives) / len(positives)
    assert contrastive_loss(features, torch.tensor(groups), tau).item() == pytest.approx(total / 6, rel=1e-5)


def test_divergence_by_hand():
    clean, adversarial = torch.tensor([[0.5, 0.5], [0.9, 0.1]]).log(), torch.tensor([[0.25, 0.75], [0.9, 0.1]]).log()
    assert divergence(clean, adversarial).item() == pytest.approx((0.5 * math.log(2) + 0.5 * math.log(2 / 3)) / 2)


def test_triplet_loss_by_hand():
    near, far = torch.tensor([[1.0, 3.0], [2.0, torch.nan]]), torch.tensor([[4.0, 10.0], [7.0, 8.0]])
    assert ftml.triplet_loss(near, far, 6).tolist() == [2 - 5 + 6, 2 - 6 + 6]


def test_ftml_weighs_each_word_by_its_count():
    vocabulary, matrix = Vocabulary.select(robustemb.Embeddings(list("abcd"), [[1], [2], [4], [9]]), set(), 4)
    batch = Batcher(Corpus(["a a d c"], 9), vocabulary, {"a": ["b", "c"], "c": ["d"]}).batch(np.array([0]))
    model, defense = Cnn(matrix, 1, 2, 0), DEFENSES["ftml"](FitSettings(alpha=0.5))  # every negative is past the cap
    defense.prepare(model)
    assert defense.triplets(model, batch).item() == pytest.approx((2 * (1 + 3) / 2 + 5) / 4)


def test_the_search_finds_the_best_allowed_corner():
    gains = torch.tensor([[[0.0, 2, 1], [3, 1, 9], [1, 0, 0]]]) * 1e-9
    allowed = torch.tensor([[[True, True, True], [True, True, False], [True, False, False]]])
    torch.manual_seed(0)
    weights = worst_mixture(lambda weights: (weights * gains).sum(), allowed, steps=30, rate=1)
    torch.testing.assert_close(weights, torch.eye(3)[[1, 0, 0]][None], atol=0.02, rtol=0)


def batch_and_model(kind):
    vocabulary, matrix = Vocabulary.select(random_vectors(12, dim=5), set(), 12)
    corpus = Corpus(["w0 w1 w2", "w3 w0 w9 w6", "w6 w7", "w3 w10"], 9)
    batch = Batcher(corpus, vocabulary, {"w0": ["w4", "w5"], "w3": ["w8"], "w6": ["w11"]}, [0, 1, 0, 1]).batch(
        np.arange(4)
    )
    torch.manual_seed(0)
    return batch, kind(matrix, 6, 2, 0.0)


def test_the_search_breaks_a_cnn_through_windows_that_were_not_winning():
    model = Cnn(np.array([[0], [1], [0.9], [0.1], [5]], "f"), 1, 2, 0.0)
    model.taps.data = torch.ones(12, 1, 1)
    text = [1, 1, 1, *[0] * 9, 2, 2, 2, *[0] * 9]
    batch = Batch(
        torch.tensor([text]), torch.tensor([len(text)]), torch.tensor([[0, 0, 0], [1, 1, 1], [2, 3, 4]]), None
    )
    hull = model.hull(batch)
    torch.manual_seed(0)
    weights = worst_mixture(lambda weights: hull(weights).sum(), batch.distinct[batch.words], steps=3)
    assert hull(weights).min() > 14


def test_ascl_is_the_same_by_shortcut_and_in_plain_pytorch():
    results = []
    for kind in (Cnn, PlainCnn):
        batch, model = batch_and_model(kind)
        loss = DEFENSES["ascl"](FitSettings()).loss(model, batch, 0)
        loss.backward()
        results.append((loss, model.taps.grad, model.output.weight.grad))
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


def test_ascl_is_the_same_in_a_users_own_loop():
    batch, model = batch_and_model(BiLstm)
    candidates, allowed = model.embedding(batch.candidates[batch.words]), batch.distinct[batch.words]
    own = robustemb.ascl_loss(lambda x: model.encode(x, batch.lengths), model.logits, candidates, allowed, batch.labels)
    batch, model = batch_and_model(BiLstm)
    torch.testing.assert_close(own, DEFENSES["ascl"](FitSettings()).loss(model, batch, 0))


def test_ibp_starts_as_cross_entropy_and_ends_above_it():
    batch, model = batch_and_model(Cnn)
    plain, ibp = (DEFENSES[name](FitSettings()) for name in ("standard", "ibp"))
    assert ibp.loss(model, batch, 0).item() == pytest.approx(plain.loss(model, batch, 0).item())
    assert ibp.loss(model, batch, 1) > ibp.loss(model, batch, 0.2) > plain.loss(model, batch, 0)


def test_worst_logits_by_hand():
    _, model = batch_and_model(Cnn)
    model.output = torch.nn.Linear(2, 2)
    model.output.weight.data, model.output.bias.data = torch.tensor([[1.0, 1], [3, 0]]), torch.tensor([0.0, 0.5])
    worst = model.worst_logits(torch.tensor([[0.0, 1]]), torch.tensor([[2.0, 5]]), torch.tensor([0]))
    assert worst.tolist() == [[0, 2 * 2 - 1 + 0.5]]
