import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import robustemb
from helpers import batcher_of
from robustemb import Classifier, Dataset, RobustembError
from robustemb.models.neural.base import ModelConfig, Origin
from robustemb.models.transformer.bert import Bert

TEXTS = ["Up0 x1a, x40.", ("x2a x3", "down1a X0a"), "x1a " * 50, "nowhere"]


def log_odds(probabilities):
    return np.diff(np.log(probabilities))


def by_transformers(folder, texts):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        return model(**inputs).logits.softmax(dim=1).numpy()


@pytest.mark.filterwarnings("ignore:.*longer than")
@pytest.mark.parametrize("defense", ["standard", "ftml"])
def test_the_exported_model_predicts_the_same_in_plain_transformers(fit_task, defense):
    trained = fit_task("model", model="bert", defense=defense, epochs=2, vector_rate=0.1)
    Classifier.load("model").save_transformers("plain")
    np.testing.assert_allclose(by_transformers("plain", TEXTS), trained.probabilities(TEXTS), atol=1e-5)
    pieces = transformers.AutoTokenizer.from_pretrained("plain").tokenize("X1a")
    assert pieces == (["x1a"] if defense == "ftml" else ["x1", "##a"])
    assert transformers.pipeline("text-classification", "plain")("up0 up1")[0]["label"] == "up"


PROSE = [
    "Dreadful!! It WASN’T O'Dreadful's best (7/10), well-meant as it was...<br /><br />See www.Example.com.",
    "  Wonderful Café, cafe\u0301 [SEP] </s>\tΟΔΟΣ İz x² 中文 ❤️ a\u200bb \x96\n",
    "wonderful",
    "",
    "Good, bad. " * 30,
]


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
@pytest.mark.parametrize("settings", [{"defense": "standard", "max_tokens": 50}, {"defense": "ftml"}])
@pytest.mark.parametrize("family", ["Roberta", "DistilBert"])
def test_a_cased_export_answers_as_what_was_measured(family, settings, task):
    save_encoder(family, getattr(transformers, f"{family}Tokenizer")(do_lower_case=False))
    trained, texts = fit_on_encoder(task, **settings), [*PROSE, ("A man, Asleep.", "He's wonderful?")]
    trained.save_transformers("plain")
    ours = log_odds(trained.probabilities(texts))
    assert np.ptp(ours) > 0.1, "a model that ignores its text would agree too"
    np.testing.assert_allclose(log_odds(by_transformers("plain", texts)), ours, atol=1e-3)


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
    model = Bert.create(Origin(None, set(), 0, encoder), ModelConfig(0, ["a", "b"], 0)).eval()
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


def test_sem_is_saved_but_not_exported(fit_task):
    fit_task("model", model="bert", defense="sem", epochs=1)
    loaded = Classifier.load("model")
    assert loaded.predict(["up0a x1a"]) == loaded.predict(["up0 x1"])
    with pytest.raises(RobustembError, match="transformers cannot"):
        loaded.save_transformers("plain")


def test_a_hugging_face_classifier_is_attacked_like_our_own(fit_task, task, run):
    trained, data = fit_task(model="bert", defense="standard"), task.data(20, seed=1)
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
