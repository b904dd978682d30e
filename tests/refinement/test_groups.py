import itertools
import math
from collections import Counter

import numpy as np
import pytest

from helpers import random_vectors
from robustemb import RobustembError, load_synonyms
from robustemb.data.word_counts import WordCounts
from robustemb.refinement import groups
from robustemb.refinement.groups import WordGraph, form_groups, merge


def texts_with(**counts):
    """Distinct texts, and the word that each holds."""
    words = list(Counter(counts).elements())
    tags = map("".join, itertools.product("qxzjv", repeat=5))
    return [f"{word} {next(tags)}" for word in words], words


def random_graph(seed, antonyms=0):
    random, words = np.random.default_rng(seed), [f"w{n}" for n in range(60)]
    swaps, opposed = (np.array([random.choice(60, 2, replace=False) for _ in range(n)]) for n in (120, antonyms))
    vectors = (random.normal(size=(60, 8)) + 2).astype(np.float32)
    table = {words[a]: (words[b],) for a, b in opposed}
    return WordGraph.of(words, vectors, np.arange(60) * 50, swaps, WordCounts(), table)


def log_readings(graph, group):
    reached = [{group[word], *group[graph.swaps[graph.swaps[:, 0] == word, 1]]} for word in range(len(group))]
    return sum(frequency * math.log(len(each)) for frequency, each in zip(graph.frequency, reached, strict=True))


def test_each_word_maps_to_the_commonest_of_its_group():
    sets = [load_synonyms({"film": ["movie", "motion picture"], "movie": ["film"]})]
    assert form_groups(sets, texts=texts_with(movie=9, film=3)[0]) == {"film": "movie"}
    assert form_groups(sets, random_vectors(["film", "movie"])) == {"movie": "film"}
    assert form_groups(sets, coarseness=0) == {}


def test_a_rare_word_joins_the_commoner_of_two_words_and_bridges_nothing():
    sets = [load_synonyms({"please": ["ring"], "phone": ["ring"]})]
    assert form_groups(sets, texts=texts_with(please=900, phone=300)[0]) == {"ring": "please"}


def test_labels_part_the_words_that_they_tell_apart():
    sets, (texts, labels) = [load_synonyms({"pay": ["salary"]})], texts_with(pay=400, salary=500)
    assert form_groups(sets, texts=texts, labels=labels) == {}
    assert form_groups(sets, texts=texts, labels=np.random.default_rng(0).permutation(labels)) == {"pay": "salary"}


def test_one_text_leaves_no_trace_however_often_it_comes():
    sets, (texts, labels) = [load_synonyms({"ill": ["leukemia"], "leukemia": ["ill"]})], texts_with(a=5, b=5)
    expected = form_groups(sets, texts=texts, labels=labels)
    assert form_groups(sets, texts=texts + ["i have leukemia"] * 99, labels=labels + ["a"] * 99) == expected != {}


@pytest.mark.parametrize("pair", [("monday", "friday"), ("two", "three"), ("not", "something")])
def test_contrasts_never_merge(pair):
    assert form_groups([load_synonyms({pair[0]: [pair[1]]})], coarseness=1000) == {}


@pytest.mark.parametrize("seed", range(5))
def test_antonyms_never_share_a_group(seed):
    graph = random_graph(seed, antonyms=40)
    assert np.equal(*merge(random_graph(seed), 20)[graph.opposites].T).any()
    assert not np.equal(*merge(graph, 20)[graph.opposites].T).any()


@pytest.mark.parametrize("seed", range(3))
def test_the_gain_of_a_merge_is_the_fall_in_log_readings(seed):
    graph, group = random_graph(seed), np.arange(60) // 2
    gains = groups._gains(graph, group)
    fall = [
        log_readings(graph, group) - log_readings(graph, np.where(group == a, b, group))
        for a, b in zip(gains.row, gains.col, strict=True)
    ]
    np.testing.assert_allclose(gains.data, fall)


def test_coarser_groups_leave_fewer_readings():
    graph = random_graph(0)
    fine, middle, coarse = (log_readings(graph, merge(graph, coarseness)) for coarseness in (0, 0.2, 2))
    assert fine > middle > coarse


@pytest.mark.parametrize("coarseness", [-1, math.nan, math.inf])
def test_a_bad_coarseness_is_refused(coarseness):
    with pytest.raises(RobustembError, match="coarseness"):
        form_groups([load_synonyms({"a": ["b"]})], coarseness=coarseness)
