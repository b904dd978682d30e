import hashlib
from collections import Counter
from pathlib import Path

import pytest

import robustemb
from helpers import SHARED, needs_shared, serving
from robustemb import RobustembError, RobustembWarning
from robustemb import synonyms as synonym_sets
from robustemb._utils.downloads import cache_folder
from robustemb.synonyms import sources
from robustemb.text import tokenize

CONTENT = b'{"good": ["fine"]}'


@pytest.fixture
def upstream(monkeypatch, tmp_path):
    """A loopback server in the place of the counter-fitted set's home."""
    Path("set.json").write_bytes(CONTENT)
    with serving(tmp_path) as (url, asked):
        monkeypatch.setattr(sources, "COUNTER_FITTED_URL", f"{url}/set.json")
        monkeypatch.setattr(sources, "COUNTER_FITTED_SHA256", hashlib.sha256(CONTENT).hexdigest())
        monkeypatch.setenv("ROBUSTEMB_OFFLINE", "0")
        yield asked


def test_counter_fitted_is_downloaded_once(upstream, monkeypatch):
    assert robustemb.load_synonyms("counter-fitted", encoding="utf-16").table == {"good": ("fine",)}
    monkeypatch.setenv("ROBUSTEMB_OFFLINE", "1")
    assert [each.name for each in synonym_sets.default_sets()[0]] == ["counter-fitted", "wordnet"]
    assert upstream == ["/set.json"]


def test_a_copy_of_it_is_known_by_its_hash(upstream):
    assert robustemb.load_synonyms("set.json").name == "counter-fitted"
    assert upstream == []


def test_a_wrong_hash_is_not_cached(upstream):
    Path("set.json").write_text('{"good": ["bad"]}')
    with pytest.raises(RobustembError, match="SHA-256"):
        robustemb.load_synonyms("counter-fitted")
    assert not any(cache_folder().iterdir())


def test_offline_it_says_what_to_get_and_the_default_goes_on(upstream, monkeypatch):
    monkeypatch.setenv("ROBUSTEMB_OFFLINE", "1")
    with pytest.raises(RobustembError, match=r'set\.json.*`synonyms="counterfitted_neighbors\.json"`'):
        robustemb.load_synonyms("counter-fitted")
    with pytest.warns(RobustembWarning, match="NOT stop the published attacks"):
        assert [each.name for each in synonym_sets.default_sets()[0]] == ["wordnet"]
    assert upstream == []


def test_an_unknown_name_lists_the_known():
    with pytest.raises(RobustembError, match="counter-fitted, wordnet, wordnet-all"):
        robustemb.load_synonyms("wordent")


def test_the_bundled_tables_are_fixed():
    """Results name these hashes, so a changed table needs a new name."""
    assert {name: sources.shipped(name).sha256[:16] for name in ("wordnet", "wordnet-all", "wordnet-antonyms")} == {
        "wordnet": "c298bde84c676674",
        "wordnet-all": "607de793a8a1b84e",
        "wordnet-antonyms": "7ce6c38c777111f8",
    }


def test_a_caller_changes_only_its_own_table():
    robustemb.load_synonyms("wordnet").table.clear()
    assert "films" in robustemb.load_synonyms("wordnet").table["movies"]


def test_wordnet_keeps_meaning_and_inflection():
    table, antonyms = synonym_sets.load_synonyms("wordnet").table, synonym_sets.antonyms().table
    assert sum(map(len, table.values())) / 2 >= 25_000
    assert "films" in table["movies"]
    assert "film" not in table["movies"]
    assert not {"was", "in", "not", "the"} & table.keys()
    assert "bad" in antonyms["good"]
    assert not any(set(others) & set(table.get(word, ())) for word, others in antonyms.items())


def test_wordnet_all_has_every_sense_of_inflected_words():
    table = synonym_sets.load_synonyms("wordnet-all").table
    assert {"film", "flick", "pic"} <= set(table["movies"])
    assert "was" not in table
    assert not any("_" in other for others in table.values() for other in others)


@needs_shared
def test_real_data():
    real = robustemb.load_synonyms(SHARED / "data/lexicon/counterfitted_neighbors.json")
    assert (real.name, len(real.table), sum(map(len, real.table.values()))) == ("counter-fitted", 25_591, 109_104)
    reviews = robustemb.read_dataset(SHARED / "data/imdb/train.csv.gz").texts[:2000]
    counts = Counter(token for review in reviews for token in tokenize(review))
    assert sum(counts[word] for word in synonym_sets.load_synonyms("wordnet").table) / counts.total() >= 0.25
