"""Pins a release: `python tests/releases/pin.py COMMIT`, with that release installed, writes a folder named after it.

The folder holds a small file of each stored format, the answers that it gave, and the public interface. Everything in
it is generated, and nothing in it is ever changed.
"""

import contextlib
import hashlib
import inspect
import json
import logging
import os
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import click
import numpy as np
from click.testing import CliRunner

import robustemb
from robustemb_cli.main import commands

MODELS = {"cnn": "ibp", "bilstm": "ascl", "bow": "ftml", "decomatt": "standard", "bert": "sem"}
INTERRUPTED = {"training": "ftml", "ascl": "ascl"}  # the defense of each checkpoint
FIT = {"size": 4, "epochs": 3, "batch_size": 16, "rate": 0.01, "device": "cpu"}
EVALUATE = {"attacks": ["pwws", "greedy"], "held_out": False, "device": "cpu"}
EVALUATE["synonyms"] = {f"up{n}": [f"up{n}a", "down0"] for n in range(4)} | {"down1": ["down1a"]}
TEXTS = [
    "Up0 x1a, x40.",
    "DOWN1a isn't x3's",
    "",
    "¿qué? see http://up0.x1/down2 \uff55\uff50\uff11 u p 2",
    "x1 " * 600 + "up0",
]
PROBES = [(" ".join(text.split()[:2]), text) for text in TEXTS]


def interface():
    """Every public name with its arguments, and every command with its options."""
    names = {name: getattr(robustemb, name) for name in robustemb.__all__}
    for kind in (robustemb.Classifier, robustemb.Dataset, robustemb.Embeddings):
        names |= {f"{kind.__name__}.{name}": getattr(kind, name) for name in dir(kind) if not name.startswith("_")}
    del names["Classifier"]  # made by `fit` and `load` alone
    return {
        "python": {name: _arguments(value) for name, value in names.items()},
        "commands": {name: dict(map(_option, each.params)) for name, each in commands.commands.items()},
    }


def _arguments(value):
    if not callable(value) or (isinstance(value, type) and issubclass(value, Exception)):
        return []
    return [
        {
            "name": each.name,
            "kind": each.kind.name,
            "default": None if each.default is each.empty else repr(each.default),
        }
        for each in inspect.signature(value).parameters.values()
    ]


def _option(option):
    described = {
        "flags": sorted(option.opts + option.secondary_opts),
        "choices": list(option.type.choices) if isinstance(option.type, click.Choice) else None,
        "multiple": option.multiple,
        "required": option.required,
    }
    return max(option.opts, key=len), described


def json_keys(folder):
    """The path of every key in what the commands print, and in the records of vectors and classifiers."""

    def printed(*command):
        return json.loads(CliRunner().invoke(commands, [*map(str, command), "--json"], input="up0\n").stdout)

    model, synonyms = folder / "classifier-cnn", folder / "synonyms.json"
    measure = "evaluate", model, "--data", folder / "test.jsonl", "--certify", "--attack", "pwws", "--attack", "greedy"
    refined = robustemb.train(folder / "vectors.h5", "refined.h5", synonyms=synonyms, steps=5)
    Path("ratings.tsv").write_text("".join(f"x{n}\tx{n + 1}\t{n % 7}\n" for n in range(30)))
    compare = "--before", folder / "vectors.h5", "--synonyms", synonyms, "--word", "up0", "--similarity", "ratings.tsv"
    confused = ["up0 up1", "down0 down1", "up2 up3"], ["up", "down", "down"]
    options = {"synonyms": synonyms, "defense": "standard", "validation": confused}
    fitted = robustemb.fit(folder / "train.jsonl", "refined.h5", **options, **FIT)
    opposites = {f"up{n}": [f"down{n}"] for n in range(4)}
    robustemb.evaluate(fitted, folder / "test.jsonl", synonyms=opposites, budget=1, save="found.jsonl")
    results = {
        "evaluate": printed(*measure, "--transfer", "found.jsonl"),
        "evaluate --save": json.loads(Path("found.jsonl").read_text().splitlines()[0]),
        "predict": printed("predict", model),
        "diagnose": printed("diagnose", "refined.h5", *compare),
        "download": printed("download"),
        "Embeddings.record": {key: value for key, value in refined.record.items() if key != "patch"},
        "Classifier.record": fitted.record | {"vectors": fitted.record["vectors"] | {"record": {}}},
    }
    return {name: sorted(set(_paths(result))) for name, result in results.items()}


