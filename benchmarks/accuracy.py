"""`fit` beside TF-IDF on one data set: clean, attacked and certified.

python benchmarks/accuracy.py train.csv test.csv auto cnn ascl:glove.h5 tf-idf [--threat NAME]... [--max-edits 5]

A contender is a model or a defense, with `:VECTORS` for other vectors than the default.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np
from baseline import tfidf
from common import table
from scipy.special import softmax
from sklearn.metrics import f1_score

import robustemb
from robustemb.models import ADDITIVE_MODELS, MODELS

HEADINGS = ["", "CPU seconds to train", "Clean", "Macro-F1", "Certified", "After `pwws`"]
UNSEEN_BUDGET = 0.05


def trained(contender: str, train: robustemb.Dataset, config: dict, given: argparse.Namespace) -> object:
    if contender == "tf-idf":
        scores = tfidf(train)
        return lambda texts: softmax(scores(texts), axis=1)
    name, _, vectors = contender.partition(":")
    if given.refine:
        vectors = robustemb.train(vectors, synonyms=given.synonyms, data=train)
    option = "model" if name in (*MODELS, *ADDITIVE_MODELS) else "defense"
    return robustemb.fit(train, vectors or None, seed=given.seed, **{option: name}, **config)


def measure(model: object, test: robustemb.Dataset, config: dict, given: argparse.Namespace) -> list[float]:
    answers = getattr(model, "probabilities", model)(test.texts).argmax(axis=1)
    targets = np.array(test.targets(sorted(set(test.labels))))
    found = [np.mean(answers == targets), f1_score(targets, answers, average="macro"), np.nan, np.nan]
    if isinstance(model, robustemb.Classifier):
        found[2] = np.mean((answers == targets) & [each.certified for each in model.certify(test.texts)])
    asked = {"sample": given.sample, "seed": given.seed, "held_out": False, "certify": False}
    if given.sample:
        found[3] = robustemb.evaluate(model, test, **config, **asked)["attacks"]["pwws"]["accuracy"]
    for source in given.unseen:
        unseen = {"threats": "synonyms", "synonyms": source, "budget": UNSEEN_BUDGET}
        result = robustemb.evaluate(model, test, attacks="greedy", **unseen, **asked)
        found.append(result["attacks"]["greedy"]["accuracy"])
    return found


def rows(given: argparse.Namespace) -> Iterator[list[object]]:
    columns = dict(zip(["text_column", "label_column"], given.columns, strict=False))
    train, test = (robustemb.read_dataset(path, **columns) for path in (given.train, given.test))
    config = {"threats": given.threat or ["synonyms"]}
    if "synonyms" in config["threats"]:
        config["synonyms"] = given.synonyms
    if given.max_edits:
        config["max_edits"] = given.max_edits
    for contender in given.contenders:
        start = time.process_time()
        model, seconds = trained(contender, train, config, given), time.process_time() - start
        shares = measure(model, test, config, given)
        yield [contender, f"{seconds:.0f}", *("" if np.isnan(each) else f"{100 * each:.1f}" for each in shares)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("contenders", nargs="+")
    parser.add_argument("--columns", nargs=2, default=[], metavar=("TEXT", "LABEL"))
    parser.add_argument("--synonyms", default="counter-fitted")
    parser.add_argument("--refine", action="store_true", help="put the vectors through `train --data` first")
    parser.add_argument("--threat", action="append")
    parser.add_argument("--max-edits", type=int)
    parser.add_argument("--unseen", action="append", default=[], help="a synonym set for `greedy` on 5%% of the words")
    parser.add_argument("--sample", type=int, default=500, help="texts to attack; 0 for none")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    table([*HEADINGS, *arguments.unseen], rows(arguments))
