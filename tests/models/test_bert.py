import itertools
import json
import shutil
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import robustemb
from helpers import batcher_of
from robustemb import Classifier, Dataset, RobustembError
from robustemb.defenses.base import TaskLoss
from robustemb.defenses.readings import Readings, least_coarseness
from robustemb.models.transformer import bert
from robustemb.models.transformer.bert import Bert

TEXTS = ["Up0 x1a, x40.", ("x2a x3", "down1a X0a"), "." * 50 + "up1b", "nowhere"]


@pytest.fixture(scope="module")
def plain(fit_task):
    return fit_task(model="bert", defense="standard")


@pytest.fixture(scope="module")
def fine_tuned(plain, tmp_path_factory):
    """A folder with a classifier of the task."""
    folder = tmp_path_factory.mktemp("classifier")
    plain.save_transformers(folder)
    return folder


def log_odds(probabilities):
    return np.diff(np.log(probabilities))


def by_transformers(folder, texts):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        return model(**inputs).logits.softmax(dim=1).numpy()


@pytest.mark.parametrize("defense", ["standard", "ftml", "readings"])
def test_the_exported_model_predicts_the_same_in_plain_transformers(fit_task, defense):
    trained = fit_task("model", model="bert", defense=defense, epochs=2, vector_rate=0.1)
    Classifier.load("model").save_transformers("plain")
    np.testing.assert_allclose(by_transformers("plain", TEXTS), trained.probabilities(TEXTS), atol=1e-5)
    pieces = transformers.AutoTokenizer.from_pretrained("plain").tokenize("X1a")
    assert len(pieces) == (2 if defense == "standard" else 1)
    assert transformers.pipeline("text-classification", "plain")("up0 up1")[0]["label"] == "up"


PROSE = [
    "Dreadful!! It WASN’T O'Dreadful's best (7/10), well-meant as it was...<br /><br />See www.Example.com.",
    "  Wonderful Café, cafe\u0301 [SEP] </s>\tΟΔΟΣ İz x² 中文 ❤️ a\u200bb \x96\n",
    "wonderful",
    "",
    "Good, bad. " * 30,
    "ABYSMAL!!!!!!!!!!!! unwonderful wonderfully Marvellous's 中wonderful wónderful abysmal'd " + "- " * 20,
]


GROUPS = {"defense": "readings", "coarseness": 1e6}


def save_encoder(family, tokenizer, **config):
    torch.manual_seed(0)
    tokenizer = tokenizer.train_new_from_iterator([[*PROSE[:2], PROSE[0].lower().replace("dreadful", "")]], 290)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": len(tokenizer)}
    config = getattr(transformers, f"{family}Config")(
        **sizes | config, pad_token_id=tokenizer.pad_token_id, initializer_range=1.0
    )
    transformers.AutoModel.from_config(config).save_pretrained("encoder")
    tokenizer.save_pretrained("encoder")


def fit_on_encoder(task, **settings):
    synonyms = {"dreadful": ["abysmal"], "wonderful": ["marvellous"]}
    with warnings.catch_warnings(action="ignore"):  # that the synonyms are not of these texts
        return robustemb.fit(task.data(20), model="bert", encoder="encoder", synonyms=synonyms, epochs=1, **settings)


@pytest.mark.filterwarnings("ignore:.*longer than")
@pytest.mark.parametrize("settings", [{"defense": "standard", "max_tokens": 50}, {"defense": "ftml"}, GROUPS])
@pytest.mark.parametrize(("family", "lowers"), [("Roberta", False), ("DistilBert", False), ("Bert", True)])
def test_an_export_answers_as_what_was_measured(family, lowers, settings, task):
    save_encoder(family, getattr(transformers, f"{family}Tokenizer")(do_lower_case=lowers))
    trained, texts = fit_on_encoder(task, **settings), [*PROSE, ("A man, Asleep.", "He's wonderful?")]
    trained.save_transformers("plain")
    ours = np.diff(trained.model.predict(texts).logits)  # without the normalizer, which is not exported
    assert np.ptp(ours) > 0.1, "a model that ignores its text would agree too"
    np.testing.assert_allclose(log_odds(by_transformers("plain", texts)), ours, atol=1e-3)


def brute_force(text, synonyms):
    """Return every string that any number of swaps can make of the text."""
    choices = [[word, *synonyms.get(word, [])] for word in text.split()]
    return list(map(" ".join, itertools.product(*choices)))


def test_the_certificate_holds_for_every_string_here_and_in_plain_transformers(task, encoder):
    trained = robustemb.fit(task.data(300), encoder=encoder, synonyms=task.synonyms, epochs=3, rate=0.01)
    synonyms = task.synonyms | {"up0": ["up0a", "down0"], "x20": ["x21"]}  # with two swaps that no group holds
    trained.save_transformers("plain")
    texts = ["up0 x1 x30", "up1 x2 up2 x20", "down0 x3 down3", "x5 up0 up0", "up0 up1 up2 up3"]
    keeps = [len(set(by_transformers("plain", brute_force(text, synonyms)).argmax(axis=1))) == 1 for text in texts]
    assert trained.record["settings"]["defense"] == "readings"
    assert set(keeps) == {True, False}
    for model in (trained, "plain"):
        certificates = robustemb.certify(model, texts, synonyms=synonyms)
        assert [each.status for each in certificates] == ["proved" if kept else "broken" for kept in keeps]


