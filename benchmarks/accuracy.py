"""`fit` beside TF-IDF on one data set: clean, attacked and certified.

python benchmarks/accuracy.py train.csv test.csv auto cnn ascl:glove.h5 tf-idf [--threat NAME]... [--max-edits 5]

A contender is a model or a defense, with `:VECTORS` for other vectors than the default.
"""

import argparse
import time
from collections.abc import Iterator

from baseline import tfidf
from common import table
from scipy.special import softmax

import robustemb
from robustemb.models import ADDITIVE_MODELS, MODELS

UNSEEN_BUDGET = 0.05


def trained(contender: str, train: robustemb.Dataset, config: dict, seed: int) -> object:
    if contender == "tf-idf":
        scores = tfidf(train)
        return lambda texts: softmax(scores(texts), axis=1)
    name, _, vectors = contender.partition(":")
    option = "model" if name in (*MODELS, *ADDITIVE_MODELS) else "defense"
    return robustemb.fit(train, vectors or None, seed=seed, **{option: name}, **config)


def rows(given: argparse.Namespace) -> Iterator[list[object]]:
    train, test = map(robustemb.read_dataset, (given.train, given.test))
    threats = given.threat or ["synonyms"]
    config = {"threats": threats} | ({"max_edits": given.max_edits} if given.max_edits else {})
    config |= {"synonyms": "counter-fitted"} if "synonyms" in threats else {}
    asked = {"sample": given.sample, "seed": given.seed, "held_out": False}
    for contender in given.contenders:
        start = time.process_time()
        model, seconds = trained(contender, train, config, given.seed), time.process_time() - start
        result = robustemb.evaluate(model, test, **config, **asked)
        shares = [result["clean"], result["attacks"]["pwws"]["accuracy"], result["certified"]]
        for source in given.unseen:
            found = robustemb.evaluate(
                model, test, attacks="greedy", threats="synonyms", synonyms=source, budget=UNSEEN_BUDGET, **asked
            )
            shares.append(found["attacks"]["greedy"]["accuracy"])
        yield [contender, f"{seconds:.0f}", *("" if each is None else f"{100 * each:.1f}" for each in shares)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("contenders", nargs="+")
    parser.add_argument("--threat", action="append")
    parser.add_argument("--max-edits", type=int)
    parser.add_argument("--unseen", action="append", default=[], help="a synonym set for `greedy` on 5%% of the words")
    parser.add_argument("--sample", type=int, default=500, help="texts to attack")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    table(["", "CPU seconds to train", "Clean", "After `pwws`", "Certified", *arguments.unseen], rows(arguments))
