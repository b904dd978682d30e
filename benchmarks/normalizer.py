"""The normalizer beside SymSpell: disguises undone, innocent words changed, classifiers behind it, and speed.

    python benchmarks/normalizer.py DATA [restore] [false-alarms] [offensive] [german] [speed]

DATA holds the data sets that docs/normalizer.md names. The even rows of the disguise files were used for tuning.
"""

import csv
import dataclasses
import gzip
import json
import re
import sys
import time
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import cache
from importlib import resources
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from symspellpy import SymSpell, Verbosity

import robustemb

DATA = Path(sys.argv[1])
Reader = Callable[[list[str]], list[str]]


def rows(name, delimiter=","):
    with gzip.open(DATA / name, "rt", encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter, quoting=csv.QUOTE_NONE if delimiter == "\t" else 0))


def labelled(name, split):
    if name == "german":
        return list(zip(*rows(f"german/germeval2018_{split}.tsv.gz", "\t"), strict=True))[:2]
    dataset = robustemb.read_dataset(DATA / name / f"{split}.csv.gz")
    return dataset.texts, dataset.labels


@cache
def symspell() -> Reader:
    """Each word is replaced by the commonest one within two edits."""
    speller = SymSpell()
    speller.load_dictionary(resources.files("symspellpy") / "frequency_dictionary_en_82_765.txt", 0, 1)

    @cache
    def correct(word):
        found = speller.lookup(word.lower(), Verbosity.TOP, 2) if re.search(r"[^\W\d]", word) else []
        return found[0].term if found and found[0].distance else word

    return lambda texts: [re.sub(r"[\w@$*](?:[\w@$*!¡']*[\w@$*])?", lambda m: correct(m[0]), text) for text in texts]


def readers(**more):
    return {"SymSpell": symspell(), "normalizer": robustemb.Normalizer().transform, **more}


def show(title, figures):
    print(f"{title:58}" + "  ".join(f"{name} {100 * figure:.2f}" for name, figure in figures.items()), flush=True)


def comments():
    return rows("disguises/noisyhate.csv.gz")[1:]


def restore():
    def share(pairs, is_right=str.__eq__):
        written, meant = zip(*pairs, strict=True)
        return {
            name: np.mean([is_right(a.lower(), b.lower()) for a, b in zip(read(written), meant, strict=True)])
            for name, read in readers(unweighted=unweighted.transform).items()
        }

    english = robustemb.Normalizer().text_normalizer
    unweighted = dataclasses.replace(english, lexicon=dataclasses.replace(english.lexicon, sensitive={}))
    surge = rows("disguises/surge.csv.gz")[1:]
    for title, part in ("tuning half", slice(0, None, 2)), ("held-out half", slice(1, None, 2)), ("all", slice(None)):
        pairs = [(a, b) for a, b in comments()[part] if a.lower() != b.lower()]
        show(f"NoisyHate restored, {title} ({len(pairs)})", share(pairs))
        pairs = [row[:2] for row in surge[part] if row[3] == "symbols"]
        show(f"Surge's symbols hold their root, {title} ({len(pairs)})", share(pairs, str.__contains__))
    pairs = rows("typos/wikipedia.tsv.gz", "\t")[1::2]
    show(f"Wikipedia's misspellings, held-out half ({len(pairs)})", share(pairs))
    attacks = map(json.loads, gzip.decompress((DATA / "adversarial/deepwordbug_ag.jsonl.gz").read_bytes()).splitlines())
    words = [(each["text"].split(), each["original"].split()) for each in attacks]
    pairs = [(a, b) for new, old in words if len(new) == len(old) for a, b in zip(new, old, strict=True) if a != b]
    show(f"DeepWordBug's words, never tuned on ({len(pairs)})", share(pairs))


def changed(texts, read):
    """Return the share of words, between spaces, that do not come out as they went in."""
    lost = 0
    for old, new in zip(texts, read(texts), strict=True):
        if old != new:
            blocks = SequenceMatcher(None, old.split(), new.split(), autojunk=False).get_matching_blocks()
            lost += len(old.split()) - sum(block.size for block in blocks)
    return lost / sum(len(text.split()) for text in texts)


