"""Train a spaCy text classifier with spaCy's own commands, as docs/vectors.md does, and attack it.

python benchmarks/spacy_textcat.py static|stock --data imdb --work FOLDER
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import spacy
from common import machine
from spacy.tokens import DocBin

import robustemb

VALIDATION = 1000  # training reviews that pick the best step


def shell(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True)


def prepare(reviews: robustemb.Dataset, work: Path) -> None:
    shell("robustemb_cli", "download", "robust-glove-3", "--format", "spacy", "-o", work / "vectors")
    docs = list(spacy.blank("en").pipe(reviews.texts))
    classes = sorted(set(reviews.labels))
    for doc, label in zip(docs, reviews.labels, strict=True):
        doc.cats = {name: float(name == label) for name in classes}
    DocBin(["ORTH"], docs=docs[VALIDATION:]).to_disk(work / "train.spacy")
    DocBin(["ORTH"], docs=docs[:VALIDATION]).to_disk(work / "dev.spacy")


def train(kind: str, work: Path) -> None:
    config, overrides = work / "vectors" / "textcat.cfg", []
    if kind == "stock":
        # spaCy's recommended classifier with vectors, made as small as ours so that it trains on two cores.
        config = work / "stock.cfg"
        shell("spacy", "init", "config", config, "--pipeline", "textcat", "--optimize", "accuracy", "--force")
        encoder = "--components.tok2vec.model.encode"
        overrides = [f"{encoder}.width", 64, f"{encoder}.depth", 1, "--training.max_steps", 3000]
        overrides += ["--training.eval_frequency", 1000, "--training.patience", 0, "--nlp.batch_size", 64]
    paths = [item for name in ("train", "dev") for item in (f"--paths.{name}", work / f"{name}.spacy")]
    shell("spacy", "train", config, "-o", work / kind, "--paths.vectors", work / "vectors", *paths, *overrides)


def classifier(nlp: spacy.Language, kind: str) -> Callable[[list[str]], list[dict[str, float]]]:
    if kind == "stock":
        return lambda texts: [doc.cats for doc in nlp.pipe(texts)]
    # Most swaps leave the vectors as they were, and this model sees nothing else: score each sequence once.
    known: dict[bytes, dict[str, float]] = {}
    fingerprint = nlp.vocab.vectors.data[:, :4]

    def classify(texts: list[str]) -> list[dict[str, float]]:
        if len(known) > 20_000:
            known.clear()
        docs = list(map(nlp.make_doc, texts))
        rows = (nlp.vocab.vectors.find(keys=doc.to_array("ORTH").tolist()) for doc in docs)
        keys = [(fingerprint[each] * (each >= 0)[:, None]).tobytes() for each in rows]
        new = {key: doc for key, doc in zip(keys, docs, strict=True) if key not in known}
        known.update(zip(new, (doc.cats for doc in nlp.pipe(new.values())), strict=True))
        return [known[key] for key in keys]

    return classify


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["static", "stock"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sample", type=int, default=100)
    arguments = parser.parse_args()
    kind, work = arguments.kind, arguments.work
    work.mkdir(exist_ok=True)
    if not (work / "dev.spacy").exists():
        prepare(robustemb.read_dataset(arguments.data / "train.csv.gz"), work)
    if not (work / kind).exists():
        train(kind, work)
    model = classifier(spacy.load(work / kind / "model-best"), kind)
    test = arguments.data / "test.csv.gz"
    result = robustemb.evaluate(model, test, synonyms="counter-fitted", sample=arguments.sample, held_out=False)
    report = json.dumps({"machine": machine(), "results": {"counter-fitted": result}}, indent=1)
    (Path(__file__).parent / "results" / f"spacy-{kind}.json").write_text(report + "\n")
    print(report)
