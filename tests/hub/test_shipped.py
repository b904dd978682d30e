from pathlib import Path

import numpy as np
import pytest

import robustemb
from helpers import SHARED, needs_shared
from robustemb._utils.files import sha256
from robustemb.embeddings import sources as vector_sources

RELEASED = {
    "robust-glove-3": "7d7885b9cabd69c5",
    "robust-glove": "f9bff6dd8ea79e65",
    "robust-glove-strict": "fe94130942667e45",
    "sample": "54e1be4b0ce5110b",
}


def test_the_index_and_cards_describe_the_files():
    entries = robustemb.available()
    assert tuple(entry["name"] for entry in entries) == tuple(vector_sources.PRETRAINED)
    assert sum(entry["bytes"] for entry in entries[:2]) <= 24_000_000
    for entry in entries:
        assert entry["sha256"] == sha256(vector_sources.locate(entry["name"]))
        assert entry["sha256"] in Path(entry["card"]).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["robust-glove-4", "robust-glove-3", "robust-glove", "robust-glove-strict"])
def test_synonyms_share_a_row_and_opposites_do_not(name):
    vectors = robustemb.load(name)
    assert len(vectors) >= 50_000
    for word in ("film", "Film", "MOVIE"):
        np.testing.assert_array_equal(vectors[word], vectors["movie"])
    assert np.linalg.norm(vectors["good"] - vectors["bad"]) > 1
    assert [set(each) for each in vectors.record["synonyms"]] == [{"name", "sha256"}] * len(vectors.record["synonyms"])


def test_the_released_names_keep_their_values():
    assert {name: sha256(vector_sources.locate(name))[:16] for name in RELEASED} == RELEASED


def test_the_default_vectors_keep_meaning():
    vectors = robustemb.load(vector_sources.DEFAULT_VECTORS)
    assert vectors.to_gensim().similarity("not", "something") < 0.69  # as in GloVe
    assert vectors.to_gensim().similarity("card", "map") < 0.6
    assert vector_sources.locate(vector_sources.DEFAULT_VECTORS).stat().st_size <= 11_000_000


@pytest.mark.parametrize("name", ["robust-glove-4", "robust-glove-3"])
def test_what_most_tasks_need_stays_apart(name):
    vectors = robustemb.load(name)
    apart = ["not something", "please phone", "t your", "monday friday", "two three", "june july", "love hate"]
    assert [pair for pair in apart if np.array_equal(*(vectors[word] for word in pair.split()))] == []
    assert all(word in vectors for word in ("i'm", "can't", "£", "500"))


def test_download_lists_and_writes(run):
    assert "robust-glove-strict" in run("download").stdout
    assert (
        f"Wrote sample.vec: {len(robustemb.load('sample')):,} words"
        in run("download", "sample", "--format", "word2vec").stdout
    )
    assert "'robust-glove'" in run("download", "glove", status=1).stderr
    run("publish", "sample", "--to", "site")
    assert "sample.md" in run("download", "--from", "site").stdout


@needs_shared
def test_onto_the_real_glove_840b(run):
    path = SHARED / "data/glove/glove.840B.300d.first100.txt"
    run("download", "robust-glove", "--onto", path, "-o", "out.txt")
    real, result, shipped = robustemb.load(path), robustemb.load("out.txt"), robustemb.load("robust-glove")
    assert result.words == real.words
    np.testing.assert_array_equal(result[","], real[","])
    np.testing.assert_array_equal(result["all"], shipped["all"])


@needs_shared
def test_robust_glove_keeps_meaning_and_covers_its_sets():
    found = robustemb.diagnose(
        "robust-glove",
        synonyms=[SHARED / "data/lexicon/counterfitted_neighbors.json", "wordnet"],
        similarity=[SHARED / "data/similarity/simlex999.tsv", SHARED / "data/similarity/men3000.tsv"],
    )
    assert [each["after"] >= least for each, least in zip(found["similarity"], (0.49, 0.69), strict=True)] == [True] * 2
    assert [(each["seen"], each["in_vocabulary"] > 0.999) for each in found["synonyms"]] == [(True, True)] * 2