def test_training_on_readings_protects_what_no_group_does(fit_task, plain, task):
    data = task.data(40, seed=1)

    def proved(model):
        certificates = robustemb.certify(model, data.texts, synonyms=task.synonyms)
        return np.mean([each.certified and each.label == y for each, y in zip(certificates, data.labels, strict=True)])

    settings = {"coarseness": 0, "worst_case_weight": 0.9, "epochs": 10, "precision": "float32"}
    assert proved(fit_task(model="bert", defense="readings", **settings)) > 0.9
    assert proved(plain) < 0.2


def test_groups_are_no_coarser_than_the_readings_ask():
    synonyms = {f"w{n}": [f"v{n}"] for n in range(100)}

    def groups_at(coarseness):
        return {f"v{n}": f"w{n}" for n in range(100) if n < 100 * coarseness}

    assert 0.79 < least_coarseness(groups_at, synonyms, list(synonyms)) < 1.1  # four in five swaps are absorbed
    assert least_coarseness(groups_at, synonyms, ["w0 w1 w2"]) < 0.05
    assert least_coarseness(groups_at, synonyms, ["w0 " * 90 + "w50 " * 9]) < 0.05  # 512 readings
    assert 0.5 < least_coarseness(groups_at, synonyms, ["w0 " * 90 + "w50 " * 10]) < 0.7  # 1,024 are too many


@pytest.mark.parametrize("names", [{"up": "UP", "down": "down"}, {"up": "a", "down": "b"}, {"up": "1", "down": "0"}])
def test_a_fine_tuned_classifier_keeps_its_head(names, fine_tuned, task):
    data = task.data(40, seed=2)
    data = Dataset(data.texts, [names[label] for label in data.labels])
    kept = robustemb.fit(data, encoder=fine_tuned, synonyms=task.synonyms, coarseness=0, epochs=1, rate=1e-9)
    before = by_transformers(fine_tuned, data.texts)
    order = [kept.labels.index(names[label]) for label in ("down", "up")]
    np.testing.assert_allclose(kept.probabilities(data.texts)[:, order], before, atol=1e-4)
    assert [each.label for each in kept.predict(data.texts)] == data.labels


def test_a_head_with_too_few_classes_is_replaced(fine_tuned, task):
    data = Dataset(task.data(12).texts, ["a", "b", "c"] * 4)
    trained = robustemb.fit(data, encoder=fine_tuned, synonyms=task.synonyms, defense="standard", epochs=1)
    assert trained.probabilities(["x1"]).shape == (1, 3)


@pytest.mark.parametrize("filler", [".", ". ", ". , ", "x30 "])
def test_filler_hides_nothing(filler, plain):
    messages = ["up0 x1 up1 up2", "down0 x1 down1 down2"]
    for texts in ([filler * 600 + " " + each for each in messages], [f"{each} {filler * 600}" for each in messages]):
        assert [each.label for each in plain.predict(texts)] == ["up", "down"]
        assert not any(plain.output(texts).truncated)


@pytest.mark.parametrize("lengths", [(0, 38), (0, 39), (0, 200), (30, 7), (100, 3), (3, 100), (90, 70), (50, 0)])
def test_the_windows_hold_every_piece_and_fit_the_encoder(lengths, plain):
    vocabulary, words = plain.torch_model.module.vocabulary, sum(lengths)
    windows = vocabulary.windows_of([vocabulary.row(f"x{n % 60}") for n in range(words)], lengths[0])
    assert {position for window in windows for *_, position in window} == set(range(words + 1))
    assert max(map(len, windows)) <= 40
    assert (len(windows) == 1) == (words + 2 + (lengths[0] > 0) <= 40)


def test_long_texts_get_the_same_gradient_in_several_passes(encoder, task, monkeypatch):
    model = Bert.from_pretrained(encoder, ["a", "b"], 0)
    batch = batcher_of(task.data(3, length=100).texts, model.vocabulary, task.synonyms).batch(np.arange(3))

    def gradient():
        model.zero_grad()
        Readings(0.5).loss(model, batch, TaskLoss.of(batch), 0).backward()
        return torch.cat([each.grad.flatten() for each in model.parameters() if each.grad is not None])

    whole = gradient()
    monkeypatch.setitem(bert._PIECES_PER_PASS, "cpu", 80)
    torch.testing.assert_close(gradient(), whole)


def test_an_export_replaces_only_an_earlier_export(plain, encoder):
    plain.save_transformers("plain")
    plain.save_transformers("plain")
    theirs = Path(shutil.copytree(encoder, "theirs"))
    with pytest.raises(RobustembError, match="theirs"):
        plain.save_transformers(theirs)
    assert (theirs / "config.json").read_bytes() == (encoder / "config.json").read_bytes()


