"""Every kind of model is wrapped so that it gives the answer that its own users get."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import robustemb
from robustemb import RobustembError
from robustemb.inference.any_model import open_model
from robustemb.inference.labels import LabelMatcher

STARS = ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"]
NAMELESS = [f"LABEL_{n}" for n in range(5)]


def noisy(classes, count=90):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=count)
    texts = [" ".join(f"w{n}" for n in random.integers(2 * label, 2 * label + 9, 3)) for label in labels]
    return texts, labels


def counting(classifier):
    return make_pipeline(CountVectorizer(), classifier)


VOTERS = [("a", LogisticRegression()), ("b", MultinomialNB()), ("c", LinearSVC())]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (counting(LinearSVC()), 2),
        (FixedThresholdClassifier(counting(LogisticRegression()), threshold=0.15), 2),
        (counting(FixedThresholdClassifier(LinearSVC(), threshold=0.6)), 2),
        (counting(SVC(decision_function_shape="ovo")), 3),
        (counting(SVC(decision_function_shape="ovo")), 4),
        (GridSearchCV(counting(SVC(decision_function_shape="ovo")), {"svc__C": [1]}, cv=2), 4),
        (counting(SVC(probability=True, C=0.1, random_state=0)), 3),
        (counting(VotingClassifier(VOTERS)), 3),
        (VotingClassifier([(name, counting(each)) for name, each in VOTERS]), 3),
    ],
)
def test_a_scikit_learn_model_answers_as_predict_does(estimator, classes):
    texts, labels = noisy(classes)
    wrapper = open_model(estimator.fit(texts, labels + 9))
    scores, predictions = wrapper.answer(texts)
    assert [wrapper.labels[n] for n in predictions] == list(map(str, estimator.predict(texts)))
    assert scores.shape == (len(texts), classes)


@pytest.mark.parametrize("column", ["body", 0])
@pytest.mark.parametrize("wrapped", [lambda each: each, CalibratedClassifierCV, FixedThresholdClassifier])
def test_a_pipeline_that_reads_a_column(column, wrapped):
    texts, labels = noisy(2)
    table = pd.DataFrame({"id": range(len(texts)), "body": texts}) if column else np.array(texts, object)[:, None]
    pipeline = make_pipeline(make_column_transformer((CountVectorizer(), column)), LinearSVC())
    pipeline = wrapped(pipeline).fit(table, labels)
    assert open_model(pipeline).answer(texts).predictions.tolist() == pipeline.predict(table).tolist()


def test_scikit_learn_models_that_need_more_than_a_text_are_refused():
    texts, labels = noisy(2)
    columns = make_column_transformer((CountVectorizer(), "body"), ("passthrough", ["length"]))
    table = pd.DataFrame({"length": list(map(len, texts)), "body": texts})
    with pytest.raises(RobustembError, match="reads the columns 'length', 'body'"):
        open_model(make_pipeline(columns, LinearSVC()).fit(table, labels)).answer(texts)
    with pytest.raises(RobustembError, match="Pass the whole pipeline"):
        open_model(LinearSVC().fit(table[["length"]].to_numpy(), labels)).answer(texts)
    with pytest.raises(RobustembError, match="no fitted classifier"):
        open_model(counting(LinearSVC()))


def test_a_function_without_labels_names_its_own():
    by_name = open_model(lambda texts: [{"spam": 0.75, "ham": 0.25} for _ in texts])
    assert (by_name.answer(["a"]).predictions.tolist(), by_name.labels) == ([1], ["ham", "spam"])
    rows = open_model(lambda texts: torch.tensor([[3.0, -1.0, 0.0]] * len(texts)))
    assert (rows.answer(["a"]).margins(0).tolist(), rows.labels) == ([3], ["0", "1", "2"])
    assert rows.answer([]).scores.shape == (0, 3)


def test_a_function_needs_neither_torch_nor_scikit_learn():
    code = (
        "import sys; from robustemb.inference.any_model import open_model\n"
        "open_model(lambda texts: [[0.2, 0.8]]).answer(['a'])\n"
        "assert not {'torch', 'sklearn'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("config", "side"),
    [
        (transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1), "right"),  # which has no padding
        (transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1, pad_token_id=4), "right"),  # not the tokenizer's
        (transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1, pad_token_id=0), "left"),
        (transformers.XLNetConfig(d_model=8, d_inner=8, n_layer=1, n_head=1), "right"),  # whose limit is -1
    ],
)
def test_a_text_gets_the_logits_that_it_would_get_alone(encoder, config, side):
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder, padding_side=side)
    config.vocab_size, config.initializer_range = len(tokenizer), 1.0
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    model.save_pretrained("model")
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer.backend_tokenizer, pad_token="[PAD]", padding_side=side
    ).save_pretrained("model")
    texts = ["up0 x1 x2 x3 x4", "down1", "x5 up2", "x7", "down1"]
    with torch.no_grad():
        alone = [model(tokenizer(text, return_tensors="pt")["input_ids"]).logits[0].numpy() for text in texts]
    np.testing.assert_allclose(open_model("model").answer(texts).scores, alone, atol=1e-4)


def test_a_pipeline_in_memory_knows_which_inputs_are_equal(encoder):
    torch.manual_seed(0)
    pipeline = transformers.pipeline("text-classification", str(encoder))
    rows, token_id = pipeline.model.get_input_embeddings().weight.data, pipeline.tokenizer.convert_tokens_to_ids
    rows[token_id("x2")] = rows[token_id("x1")]
    wrapper = open_model(pipeline)
    assert wrapper.labels[wrapper.answer(["up0"]).predictions[0]] == pipeline("up0")[0]["label"]
    first, fused, other = wrapper.input_keys(["up0 x1", "UP0  x2", "up0 x3"])
    assert first == fused != other
    assert wrapper.truncated([("x1", "up0"), ("x1", "x2 " * 999)]) == [False, True]


@pytest.mark.parametrize(
    ("own", "found", "expected"),
    [
        (STARS, "12345", "12345"),
        (STARS, "124", ["1", "2", "3 stars", "4", "5 stars"]),
        (STARS, "01234", "01234"),
        (STARS, "", STARS),
        (NAMELESS, "01234", "01234"),
        (NAMELESS, "12345", "12345"),
        (NAMELESS, "1234", None),
        (STARS, "16", None),
        (["NEGATIVE", "POSITIVE"], "1", ["NEGATIVE", "1"]),
    ],
)
def test_numbered_labels(own, found, expected):
    matcher = LabelMatcher(None, frozenset(found))
    if expected:
        assert matcher.matched(own) == list(expected)
    else:
        with pytest.raises(RobustembError, match="Cannot tell"):
            matcher.matched(own)


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("classifiers-v2/bigrams", "d9f13f415bd823e4"),
        ("classifiers-v2/cnn-pruned", "89efe6b28977d75c"),
        ("classifiers-v2/cnn", "cb6e9fd1ec5c1eff"),
        ("classifiers-v2/evidence", "0da7d58721135b7a"),
        ("classifiers-v2/votes", "5246c6d738bdd807"),
        ("dfff27b/classifier-bert", "eb8a54a672fd4d84"),
        ("dfff27b/classifier-bilstm", "361de43dfa6153a1"),
        ("dfff27b/classifier-bow", "8a71b6e71efe2364"),
        ("dfff27b/classifier-cnn", "f46f8ac1ef3ac7da"),
        ("dfff27b/classifier-decomatt", "ea89b4e35183872c"),
    ],
)
def test_a_stored_model_has_the_hash_under_which_its_evaluations_were_kept(folder, expected):
    assert open_model(Path(__file__).parents[1] / "releases" / folder).fingerprint().startswith(expected)


def test_an_approximate_pass_is_near_the_plain_one_and_leaves_it_as_it_was(encoder, monkeypatch):
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "bf16")
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(encoder, hidden_size=128, intermediate_size=128)
    config.initializer_range = 0.1
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    wrapper = open_model(transformers.pipeline("text-classification", model, tokenizer=tokenizer), precision="auto")
    texts = ["up0 x1 x2", "down1 x3 x9", "x5 up2"]
    plain, rough = wrapper.answer(texts).scores, wrapper.answer(texts, approximate=True).scores
    assert (rough != plain).any()
    np.testing.assert_allclose(rough, plain, atol=0.2 * np.ptp(plain, axis=0).max())
    np.testing.assert_array_equal(wrapper.answer(texts).scores, plain)


def test_the_normalizer_at_a_pipelines_front_is_found_and_applied_once():
    texts, labels = ["free cash now", "see you at lunch"] * 3, ["spam", "ham"] * 3
    pipeline = make_pipeline(robustemb.Normalizer(), CountVectorizer(), LogisticRegression())
    for model in pipeline.fit(texts, labels), FixedThresholdClassifier(pipeline, threshold=0.6).fit(texts, labels):
        wrapper = open_model(model)
        assert wrapper.normalize(["fr33 c@sh"]) == ["free cash"]
        assert wrapper.answer(["fr33 c@sh"]).margins(1) == wrapper.answer_normalized(["free cash"]).margins(1)
        assert wrapper.answer(["fr33 c@sh"]).margins(1) > wrapper.answer_normalized(["fr33 c@sh"]).margins(1)
    with pytest.raises(RobustembError, match="at its front already"):
        open_model(pipeline, normalizer=robustemb.Normalizer())


def test_a_classifier_stays_as_it_was_when_it_gets_other_names_or_a_normalizer():
    classifier = robustemb.Classifier.load(Path(__file__).parents[1] / "releases/classifiers-v2/evidence")
    labels, texts = list(classifier.labels), ["claim prize cash win free", "sorry lunch home"]
    renamed = robustemb.certify(classifier, texts, threats="padding", labels=map(str.upper, labels))
    assert [(each.label, each.certified) for each in renamed] == [("SPAM", True), ("HAM", False)]
    assert open_model(classifier, normalizer=robustemb.Normalizer()).normalize(["fr33"]) == ["free"]
    assert (classifier.labels, classifier.target_class, classifier.normalizer) == (labels, "spam", None)
