import hashlib
from pathlib import Path

import numpy as np
import pytest

import robustemb
from helpers import assert_same, random_vectors, triples
from robustemb import Embeddings, RobustembError, RobustembWarning
from robustemb.refinement import ftml
from robustemb.refinement.cuda import CudaAdam

SYNONYMS = triples(20)


def gap(vectors, a, b):
    return np.linalg.norm(vectors[a] - vectors[b])


@pytest.fixture
def original():
    return random_vectors(120)


@pytest.mark.parametrize("scale", [0.001, 1, 1000])
@pytest.mark.parametrize(("dim", "p"), [(16, 2), (50, 2), (50, 1)])
def test_synonyms_fuse_and_strangers_stay_apart_at_any_scale(scale, dim, p, device):
    original = random_vectors(120, dim)
    original.vectors *= scale
    refined = robustemb.train(original, synonyms=SYNONYMS, p=p, device=device)
    assert all(gap(refined, word, other) == 0 for word in SYNONYMS for other in SYNONYMS[word])
    assert min(gap(refined, f"w{n}", f"w{n + 3}") for n in range(57)) > 0.3 * scale * dim**0.5
    assert refined.words == original.words
    np.testing.assert_array_equal(refined.vectors[60:], original.vectors[60:])


@pytest.mark.parametrize("keep_meaning", [True, False])
def test_the_cuda_loop_agrees_with_the_cpu_loop(original, keep_meaning, monkeypatch):
    expected = robustemb.train(original, synonyms=SYNONYMS, keep_meaning=keep_meaning, device="cpu")
    monkeypatch.setattr(ftml, "make_optimizer", CudaAdam)
    found = robustemb.train(original, synonyms=SYNONYMS, keep_meaning=keep_meaning, device="cpu")
    assert np.abs(found.vectors - expected.vectors).mean() < 0.02


def test_the_same_seed_gives_the_same_file(original, device):
    for name, seed in ("a.h5", 1), ("b.h5", 1), ("c.h5", 2):
        robustemb.train(original, name, synonyms=SYNONYMS, seed=seed, device=device)
    assert Path("a.h5").read_bytes() == Path("b.h5").read_bytes()
    assert not np.array_equal(robustemb.load("a.h5").vectors, robustemb.load("c.h5").vectors)


def test_keyed_vectors_go_in_and_stay_untouched(original):
    keyed = random_vectors(120).to_gensim()
    assert_same(robustemb.train(keyed, synonyms=SYNONYMS), robustemb.train(original, synonyms=SYNONYMS))
    assert_same(robustemb.load(keyed), original)


def test_the_record_says_how_it_was_made(original):
    robustemb.save(original, "in.txt")
    Path("s.txt").write_text("".join(f"w{n} w{n + 1}\n" for n in range(0, 60, 2)))
    robustemb.train("in.txt", "out.h5", synonyms="s.txt", seed=7, alpha=3)
    record = robustemb.load("out.h5").record
    assert record["inputs"]["vectors"]["sha256"] == hashlib.sha256(Path("in.txt").read_bytes()).hexdigest()
    assert record["synonyms"] == [{"name": "s.txt", "sha256": hashlib.sha256(Path("s.txt").read_bytes()).hexdigest()}]
    assert (record["settings"]["seed"], record["settings"]["alpha"], record["package"]) == (7, 3, robustemb.__version__)
    assert (record["summary"]["words"], record["summary"]["pairs"], record["summary"]["largest_group"]) == (60, 30, 2)


@pytest.mark.parametrize(
    ("rule", "close", "far"), [("close", True, False), ("all", True, True), ("none", False, False)]
)
def test_case_variants_follow_by_rule(original, rule, close, far):
    vectors = np.vstack([original.vectors, original["w0"] + 0.3, -original["w3"]])
    cased = Embeddings([*original.words, "W0", "W3"], vectors)
    refined = robustemb.train(cased, synonyms=SYNONYMS, case_variants=rule)
    np.testing.assert_array_equal(refined["W0"], refined["w0"] if close else cased["W0"])
    np.testing.assert_array_equal(refined["W3"], refined["w3"] if far else cased["W3"])


