import numba
import numpy as np
import pytest
import torch

from robustemb.refinement import cuda
from robustemb.refinement.cpu import CpuAdam
from robustemb.refinement.cuda import CudaAdam
from robustemb.refinement.ftml import Pairs, bias_corrected, random_negatives
from robustemb.synonyms.table import mean_over_partners, non_synonyms


@pytest.fixture(params=["numba", "torch on the cpu", "torch on cuda"])
def make_optimizer(request, monkeypatch):
    if request.param == "numba":
        return CpuAdam
    if request.param.endswith("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU")
    monkeypatch.setattr(cuda, "_CHUNK", 200)
    return lambda *arguments: CudaAdam(*arguments, device=request.param.split()[-1])


def problem(seed, rows=30, dim=7, pairs=150):
    random = np.random.default_rng(seed)
    a = random.integers(rows, size=pairs)
    b = (a + random.integers(1, rows, size=pairs)) % rows
    weight, cap = random.normal(size=pairs), random.choice([2.0, 4.0, np.inf], size=pairs)
    return random.normal(size=(rows, dim)).astype("f"), Pairs(a, b, weight.astype("f"), cap.astype("f"))


def by_autograd(vectors, pairs, moving, p, rates):
    x, (a, b, weight, cap) = torch.tensor(vectors, dtype=torch.float64), map(torch.tensor, pairs)
    mean = variance = 0
    for step, rate in enumerate(rates, 1):
        x.requires_grad_()
        loss = (weight * torch.minimum((x[a] - x[b]).norm(p, dim=1), cap)).sum()
        gradient = torch.autograd.grad(loss, x)[0][:moving]
        mean = 0.9 * mean + 0.1 * gradient
        variance = 0.999 * variance + 0.001 * gradient.square().mean(dim=1, keepdim=True)
        x = x.detach()
        x[:moving] -= rate * (mean / (1 - 0.9**step)) / ((variance / (1 - 0.999**step)).sqrt() + 1e-12)
    return x.numpy()


@pytest.mark.parametrize("p", [1, 1.5, 2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_steps_follow_autograd(make_optimizer, p, seed):
    vectors, pairs = problem(seed)
    optimizer, rates = make_optimizer(vectors, 25, p), [0.1, 0.05, 0.02]
    for step, rate in enumerate(rates, 1):
        optimizer.step(pairs, bias_corrected(rate, step))
    np.testing.assert_allclose(optimizer.result(), by_autograd(vectors, pairs, 25, p, rates), atol=2e-4)
    np.testing.assert_array_equal(optimizer.result()[25:], vectors[25:])


def test_words_that_coincide_stay_put(make_optimizer):
    optimizer = make_optimizer(np.ones((2, 3), "f"), 2, 2)
    optimizer.step(Pairs.of(np.array([[0, 1]]), np.ones(1)), 0.1)
    np.testing.assert_array_equal(optimizer.result(), 1)


def test_nearest_matches_brute_force(make_optimizer):
    vectors, _ = problem(0)
    expected = np.linalg.norm(vectors[[3, 9], None] - vectors[:25], axis=2).argsort()[:, :5]
    np.testing.assert_array_equal(make_optimizer(vectors, 25, 2).nearest(np.array([3, 9]), 5), expected)


def test_the_number_of_threads_does_not_change_a_bit():
    vectors, pairs = problem(0, rows=500, dim=50, pairs=5000)
    results = []
    for threads in (1, numba.config.NUMBA_NUM_THREADS):
        numba.set_num_threads(threads)
        optimizer = CpuAdam(vectors, 500, 2)
        optimizer.step(pairs, 0.1)
        results.append(optimizer.result())
    np.testing.assert_array_equal(*results)


def test_random_negatives_reach_all_but_the_word_and_its_synonyms():
    terms = next(random_negatives(np.ones(5), np.array([[0, 1], [4, 2]]), count=100, cap=1, seed=0))
    drawn = (zip(*(column.tolist() for column in pairs[:3]), strict=True) for pairs in terms)
    pushed = {frozenset((a, b)) for triples in drawn for a, b, weight in triples if weight < 0}
    everything = {frozenset((a, b)) for a in range(5) for b in range(a)}
    assert pushed == everything - {frozenset((0, 1)), frozenset((2, 4))}


def test_random_negatives_weigh_what_the_words_weigh():
    weight = np.array([3.0, 1, 0, 2])
    terms = next(random_negatives(weight, np.empty((0, 2), int), count=8, cap=1, seed=0))
    assert sum(pairs.weight.sum() for pairs in terms) == pytest.approx(-6)


def test_hard_negatives_skip_the_word_its_synonyms_and_gaps():
    neighbors = np.array([[0, 1, 2, 3, 4], [5, 0, -1, -1, -1]])
    found = non_synonyms(np.array([0, 5]), neighbors, synonyms=np.array([[2, 0]]), count=2)
    assert found.tolist() == [[0, 1], [0, 3], [5, 0]]


def test_a_word_shares_its_frequency_among_its_pairs():
    rows = np.array([[0, 1], [0, 2], [1, 0]])
    pairs = Pairs.of(rows, mean_over_partners(rows, np.array([4.0, 1, 9])))
    assert (pairs.a.tolist(), pairs.b.tolist(), pairs.weight.tolist()) == ([0, 0], [1, 2], [3, 2])
