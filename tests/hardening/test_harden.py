"""Tiny models with random weights, of each kind and with each kind of tokenizer, loaded by the stock libraries."""

import itertools
import json
import string
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from model2vec import StaticModel
from sentence_transformers import CrossEncoder, SentenceTransformer, SparseEncoder
from sentence_transformers.sentence_transformer.modules import Dense, StaticEmbedding
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer, models, pre_tokenizers

import robustemb
from helpers import contents
from robustemb import RobustembError
from robustemb.hardening.results import hold_out

SYNONYMS = {"good": ["superb", "splendid"], "film": ["flick"], "bad": ["lousy", "no-good"], "lousy": ["bad"]}
SEEN = ["a good film", "the bad plot", "The film was Good", string.ascii_letters, "( ) , . - '"] * 20
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}

TEXT = "Good film, (bad) plot"
TWINS = [
    "Superb flick, (lousy) plot",
    "SPLENDID film, (bad) plot",
    "G\u043e\u043ed f\u0456lm, (b\u0430d) \u0440l\u03bft",  # Cyrillic and Greek
    "\uff27\uff4f\uff4f\uff44 \U0001d41f\U0001d422lm, (bad) plot",  # full-width and mathematical
    "Su\u200bpe\u00adrb F\u0406LM, (b\u0336a\u0336d\ufe0f) pl\u2060ot",  # invisible, capital I, struck through
]


def tokenizer_of(family, texts=SEEN, size=120, **options):
    size += 256 * (family == "Roberta")
    return getattr(transformers, f"{family}Tokenizer")(**options).train_new_from_iterator([texts], size)


def transformer(folder, family="Bert", head="AutoModel", tokenizer=None):
    tokenizer = tokenizer or tokenizer_of(family)
    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(
        **SIZES, vocab_size=len(tokenizer) + 3, pad_token_id=tokenizer.pad_token_id, initializer_range=0.3
    )
    getattr(transformers, head).from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def static(folder, tokenizer=None, **options):
    tokenizer = tokenizer or tokenizer_of("Bert").backend_tokenizer
    rows = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 16)).astype(np.float32)
    StaticModel(rows, tokenizer, normalize=True, **options).save_pretrained(folder)
    return folder


def quantised(folder):
    random, size = np.random.default_rng(1), len(tokenizer_of("Bert"))
    static(folder, token_mapping=random.permutation(size), weights=random.uniform(0.5, 2, size))


def with_dense(folder, **options):
    model = SentenceTransformer(transformer("bare"))
    model.max_seq_length = 20
    model.append(Dense(16, 8)).save(folder, create_model_card=False, **options)


def static_module(folder):
    module = StaticEmbedding(tokenizer_of("Bert").backend_tokenizer, embedding_dim=16)
    SentenceTransformer(modules=[module]).save(folder, create_model_card=False)


def by_pipeline(folder):
    pipeline = transformers.pipeline("text-classification", folder, top_k=None, function_to_apply="none")
    return lambda texts: np.array([sorted(each["score"] for each in row) for row in pipeline(texts)])


def by_model2vec(folder):
    return StaticModel.from_pretrained(folder).encode


def by_sentence_transformers(folder):
    return SentenceTransformer(folder).encode


CLASSIFIER = "AutoModelForSequenceClassification"
KINDS = {
    "wordpiece": (with_dense, by_sentence_transformers),
    "cased": (
        lambda to: transformer(to, tokenizer=tokenizer_of("Bert", do_lower_case=False)),
        by_sentence_transformers,
    ),
    "unigram": (lambda to: transformer(to, "XLMRoberta"), by_sentence_transformers),
    "static module": (static_module, by_sentence_transformers),
    "model2vec": (static, by_model2vec),
    "model2vec, bpe": (lambda to: static(to, tokenizer_of("Roberta").backend_tokenizer), by_model2vec),
    "model2vec, quantised": (quantised, by_model2vec),
    "classifier": (lambda to: transformer(to, head=CLASSIFIER), by_pipeline),
    "classifier, bpe": (lambda to: transformer(to, "Roberta", CLASSIFIER), by_pipeline),
}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    """Few texts for the card, and few words in place of the shipped vectors, which are read only for their order."""
    english = robustemb.Embeddings(["the", "good", "film", "bad"], np.eye(4))
    monkeypatch.setattr("robustemb.hardening.hardening.load", lambda name: english)
    monkeypatch.setattr("robustemb.hardening.results._TEXTS", 10)