def test_a_word_known_only_with_a_capital_is_refined(original):
    cased = Embeddings([word.upper() for word in original.words], original.vectors)
    assert gap(robustemb.train(cased, synonyms=SYNONYMS), "W0", "W1") == 0


def test_a_protected_word_stays_and_its_synonyms_come_to_it(original):
    refined = robustemb.train(original, synonyms=SYNONYMS, protect=["W1", "w3", "w4"])
    for word in ("w1", "w3", "w4"):
        np.testing.assert_array_equal(refined[word], original[word])
    assert gap(refined, "w0", "w1") == 0


def test_a_corpus_decides_which_side_a_torn_word_takes(original):
    synonyms = SYNONYMS | {"w100": ["w110"], "w101": ["w110"]}
    for frequent, rare in ("w100", "w101"), ("w101", "w100"):
        corpus = [f"{frequent} " * 9 + f"{rare} " * 3, " ".join(SYNONYMS)]
        refined = robustemb.train(original, synonyms=synonyms, corpus=corpus, protect=["w100", "w101"])
        assert gap(refined, "w110", frequent) < 0.5 * gap(refined, "w110", rare)


def test_the_optional_terms_do_what_they_say(original):
    def refined(**settings):
        return robustemb.train(original, synonyms=SYNONYMS, antonyms={"w0": ["w3"]}, alpha=9, **settings)

    assert gap(refined(antonym_weight=2, negatives=0), "w0", "w3") > gap(
        refined(antonym_weight=0, negatives=0), "w0", "w3"
    )
    moved = [np.linalg.norm(refined(pull=pull).vectors - original.vectors) for pull in (0, 0.5)]
    assert moved[1] < moved[0]


def test_strength_trades_meaning_for_closeness():
    original, random = random_vectors(300), np.random.default_rng(0)
    tangled = triples(100) | {f"w{n}": [f"w{n + 1}", f"w{random.integers(300)}"] for n in range(0, 150, 3)}
    weak, strong = (robustemb.train(original, synonyms=tangled, strength=s) for s in (0, 0.8))
    assert strong.record["summary"]["synonym_distance"][1] < weak.record["summary"]["synonym_distance"][1]
    assert np.linalg.norm(weak.vectors - original.vectors) < np.linalg.norm(strong.vectors - original.vectors)


def test_two_words_are_enough():
    assert gap(robustemb.train(random_vectors(5), synonyms={"w0": ["w1"]}, protect="w0"), "w0", "w1") == 0


def test_warnings(original):
    with pytest.warns(RobustembWarning, match="Only 2 words"):
        robustemb.train(original, synonyms={"w0": ["w1"]})
    with pytest.warns(RobustembWarning, match="collapsed"):
        robustemb.train(original, synonyms={f"w{n}": ["w0"] for n in range(120)}, keep_meaning=False)
    with pytest.warns(RobustembWarning, match="alphabetical"):
        robustemb.train(Embeddings(sorted(original.words), original.vectors), synonyms=SYNONYMS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"synonyms": {"gut": ["fein"]}}, "No pair of synonyms is in the vocabulary"),
        ({"protect": list(SYNONYMS)}, "protected"),
        ({"corpus": ["nothing known"]}, "No word of the corpus"),
        ({"strength": 2}, "strength must be a number from 0 to 1"),
        ({"alpha": float("nan")}, "alpha must be"),
        ({"steps": 1.5}, "whole number"),
        ({"device": "cuda:99"}, "No GPU"),
        ({"device": "gpu"}, "Unknown device"),
    ],
)
def test_refused(original, arguments, message):
    with pytest.raises(RobustembError, match=message):
        robustemb.train(original, **{"synonyms": SYNONYMS} | arguments)


def test_a_misspelt_setting(original):
    with pytest.raises(TypeError, match="Did you mean 'strength'"):
        robustemb.train(original, strenght=1)
