import numpy as np
from scipy import sparse

from robustemb.refinement.smoothing import laplacian_smooth, rebalance, swap_adjacency


def test_the_adjacency_counts_a_word_once_for_each_group_it_reaches():
    pairs, group = np.array([[0, 1], [0, 2], [0, 3], [2, 1]]), np.array([0, 0, 1, 1])
    assert swap_adjacency(pairs, group, np.array([5.0, 1, 2, 1])).toarray().tolist() == [[0, 7], [7, 0]]


def test_smoothing_solves_the_least_squares_problem():
    random = np.random.default_rng(0)
    centers, mass = random.normal(size=(6, 3)).astype("f"), random.uniform(1, 2, 6)
    adjacency = np.triu(random.uniform(0, 0.5, (6, 6)), 1)
    adjacency += adjacency.T
    exact = np.linalg.solve(np.diag(mass + adjacency.sum(axis=1)) - adjacency, mass[:, None] * centers)
    np.testing.assert_allclose(laplacian_smooth(centers, mass, sparse.csr_array(adjacency)), exact, atol=1e-4)


def test_rebalance_damps_the_strongest_direction_and_parts_no_pair():
    centers = np.random.default_rng(0).normal(size=(2000, 25)).astype("f") * np.r_[10, np.ones(24)].astype("f")
    damped = rebalance(centers, np.ones(2000), 1)
    assert damped[:, 0].std() < 1.2
    assert damped[:, 1:].std() > 0.95
    assert (
        np.linalg.norm(np.diff(damped, axis=0), axis=1) <= np.linalg.norm(np.diff(centers, axis=0), axis=1) + 1e-4
    ).all()