@pytest.mark.parametrize("kind", KINDS)
def test_the_stock_library_reads_twins_alike_and_all_else_as_before(kind):
    build, load = KINDS[kind]
    build("original")
    result = robustemb.harden("original", "hard", synonyms=SYNONYMS)
    before, after = load("original"), load("hard")

    text, *twins = after([TEXT, *TWINS])
    np.testing.assert_allclose(twins, [text] * len(twins), atol=1e-4)
    assert not np.allclose(*before([TEXT, TWINS[0]]), atol=1e-3)
    assert not np.allclose(*after(["a good film", "a bad film"]), atol=1e-3)
    unlisted = [" the plot was", " the plot" * 30]
    np.testing.assert_allclose(after(unlisted), before(unlisted), atol=1e-4)
    assert (result.words, result.groups) == (7, 3)


@pytest.mark.parametrize("kind", ["wordpiece", "model2vec", "classifier"])
def test_publish_and_download_carry_the_whole_folder(kind):
    KINDS[kind][0]("original")
    robustemb.harden("original", "hard", synonyms=SYNONYMS)
    robustemb.publish("hard", "site")
    assert contents(robustemb.download("hard", "copy", source="site")) == contents("hard")


def test_nothing_of_an_earlier_encoder_stays_in_the_folder_but_the_users_files_do():
    with_dense("first")
    robustemb.harden("first", "hard", synonyms=SYNONYMS)
    Path("hard/notes.txt").write_text("mine")
    for folder in ("hard", "fresh"):
        robustemb.harden(static("second"), folder, synonyms=SYNONYMS)
    assert contents("hard").keys() == contents("fresh").keys() | {"notes.txt"}


@pytest.mark.parametrize(
    "pair", [("monday", "friday"), ("million", "billion"), ("nothing", "something"), ("hot", "cold")]
)
def test_words_that_change_what_a_text_says_stay_as_they_were_though_a_list_pairs_them(pair):
    robustemb.harden(static("original"), "hard", synonyms=SYNONYMS | {pair[0]: [pair[1]]})
    np.testing.assert_allclose(by_model2vec("hard")(pair), by_model2vec("original")(pair), atol=1e-5)


def test_a_classifier_still_tells_the_two_texts_of_a_pair_apart():
    robustemb.harden(transformer("original", head=CLASSIFIER), "hard", synonyms=SYNONYMS)
    before, after = (transformers.AutoTokenizer.from_pretrained(each)("the", "plot") for each in ("original", "hard"))
    assert after == before
    assert 1 in after["token_type_ids"]


def test_a_script_that_the_encoder_reads_is_changed_only_inside_latin_words():
    russian, german = "\u0445\u043e\u0440\u043e\u0448\u043e", "sch\u00f6n"
    tokenizer = tokenizer_of("Bert", [*SEEN, *[f"{russian} {german}"] * 50], 200, do_lower_case=False)
    robustemb.harden(static("original", tokenizer.backend_tokenizer), "hard", synonyms=SYNONYMS)
    normalise = Tokenizer.from_file("hard/tokenizer.json").normalizer.normalize_str
    assert normalise(f"{russian} {german} g\u043e\u043ed") == f"{russian} {german} good"


def test_without_disguises_an_uncased_normaliser_stays_as_it_is():
    robustemb.harden(static("original"), "hard", synonyms=SYNONYMS, disguises=False)
    before, after = (json.loads(Path(each, "tokenizer.json").read_bytes()) for each in ("original", "hard"))
    assert after["normalizer"] == before["normalizer"]
    assert "Look-alike" in Path("hard/README.md").read_text().partition("does not protect")[2]


def test_a_word_that_is_common_in_the_corpus_stays_near_its_own_vector():
    original, cosines = by_model2vec(static("original"))("superb"), []
    for corpus in (None, ["superb"]):
        robustemb.harden("original", "hard", synonyms=SYNONYMS, corpus=corpus)
        cosines.append(original @ by_model2vec("hard")("superb"))
    assert cosines[0] < 0.7 < 0.9 < cosines[1]


def test_the_card_states_what_was_measured_on_the_data(run):
    static("original")
    nouns = [f"{a} {b}" for a in ("a", "the", "was", "plot") for b in ("film", "plot", "the", "a", "was")]
    rows = [f"{word} {word} {word} {noun},{word}" for word in ("good", "bad") for noun in nouns]
    Path("data.csv").write_text("\n".join(["text,label", *rows * 2]))
    Path("synonyms.json").write_text(json.dumps(SYNONYMS | {"good": ["zzz zzz", "qqqq", "xxxx", "jjjj", "kkkk"]}))
    arguments = "harden", "original", "-o", "hard", "--synonyms", "synonyms.json", "--data", "data.csv"
    result = json.loads(run(*arguments, "--json").stdout)

    assert result.items() <= json.loads(Path("hard/hardened.json").read_text()).items()
    texts = hold_out(robustemb.read_dataset("data.csv"), seed=0)[1].texts
    cosine = (by_model2vec("original")(texts) * by_model2vec("hard")(texts)).sum(axis=1).mean()
    assert result["after"]["to_original"] == pytest.approx(cosine, abs=1e-5)
    assert result["before"]["to_swapped"] < 0.9 < result["after"]["to_swapped"]
    assert result["after"]["attacked"] == {"texts": 10, "clean": 1, "sample": 10, "success_rate": 0, "certified": 1}
    assert f"| Cosine to the original | 1.000 | {cosine:.3f} |" in Path("hard/README.md").read_text()
    assert "Clean accuracy on 10 texts" in run(*arguments).stdout  # and an earlier result is replaced