def _paths(value, above=""):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{above}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{above}.{key}"
            yield from _paths(item, f"{above}.{key}")


@contextlib.contextmanager
def interrupted_at(message):
    """As by Ctrl-C, once the log says this."""

    class Interrupt(logging.Handler):
        def emit(self, record):
            if record.getMessage().startswith(message):
                raise KeyboardInterrupt

    log, handler = logging.getLogger("robustemb"), Interrupt()
    log.setLevel("INFO")
    log.addHandler(handler)
    with contextlib.suppress(KeyboardInterrupt):
        yield
    log.removeHandler(handler)


def pin(folder):
    from robustemb.embeddings.formats import hdf5
    from robustemb.experiments.inputs import Task

    task, answers = Task(), {}
    for name, data in ("train", task.data(120)), ("test", task.data(12, seed=1)):
        rows = zip(data.texts, data.labels, strict=True)
        (folder / f"{name}.jsonl").write_text("".join(json.dumps({"text": t, "label": c}) + "\n" for t, c in rows))
    (folder / "synonyms.json").write_text(json.dumps(task.synonyms))
    robustemb.save(task.vectors, folder / "vectors.h5")
    hdf5.write(task.vectors, folder / "compact.h5", levels=63)
    robustemb.publish(folder / "compact.h5", folder / "published")
    for name in ("vectors.h5", "compact.h5"):
        loaded = robustemb.load(folder / name)
        answers[name] = {"words": loaded.words, "sums": loaded.vectors.sum(axis=1, dtype=np.float64).tolist()}

    for model, defense in MODELS.items():
        source = {"encoder": task.encoder(Path("encoder"))} if model == "bert" else {"vectors": task.vectors}
        chosen = {"synonyms": task.synonyms, "model": model, "defense": defense, **source, **FIT}
        trained = robustemb.fit(task.data_for(model, 120), output=folder / f"classifier-{model}", **chosen)
        texts = PROBES if model in ("bow", "decomatt") else TEXTS + PROBES
        answers[f"classifier-{model}"] = trained.probabilities(texts).tolist()

    for name, defense in INTERRUPTED.items():
        chosen = {"synonyms": task.synonyms, "defense": defense, **FIT}
        whole = robustemb.fit(folder / "train.jsonl", task.vectors, **chosen)
        answers[f"{name}.checkpoint"] = whole.probabilities(TEXTS).tolist()
        with interrupted_at("Epoch 3"):
            robustemb.fit(folder / "train.jsonl", task.vectors, folder / name, **chosen)

    inputs = folder / "classifier-cnn", folder / "test.jsonl"
    whole = robustemb.evaluate(*inputs, **EVALUATE)
    answers["evaluation.checkpoint"] = {name: each["accuracy"] for name, each in whole["attacks"].items()}
    with interrupted_at("Attacking by pwws"):
        robustemb.evaluate(*inputs, checkpoint=folder / "evaluation.checkpoint", **EVALUATE)

    page = robustemb.reproduce("ascl-ablations", size="smoke", only="*-scl").read_text()
    shutil.copytree("reproduced/results", folder / "results")
    answers["results"] = next(line for line in page.splitlines() if line.startswith("| snli | bow | scl |"))

    names = [entry["name"] for entry in robustemb.available()]
    answers["pretrained"] = {name: checksum(robustemb.load(name)) for name in names}
    for name, content in ("answers", answers), ("interface", interface()), ("keys", json_keys(folder)):
        (folder / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")


def checksum(embeddings):
    return hashlib.sha256("\n".join(embeddings.words).encode() + embeddings.vectors.tobytes()).hexdigest()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (target := Path(__file__).resolve().parent / sys.argv[1]).mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        pin(target)
