"""Wrote `classifiers-v3`: `python -m releases.version_3` in `tests`. Nothing there is ever changed."""

import json
from dataclasses import replace
from pathlib import Path

import robustemb
import spam
from releases.version_2 import TEXTS, data

FOLDER = Path(__file__).parent / "classifiers-v3"
MODELS = {
    "linear": {},
    "filter": {"threats": ["synonyms", "typos", "padding"], "target_class": "spam"},
    "cnn": {"model": "cnn", "size": 4, "rate": 0.02, "epochs": 8, "batch_size": 32, "device": "cpu"},
}
EXPORTED = "linear"


def with_few_words(normalizer):
    """The English lexicon takes megabytes, so only the task's words and the ASCII look-alikes stay."""
    lexicon = normalizer.lexicon
    costs, sensitive = (
        {word: cost for word, cost in table.items() if word in spam.WORDS}
        for table in (lexicon.costs, lexicon.sensitive)
    )
    looks = {character: letters for character, letters in lexicon.looks.items() if character.isascii()}
    lexicon = replace(lexicon, costs=costs, sensitive=sensitive, rare=frozenset(["memo"]), looks=looks)
    return replace(normalizer, lexicon=lexicon)


def write(name):
    model = robustemb.fit(data(), spam.VECTORS, synonyms=spam.SYNONYMS, **MODELS[name])
    replace(model, normalizer=with_few_words(model.normalizer)).save(FOLDER / name)
    model = robustemb.Classifier.load(FOLDER / name)
    proved = [each.certified for each in model.certify(TEXTS)]
    return {"probabilities": model.probabilities(TEXTS).round(7).tolist(), "certified": proved}


if __name__ == "__main__":
    FOLDER.mkdir()
    answers = {name: write(name) for name in MODELS}
    robustemb.export(FOLDER / EXPORTED, FOLDER / "model.onnx")
    (FOLDER / "expected.json").write_text(json.dumps({"texts": TEXTS, "answers": answers}))
