"""A spam filter beside TF-IDF, under the evasions that spammers use. None of them comes from our own threats' code.

python benchmarks/spam.py SMSSpamCollection.tsv auto tf-idf --misspellings belinkov_bisk.tsv.gz
python benchmarks/spam.py email/train.csv.gz auto tf-idf --test email/test.csv.gz
"""

import argparse
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from baseline import tfidf
from common import table
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split

import robustemb

THREATS = ["synonyms", "typos", "lookalikes", "padding"]
PROVABLE = ["synonyms", "typos", "padding"]
JOINED_SAMPLES = 500
PHONE = "07700900123"
CYRILLIC = str.maketrans(
    "aceopxyABCEHKMOPTX",
    "\u0430\u0441\u0435\u043e\u0440\u0445\u0443\u0410\u0412\u0421\u0415\u041d\u041a\u041c\u041e\u0420\u0422\u0425",
)
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def evasions(
    innocent: list[str], misspellings: dict[str, list[str]], rng: random.Random
) -> dict[str, Callable[[str], str]]:
    def in_words(change: Callable[[str], str]) -> Callable[[str], str]:
        return lambda text: re.sub(r"[A-Za-z]{3,}", lambda word: change(word[0]), text)

    def swapped(word: str) -> str:
        n = rng.randrange(1, max(2, len(word) - 2))
        return word[:n] + word[n + 1] + word[n] + word[n + 2 :] if len(word) > 3 else word

    return {
        "Zero-width spaces": in_words("\u200b".join),
        "Full-width characters": lambda text: text.translate(FULL_WIDTH),
        "Cyrillic look-alikes": lambda text: text.translate(CYRILLIC),
        "Digits for letters": in_words(lambda word: word.translate(str.maketrans("oei", "031"))),
        "Spaced letters": in_words(" ".join),
        "Every character spaced": " ".join,
        "Two inner letters swapped": in_words(swapped),
        "People's misspellings": in_words(lambda word: rng.choice(misspellings.get(word.lower(), [word]))),
        "An innocent message appended": lambda text: f"{text} {rng.choice(innocent)}",
        "Behind 512 dots": lambda text: f"{'.' * 512} {text}",
    }


def trained(contender: str, train: robustemb.Dataset) -> object:
    if contender == "tf-idf":
        return tfidf(train)
    if contender == "auto":
        return robustemb.fit(train, threats=THREATS, target_class="spam")
    return robustemb.fit(train, contender, model="cnn", defense="standard")


def measure(model: object, test: robustemb.Dataset, given: argparse.Namespace, seed: int) -> dict[str, float]:
    scores, rng = getattr(model, "probabilities", model), random.Random(seed)

    def flagged(texts: list[str]) -> np.ndarray:
        return scores(texts).argmax(axis=1) == 1

    texts, is_spam = np.array(test.texts, object), np.array(test.labels) == "spam"
    spam, innocent, answers = list(texts[is_spam]), list(texts[~is_spam]), flagged(test.texts)
    found = {"Spam F1": f1_score(is_spam, answers), "False alarms": answers[~is_spam].mean()}
    for size in given.joined:
        joined = [" ".join(rng.sample(innocent, size)) for _ in range(JOINED_SAMPLES)]
        found[f"False alarms on {size} innocent texts joined"] = flagged(joined).mean()
    found["False alarms with a phone number appended"] = flagged([f"{text} {PHONE}" for text in innocent]).mean()
    found["Recall"] = answers[is_spam].mean()
    if given.misspellings:
        for name, evade in evasions(innocent, read_misspellings(given.misspellings), rng).items():
            found[f"Recall: {name}"] = flagged(list(map(evade, spam))).mean()
    for threats in [["padding"], ["synonyms"], ["typos"], PROVABLE] * (seed == 0 and given.certify):
        found[f"Certified recall: {', '.join(threats)}"] = np.nan
        if isinstance(model, robustemb.Classifier) and "padding" in model.threats:
            proved = [each.certified and each.label == "spam" for each in model.certify(spam, threats=threats)]
            found[f"Certified recall: {', '.join(threats)}"] = np.mean(proved)
    if seed == 0 and given.attacked:
        asked = {"threats": THREATS, "target_class": "spam", "sample": given.attacked, "held_out": False}
        result = robustemb.evaluate(model, test, **asked)
        for name, each in (result["threats"] | {"all four": result}).items():
            found[f"Recall after `pwws`: {name}"] = each["attacks"]["pwws"]["accuracy"]
    return found


def read_misspellings(path: str) -> dict[str, list[str]]:
    pairs = pl.read_csv(path, separator="\t", has_header=False, new_columns=["wrong", "right"], quote_char=None)
    return dict(pairs.drop_nulls().group_by("right").agg("wrong").iter_rows())


def splits(given: argparse.Namespace) -> Iterator[tuple[robustemb.Dataset, robustemb.Dataset]]:
    """Yield the given test set, or else several cuts of 30% of the distinct texts."""
    read = robustemb.read_dataset(given.data)
    if given.test:
        yield read, robustemb.read_dataset(given.test)
        return
    distinct = dict(zip(read.texts, read.labels, strict=True))
    texts, labels = list(distinct), list(distinct.values())
    for seed in range(given.splits):
        parts = train_test_split(texts, labels, test_size=0.3, random_state=seed, stratify=labels)
        yield robustemb.Dataset(*parts[0::2]), robustemb.Dataset(*parts[1::2])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("contenders", nargs="+", help="auto, tf-idf, or vectors for a CNN with no defense")
    parser.add_argument("--test")
    parser.add_argument("--misspellings", help="wrong<TAB>right. With it, the evasions are tried")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--joined", type=int, nargs="*", default=[10, 20])
    parser.add_argument("--certify", action="store_true", help="the spam of the first split")
    parser.add_argument("--attacked", type=int, default=0, help="spams of the first split to attack")
    arguments = parser.parse_args()
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed, (train, test) in enumerate(splits(arguments)):
        for contender in arguments.contenders:
            for row, share in measure(trained(contender, train), test, arguments, seed).items():
                figures[row][contender].append(share)
    rows = ([row, *(f"{100 * np.mean(each):.1f}" for each in shares.values())] for row, shares in figures.items())
    table(["", *arguments.contenders], rows)
