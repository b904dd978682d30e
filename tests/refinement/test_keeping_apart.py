import itertools
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chi2_contingency

import robustemb
from helpers import random_vectors, triples
from robustemb import Dataset, Embeddings, RobustembError, RobustembWarning
from robustemb.data.word_counts import evidence

FILLER = [f"w{n}" for n in range(120)]
SYNONYMS = triples(20) | {"pay": ["salary"], "film": ["movie"], "please": ["beg"], "beg": ["ring"], "phone": ["ring"]}


def fused(vectors, a, b):
    return np.array_equal(vectors[a], vectors[b])


def dataset(**texts):
    """Each text gets a word of its own, so that no two are the same."""
    rows = [(text, label) for label, each in texts.items() for text in each]
    tags = map("".join, itertools.product("qxzjv", repeat=5))
    return Dataset([f"{text} {next(tags)}" for text, _ in rows], [label for _, label in rows])


@pytest.fixture
def original():
    return random_vectors(["pay", "salary", "film", "movie", "please", "phone", *FILLER, "beg", "ring"])


@pytest.fixture
def data():
    background = [" ".join(FILLER[:60])] * 20
    return dataset(
        bills=["pay film", "pay movie"] * 20 + background, wages=["salary film", "salary movie"] * 20 + background
    )


def test_evidence_is_half_the_g_statistic_less_its_mean_by_chance():
    table = np.random.default_rng(0).integers(1, 50, (2, 5))
    test = chi2_contingency(table, lambda_="log-likelihood")
    assert evidence(*(Counter(dict(enumerate(row.tolist()))) for row in table)) == pytest.approx(
        (test.statistic - test.dof) / 2
    )


def test_labels_part_the_pairs_that_they_tell_apart_and_no_others(original, data):
    assert fused(robustemb.train(original, synonyms=SYNONYMS, corpus=data.texts), "pay", "salary")
    refined = robustemb.train(original, synonyms=SYNONYMS, data=data)
    assert np.linalg.norm(refined["pay"] - refined["salary"]) > 0.1 * np.linalg.norm(
        original["pay"] - original["salary"]
    )
    assert all(fused(refined, a, b) for a, b in [("film", "movie"), ("w0", "w1"), ("w4", "w5")])
    assert refined.record["summary"]["kept_apart"] == [
        {
            "one": {"words": ["pay"], "texts": 40, "label": "bills", "share": 1},
            "other": {"words": ["salary"], "texts": 40, "label": "wages", "share": 1},
            "evidence": pytest.approx(80 * np.log(2) - 0.5),
        }
    ]
    assert [each["name"] for each in refined.record["synonyms"]] == ["custom"]


def test_words_that_fused_before_are_not_said_to_be_kept_apart(original, data):
    earlier = robustemb.train(original, synonyms=SYNONYMS, corpus=data.texts)
    with pytest.warns(RobustembWarning, match="refined before"):
        assert robustemb.train(earlier, synonyms=SYNONYMS, data=data).record["summary"]["kept_apart"] == []


def test_shuffled_labels_part_nothing(original, data):
    shuffled = data.texts, np.random.default_rng(0).permutation(data.labels)
    refined = robustemb.train(original, synonyms=SYNONYMS, data=shuffled)
    assert (refined.record["summary"]["kept_apart"], fused(refined, "pay", "salary")) == ([], True)


def test_a_weak_difference_breaks_a_chain_but_not_a_listed_pair(original):
    def texts(common, rare):
        return [common] * 300 + [rare] * 100 + [" ".join(FILLER[:60])] * 100

    data = dataset(a=texts("please film", "phone movie"), b=texts("phone movie", "please film"))
    synonyms = SYNONYMS | {"film": ["movie"], "movie": ["film"]}
    refined = robustemb.train(original, synonyms=synonyms, data=data, pull=0, negatives=0, hard_weight=0)
    assert (fused(refined, "please", "phone"), fused(refined, "film", "movie")) == (False, True)