def test_a_classifier_is_measured_as_it_is():
    texts = [f"{a} {b} {c} here" for a in ("a", "the") for b in ("good", "bad", "was") for c in ("film", "plot")]
    data = robustemb.Dataset(texts, ["0", "1"] * 6)
    held_out = hold_out(data, seed=0)[1]
    result = robustemb.harden(transformer("original", head=CLASSIFIER), "hard", synonyms=SYNONYMS, data=data)
    for folder, figures in [("original", result.before), ("hard", result.after)]:
        answers = transformers.pipeline("text-classification", folder)(held_out.texts)
        right = [answer["label"] == f"LABEL_{label}" for answer, label in zip(answers, held_out.labels, strict=True)]
        assert figures.attacked.clean == pytest.approx(np.mean(right))
    assert asdict(result.after).items() >= {"to_swapped": 1, "to_disguised": 1}.items()


@pytest.mark.parametrize("kind", ["model2vec", "wordpiece", "classifier, bpe"])
def test_the_certified_share_is_that_of_brute_force(kind):
    KINDS[kind][0]("original")
    synonyms = SYNONYMS | {"good": ["superb", "bad"], "plot": ["film"]}
    texts = [" ".join(words) for words in itertools.product(["a", "good", "bad", "plot"], repeat=3)]
    data = robustemb.Dataset(texts, [str(int("good" in text)) for text in texts])
    result = robustemb.harden("original", "hard", synonyms=synonyms, data=data, strength=0)

    (training, held_out), encode = hold_out(data, seed=0), KINDS[kind][1]("hard")
    if kind.startswith("classifier"):
        pipeline = transformers.pipeline("text-classification", "hard")

        def predict(texts):
            return [answer["label"][-1] for answer in pipeline(texts)]
    else:
        head = LogisticRegression(C=10, max_iter=1000).fit(normalize(encode(training.texts)), training.labels)

        def predict(texts):
            return head.predict(normalize(encode(texts)))

    def answers(text):
        options = [[word, *(each for each in synonyms.get(word, ()) if "-" not in each)] for word in text.split()]
        return set(predict([" ".join(words) for words in itertools.product(*options)]))

    safe = [answers(text) == {label} for text, label in zip(held_out.texts, held_out.labels, strict=True)]
    assert 0 < np.mean(safe) < 1
    assert result.after.attacked.certified == pytest.approx(np.mean(safe))


def test_labels_keep_apart_words_that_would_fuse_without_them():
    static("original")
    nouns = [" ".join(words) for words in itertools.product(["a", "the", "was", "plot", "so", "it", "no"], repeat=3)]
    data = [f"{word} {noun}" for word in ("film", "flick") for noun in nouns], [0] * len(nouns) + [1] * len(nouns)
    for given, same in (None, True), (data, False):
        robustemb.harden("original", "hard", synonyms=SYNONYMS, data=given, sample=40, strength=0.2)
        assert np.array_equal(*by_model2vec("hard")(["film", "flick"])) == same


def test_an_added_token_stays_whole_after_a_word():
    tokenizer = tokenizer_of("Roberta")
    tokenizer.add_tokens(["<ent>", "zork"])
    robustemb.harden(transformer("original", "Roberta", CLASSIFIER, tokenizer), "hard", synonyms=SYNONYMS)
    hardened, added = transformers.AutoTokenizer.from_pretrained("hard"), tokenizer.get_added_vocab()
    for text in ("the plot<ent> was zork", "<ent> plotzork", "the <ent>zork"):
        assert {added["<ent>"], added["zork"]} <= set(hardened(text)["input_ids"])


def test_a_word_that_the_tokenizer_cannot_spell_takes_a_synonyms_row_and_never_the_unknown_one():
    static("original")
    robustemb.harden(
        "original", "hard", synonyms={"good": ["superb", "b\u00f8n"], "sl\u00e6m": ["\u00f8nd"]}, disguises=False
    )
    good, spelt = by_model2vec("hard")(["good", "b\u00f8n"])
    np.testing.assert_array_equal(spelt, good)
    assert Tokenizer.from_file("hard/tokenizer.json").encode("sl\u00e6m", add_special_tokens=False).tokens == ["[UNK]"]
    robustemb.harden("original", "plain", synonyms={"good": ["superb"]})
    np.testing.assert_allclose(good, by_model2vec("plain")(["good"])[0], atol=1e-6)


