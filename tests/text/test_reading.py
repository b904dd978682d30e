import json
import random
import unicodedata

import pytest
from rapidfuzz.distance import OSA

from releases import version_2
from robustemb import RobustembError
from robustemb.text import Preprocessor, preprocessor
from robustemb.text.lexicon import ModelLexicon, TypoCorrector
from robustemb.threats.typos import typos_of

SKELETONS = version_2.load("evidence").model.preprocessor.lexicon.skeletons
WORDS = "a the you free win now call cash prize entry winner fall fail mp3 привет рот schon schön 150p".split()


@pytest.fixture(scope="module")
def careful():
    return Preprocessor(99, "plain", ModelLexicon(WORDS, SKELETONS, corrects=True, shapes=True))


def read(how, text):
    _, body, joined, _ = how.tokens(text)
    return " ".join(map(how.word, body + joined))


def test_a_long_premise_leaves_half_to_the_hypothesis():
    assert Preprocessor(4).tokens(("a b c d e", "x y z")) == (["a", "b"], ["x", "y"], [], True)
    assert Preprocessor(4).tokens("a b c d") == ([], ["a", "b", "c", "d"], [], False)


def test_a_whole_reading_refuses_what_it_would_have_to_cut(monkeypatch):
    monkeypatch.setattr(preprocessor, "NO_TRUNCATION", 3)
    with pytest.raises(RobustembError, match="cuts no text short"):
        Preprocessor(3).tokens("a b c d")


def test_each_way_to_write_a_word_finds_it():
    text = unicodedata.normalize("NFD", "Café schön İstanbul") + " \u2764\ufe0f"
    assert read(Preprocessor(9, "composed"), text) == "café schön istanbul \u2764"
    assert read(Preprocessor(9), text) != "café schön istanbul \u2764", "an old classifier keeps its tokenizer"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("fr\u200bee c\u00adash w\u2060in\u202e n\x08ow", "free cash win now"),
        ("ＦＲＥＥ 𝐜𝐚𝐬𝐡 ⓦⓘⓝ", "free cash win"),
        ("frее саѕһ WIΝΝΕR рrіzе ᴄᴀʟʟ", "free cash winner prize call"),
        ("frée cäsh p̶r̶i̶z̶e̶ nøw", "free cash prize now"),
        ("fr33 c4sh w1n ca11 f_r_e_e", "free cash win call free"),
        ("fere csah prze winnner c4sch", "free cash prize winner cash"),
        ("winnerz entri", "winner entry"),
        ("Привет рот мир schön schon mp3 fail fall", "привет рот мир schön schon mp3 fail fall"),
        ("150p 250p 08712345678 7", "150p <3 digits+> <9+ digits> <1 digits>"),
    ],
)
def test_disguises_are_seen_through_and_real_words_kept(careful, text, words):
    assert read(careful, text) == words


@pytest.mark.parametrize(
    ("text", "joined"),
    [
        ("win a f r e e p r i z e", ["free", "prize"]),
        ("C.A.S.H n-o-w", ["cash", "now"]),
        ("c a l l 0 8 7 1 2", ["call", "08712"]),
        ("f r 3 е  w i n", ["fr3е", "win"]),
        ("a b test, it's a b", []),
    ],
)
def test_lone_letters_are_joined(careful, text, joined):
    assert careful.tokens(text).joined == joined


def test_a_stored_reading_needs_no_library(careful, monkeypatch):
    stored = json.loads(json.dumps(careful.stored()))
    monkeypatch.setattr("confusable_homoglyphs.confusables.confusables_data", {})
    assert read(Preprocessor.restore(99, **stored), "саѕһ fere 12345") == "cash free <5 digits>"


def some_words(rng, count, letters="abil"):
    return list(dict.fromkeys("".join(rng.choices(letters, k=rng.randint(1, 6))) for _ in range(count)))


def test_the_speller_against_a_search_of_every_word():
    rng = random.Random(0)
    speller = TypoCorrector(words := some_words(rng, 150))
    for typo in set(some_words(rng, 800)) - set(words):
        near = [word for word in words if OSA.distance(word, typo) == 1 and min(len(word), len(typo)) > 1]
        inner = [word for word in near if (word[0], word[-1]) == (typo[0], typo[-1])]
        assert speller.correct(typo) == next(iter(inner or near * (len(typo) >= 5)), None), typo


@pytest.mark.parametrize("sees_through", [False, True])
def test_what_a_typo_can_lead_to_by_brute_force(sees_through):
    rng = random.Random(1)
    words = some_words(rng, 200, "abilаν")
    lexicon = ModelLexicon(words, SKELETONS if sees_through else None, corrects=True)
    claimed = reached = 0
    for word in words[::4] + some_words(rng, 50, "abilаν"):
        found = {each if each in words else "" for each in map(lexicon.read, typos_of(word))}
        allowed = {lexicon.read(word), *lexicon.typo_neighbors(word)} if found else set()
        assert found <= allowed, word
        claimed, reached = claimed + len(allowed) * (word in words), reached + len(found) * (word in words)
    assert reached > claimed / 3, "it must not claim everything"
