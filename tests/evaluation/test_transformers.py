"""Hugging Face classifiers of every kind of head are judged as their own pipeline decides."""

from pathlib import Path

import pytest
import torch
import transformers

import robustemb
from robustemb import RobustembError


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


def test_half_an_emoji_is_read(encoder, task):
    with_head(encoder, ["up0"], ["0", "1"], None)
    Path("data.jsonl").write_text('{"text": "up0 \\ud83d", "label": 1}\n{"text": "down0 x1", "label": 0}\n')
    options = {"threats": ["synonyms", "lookalikes"], "synonyms": task.synonyms, "held_out": False, "certify": True}
    assert robustemb.evaluate("model", "data.jsonl", html="page.html", save="found.csv", **options)["texts"] == 2


def test_a_pipeline_is_certified_by_its_readings_and_no_attack_breaks_a_proof(encoder, task):
    texts = task.data(12).texts
    pipeline = with_head(encoder, texts, ["down", "up"], None)
    labels = [row[0]["label"] for row in pipeline(texts)]
    synonyms = {word: task.synonyms[word] for word in ("up0", "down0", "up1")}
    result = robustemb.evaluate(pipeline, (texts, labels), synonyms=synonyms, certify=True, budget=1, held_out=False)
    proofs = result["proofs"]
    assert (result["clean"], proofs["undecided"], proofs["proved"] + proofs["broken"]) == (1, 0, 12)
    assert 0 < result["certified"] <= result["attacks"]["pwws"]["accuracy"] < 1