def test_a_cross_encoder_keeps_its_activation():
    model = CrossEncoder(transformer("bare"), num_labels=1, activation_fn=torch.nn.Identity())
    model.save("original", create_model_card=False)
    robustemb.harden("original", "hard", synonyms=SYNONYMS)
    pair = [("the plot", "the plot was")]
    np.testing.assert_allclose(CrossEncoder("hard").predict(pair), model.predict(pair), atol=1e-5)


def test_the_weights_have_the_permissions_of_any_new_file():
    robustemb.harden(transformer("original", head=CLASSIFIER), "hard", synonyms=SYNONYMS)
    Path("plain").touch()
    assert {path.stat().st_mode for path in Path("hard").iterdir()} == {Path("plain").stat().st_mode}


def test_half_an_emoji_in_the_data():
    rows = [{"text": f"{word} plot {n} \ud83d", "label": word} for word in ("good", "bad") for n in range(8)]
    Path("data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert robustemb.harden(static("original"), "hard", synonyms=SYNONYMS, data="data.jsonl").after.attacked.texts == 4


def with_file(name):
    return lambda folder: Path(static(folder), name).write_text("{}")


def splade(folder):
    SparseEncoder(transformer("masked", head="AutoModelForMaskedLM")).save(folder, create_model_card=False)


def with_own_code(folder):
    with_dense(folder)
    path = Path(folder, "modules.json")
    path.write_text(json.dumps([*json.loads(path.read_text()), {"path": "", "type": "theirs.Module"}]))


def configured(folder, **changes):
    path = Path(transformer(folder), "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def cut_off(folder):
    path = Path(static(folder), "model.safetensors")
    path.write_bytes(path.read_bytes()[:100])


def unsplit(folder):
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.Digits()
    static(folder, tokenizer)


REFUSED = {
    "not a folder here": lambda folder: None,
    "is a file": lambda folder: Path(folder).write_text("good 1 2"),
    "holds no config.json": lambda folder: Path(folder).mkdir(),
    "Cannot open the encoder": cut_off,
    "code of its own": with_own_code,
    "are a pickle": lambda folder: (
        with_dense(folder),
        Path(folder, "2_Dense/model.safetensors").rename(f"{folder}/2_Dense/pytorch_model.bin"),
    ),
    "pickle, which is never read": lambda folder: configured(folder, transformers_weights="adapter_model.bin"),
    "needs kernels": lambda folder: configured(folder, attn_implementation="owner/kernel"),
    "has no tokenizer": lambda folder: [each.unlink() for each in Path(transformer(folder)).glob("tokenizer*")],
    "does not split a text into words": unsplit,
    r"a head \('model_head.pkl": with_file("model_head.pkl"),
    r"a head \('config_setfit": with_file("config_setfit.json"),
    r"a head \('head.safetensors": with_file("head.safetensors"),
    r"a head \('pipeline.skops": with_file("pipeline.skops"),
    "is a SparseEncoder": splade,
    "is a BertForTokenClassification": lambda folder: transformer(folder, head="AutoModelForTokenClassification"),
    "hardened already": lambda folder: robustemb.harden(static("first"), folder, synonyms=SYNONYMS),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_hardened_is_refused_and_nothing_is_written(message):
    REFUSED[message]("original")
    with pytest.raises(RobustembError, match=message):
        robustemb.harden("original", "hard", synonyms=SYNONYMS)
    assert not Path("hard").exists()


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("original", {}, "would overwrite the input"),
        ("hard", {"synonyms": {"so-so": ["not bad"]}}, "no pair of these synonyms"),
        ("hard", {"corpus": ["ein Satz"]}, "No word of the corpus"),
        ("hard", {"data": (["good", "fine"], [1, 1])}, "two or more labels"),
        ("hard", {"data": ([("a", "b")], [1])}, "not pairs"),
    ],
)
def test_bad_arguments(output, options, message):
    with pytest.raises(RobustembError, match=message):
        robustemb.harden(static("original"), output, **{"synonyms": SYNONYMS} | options)


def test_a_library_that_drops_the_changed_tokenizer_is_found_out(monkeypatch):
    def as_its_own_class(tokenizer, old, folder):
        tokenizer.save(str(folder / "tokenizer.json"))

    monkeypatch.setattr("robustemb.hardening.encoders._save_tokenizer", as_its_own_class)
    with pytest.raises(RobustembError, match="does not load a changed tokenizer"):
        robustemb.harden(transformer("original"), "hard", synonyms=SYNONYMS)


@pytest.mark.parametrize("missing", ["transformers", "model2vec"])
def test_without_the_extra_it_says_what_to_install(missing, monkeypatch):
    static("original")
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(RobustembError, match=rf"pip install {missing}.*\[encoders\] extra"):
        robustemb.harden("original", "hard", synonyms=SYNONYMS)