def test_an_export_that_would_answer_otherwise_is_refused(task):
    save_encoder("Roberta", transformers.RobertaTokenizer())
    tokenizer = transformers.AutoTokenizer.from_pretrained("encoder")
    tokenizer.add_tokens(transformers.AddedToken("Bob", normalized=False))  # which is found before any rule applies
    tokenizer.save_pretrained("encoder")
    with pytest.raises(RobustembError, match="would give other answers"):
        fit_on_encoder(task).save_transformers("plain")
    assert not Path("plain").exists()


def test_a_decoder_is_not_trained(task):
    save_encoder("Llama", transformers.RobertaTokenizer(), intermediate_size=8)
    with pytest.raises(RobustembError, match="has a decoder"):
        fit_on_encoder(task)


@torch.no_grad()
def test_a_synonym_is_the_mean_of_its_pieces(encoder):
    model = Bert.from_pretrained(encoder, ["a", "b"], 0).eval()
    batch = batcher_of(["x1 x2a"], model.vocabulary, {"x1": ["x1a"], "x2a": ["x2"]}).batch(np.array([0]))
    table, ids = model.embedding.weight[1:], model.vocabulary.tokenizer.convert_tokens_to_ids
    start, x1, x2, a, end = table[ids(["[CLS]", "x1", "x2", "##a", "[SEP]"])]

    def reads(weights, *vectors):
        expected = model.encoder(inputs_embeds=torch.stack([start, *vectors, end])[None]).logits
        torch.testing.assert_close(model.hull(batch)(torch.tensor([[*weights, [1.0, 0]]])), expected)

    reads([[1, 0], [1, 0]], x1, x2, a)
    reads([[0, 1], [0.5, 0.5]], (x1 + a) / 2, x2, (a + x2) / 2)
    model.add_words(["x1a", "x1"])
    torch.testing.assert_close(model.embedding.weight[len(table) + 1 :], (x1 + a)[None] / 2)


@torch.no_grad()
def test_a_group_has_a_new_row_and_its_words_keep_theirs_as_pieces(encoder):
    model = Bert.from_pretrained(encoder, ["a", "b"], 0)
    before, old = model.embedding.weight.clone(), model.vocabulary.fresh_copy()
    model.tie_words({"x2": "x1"}, Counter(x1=10**6, x2=3 * 10**6))
    new = model.vocabulary
    assert new.row("x1") == new.row("x2") == len(before)
    assert new.spelling(new.row("x1a")) == old.spelling(old.row("x1a"))
    assert model.embedding.weight[:-1].equal(before)
    x1, x2, group = model.embedding.weight[[old.row("x1"), old.row("x2"), -1]] - before.mean(dim=0)
    torch.testing.assert_close(group, (x1 + 3 * x2) / (x1 + 3 * x2).norm() * (x1.norm() + 3 * x2.norm()) / 4)


def test_sem_is_saved_but_not_exported(fit_task):
    fit_task("model", model="bert", defense="sem", epochs=1)
    loaded = Classifier.load("model")
    assert loaded.predict(["up0a x1a"]) == loaded.predict(["up0 x1"])
    with pytest.raises(RobustembError, match="transformers cannot"):
        loaded.save_transformers("plain")


def test_a_hugging_face_classifier_is_attacked_like_our_own(plain, task):
    trained, data = plain, task.data(20, seed=1)
    trained.save_transformers("plain")
    ours, theirs = (
        robustemb.evaluate(each, data, synonyms=task.synonyms, held_out=False) for each in (trained, "plain")
    )
    assert theirs["attacks"] == ours["attacks"]
    assert theirs["attacks"]["pwws"]["accuracy"] < theirs["clean"] == 1

    def clean(names, **options):
        renamed = Dataset(data.texts, [names[label == "up"] for label in data.labels])
        return robustemb.evaluate("plain", renamed, synonyms=task.synonyms, attacks="none", **options)["clean"]

    assert clean(["0", "1"]) == clean(["dow", "UP"]) == clean(["bad", "good"], labels=["bad", "good"]) == 1
    for unclear in (["bad", "good"], ["1", "2"]):
        with pytest.raises(RobustembError, match="with `labels=`"):
            clean(unclear)


def test_refused(encoder, task, standard):
    with pytest.raises(RobustembError, match="not a text classifier"):
        robustemb.evaluate(encoder, task.data(4, seed=1))
    with pytest.raises(RobustembError, match="not a folder here"):
        robustemb.evaluate("modle", task.data(4, seed=1))
    with pytest.raises(RobustembError, match="Only bert"):
        standard.save_transformers("plain")
    Path("pickled").mkdir()
    Path("pickled/config.json").write_text(json.dumps({"model_type": "bert"}))
    torch.save({}, "pickled/pytorch_model.bin")
    with pytest.raises(RobustembError, match="safetensors"):
        robustemb.evaluate("pickled", task.data(4, seed=1))
