"""Loading and answering on one core, beside what a user would serve instead. Times are CPU time. It needs Linux.

pip install fasttext
python benchmarks/serving.py SMSSpamCollection.tsv FOLDER

The models are trained once, on 70% of the distinct messages, and kept in FOLDER. Each answers the other 30% in new
processes: at once, after it has served the training messages, and a second time. The best of some runs is given.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from common import table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import robustemb

ONE_CORE = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], "1")
RATES = {"start": "Texts a second, at the start", "later": "Later", "again": "Again"}

# What follows a contender's `opening`, in a process of its own. The first text calls on every table that is built late.
TIMING = """
answer(["Are you fr33 for lucnh, or f r e e tomorow? Callme, xqzjvw"])
import json, statistics, time
cold, status = time.process_time(), open("/proc/self/status").read()
earlier, texts, labels = json.load(open("test.json"))

def seconds(texts):
    start = time.process_time()
    answer(texts)
    return time.process_time() - start

found = {"cold": cold, "megabytes": int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6}
if phase == "later":
    answer(earlier)
found |= {phase: seconds(texts), "again": seconds(texts), "one": statistics.median(seconds([t]) for t in texts[:200])}
print(json.dumps(found | {"right": statistics.mean(map(str.__eq__, answer(texts), labels))}))
"""


class Contender(NamedTuple):
    title: str
    train: Callable[[robustemb.Dataset, Path], object]
    opening: str  # defines `answer`, from texts to labels, given `path`


def ours(data: robustemb.Dataset, path: Path, **settings: Any) -> None:
    robustemb.fit(data, output=path, **settings)


def tfidf(data: robustemb.Dataset, path: Path) -> None:
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    path.write_bytes(pickle.dumps(pipeline.fit(data.texts, data.labels)))


def fast_text(data: robustemb.Dataset, path: Path) -> None:
    import fasttext

    lines = (f"__label__{label} {text.lower()}\n" for text, label in zip(data.texts, data.labels, strict=True))
    path.with_suffix(".txt").write_text("".join(lines))
    # With fewer than ten threads, fastText 0.9.2 can stop with "Encountered NaN".
    fasttext.train_supervised(str(path.with_suffix(".txt")), epoch=25, thread=10, verbose=0).save_model(str(path))


OURS = """import robustemb
model = robustemb.Classifier.load(path)
answer = lambda texts: [label for label, _ in model.predict(texts)]"""
FILTER = {"threats": ["synonyms", "typos", "lookalikes", "padding"], "target_class": "spam"}
QUICK = {"model": "cnn", "defense": "standard", "epochs": 2}  # How it was trained has no bearing on its speed.
CONTENDERS = {
    "default": Contender("The default model", ours, OURS),
    "filter": Contender("The spam filter, against four threats", partial(ours, **FILTER), OURS),
    "cnn": Contender("`cnn`", partial(ours, **QUICK), OURS),
    "tfidf": Contender(
        "scikit-learn: TF-IDF of words and pairs, linear SVM",
        tfidf,
        "import pickle\nanswer = pickle.load(open(path, 'rb')).predict",
    ),
    "fasttext": Contender(
        "fastText",
        fast_text,
        """import fasttext
model = fasttext.load_model(path)
answer = lambda texts: [each[0].removeprefix("__label__") for each in model.predict(list(map(str.lower, texts)))[0]]""",
    ),
}


def measure(name: str, folder: Path, texts: int, repeats: int) -> list[str]:
    runs = []
    for phase in ["start", "later"] * repeats:
        code = f"path, phase = {name!r}, {phase!r}\n{CONTENDERS[name].opening}\n{TIMING}"
        runs.append(
            json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=os.environ | ONE_CORE))
        )
    best = {key: min(run[key] for run in runs if key in run) for key in runs[0] | runs[1]}
    rates = [f"{round(texts / best[key], -2):,.0f}" for key in RATES]
    costs = f"{best['cold']:.2f} s", f"{best['megabytes']:.0f} MB", f"{1e3 * best['one']:.2f} ms"
    return [CONTENDERS[name].title, f"{best['right']:.1%}", *costs, *rates]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("messages")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    read = robustemb.read_dataset(arguments.messages)
    distinct = dict(zip(read.texts, read.labels, strict=True))
    parts = train_test_split(list(distinct), list(distinct.values()), test_size=0.3, random_state=0)
    arguments.folder.mkdir(exist_ok=True)
    (arguments.folder / "test.json").write_text(json.dumps([parts[0], *parts[1::2]]))
    for name in arguments.only:
        if not (arguments.folder / name).exists():
            CONTENDERS[name].train(robustemb.Dataset(*parts[0::2]), arguments.folder / name)
    headings = ["Model", "Accuracy", "First answer", "Memory", "One text", *RATES.values()]
    table(headings, (measure(name, arguments.folder, len(parts[1]), arguments.repeats) for name in arguments.only))