def test_the_command_lists_what_it_kept_apart(run, original, data):
    robustemb.save(original, "v.txt")
    Path("s.txt").write_text("".join(f"{word} {' '.join(others)}\n" for word, others in SYNONYMS.items()))
    Path("d.csv").write_text("kind,said\n" + "".join(map("{},{}\n".format, data.labels, data.texts)))
    arguments = "train", "--glove", "v.txt", "--synonyms", "s.txt", "--data", "d.csv", "--label-column", "kind"
    assert "pay (100% bills)  salary (100% wages)" in run(*arguments, "--text-column", "said").stdout
    assert "overwrite the input" in run(*arguments, "-o", "d.csv", "--format", "glove", status=1).stderr


def test_data_in_another_language_is_refused(original):
    with pytest.raises(RobustembError, match="same language"):
        robustemb.train(original, synonyms=SYNONYMS, data=(["gut", "schlecht"], ["a", "b"]))


def test_keep_meaning_parts_what_a_list_or_a_chain_would_fuse():
    apart = [("monday", "friday"), ("two", "three"), ("not", "barely"), ("please", "phone")]
    original = random_vectors([*itertools.chain(*apart), "film", "movie", *FILLER, "beg"])
    synonyms = triples(20) | {a: [b] for a, b in apart} | {"please": ["beg"], "phone": ["beg"], "film": ["movie"]}
    original["movie"][:] = original["film"] + 0.3
    for keep_meaning in (False, True):
        refined = robustemb.train(
            original, synonyms=synonyms, keep_meaning=keep_meaning, pull=0, negatives=0, hard_weight=0
        )
        assert [fused(refined, *pair) for pair in apart] == [not keep_meaning] * 4
        assert fused(refined, "film", "movie")


def test_keep_meaning_parts_opposites_at_the_ends_of_a_chain_of_rare_words():
    original = random_vectors([*(f"w{n}" for n in range(1100)), "hot", "mild", "cold"])
    original["hot"][:], original["cold"][:] = original["mild"] + 0.1, original["mild"] - 0.1
    settings = {"synonyms": triples(60) | {"mild": ["hot", "cold"]}, "antonym_weight": 0, "hard_weight": 0}
    assert fused(robustemb.train(original, keep_meaning=False, **settings), "hot", "cold")
    assert not fused(robustemb.train(original, **settings), "hot", "cold")


@pytest.mark.parametrize("alike", [True, False])
def test_common_words_that_only_a_chain_joins_fuse_only_if_they_were_alike(alike):
    original = random_vectors(["card", "map", "maps", *FILLER], dim=50)
    original["maps"][:] = original["map"] + 0.1
    if alike:
        original["card"][:] = original["map"] + 0.3
    synonyms = triples(20) | {"card": ["maps"], "map": ["maps"], "maps": ["map", "card"]}
    refined = robustemb.train(original, synonyms=synonyms, strength=1)
    assert (fused(refined, "map", "maps"), fused(refined, "card", "map")) == (True, alike)


def test_vectors_refined_for_labels_keep_their_length(original, data):
    refined = robustemb.train(original, synonyms=SYNONYMS, data=data)
    lengths = [np.linalg.norm(each.vectors[:66], axis=1).mean() for each in (refined, original)]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.05)


def test_a_protected_word_stays_when_words_are_kept_apart(original, data):
    refined = robustemb.train(original, synonyms=SYNONYMS, data=data, protect="film")
    assert np.array_equal(refined["film"], original["film"]) and fused(refined, "film", "movie")


def test_words_that_unicode_spells_otherwise_are_refined():
    loose = unicodedata.normalize("NFD", "café")
    original = random_vectors([loose, loose.title(), "bistro", "İyi", "güzel", "❤\ufe0f", "love", *FILLER])
    original = Embeddings(original.words, original.vectors[[0, 0, *range(2, len(original))]])
    refined = robustemb.train(original, synonyms=triples(20) | {"café": ["bistro"], "iyi": ["güzel"], "love": ["❤"]})
    pairs = [(loose, "bistro"), (loose.title(), "bistro"), ("İyi", "güzel"), ("❤\ufe0f", "love")]
    assert [fused(refined, *pair) for pair in pairs] == [True] * 4
