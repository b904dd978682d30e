"""What the normalizer undoes and what it leaves, and how it is fitted, saved and used."""

import json
import pickle
import random
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from rapidfuzz.distance import OSA
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import robustemb
from robustemb import Normalizer, RobustembError
from robustemb.normalizer import TextNormalizer, disguises
from robustemb.normalizer.lexicon import Lexicon
from robustemb.text import spans, splice

STORED = Path(__file__).parents[1] / "stored"

DISGUISED = {
    "free": "fr33|fr€€|fr*e|freeee|f r e e|f.r.e.e|f_r_e_e|f*r*e*e|fr ee|fr-ee|(f)ree|fre(e)|f🔥r🔥e🔥e|f❤️r❤️e❤️e|free™"
    "|fr\u200bee|f\u0489r\u0489e\u0489e\u0489|ｆｒｅｅ|𝐟𝐫𝐞𝐞|ⓕⓡⓔⓔ|ꜰʀᴇᴇ|frее|fréé|fre\u0301e|phree|fReE|f r 3 3",
    "cash": "c@$h|c(a)sh|саѕһ|ca5h|c-sh|c_sh|c a sh",
    "stupid": "stupd|stuuupiddd|st00pid|stpuid|stu pid|$tupid",
    "mobile": "m\u05e1bile|môbìlë|m0b1le|mobiIe",
    "free cash": "freecash|free_cash|free\u3164cash|f r e e c a s h|fr33c4sh",
    "claim your free cash prize before it is too late": "claimyourfreecashprizebeforeitistoolate",
    "tones": "(t)ones|[t]ones|to(n)es|t0n35",
    "discover": "d¡$(°ver|di5c0v3r|dizkover",
    "artificial": "ärtĩfîcìál|artyphycial",
    "suite": "su!+£",
    "gas": "g a s|g/a/s",
    "(free)": "(fr33)|(f r e e)|(fr ee)",
    "WIN": "W1N|W I N|WIIIN",
    "Prize!": "Pr!ze!|Pr ize!|ΡRize!",
    "payment": "paymnet|pyament|paymet",
}
INNOCENT = [
    "Flight BA2490 lands 18:45, gate B12; rooms 1, 2, 3, 4, 5",
    "the U.S. and N.A.S.A. use C++, C#, mp3, utf8, i18n and h2o",
    "an 18-year-old paid $5.99 or £100 for 50ft at 10am, 5°C, 100k in the 80s",
    "see www.freecash.com, https://a.b/fr33-ca-sh, /usr/bin/fr33 or bob@fr33.com #freecash @freee",
    "x = os.listdir(free_list); a+b; f(*args, **kwargs); __init__; getValue",
    "Wal-Mart, McDonald's, O'Brien, J. R. R. Tolkien, Windows™, friend(s), co-op, *it* and **bold**",
    "Привет, как дела? сор нет Schöne Grüße, naïve café, tiếng thế İstanbul",
    "שלום مرحبا नमस्ते می\u200cخواهم 日本語です free的 한국어",
    "❤️you 1️⃣ 👨\u200d👩\u200d👧 🇫🇷 m² ½ " + unicodedata.normalize("NFD", "Gäste café"),
    "(all of it) (an old hat, f(x), cos(t), len(s), a[i], 2\u00d73, Power5, model5",
    "class Frozen(AttributeError): dicts[pos + 5], globals",
    "u r in the pen is a b c d, don't ca n't that\x92s",
    "",
    " \t\n",
]


@pytest.fixture(scope="module")
def english():
    return Normalizer()


def noise(seed, count=300):
    rng = random.Random(seed)
    parts = "|".join(DISGUISED.values()).split("|") + " ".join(INNOCENT).split() + list("fre3*!'_.-()\x00\ufe0fİß")
    return ["".join(rng.choice(parts) + rng.choice(["", " ", " "]) for _ in range(6)) for _ in range(count)]


@pytest.mark.parametrize("meant", DISGUISED)
def test_disguises_are_undone(english, meant):
    written = DISGUISED[meant].split("|")
    read = english.transform([f"said {each} today" for each in written])
    assert dict(zip(written, read, strict=True)) == dict.fromkeys(written, f"said {meant} today")


def test_innocent_text_is_left_as_it_is(english):
    assert english.transform(INNOCENT) == INNOCENT


