"""Hugging Face classifiers of every kind of head are judged as their own pipeline decides."""

import numpy as np
import pytest
import torch
import transformers

import robustemb
from robustemb import RobustembError
from robustemb.evaluation.labels import Naming
from robustemb.evaluation.transformers import TransformersWrapper

STARS = ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"]
NAMELESS = [f"LABEL_{n}" for n in range(5)]


def with_head(encoder, texts, names, problem_type):
    """A random model, in which each logit is above 0 for about half of these texts."""
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        encoder, id2label=dict(enumerate(names)), problem_type=problem_type
    )
    with torch.no_grad():
        model.classifier.weight *= 100
        model.classifier.bias -= model(**tokenizer(texts, padding=True, return_tensors="pt")).logits.mean(dim=0)
    model.save_pretrained("model")
    tokenizer.save_pretrained("model")
    return transformers.pipeline("text-classification", "model", top_k=None)


@pytest.mark.parametrize(
    ("names", "problem_type"), [(["toxic"], None), (["rude", "toxic"], "multi_label_classification")]
)
def test_a_logit_that_decides_alone(encoder, task, names, problem_type):
    texts = task.data(20).texts
    scores = with_head(encoder, texts, names, problem_type)(texts)
    labels = ["toxic" if {each["label"]: each["score"] for each in row}["toxic"] > 0.5 else "well" for row in scores]
    labels[0] = "well" if labels[0] == "toxic" else "toxic"
    result = robustemb.evaluate("model", (texts, labels), synonyms=task.synonyms, held_out=False)
    assert result["attacks"]["pwws"]["accuracy"] < result["clean"] == 0.95


@pytest.mark.parametrize(
    ("names", "problem_type", "message"),
    [(["score"], "regression", "predicts a number"), (["down", "up"], "multi_label_classification", "one is measured")],
)
def test_heads_that_give_no_one_label(encoder, task, names, problem_type, message):
    with_head(encoder, ["up0"], names, problem_type)
    with pytest.raises(RobustembError, match=message):
        robustemb.evaluate("model", task.data(4))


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
    texts = ["up0 x1 x2 x3 x4", "down1", "x5 up2", "x7"]
    with torch.no_grad():
        alone = [model(tokenizer(text, return_tensors="pt")["input_ids"]).logits[0].numpy() for text in texts]
    wrapper = TransformersWrapper("model", Naming(None, frozenset("01")), "cpu", "float32")
    np.testing.assert_allclose(wrapper.read(texts), alone, atol=1e-4)


@pytest.mark.parametrize(
    ("own", "found", "expected"),
    [
        (STARS, "12345", "12345"),
        (STARS, "124", ["1", "2", "3 stars", "4", "5 stars"]),
        (STARS, "01234", "01234"),
        (NAMELESS, "01234", "01234"),
        (NAMELESS, "12345", "12345"),
        (NAMELESS, "1234", None),
        (STARS, "16", None),
        (["NEGATIVE", "POSITIVE"], "1", ["NEGATIVE", "1"]),
    ],
)
def test_numbered_labels(own, found, expected):
    naming = Naming(None, frozenset(found))
    if expected:
        assert naming.matched(own) == list(expected)
    else:
        with pytest.raises(RobustembError, match="Cannot tell"):
            naming.matched(own)
