"""The tables of docs/results.md: train each classifier at its defaults, then attack it on the test set.

python benchmarks/robustness.py glove.685k.txt --data DATA --work FOLDER [RUN]...

DATA holds imdb/ and ag_news/, each with train.csv.gz and test.csv.gz.
Finished runs are skipped, and broken ones resume.
"""

import argparse
import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

from common import machine, table

import robustemb
from robustemb import pretrained
from robustemb.files import sha256

RESULTS = Path(__file__).parent / "results"
CF = "counter-fitted"


class Run(NamedTuple):
    vectors: str  # glove, a pretrained name, or a key of REFINED
    settings: dict[str, Any]
    data: str = "imdb"
    attacks: tuple[str, ...] = ("pwws",)
    sets: tuple[str, ...] = (CF,)


REFINED = {"train-cf": [CF], "train-default": []}
STANDARD = {"defense": "standard"}
SMALL = {"size": 64, "dropout": 0.2, "epochs": 4, "beta": 1.5, "rate": 0.002}  # ASCL on plain GloVe, for two cores
RUNS = {
    "glove-standard": Run("glove", STANDARD),
    "glove-ftml": Run("glove", {"defense": "ftml"}),
    "glove-ascl": Run("glove", SMALL),
    "glove-ascl-fine-tuned": Run("glove", SMALL | {"fine_tune": True}, sets=(CF, "wordnet-all")),
    "train-cf-standard": Run("train-cf", STANDARD, attacks=("pwws", "greedy")),
    "train-default-standard": Run("train-default", STANDARD),
    "train-cf-ascl": Run("train-cf", {}),
    "train-cf-ibp": Run("train-cf", {"defense": "ibp"}),
    "ag-glove-standard": Run("glove", STANDARD, "ag_news"),
    "ag-glove-ascl": Run("glove", {}, "ag_news"),
    "ag-train-cf-ascl": Run("train-cf", {}, "ag_news"),
    "robust-glove": Run("robust-glove", STANDARD, attacks=("greedy",), sets=(CF, "wordnet", "wordnet-all")),
    "robust-glove-strict": Run("robust-glove-strict", STANDARD, attacks=("greedy",), sets=(CF, "wordnet-all")),
}


def measure(name: str, glove: Path, data: Path, work: Path) -> dict[str, Any]:
    run, folder = RUNS[name], work / name
    vectors = {"glove": glove, **{key: work / f"{key}.h5" for key in REFINED}}.get(run.vectors, run.vectors)
    if run.vectors in REFINED and not Path(vectors).exists():
        robustemb.train(glove, vectors, synonyms=REFINED[run.vectors])
    if not folder.exists():
        robustemb.fit(data / run.data / "train.csv.gz", vectors, folder, synonyms=CF, **run.settings)
    model, test = robustemb.Classifier.load(folder), robustemb.read_dataset(data / run.data / "test.csv.gz")
    options = {"attacks": run.attacks, "certify": True, "held_out": False, "sample": 1000, "seed": 0}
    results = {each: robustemb.evaluate(model, test, synonyms=each, **options) for each in run.sets}
    facts = {"settings": model.record["settings"], "best_epoch": model.record["best"]["epoch"]}
    facts["vectors_sha256"] = sha256(pretrained.locate(vectors))
    return {
        "machine": machine(),
        **facts,
        "results": results,
    }


def row(name: str, results: dict[str, Any]) -> list[str]:
    attacked = (
        f"{each}: "
        + ("" if found["certified"] is None else f"certified {found['certified']:.1%}, ")
        + ", ".join(f"{attack} {after['accuracy']:.1%}" for attack, after in found["attacks"].items())
        for each, found in results.items()
    )
    return [name, f"{results[CF]['clean']:.1%}", "; ".join(attacked)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("glove", type=Path)
    parser.add_argument("runs", nargs="*", default=list(RUNS), metavar="RUN", help=", ".join(RUNS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    arguments = parser.parse_intermixed_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    for folder in (RESULTS, arguments.work):
        folder.mkdir(exist_ok=True)
    for name in arguments.runs:
        if not (path := RESULTS / f"{name}.json").exists():
            path.write_text(json.dumps(measure(name, arguments.glove, arguments.data, arguments.work), indent=1) + "\n")
    stored = {name: json.loads((RESULTS / f"{name}.json").read_text())["results"] for name in arguments.runs}
    table(["Run", "Clean", "Under attack"], [row(*each) for each in stored.items()])
