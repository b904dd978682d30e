import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

import robustemb
from helpers import batcher_of, random_vectors, swapping
from helpers import defense_of as made
from robustemb.defenses import DEFENSES, adv, ascc, atfl, ftml, sem
from robustemb.defenses.ascl import contrastive_loss
from robustemb.defenses.base import TaskLoss, kl_divergence, random_start, worst_mixture
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.bilstm import BiLstm
from robustemb.models.neural.cnn import Cnn, PlainCnn
from robustemb.models.neural.intervals import Interval, worst_logits
from robustemb.models.word_level import Vocabulary


def loss(defense, model, batch, progress=0, **task):
    return defense.loss(model, batch, TaskLoss(batch.labels, batch.soft_labels, **task), progress)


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
    assert kl_divergence(clean, adversarial).item() == pytest.approx((0.5 * math.log(2) + 0.5 * math.log(2 / 3)) / 2)


def test_triplet_loss_by_hand():
    near, far = torch.tensor([[1.0, 3.0], [2.0, torch.nan]]), torch.tensor([[4.0, 10.0], [7.0, 8.0]])
    assert ftml.triplet_loss(near, far, 6).tolist() == [2 - 5 + 6, 2 - 6 + 6]


def test_ftml_weighs_each_word_by_its_count():
    vocabulary, matrix = Vocabulary.select(robustemb.Embeddings(list("abcd"), [[1], [2], [4], [9]]), set(), 4)
    batch = batcher_of(["a a d c"], vocabulary, {"a": ["b", "c"], "c": ["d"]}).batch(np.array([0]))
    model, defense = Cnn(matrix, 1, 2, 0), made("ftml", alpha=0.5)  # every negative is past the cap
    defense.prepare(model, swapping({}), {})
    assert defense.triplets(model, batch).item() == pytest.approx((2 * (1 + 3) / 2 + 5) / 4)


def test_the_search_finds_the_best_allowed_corner():
    gains = torch.tensor([[[0.0, 2, 1], [3, 1, 9], [1, 0, 0]]]) * 1e-9
    allowed = torch.tensor([[[True, True, True], [True, True, False], [True, False, False]]])
    weights = worst_mixture(lambda weights: (weights * gains).sum(), allowed.float().log(), steps=30, rate=1)
    torch.testing.assert_close(weights, torch.eye(3)[[1, 0, 0]][None], atol=0.02, rtol=0)


def batch_and_model(kind):
    vocabulary, matrix = Vocabulary.select(random_vectors(12, dim=5), set(), 12)
    texts = ["w0 w1 w2", "w3 w0 w9 w6", "w6 w7", "w3 w10"]
    batch = batcher_of(texts, vocabulary, {"w0": ["w4", "w5"], "w3": ["w8"], "w6": ["w11"]}, [0, 1, 0, 1]).batch(
        np.arange(4)
    )
    torch.manual_seed(0)
    return batch, kind(matrix, 6, 2, 0.0)


def test_the_ablations_pair_by_pair():
    """With no search the hull stays at its start, so the four differ only in their positives."""
    batch, model = batch_and_model(Cnn)
    hull = model.hull(batch)
    clean, moved = hull(None), hull(random_start(batch).softmax(dim=2))
    shared = cross_entropy(model.logits(clean), batch.labels) + 3 * kl_divergence(
        model.logits(clean), model.logits(moved)
    )
    for names, groups in (("cl", "acl"), [0, 1, 2, 3]), (("scl", "ascl"), [0, 1, 0, 1]):
        expected = shared + contrastive_loss(torch.cat([clean, moved]), torch.tensor(groups * 2), 0.1)
        for name in names:
            torch.testing.assert_close(loss(made(name, beta=3, inner_steps=0), model, batch), expected)


@pytest.mark.parametrize(("name", "searches"), [("cl", False), ("scl", False), ("acl", True), ("ascl", True)])
def test_without_kl_only_the_adversarial_variants_have_anything_to_search_for(name, searches):
    batch, model = batch_and_model(BiLstm)
    before, after = (loss(made(name, beta=0, inner_steps=k), model, batch) for k in (0, 5))
    assert after > before if searches else after == before


