import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import robustemb
from helpers import random_vectors, triples
from robustemb import Embeddings, RobustembError

# On a line, so that every distance can be read off.
BEFORE = {"good": 0, "bad": 10, "fine": 2, "nice": 6, "not": 20, "also": 25, "monday": 30, "friday": 33, "two": 50}
AFTER = BEFORE | {"bad": 0, "fine": 0, "also": 20, "friday": 30}
SYNONYMS = {"good": ["fine", "nice", "absent"], "fine": ["good"]}


def line(positions):
    return Embeddings(list(positions), [[x, 100] for x in positions.values()])


@pytest.fixture(scope="module")
def found():
    return robustemb.diagnose(line(AFTER), line(BEFORE), synonyms=SYNONYMS, words=["GOOD"])


def test_distances_by_hand(found):
    unit, (synonyms,) = found["vectors"]["typical_distance"], found["synonyms"]
    gaps = [abs(a - b) for n, a in enumerate(AFTER.values()) for b in list(AFTER.values())[:n]]
    assert unit == pytest.approx(np.mean(gaps), rel=0.03)
    assert (synonyms["words"], synonyms["pairs"], synonyms["in_vocabulary"], synonyms["seen"]) == (2, 3, 0.75, None)
    assert synonyms["after"]["distance"] == pytest.approx(2 / unit)
    assert synonyms["after"]["weighted_distance"] == pytest.approx(3 / 100 / (1 / 100 + 1 / 102) / unit)
    assert (synonyms["before"]["fused"], synonyms["after"]["fused"]) == (0, pytest.approx(2 / 3))
    assert sum(synonyms["after"]["histogram"]) == pytest.approx(1)
    # The nearest non-synonym of good is bad, which is now closer than nice. That of fine is nice, which is not.
    assert (synonyms["before"]["near_violations"], synonyms["after"]["near_violations"]) == (0, pytest.approx(1 / 3))
    assert synonyms["weak_spots"] == [{"word": "good", "synonym": "nice", "distance": pytest.approx(6 / unit)}]
    assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_damage_by_hand(found):
    damage = found["damage"]
    assert {kind: each["pairs"] for kind, each in damage["fused"].items()} == {
        "antonyms": [["good", "bad"]],
        "negations": [["not", "also"]],
        "numbers": [],
        "days": [["monday", "friday"]],
        "months": [],
    }
    assert damage["largest_groups"][0] == {"size": 3, "words": ["good", "bad", "fine"]}
    assert [each["word"] for each in damage["moved_most"]] == ["bad", "also", "friday", "fine"]
    assert [finding["title"] for finding in found["verdict"]] == ["Partly resists custom", "Much meaning is lost"]


def test_one_word(found):
    (word,) = found["words"]
    assert word["before"]["neighbors"][:3] == ["fine", "nice", "bad"]
    assert set(word["after"]["neighbors"][:2]) == {"fine", "bad"}
    assert word["after"]["synonyms"]["fine"] == 0 < word["before"]["synonyms"]["fine"]


def test_neighbourhoods_match_gensim():
    before = random_vectors(90)
    after = robustemb.train(before, synonyms=triples(30), tension=0)
    after.vectors += random_vectors(90, seed=1).vectors / 10  # no ties
    near = [{word: dict(each.to_gensim().most_similar(word)).keys() for word in each.words} for each in (before, after)]
    kept = np.mean([len(near[0][word] & near[1][word]) / 10 for word in before.words])
    assert robustemb.diagnose(after, before, synonyms=triples(30))["neighbors_kept"] == pytest.approx(kept)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{}\t{}\t{}"),
        ("", "{2} {0} {1}"),
        ("My ratings\nWord 1,Word 2,Human (mean)\n", "{},{},{}"),
        ("a;b;POS;score\n", "{};{};N;{};0.5"),
    ],
)
def test_spearman_matches_gensim(header, row):
    vectors, random = random_vectors(40), np.random.default_rng(0)
    ratings = [(f"w{n}", f"W{n + 20}", round(random.random() * 10, 2)) for n in range(21)]
    Path("clean.tsv").write_text("".join("{}\t{}\t{}\n".format(*each) for each in ratings))
    Path("ratings.csv").write_text(header + "\r\n".join(row.format(*each) for each in ratings))
    (found,) = robustemb.diagnose(vectors, synonyms=triples(5), similarity="ratings.csv")["similarity"]
    assert (found["pairs"], found["missing"]) == (20, 1)
    assert found["after"] == pytest.approx(vectors.to_gensim().evaluate_word_pairs("clean.tsv")[1].statistic)


def test_sets_are_marked_as_seen_in_training_or_not():
    found = robustemb.diagnose(robustemb.train("sample", steps=30))
    assert [(each["name"], each["seen"]) for each in found["synonyms"]] == [("wordnet", True), ("wordnet-all", False)]
    assert found["verdict"][0]["title"] == "Resists wordnet (trained on)"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(dict(attributes))

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.mark.parametrize("before", [[], ["--before", "v.h5"]])
def test_tokens_stay_text_in_the_page_and_the_terminal(run, before):
    odd = ["<script>", "[bold]", "</svg><img src=x>", "{{7*7}}", "\x1b[2j", ":smile:"]
    robustemb.save(random_vectors([*odd, "plain"]), "v.h5")
    Path("s.json").write_text(json.dumps({odd[0]: odd[1:]}))
    shown = run("diagnose", "v.h5", *before, "--synonyms", "s.json", "--word", odd[0], "--html", "page.html").stdout
    assert all(token in shown for token in odd if "\x1b" not in token)
    assert "\x1b" not in shown
    page = Page("page.html")
    assert set(odd) <= set(page.texts)
    assert {"svg", "table"} <= page.tags
    assert not ({"script", "img", "link"} & page.tags or {"src", "href"} & page.attributes)


def test_no_pair_in_the_vocabulary_is_a_finding():
    found = robustemb.diagnose(random_vectors(5), synonyms={"gut": ["fein"]}, html="page.html")
    assert "No pair of custom is in the vocabulary" in Page("page.html").texts
    assert found["map"] == []


def test_refused():
    robustemb.save(line(AFTER), "v.txt")
    Path("empty.tsv").write_text("word1\tword2\tscore\n")
    for arguments, message in [
        ({"words": ["absent"]}, "no vector for 'absent'"),
        ({"html": "v.txt"}, "overwrite the input"),
        ({"similarity": "empty.tsv"}, "no ratings"),
        ({"before": random_vectors(5)}, "in both files"),
    ]:
        with pytest.raises(RobustembError, match=message):
            robustemb.diagnose("v.txt", synonyms=SYNONYMS, **arguments)
