"""What `fit` proves on a task, with no option or as a standard CNN on given vectors, beside a linear SVM on TF-IDF.

python benchmarks/tasks.py banking77/train.csv.gz banking77/test.csv.gz tf-idf glove.h5 robust-glove-3 data:glove.h5
python benchmarks/tasks.py sst2/train.csv.gz sst2/test.csv.gz tf-idf auto --unseen wordnet-all

`data:VECTORS` and `corpus:VECTORS` are refined first, with the training texts as `--data` or `--corpus`.
`auto` is `fit` with no option, and `auto:VECTORS` the same on other vectors.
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

HEADINGS = ["", "CPU seconds to train", "Clean", "Macro-F1", "After PWWS", "Certified"]
UNSEEN_BUDGET = 0.05


def trained(contender: str, train: robustemb.Dataset, sets: list, given: argparse.Namespace, seed: int) -> object:
    if contender == "tf-idf":
        scores = tfidf(train)
        return lambda texts: softmax(scores(texts), axis=1)
    how, _, source = contender.rpartition(":")
    if "auto" in (how, source):
        return robustemb.fit(train, source if how else None, synonyms=sets or None, epochs=given.epochs, seed=seed)
    vectors, refinements = robustemb.load(source), {"data": {"data": train}, "corpus": {"corpus": train.texts}}
    if how:
        vectors = robustemb.train(vectors, synonyms=sets or None, **refinements[how])
    settings = {"size": given.size, "epochs": given.epochs, "defense": given.defense, "seed": seed}
    return robustemb.fit(train, vectors, synonyms=sets or None, model="cnn", **settings)


def measure(model: object, test: robustemb.Dataset, against: object, given: argparse.Namespace) -> list[float]:
    is_ours = isinstance(model, robustemb.Classifier)
    answers = getattr(model, "probabilities", model)(test.texts).argmax(axis=1)
    targets = np.array(test.targets(sorted(set(test.labels))))
    found = [np.mean(answers == targets), f1_score(targets, answers, average="macro"), np.nan, np.nan]
    asked = {"sample": given.sample, "held_out": False, "certify": False}
    if given.sample:
        found[2] = robustemb.evaluate(model, test, synonyms=against, **asked)["attacks"]["pwws"]["accuracy"]
    if is_ours:
        found[3] = np.mean(
            (answers == targets) & [each.certified for each in model.certify(test.texts, synonyms=against)]
        )
    for unseen in given.unseen:
        result = robustemb.evaluate(model, test, synonyms=unseen, attacks="greedy", budget=UNSEEN_BUDGET, **asked)
        found.append(result["attacks"]["greedy"]["accuracy"])
    return found


def rows(given: argparse.Namespace) -> Iterator[list[str]]:
    columns = {"text_column": given.columns[0], "label_column": given.columns[1]} if given.columns else {}
    train, test = (robustemb.read_dataset(path, **columns) for path in (given.train, given.test))
    sets = [robustemb.load_synonyms(each) for each in given.synonyms]
    for contender in given.contenders:
        start = time.process_time()
        models = [trained(contender, train, sets, given, seed) for seed in range(given.seeds)]
        seconds = (time.process_time() - start) / given.seeds
        figures = np.mean([measure(model, test, [*sets, "counter-fitted"][0], given) for model in models], axis=0)
        yield [contender, f"{seconds:.0f}", *("" if np.isnan(each) else f"{100 * each:.1f}" for each in figures)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("contenders", nargs="+")
    parser.add_argument("--synonyms", nargs="+", default=[], help="To train for. The first is attacked with.")
    parser.add_argument("--unseen", nargs="+", default=[], help="Synonym sets for `greedy` on 5%% of the words.")
    parser.add_argument("--columns", nargs=2, metavar=("TEXT", "LABEL"))
    parser.add_argument("--sample", type=int, default=500, help="Texts to attack; 0 for none.")
    parser.add_argument("--seeds", type=int, default=1, help="Trainings to average.")
    parser.add_argument("--defense", default="standard")
    parser.add_argument("--size", type=int)
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    table([*HEADINGS, *arguments.unseen], rows(arguments))