def test_ascc_by_hand():
    assert ascc.entropy(torch.tensor([[[0.5, 0.5, 0], [0, 1, 0]]])).item() == pytest.approx(math.log(2) / 2)
    batch, model = batch_and_model(Cnn)
    clean, moved = model(batch), model.logits(model.hull(batch)(random_start(batch).softmax(dim=2)))
    expected = cross_entropy(clean, batch.labels) + 4 * kl_divergence(clean, moved)
    torch.testing.assert_close(loss(made("ascc", inner_steps=0), model, batch), expected)


class Summing(NeuralModel):
    """Its logits are 0 and the sum of the words, each of which is one number."""

    def __init__(self, numbers):
        super().__init__(np.array([0, *numbers], "f")[:, None], 1, 2, 0.0)
        self.output.weight.data, self.output.bias.data = torch.tensor([[0.0], [1]]), torch.zeros(2)

    def encode(self, vectors, spans):
        return (vectors * spans.segment_masks(vectors.shape[1])[1, ..., None]).sum(dim=1)


def summing(text, numbers, synonyms=None):
    vocabulary = Vocabulary({word: n + 1 for n, word in enumerate(numbers)})
    return Summing(numbers.values()), batcher_of([text], vocabulary, synonyms, [1]).batch(np.array([0]))


def loss_at(total):
    return math.log(1 + math.exp(-total))


def test_adv_by_hand():
    step = adv.steepest_step(torch.tensor([[[3e-30], [4e-30]], [[0], [0]]]), 10)
    torch.testing.assert_close(step, torch.tensor([[[6.0], [8]], [[0], [0]]]))
    model, batch = summing("a a a a", {"a": 1})
    defense = made("adv", epsilon=3)
    defense.prepare(model, None, {})
    # Four words share a step of length 3, so each loses 1.5.
    assert loss(defense, model, batch).item() == pytest.approx(loss_at(4) + loss_at(-2))


def test_atfl_by_hand():
    numbers = {"a": 2, "b": 1, "c": -1, "d": 1, "e": 0, "f": 0.5, "g": 9}
    model, batch = summing("a d f f f f f f", numbers, {"a": ["b", "c"], "d": ["e"], "f": ["e", "g"]})
    # A quarter of the words may change: a to c and d to e take most from the sum of 6, and leave 2.
    expected = (loss_at(6) + loss_at(2)) / 2 + 0.5 * (6 - 2)
    (defense := made("atfl")).prepare(model, swapping({}), {})
    assert loss(defense, model, batch).item() == pytest.approx(expected)


def test_atfl_makes_no_swap_that_helps_or_is_ruled_out():
    slopes, allowed = torch.tensor([[[0.0, -1], [0, 5], [1, 2]]]), torch.tensor([[[1, 1], [1, 0], [1, 1]]]).bool()
    assert atfl.best_swaps(slopes, allowed, torch.tensor([3])).tolist() == [[0, 0, 1]]


def test_sem_by_hand():
    synonyms = {"good": ["fine"], "fine": ["thin"], "nice": ["kind", "fine"], "bad": ["poor"], "poor": ["needy"]}
    assert sem.encode(["good", "fine", "nice", "poor", "bad"], swapping(synonyms)) == {
        **dict.fromkeys(["good", "fine", "nice", "kind"], "good"),
        **dict.fromkeys(["poor", "needy", "bad"], "poor"),
    }


def test_ascl_is_the_same_by_shortcut_and_in_plain_pytorch():
    results = []
    for kind in (Cnn, PlainCnn):
        batch, model = batch_and_model(kind)
        (value := loss(made("ascl"), model, batch)).backward()
        results.append((value, model.taps.grad, model.output.weight.grad))
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


