from pathlib import Path

import numpy as np
import pytest
import spacy
from spacy.cli.init_pipeline import init_vectors_cli
from spacy.cli.train import train
from spacy.tokens import DocBin

import robustemb
from helpers import assert_same, random_vectors
from robustemb import RobustembError

WORDS = ["the", "café", "new york", "\xa0", "nan", "NOUN"]


def test_spacy_loads_the_folder_and_we_read_it_back():
    original = random_vectors(WORDS)
    for _ in range(2):
        robustemb.save(original, "pipeline", format="spacy")
    nlp = spacy.load("pipeline")
    np.testing.assert_array_equal([token.vector for token in nlp("the café")], original.vectors[:2])
    assert_same(robustemb.load("pipeline"), original)
    assert_same(robustemb.load(nlp), original)
    assert_same(robustemb.load(original.to_spacy("de")), original)


def test_spacy_init_vectors_takes_our_vec():
    original = random_vectors(["the", "café", "twin"])
    original.vectors[2] = original.vectors[0]  # spaCy then keeps one row for both
    robustemb.save(original, "v.vec")
    init_vectors_cli("en", Path("v.vec"), Path("pipeline"), -1, 0, "default", None, False, None, "ORTH")
    loaded = robustemb.load("pipeline")
    np.testing.assert_array_equal([loaded[word] for word in original.words], original.vectors)


def test_the_language_of_the_source_is_kept():
    random_vectors(["gut", "fein", "der"]).to_spacy("de").to_disk("german")
    robustemb.convert("german", "german.h5")
    robustemb.train("german.h5", "from-file", synonyms={"gut": ["fein"]}, steps=1, strength=0.1, format="spacy")
    robustemb.save(robustemb.load(spacy.load("german")), "from-memory", format="spacy")
    assert spacy.load("from-file").lang == spacy.load("from-memory").lang == "de"


def test_refused():
    spacy.blank("en").to_disk("blank")
    with pytest.raises(RobustembError, match="no table of word vectors"):
        robustemb.load("blank")
    with pytest.raises(RobustembError, match="holds something else"):
        robustemb.save(random_vectors(2), "blank", format="spacy")
    with pytest.raises(RobustembError, match="not one spaCy pipeline"):
        robustemb.load("blank/vocab")


def test_the_shipped_config_trains_and_sees_only_the_vectors(task):
    robustemb.train(task.vectors, "vectors", synonyms=task.synonyms, format="spacy", keep_meaning=False)  # fuses all
    data, blank = task.data(200), spacy.blank("en")
    docs = [blank(text.lower()) for text in data.texts]
    for doc, label in zip(docs, data.labels, strict=True):
        doc.cats = {name: float(name == label) for name in ("down", "up")}
    DocBin(docs=docs).to_disk("train.spacy")
    paths = {"paths.vectors": "vectors", "paths.train": "train.spacy", "paths.dev": "train.spacy"}
    train("vectors/textcat.cfg", "model", overrides=paths | {"training.max_steps": 150, "training.eval_frequency": 50})
    nlp = spacy.load("model/model-last")
    assert nlp("x1 up0 x2").cats == nlp("x1a up0b x2a").cats

    def probabilities(texts):
        return [doc.cats for doc in nlp.pipe(map(str.lower, texts))]

    result = robustemb.evaluate(probabilities, task.data(30, seed=4), synonyms=task.synonyms, held_out=False)
    assert result["attacks"]["pwws"]["accuracy"] == result["clean"] >= 0.9