def test_changes_are_in_the_offsets_of_the_original(english):
    assert english.changes("🔥 w i n a (p)rize, fr\u200bee!") == [(2, 7, "win"), (10, 17, "prize"), (19, 25, "free!")]
    grouped = TextNormalizer.learn(groups={"free": "gratis", "cash": "money"})
    for text in noise(0):
        for normalizer in english.text_normalizer, grouped:
            changes = normalizer.changes(text)
            bounds = [place for start, end, _ in changes for place in (start, end)]
            assert bounds == sorted(bounds)
            assert all(text[start:end] != new for start, end, new in changes)
            assert splice(text, changes) == normalizer.normalize(text)


def test_groups_replace_whole_words_in_their_case():
    normalizer = TextNormalizer.learn(groups={"big": "large", "don": "put"})
    assert normalizer.normalize("Big BIG b1g big's bigger don't") == "Large LARGE large large's bigger don't"
    public = Normalizer(synonyms={"film": ["movie"]}, vectors="sample", disguises=False)
    public.fit(["a film", "my film", "the film"])
    assert public.transform(["A Movie, fr33", ("movie", "MOVIE")]) == ["A Film, fr33", ("film", "FILM")]


def test_without_boundaries_each_token_is_read_alone_as_one_token():
    normalizer = TextNormalizer.learn(boundaries=False)
    assert normalizer.normalize("fr33 f r e e freecash") == "free f r e e freecash"
    for text in noise(1):
        tokens = [normalizer.normalize(text[start:end]) for start, end in spans(text)]
        read = normalizer.normalize(text)
        assert [read[start:end] for start, end in spans(read)] == tokens


def test_typos_can_be_left_to_the_model():
    normalizer = TextNormalizer.learn(typos=False)
    assert normalizer.normalize("paymnet prizze freeee fr33 ztop kall") == "paymnet prizze free free stop call"


def test_an_eager_normalizer_restores_lost_spaces(english):
    text = "Call09090900040 to69888 secret_admirer newTones Windows™ 150p"
    eager = TextNormalizer.learn(["some text"], eager=True)
    assert eager.normalize(text).lower() == "call 09090900040 to 69888 secret admirer new tones windows 150p"
    assert english.changes(text) == []


def test_the_index_finds_every_word_one_edit_away():
    rng = random.Random(0)
    words = {"".join(rng.choices("abc", k=rng.randint(3, 9))) for _ in range(400)}
    lexicon = Lexicon(dict.fromkeys(words, 5.0), {}, frozenset(), {})
    for written in ("".join(rng.choices("abc", k=rng.randint(3, 9))) for _ in range(300)):
        assert set(lexicon.one_edit_from(written)) == {word for word in words if OSA.distance(word, written) <= 1}


def test_fit_learns_words_of_several_texts_and_no_secrets(english):
    texts = [f"{start} Überweisung paymint {'free ' * 30}freeee" for start in ("eine", "die", "keine")]
    fitted = Normalizer().fit([*texts, *["my password is zxqvhunter 4821"] * 9])
    assert english.transform(["paymint Üb3rw*isung"]) == ["payment Üb3rw*isung"]
    assert fitted.transform(["paymint Üb3rw*isung freeee"]) == ["paymint Überweisung free"]
    fitted.transform(["zxqvhunter"])
    assert b"zxqvhunter" not in pickle.dumps(fitted)


def test_fit_corrects_less_where_new_words_are_common(english):
    rng = random.Random(0)
    known = [word for word, cost in Lexicon.english().costs.items() if 9.5 < cost < 11 and len(word) == 7]
    invented = [word + rng.choice("aeo") for word in rng.sample(known, 200)]
    fitted = Normalizer().fit(invented[:150])
    changed = [sum(bool(each.changes(word)) for word in invented[150:]) for each in (english, fitted)]
    assert changed[0] > 30
    assert changed[1] < 10


def test_labels_make_the_telling_words_sensitive():
    fillers = list(Lexicon.english().costs)[100:300]
    texts = [f"{word} {'tariff' if n % 2 else 'garden'}" for n, word in enumerate(fillers)]
    assert Normalizer().fit(texts).changes("t#r#ff tariff_day") == []
    assert Normalizer().fit(texts, [n % 2 for n in range(200)]).transform(["t#r#ff tariff_day"]) == [
        "tariff tariff day"
    ]


def test_with_labels_an_unseen_name_is_read_as_the_sensitive_word_that_it_resembles():
    texts = ["Ratt played", "we saw Ratt", "Ratt again", "a quiet day"]
    assert Normalizer().fit(texts[1:]).transform(["Ratt"]) == ["Ratt"]
    assert Normalizer().fit(texts[1:], [0, 0, 1]).transform(["Ratt"]) == ["Rat"]
    assert Normalizer().fit(texts, [0, 0, 0, 1]).transform(["Ratt"]) == ["Ratt"]


