import numpy as np
import pytest

from robustemb.hardening.fusing import WordGraph, fuse, settle


def graph(frequency, swaps, opposites=(), vectors=None):
    frequency, swaps = np.array(frequency, float), np.array(swaps)
    vectors = np.eye(len(frequency)) if vectors is None else np.array(vectors)
    opposites = np.array(opposites, int).reshape(-1, 2)
    return WordGraph(vectors.astype(np.float32), frequency, swaps, frequency[swaps[:, 0]], opposites)


def groups(group):
    return sorted(np.flatnonzero(group == each).tolist() for each in set(group))


def test_a_rare_word_joins_the_commonest_word_that_it_can_replace_and_bridges_nothing():
    assert groups(fuse(graph([100, 50, 1], [(0, 2), (1, 2)]), price=3)) == [[0, 2], [1]]


def test_two_common_words_join_only_at_a_low_price():
    pair = graph([1, 1], [(0, 1), (1, 0)])  # worth (1 + 1) * (1/1 + 1/1), by half: two random words are often one
    assert groups(fuse(pair, price=1.8)) == [[0, 1]]
    assert groups(fuse(pair, price=2.2)) == [[0], [1]]


@pytest.mark.parametrize("seed", range(10))
def test_opposites_never_share_a_group(seed):
    random = np.random.default_rng(seed)
    swaps, opposites = (np.array([random.choice(60, 2, replace=False) for _ in range(n)]) for n in (200, 40))
    given = 1 / np.arange(1, 61), swaps
    free, kept = fuse(graph(*given), 0.5), fuse(graph(*given, opposites), 0.5)
    assert np.equal(*free[opposites].T).any()
    assert not np.equal(*kept[opposites].T).any()
    assert len(set(kept)) < 30


def test_a_group_takes_the_mean_direction_and_the_geometric_mean_length():
    words = graph([3, 1, 1], [(0, 1)], vectors=[[1, 0], [0, 16], [5, 5]])
    fused = 2 * np.array([3, 1]) / np.sqrt(10)
    np.testing.assert_allclose(settle(words, np.array([0, 0, 1]), tension=0), [fused, fused, [5, 5]], rtol=1e-5)


def test_tension_solves_the_springs_between_groups():
    # v0 + (v0 - v1) = (1, 0) and v1 + (v1 - v0) = (0, 1)
    drawn = settle(graph([1, 1], [(0, 1)]), np.arange(2), tension=1)
    np.testing.assert_allclose(drawn, np.array([[2, 1], [1, 2]]) / np.sqrt(5), rtol=1e-5)
