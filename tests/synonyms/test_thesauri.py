import gzip
import itertools
from pathlib import Path

import pytest

import robustemb
from helpers import SHARED, needs_shared, random_vectors
from robustemb import Embeddings, RobustembError, RobustembWarning
from robustemb import synonyms as synonym_sets
from robustemb.synonyms.language import is_foreign
from robustemb.synonyms.thesaurus import main_pairs

# Our own lines, in the layout of the export.
EXPORT = """# OpenThesaurus - German Thesaurus in text format
# Automatically generated; for tests
schnell;flott (ugs.);mit hohem Tempo;Eil...
sagen;(etwas) äußern (geh.)
Hund;Köter (ugs., abwertend);Vierbeiner
Gut;Landgut
"""


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    path = tmp_path_factory.mktemp("thesaurus") / "thesaurus.txt.gz"
    path.write_bytes(gzip.compress(EXPORT.replace("\n", "\r\n").encode("utf-8-sig")))
    return robustemb.load_synonyms(path)


def test_remarks_phrases_and_slights_are_left_out(german):
    assert [german.table[word] for word in ("schnell", "sagen", "hund")] == [("flott",), ("äußern",), ("vierbeiner",)]
    assert not {"köter", "eil", "ugs"} & german.table.keys()


def test_forms_replace_forms_with_the_same_ending(german):
    swaps = {"schnellen": "flotten", "schnellere": "flottere", "gesagt": "geäußert", "hunden": "vierbeinern"}
    assert {word: german.table[word] for word in swaps} == {word: (other,) for word, other in swaps.items()}


def test_a_noun_lends_no_synonyms_to_another_word_in_lower_case(german):
    assert "gut" not in german.table


def test_a_side_sense_pairs_nothing():
    senses = [["bank", "shore"], ["bank", "lender"], ["bank", "lender", "creditor"], ["bank", "row"], ["tv", "telly"]]
    assert {a + " " + b for a, b in main_pairs(senses) if a < b} == {"bank lender", "creditor lender"}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Adds a wordnet to an empty database of the real library."""
    import wn

    monkeypatch.setattr(wn.config, "data_directory", tmp_path)

    def add(name, language, senses):
        entries = "".join(
            f'<LexicalEntry id="{name}-e{n}-{k}"><Lemma writtenForm="{lemma}" partOfSpeech="n"/>'
            f'<Sense id="{name}-s{n}-{k}" synset="{name}-{n}"/></LexicalEntry>'
            for n, sense in enumerate(senses)
            for k, lemma in enumerate(sense)
        )
        synsets = "".join(f'<Synset id="{name}-{n}" ili="" partOfSpeech="n"/>' for n in range(len(senses)))
        Path("lexicon.xml").write_text(
            '<?xml version="1.0" encoding="UTF-8"?>\n'
            '<!DOCTYPE LexicalResource SYSTEM "http://globalwordnet.github.io/schemas/WN-LMF-1.1.dtd">\n'
            f'<LexicalResource><Lexicon id="{name}" label="" language="{language}" email="" license="" version="1">'
            f"{entries}{synsets}</Lexicon></LexicalResource>",
            encoding="utf-8",
        )
        wn.add("lexicon.xml", progress_handler=None)

    return add


def test_an_installed_wordnet_is_inflected_and_found_again(install):
    install("tiny-fr", "fr", [["voiture", "automobile", "véhicule à moteur"], ["chien"]])
    found = robustemb.load_synonyms("wn:tiny-fr")
    assert (found.table["voiture"], found.table["voitures"]) == (("automobile",), ("automobiles",))
    assert found.name == "wn:tiny-fr:1"
    assert synonym_sets.load_recorded(found.identity()).table == found.table
    with pytest.raises(RobustembError, match=r"Installed: 'wn:tiny-fr:1'.*wn download"):
        robustemb.load_synonyms("wn:omw-es")


def test_a_language_without_known_forms_keeps_its_lemmas(install):
    install("tiny-eu", "eu", [["auto", "beribil"]])
    with pytest.warns(RobustembWarning, match="only lemmas"):
        assert robustemb.load_synonyms("wn:tiny-eu").table == {"auto": ("beribil",), "beribil": ("auto",)}


GERMAN = """schnell zügig langsam gemächlich schön hübsch hässlich scheußlich klug gescheit müde schläfrig traurig
betrübt fröhlich vergnügt kaufen erwerben sprechen reden schauen gucken rechnung quittung geschäft laden fahrzeug
wagen zeitung blatt wohnung behausung mädchen fräulein gebäude bauwerk""".split()


def test_a_set_in_another_language_is_warned_of_even_beside_a_native_one():
    foreign = dict(itertools.pairwise(GERMAN))
    with pytest.warns(RobustembWarning, match="custom seems to be in another language") as caught:
        robustemb.train("sample", synonyms=["wordnet", foreign], steps=30)
    assert len(caught) == 1


def test_fit_warns_of_it_too():
    data = [f"a {word} film {n}" for n in range(20) for word in ("good", "bad wagen")], ["yes", "no"] * 20
    foreign = dict(itertools.pairwise(GERMAN))
    with pytest.warns(RobustembWarning, match="another language"):
        robustemb.fit(data, "sample", synonyms=foreign, defense="standard", epochs=1, size=2)


def test_english_sets_and_tiny_ones_are_not_foreign_to_english():
    sample = robustemb.load("sample")
    sets = map(robustemb.load_synonyms, ["wordnet", "wordnet-all", {"gut": ["fein"]}])
    assert [is_foreign(each, sample) for each in sets] == [False] * 3


@needs_shared
def test_the_real_thesaurus():
    real = robustemb.load_synonyms(SHARED / "data/german/openthesaurus.txt.gz")
    assert "einwanderern" in real.table["migranten"]
    assert all(word.isalpha() or word.replace("'", "").isalnum() for word in real.table)
    german = Embeddings(list(real.table)[::20], random_vectors(len(list(real.table)[::20])).vectors)
    assert [is_foreign(each, german) for each in (real, robustemb.load_synonyms("wordnet"))] == [False, True]
    assert is_foreign(real, robustemb.load("robust-glove"))