def test_a_pipeline_sees_through_disguises():
    texts, labels = ["free cash prize", "see you at lunch", "win free cash", "lunch at noon"], np.array([1, 0, 1, 0])
    pipeline = clone(make_pipeline(Normalizer(), TfidfVectorizer(), LinearSVC())).fit(texts, labels)
    assert pickle.loads(pickle.dumps(pipeline)).predict(["fr€€ c@$h pr!ze at", "lunch"]).tolist() == [1, 0]
    assert Normalizer().fit_transform(texts, np.eye(4)) == texts
    unfitted = Normalizer()
    assert unfitted.transform(["fr33"]) + unfitted.set_params(disguises=False).transform(["fr33"]) == ["free", "fr33"]


def test_bad_input_is_refused(english):
    with pytest.raises(TypeError, match="not one string"):
        english.transform("fr33")
    with pytest.raises(TypeError, match="one string"):
        english.changes(["fr33"])
    with pytest.raises(RobustembError, match="one label for each"):
        Normalizer().fit(["a", "b"], [0])


def test_a_saved_normalizer_gives_the_same_answers(english, tmp_path):
    english.save(tmp_path / "saved.json")
    assert Normalizer.load(tmp_path / "saved.json").transform(noise(2, 60)) == english.transform(noise(2, 60))
    (tmp_path / "other.json").write_text("[]")
    with pytest.raises(RobustembError):
        english.save(tmp_path / "other.json")
    for path, message in ("other.json", "damaged"), ("gone.json", "Cannot read"), (".", "holds no normalizer"):
        with pytest.raises(RobustembError, match=message):
            Normalizer.load(tmp_path / path)


def test_version_1_keeps_its_answers():
    answers = json.loads((STORED / "normalizer-v1-answers.json").read_text())
    assert Normalizer.load(STORED / "normalizer-v1.json").transform(list(answers)) == list(answers.values())


def test_threads_share_a_bounded_cache(english, monkeypatch):
    texts, normalizer = noise(3), TextNormalizer.learn()
    expected = english.transform(texts)
    monkeypatch.setattr(disguises, "MAX_CACHED", 20)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(normalizer.normalize, texts)) == expected
    assert len(normalizer.finder._readings) < 30


def test_very_long_disguises_are_read(english):
    texts = ["fr" + "e" * 100_000, "f" + "\u0301\u0316" * 50_000 + "ree", "f r e e " * 3000, "f*" * 50_000]
    assert english.transform(texts) == ["free", "free", "free " * 3000, texts[-1]]


def test_it_starts_without_heavy_libraries():
    program = (
        "import sys; from robustemb.normalizer import TextNormalizer as N; print(N.learn().normalize('fr33'),"
        " *{'torch', 'sklearn', 'numba', 'faiss'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["free"]


def test_the_spacy_component_is_saved_with_its_pipeline(tmp_path):
    spacy = pytest.importorskip("spacy")
    import robustemb.normalizer.spacy  # noqa: F401 (an installed copy is found by its entry point)

    TextNormalizer.learn(groups={"cash": "money"}).save(tmp_path / "own.json")
    nlp = spacy.blank("en")
    nlp.add_pipe("robustemb_normalizer", config={"path": str(tmp_path / "own.json")})
    nlp.to_disk(tmp_path / "nlp")
    (tmp_path / "own.json").unlink()
    [(doc, context)] = spacy.load(tmp_path / "nlp").pipe([("f r e e c@$h", 7)], as_tuples=True)
    assert ([token.text for token in doc], context) == (["free", "money"], 7)
    assert (doc._.original, doc._.changes) == ("f r e e c@$h", [(0, 7, "free"), (8, 12, "money")])


def test_the_command(run, tmp_path):
    assert run("normalize", input="fr33 c@$h\n\nB12\n").stdout == "free cash\n\nB12\n"
    printed = run("normalize", "--json", input="a fr*e one\n").stdout
    assert json.loads(printed) == {"text": "a free one", "changes": [[2, 6, "free"]]}
    robustemb.Normalizer().fit(["a paymint", "my paymint", "one paymint"]).save(tmp_path / "own.json")
    (tmp_path / "sets.json").write_text('{"film": ["movie"]}')
    arguments = "--model", tmp_path / "own.json", "--synonyms", tmp_path / "sets.json", "--vectors", "sample"
    assert run("normalize", *arguments, input="p@ymint film movie\n").stdout in (
        "paymint film film\n",
        "paymint movie movie\n",
    )