def test_ascl_is_the_same_in_a_users_own_loop():
    batch, model = batch_and_model(BiLstm)
    candidates, allowed = model.embedding(batch.candidates[batch.words]), batch.candidate_mask[batch.words]
    torch.manual_seed(batch.seed)
    own = robustemb.ascl_loss(lambda x: model.encode(x, batch.spans), model.logits, candidates, allowed, batch.labels)
    torch.testing.assert_close(own, loss(made("ascl"), model, batch))


def test_ibp_starts_as_cross_entropy_and_ends_above_it():
    batch, model = batch_and_model(Cnn)
    ibp = made("ibp", worst_case_weight=0.8)
    logits = model(batch), worst_logits(model.output, model.bounds(batch)[1], batch.labels)
    clean, worst = (cross_entropy(each, batch.labels) for each in logits)
    torch.testing.assert_close(
        [loss(ibp, model, batch), loss(ibp, model, batch, 1)], [clean, 0.2 * clean + 0.8 * worst]
    )
    assert worst > loss(ibp, model, batch, 0.1) > clean


@pytest.mark.parametrize("seed", range(5))
def test_the_worst_case_of_soft_labels_bounds_every_corner_and_is_exact_at_a_point(seed):
    torch.manual_seed(seed)
    model = Cnn(np.zeros((1, 1), "f"), 1, 4, 0.0)
    low, targets = torch.randn(1, 3), torch.randn(1, 4).softmax(dim=1)
    high = low + torch.rand(1, 3)
    point, box = (worst_logits(model.output, Interval(low, end), targets).logsumexp(dim=1)[0] for end in (low, high))
    corners = torch.cartesian_prod(*torch.cat([low, high]).T)
    losses = cross_entropy(model.output(corners), targets.expand(8, 4), reduction="none")
    torch.testing.assert_close(point, losses[0])
    assert box >= losses.max()


@pytest.mark.parametrize("name", [name for name in DEFENSES if name != "readings"])
def test_every_defense_trains_towards_soft_labels(name):
    batch, model = batch_and_model(Cnn)
    defense = made(name, alpha=1, epsilon=1)
    defense.prepare(model, swapping({}), {})
    sure = torch.eye(2)[batch.labels]
    hard, same, opposite = (
        loss(defense, model, replace(batch, soft_labels=each), 1) for each in (None, sure, 1 - sure)
    )
    assert same.item() == pytest.approx(hard.item()) != opposite.item()


def test_worst_logits_by_hand():
    _, model = batch_and_model(Cnn)
    model.output = torch.nn.Linear(2, 2)
    model.output.weight.data, model.output.bias.data = torch.tensor([[1.0, 1], [3, 0]]), torch.tensor([0.0, 0.5])
    worst = worst_logits(model.output, Interval(torch.tensor([[0.0, 1]]), torch.tensor([[2.0, 5]])), torch.tensor([0]))
    assert worst.tolist() == [[0, 2 * 2 - 1 + 0.5]]


def test_weights_by_hand():
    logits, labels = torch.tensor([[0.0, 1], [0, 2], [0, -3]]), torch.tensor([1, 1, 0])
    weighted = TaskLoss(labels, weights=torch.tensor([0.5, 0.5, 2]))(logits)
    assert weighted.item() == pytest.approx((0.5 * loss_at(1) + 0.5 * loss_at(2) + 2 * loss_at(3)) / 3)


def test_ibp_takes_the_worst_case_of_the_target_class_alone():
    batch, model = batch_and_model(Cnn)
    clean, worst = (
        cross_entropy(each, batch.labels, reduction="none") for each in model.worst_case(batch, batch.labels)
    )
    expected = (clean[0] + worst[1] + clean[2] + worst[3]) / 4
    torch.testing.assert_close(loss(made("ibp", worst_case_weight=1), model, batch, 1, target=1), expected)


def test_margin_is_the_worst_case_chance_of_a_wrong_label():
    batch, model = batch_and_model(Cnn)
    right = model.worst_case(batch, batch.labels)[1].softmax(dim=1)[range(4), batch.labels]
    torch.testing.assert_close(loss(made("margin", worst_case_weight=1), model, batch, 1), 1 - right.mean())