def false_alarms():
    for name in "banking77", "sst2", "ag_news", "offensive", "german":
        fitted = robustemb.Normalizer().fit(*labelled(name, "train"))
        texts = labelled(name, "test")[0][:3600]
        figures = {key: changed(texts, read) for key, read in readers(fitted=fitted.transform).items()}
        show(f"Words changed in {name} ({len(texts)} test texts)", figures)
    code = [
        line for module in (json.decoder, dataclasses, re) for line in Path(module.__file__).read_text().split("\n")
    ]
    show("Words changed in Python source", {key: changed(code, read) for key, read in readers().items()})


def tfidf():
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    return make_union(words, TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True))


def offensive():
    """Of the clean comments that a filter flags, how many does it miss once one word is disguised?"""
    (texts, labels), (test, truth) = labelled("offensive", "train"), labelled("offensive", "test")
    disguised, clean = map(list, zip(*(pair for pair in comments() if pair[0].lower() != pair[1].lower()), strict=True))
    fitted = robustemb.Normalizer().fit(texts, labels)
    for features, make in (
        ("words", lambda: TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)),
        ("letters too", tfidf),
    ):
        accuracy, lost = {}, {}
        for name, read in {"nothing": list, **readers(fitted=fitted.transform)}.items():
            model = make_pipeline(make(), LinearSVC(C=0.5, random_state=0)).fit(read(texts), labels)
            accuracy[name] = model.score(read(test), truth)
            flagged = model.predict(read(clean)) == "offensive"
            lost[name] = np.mean(model.predict(read(disguised))[flagged] != "offensive")
        show(f"TF-IDF on {features}: clean accuracy", accuracy)
        show(f"TF-IDF on {features}: flagged comments lost", lost)


def german():
    """The words that most mark a tweet as offensive are disguised by three simple rules."""
    (texts, labels), (test, _) = labelled("german", "train"), labelled("german", "test")
    model = make_pipeline(TfidfVectorizer(), LinearSVC(random_state=0)).fit(texts, labels)
    telling = set(model[0].get_feature_names_out()[np.argsort(model[1].coef_[0])[:300]])
    words = [word for text in test for word in re.findall(r"\w{4,}", text) if word.lower() in telling]
    fitted = robustemb.Normalizer().fit(texts, labels)
    rules = {"digits": lambda vowel: "4310v"["aeiou".index(vowel[0])], "stars": "*", "repeats": r"\g<0>" * 4}
    for rule, new in rules.items():
        written = [word[0] + re.sub("[aeiou]", new, word[1:], count=1) for word in words]
        figures = {
            name: np.mean(np.array(read(written)) == words) for name, read in readers(fitted=fitted.transform).items()
        }
        show(f"German words restored, {rule} ({len(words)})", figures)


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def speed():
    messages = [row[1] for row in rows("sms_spam/all.tsv.gz", "\t")]
    english = robustemb.Normalizer().text_normalizer
    english.transform(messages)  # this builds the indexes; each copy below starts with an empty cache
    new = min(seconds(dataclasses.replace(english).transform, messages) for _ in range(5))
    again = min(seconds(english.transform, messages) for _ in range(5))
    rival = seconds(symspell(), messages)
    print(f"SMS a second: {len(messages) / new:,.0f} new, {len(messages) / again:,.0f} again", end="")
    print(f"; SymSpell {len(messages) / rival:,.0f} new")
    for name, unit in {"letters": "f r e e ", "one word": "fr*e", "marks": "a\u0489\u0301", "code": "a.b(/"}.items():
        times = [seconds(english.normalize, unit * (size // len(unit))) for size in (50_000, 500_000)]
        print(f"Hostile text ({name}): {times[0]:.3f} s for 50,000 characters, {times[1]:.3f} s for 500,000")


PARTS = {each.__name__.replace("_", "-"): each for each in (restore, false_alarms, offensive, german, speed)}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        PARTS[part]()
