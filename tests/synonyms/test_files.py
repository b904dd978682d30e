import hashlib
from pathlib import Path

import numpy as np
import pytest

import robustemb
from helpers import random_vectors
from robustemb import RobustembError
from robustemb.synonyms.files import read_words
from robustemb.synonyms.sources import load_antonyms, load_recorded

PAIRS = {"big": ("large",), "large": ("big",), "schön": ("hübsch",), "hübsch": ("schön",)}


def load(content, name="s.txt"):
    Path(name).write_text(content, encoding="utf-8", newline="")
    return robustemb.load_synonyms(name).table


@pytest.mark.parametrize(
    "content",
    [
        "big large\nschön hübsch\n",
        "\ufeffBig,LARGE\r\n\r\n,\r\nSchön, hübsch",
        "# a comment\nbig\tlarge\nschön\thübsch\n",
        'My list;\n\nWord;Synonym\n"big";"large"\nschön;hübsch\n',
        "My synonym list\nword1 word2\nbig large\nschön hübsch\n",
        "word,synonym,score\nbig,large,0.9\nschön,hübsch,0.75\n",
        "word,synonym,score\nbig,large,1\nschön,hübsch,1\n",
        "id,word,synonyms,note\n1,big,large,checked\n2,schön,hübsch,\n",
        "word,synonym,antonym\nbig,large,small\nschön,hübsch,hässlich\n",
        "big\tlarge\tadj\nschön\thübsch\tADJ\n",
        "1,big,large\n2,schön,hübsch\n",
        "big - large\nschön \u2013 hübsch\n",
        "big = large\nschön = hübsch\n",
        "big <-> large\nschön / hübsch\n",
        "- big, large\n2. schön, hübsch\n",
        "sep=|\nbig|large\nschön|hübsch\n",
        '[["big", "large"], ["schön", "hübsch"]]',
        '{"big": ["large", "big"], "large": "big", "schön": ["hübsch"], "hübsch": ["schön"], "the": []}',
    ],
)
def test_as_people_save_it(content):
    assert load(content) == PAIRS


@pytest.mark.parametrize(
    "content",
    [
        "good: great, fine\nbad: awful\n",
        "word,synonyms\ngood,\"['great', 'fine']\"\nbad,['awful']\nthe,[]\n",
        '{"good": "great, fine", "bad": "awful"}',
        "# Solr\ngood => great, fine\nbad => awful\n",
        "UTF-8\ngood|2\n(adj)|great|bad (antonym)\n(noun)|fine (ugs.)|thing (generic term)\nbad|1\n-|awful\n",
    ],
)
def test_layouts_with_a_direction(content):
    assert load(content) == {"good": ("great", "fine"), "bad": ("awful",)}


def test_solr_mixes_groups_and_rules():
    assert load("a, b\nc, d => e\n") == {"a": ("b",), "b": ("a",), "c": ("e",), "d": ("e",)}


@pytest.mark.parametrize("content", ["word,antonym\nbig,small\n", "word,synonym,antonym\nbig,large,small\n"])
def test_antonyms_come_from_their_own_column(content):
    Path("a.csv").write_text(content)
    assert load_antonyms("a.csv").table == {"big": ("small",), "small": ("big",)}


def test_a_group_is_every_pair_and_json_keeps_its_direction():
    assert load("a\tb, c\n") == {"a": ("b", "c"), "b": ("a", "c"), "c": ("a", "b")}
    assert load('{"a": ["b"]}') == {"a": ("b",)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no synonyms"),
        ("lonely\nwords\n", "holds no synonyms"),
        ('{"a": ["b"', "not valid JSON"),
        ('{"a": 3}', "expected"),
        pytest.param('{"a": ' + "9" * 4400 + "}", "expected", id="a long number"),
        ("word,antonym\nbig,small\n", "antonyms, not synonyms"),
        ("big,large,synonym\nbig,small,antonym\n", "holds tags"),
        ("".join(f"a{n},b{n},formal\n" for n in range(5)), "holds tags"),
        ("<html>404", "web page"),
        pytest.param(" ".join(f"x{n}" for n in range(2000)), "1,000 words a group", id="prose"),
    ],
)
def test_refused(content, message):
    with pytest.raises(RobustembError, match=message):
        load(content)


@pytest.mark.parametrize(("words", "count"), [(200, 3), (4, 8)])
def test_neighbours_among_vectors_match_brute_force(words, count):
    vectors = random_vectors(words, dim=4)
    robustemb.save(vectors, "fitted.txt")
    unit = vectors.vectors / np.linalg.norm(vectors.vectors, axis=1, keepdims=True)
    ranked = {
        f"w{row}": tuple(f"w{n}" for n in np.argsort(-cosines)[1 : count + 1] if cosines[n] >= -0.2)
        for row, cosines in enumerate(unit @ unit.T)
    }
    found = robustemb.load_synonyms("fitted.txt", neighbors=count, min_cosine=-0.2).table
    assert found == {word: others for word, others in ranked.items() if others}


def test_a_set_is_named_without_its_folder_and_found_again_whatever_its_options():
    Path("private").mkdir()
    robustemb.save(random_vectors(50, dim=4), "private/fitted.txt")
    found = robustemb.load_synonyms(Path("private/fitted.txt").resolve(), neighbors=4, min_cosine=0)
    assert found.identity()["name"] == "fitted.txt"
    assert load_recorded(found.identity()) == found
    with pytest.raises(RobustembError, match="gone or has changed"):
        load_recorded({"name": "fitted.txt", "sha256": "0" * 64})


def test_a_record_with_a_path_still_finds_its_file():
    Path("private").mkdir()
    Path("private/s.txt").write_bytes(b"big large")
    identity = {"name": "private/s.txt", "sha256": hashlib.sha256(b"big large").hexdigest()}
    assert load_recorded(identity).table == {"big": ("large",), "large": ("big",)}


def test_a_list_of_words():
    Path("keep.txt").write_text("not\r\n\r\nnever, no\n")
    assert read_words(Path("keep.txt"), "utf-8") == ["not", "never", "no"]
