"""Certificates on real data: how many texts are proved, at what cost, and whether brute force agrees.

python benchmarks/certify.py speed MODEL_FOLDER test.csv
python benchmarks/certify.py tfidf train.csv test.csv
python benchmarks/certify.py model NAME_OR_FOLDER test.csv [--groups-from train.csv]
"""

import argparse
import gc
import random
import re
import time
from collections import Counter
from itertools import product
from math import prod

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import robustemb
from robustemb.inference.any_model import open_model
from robustemb.refinement.groups import DEFAULT_COARSENESS


def seconds(function, *arguments, **options):
    gc.collect()
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def speed(folder, texts, threats):
    """Time `certify` and `predict` on texts that the model has not met, after a first half of the texts, and again."""
    first, second = texts[: len(texts) // 2], texts[len(texts) // 2 :]
    predicting, certifying = robustemb.Classifier.load(folder), robustemb.Classifier.load(folder)
    for name, part in ("first texts", first), ("new texts", second), ("the same again", second):
        predict, _ = seconds(predicting.predict, part)
        certify, found = seconds(certifying.certify, part, threats=threats)
        share = sum(each.certified for each in found) / len(found)
        print(f"{name}: predict {predict:.3f} s, certify {certify:.3f} s, {certify / predict:.1f}x; {share:.1%} proved")


def all_swaps(text, table, most):
    """Return every swapped string, or none if there are over `most`. It shares no code with the threat."""
    choices = []
    for part in re.split(r"(\w+(?:['’](?!s\b)\w+)*)", text):
        case = str.upper if part.isupper() and len(part) > 1 else str.capitalize if part[:1].isupper() else str
        choices.append([part, *(case(new) for new in table.get(part.lower(), ()) if new.isalnum())])
    return list(map("".join, product(*choices))) if prod(map(len, choices)) <= most else []


def audit(wrapper, data, options):
    rows = random.Random(0).sample(range(len(data)), min(options.texts, len(data)))
    texts, labels, passes = [data.texts[n] for n in rows], [data.labels[n] for n in rows], []
    answer = wrapper.answer_normalized
    wrapper.answer_normalized = lambda some: passes.append(len((found := answer(some)).scores)) or found
    spent, found = seconds(robustemb.certify, wrapper, texts, synonyms=options.synonyms)
    counts = Counter(each.status if each.label == label else "wrong" for each, label in zip(found, labels, strict=True))
    print({status: f"{count / len(texts):.1%}" for status, count in counts.items()})
    print(f"{sum(passes) / len(texts):.1f} passes and {1000 * spent / len(texts):.1f} ms a text")

    table, checked, strings = robustemb.load_synonyms(options.synonyms).table, 0, 0
    for text, certificate in zip(texts, found, strict=True):
        if certificate.certified and (versions := all_swaps(text, table, options.brute_force)):
            assert {label for label, _ in robustemb.predict(wrapper, versions)} == {certificate.label}, text
            checked, strings = checked + 1, strings + len(versions)
    print(f"Brute force agrees on {checked} proved texts, in {strings:,} strings")

    proved = [(text, each.label) for text, each in zip(texts, found, strict=True) if each.certified][: options.attacked]
    if proved:
        attack = {"attacks": ["pwws", "textfooler"], "budget": 1, "certify": False, "held_out": False}
        results = robustemb.evaluate(wrapper, tuple(zip(*proved, strict=True)), synonyms=options.synonyms, **attack)
        assert all(each["accuracy"] == 1 for each in results["attacks"].values())
        print(f"No attack breaks any of {len(proved)} proved texts")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["speed", "tfidf", "model"])
    parser.add_argument("source")
    parser.add_argument("test")
    parser.add_argument("--synonyms", default="counter-fitted")
    parser.add_argument("--threat", action="append")
    parser.add_argument("--groups-from", help="Put a normalizer in front, with groups that suit this training file.")
    parser.add_argument("--coarseness", type=float, default=DEFAULT_COARSENESS)
    parser.add_argument("--attacked", type=int, default=100, help="How many of the proved texts to attack.")
    parser.add_argument("--texts", type=int, default=500)
    parser.add_argument("--brute-force", type=int, default=1000, help="The most strings of a text to try.")
    options = parser.parse_args()
    data = robustemb.read_dataset(options.test)
    if options.job == "speed":
        speed(options.source, data.texts, options.threat)
        return
    normalizer = robustemb.Normalizer(synonyms=options.synonyms, coarseness=options.coarseness)
    if options.job == "tfidf":
        train = robustemb.read_dataset(options.source)
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        for front in [], [normalizer]:
            pipeline = make_pipeline(*front, make_union(words, letters), LinearSVC()).fit(train.texts, train.labels)
            print("Behind the normalizer" if front else "Alone")
            audit(open_model(pipeline), data, options)
    elif options.groups_from:
        train = robustemb.read_dataset(options.groups_from)
        front = normalizer.fit(train.texts, train.labels).text_normalizer
        audit(open_model(options.source, normalizer=front, data_labels=data.labels), data, options)
    else:
        audit(open_model(options.source, data_labels=data.labels), data, options)


if __name__ == "__main__":
    main()
