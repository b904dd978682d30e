"""Check every CUDA path against the CPU's result, and time the heavy work on both.

    python benchmarks/gpu.py [--device cuda] [--only checks|times] [--small]

It runs from a plain copy of the repository, with no install and no network. Beside PyTorch, transformers and the usual
scientific packages it needs only four small ones. To take those along, run this before you copy it:

    pip install --no-deps --python-version 3.12 --target deps msgspec rapidfuzz lazy-loader platformdirs

All its data is generated, so its figures are times and agreements, not accuracies. It exits with 1 if a check fails.
"""

import argparse
import importlib.util
import os
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "deps")]
os.environ.update(ROBUSTEMB_OFFLINE="1", HF_HUB_OFFLINE="1")
_vectors = importlib.util.spec_from_file_location("robustemb_vectors", ROOT / "vectors" / "__init__.py")
sys.modules["robustemb_vectors"] = importlib.util.module_from_spec(_vectors)

import numpy as np
import torch
import transformers
from common import seconds, table

import robustemb
from robustemb.experiments.inputs import Task

TASK = Task()
DEFENSES = "standard ibp margin ftml ascl ascc atfl sem adv cl acl scl".split()
TRAININGS = [
    *(("cnn", defense) for defense in DEFENSES),
    *((model, defense) for model in ("bilstm", "bow", "pooled") for defense in ("ibp", "ascl")),
    ("decomatt", "ascl"),
    *(("bert", defense) for defense in ("standard", "ftml", "ascl", "readings")),
]
SMALL_TRAININGS = [("cnn", "ascl"), ("bert", "readings")]
NO_FAISS = {"hard_negatives": 0}  # The CPU finds hard negatives with FAISS, which a bare machine lacks.

Row = tuple[str, str, bool]  # A check's name, what it found, and whether that passes.


def gap(name: str, found: Any, expected: Any, tolerance: float) -> Row:
    largest = float(np.abs(np.asarray(found) - np.asarray(expected)).max())
    return name, f"differs by {largest:.1e}, of {tolerance:g} allowed", largest <= tolerance


def same(name: str, found: list[Any], expected: list[Any]) -> Row:
    equal = sum(a == b for a, b in zip(found, expected, strict=True))
    return name, f"{equal} of {len(expected)} equal", equal == len(expected)


def check_refinement(device: str) -> Iterator[Row]:
    refine = partial(robustemb.train, TASK.vectors, synonyms=TASK.synonyms, steps=5)
    yield gap("train", refine(device=device, **NO_FAISS).vectors, refine(device="cpu", **NO_FAISS).vectors, 1e-3)
    if device != "cpu":
        yield gap("train twice, with hard negatives", refine(device=device).vectors, refine(device=device).vectors, 0)


def check_training(model: str, defense: str, device: str) -> Iterator[Row]:
    """The two devices draw other random numbers, so trainings compare by their loss, and one model by its answers."""
    name, test = f"{model}, {defense}", TASK.data_for(model, 12, seed=1)
    options: dict[str, Any] = {"vectors": TASK.vectors, "size": 16}
    if model == "bert":
        options = {"encoder": TASK.encoder(Path("tiny"))}
    options |= {"model": model, "defense": defense, "synonyms": TASK.synonyms, "epochs": 4, "rate": 0.01}
    fit = partial(robustemb.fit, TASK.data_for(model, 320), batch_size=32, **options)
    trained = [fit(device="cpu", precision="float32"), fit(device=device, precision="float32")]
    trained.append(fit(output="model", device=device, precision="bfloat16"))
    losses = np.array([[epoch["loss"] for epoch in each.record["history"]] for each in trained])
    yield gap(f"{name}: losses, as a share of the first", losses / losses[0, 0], losses[0] / losses[0, 0], 0.2)

    def answers(place: str) -> tuple[np.ndarray, list[Any]]:
        loaded = robustemb.Classifier.load("model", device=place)
        attacks = ["pwws", "textfooler"]
        result = robustemb.evaluate(loaded, test, attacks=attacks, held_out=False, device=place)
        verdicts = [each.certified for each in loaded.certify(test.texts)]
        return loaded.probabilities(test.texts), [*verdicts, *(result["attacks"][n]["accuracy"] for n in attacks)]

    (found, found_verdicts), (expected, expected_verdicts) = answers(device), answers("cpu")
    yield gap(f"{name}: probabilities", found, expected, 1e-4)
    yield same(f"{name}: certificates and attacks", found_verdicts, expected_verdicts)


def check_hugging_face(device: str) -> Iterator[Row]:
    encoder, test = TASK.encoder(Path("tiny")), TASK.data(12, seed=1)
    options = {"encoder": encoder, "synonyms": TASK.synonyms, "epochs": 4, "rate": 0.01, "device": device}
    robustemb.fit(TASK.data(320), defense="standard", **options).save_transformers("exported")
    transformers.BertForMaskedLM(transformers.AutoConfig.from_pretrained(encoder)).save_pretrained("masked")
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained("masked")

    def audit(place: str) -> list[Any]:
        evaluate = partial(robustemb.evaluate, "exported", test, held_out=False, device=place)
        swaps = evaluate(synonyms=TASK.synonyms, certify=True)
        proposals = evaluate(threats="masked-lm", masked_lm="masked")
        return [
            swaps["clean"],
            swaps["certified"],
            *(each["attacks"]["pwws"]["accuracy"] for each in (swaps, proposals)),
        ]

    yield same("Hugging Face classifier: evaluate, certify and masked-lm", audit(device), audit("cpu"))


def run_checks(device: str, small: bool) -> bool:
    trainings = SMALL_TRAININGS if small else TRAININGS
    checks = [check_refinement, *(partial(check_training, *each) for each in trainings), check_hugging_face]
    passed = []

    def rows() -> Iterator[list[str]]:
        for check in checks:
            try:
                found = list(check(device))
            except Exception as error:  # One fault must not hide the others from a run that is hard to repeat.
                traceback.print_exc()
                found = [(str(getattr(check, "args", check)), type(error).__name__, False)]
            for name, finding, passes in found:
                passed.append(passes)
                yield [name, finding, "ok" if passes else "FAILED"]

    table(["Check against the CPU", "Found", ""], rows())
    print(f"\n{sum(passed)} of {len(passed)} checks passed.\n")
    return all(passed)


def generated(words: list[str], texts: int, length: int) -> robustemb.Dataset:
    """Return texts whose words follow Zipf's law, with a label that their first word gives away."""
    chance = 1 / np.arange(20, 20 + len(words))
    drawn = np.random.default_rng(0).choice(words, (texts, length), p=chance / chance.sum())
    labels = [("bad", "good")[n % 2] for n in range(texts)]
    return robustemb.Dataset([" ".join([label, *row]) for label, row in zip(labels, drawn, strict=True)], labels)


def random_encoder(words: list[str], small: bool) -> Path:
    """Save an untrained encoder of BERT-base's size, with one token for each word."""
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "intermediate_size": 24} if small else {}
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained("encoder")
    transformers.BertTokenizer({piece: n for n, piece in enumerate(pieces)}).save_pretrained("encoder")
    return Path("encoder")


def run_times(device: str, small: bool) -> None:
    random, listed = np.random.default_rng(0), robustemb.load_synonyms("wordnet").table
    count, reviews, sentences, dim = (300, 64, 32, 16) if small else (30_000, 5_000, 640, 300)
    words = list(dict.fromkeys(["good", "bad", *random.permutation(list(filter(str.isalpha, listed))).tolist()]))[
        :count
    ]
    known = set(words)
    synonyms = {word: [other for other in listed.get(word, ()) if other in known] for word in words}
    synonyms = robustemb.load_synonyms(synonyms | {"good": words[2:4]})
    vectors = robustemb.Embeddings(words, random.normal(size=(len(words), dim)).astype(np.float32))
    long, short = generated(words, reviews, 30 if small else 230), generated(words, sentences, 20)
    encoder = random_encoder(words, small)

    def refinement(place: str) -> float:
        return seconds(lambda: robustemb.train(vectors, synonyms=synonyms, device=place, **NO_FAISS), repeats=2)

    def second_epoch(place: str, **options: Any) -> float:
        trained = robustemb.fit(synonyms=synonyms, epochs=2, device=place, **options)
        return trained.record["history"][-1]["seconds"]

    def certificates(place: str) -> float:
        model = robustemb.Classifier.load("bert", device=place)
        model.certify(short.texts[-2:])
        return seconds(lambda: model.certify(short.texts[: sentences // 16]))

    works: dict[str, Callable[[str], float]] = {
        f"`train` on {len(words):,} words": refinement,
        f"An ASCL epoch of the cnn, {reviews:,} long texts": partial(
            second_epoch, data=long, vectors=vectors, model="cnn", defense="ascl"
        ),
        f"An epoch of `fit --encoder`, {sentences} sentences": partial(
            second_epoch, data=short, encoder=encoder, output="bert"
        ),
        f"Its certificate, {sentences // 16} sentences": certificates,
    }

    def rows() -> Iterator[list[str]]:
        for name, work in works.items():
            there, here = work(device), work("cpu")
            yield [name, f"{there:.3g} s", f"{here:.3g} s", f"{here / there:.1f}×"]

    table(["Work", device, "cpu", "Ratio"], rows())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda", help="cpu compares the CPU with itself, to test this script")
    parser.add_argument("--only", choices=["checks", "times"])
    parser.add_argument("--small", action="store_true", help="a few checks and tiny sizes")
    arguments = parser.parse_args()
    if arguments.device != "cpu":
        if not torch.cuda.is_available():
            sys.exit("PyTorch sees no GPU here. `--device cpu --small` tries the script without one.")
        print(torch.cuda.get_device_name(arguments.device), end=", ")
    print(f"PyTorch {torch.__version__}\n")
    warnings.simplefilter("ignore", robustemb.RobustembWarning)
    transformers.logging.disable_progress_bar()
    start, passed, threads = time.perf_counter(), True, torch.get_num_threads()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["ROBUSTEMB_CACHE"] = scratch
        if arguments.only != "times":
            torch.set_num_threads(1)  # The checks' models are so small that threads only wait for each other.
            passed = run_checks(arguments.device, arguments.small)
        if arguments.only != "checks":
            torch.set_num_threads(threads)
            run_times(arguments.device, arguments.small)
        os.chdir(ROOT)
    print(f"\nIt took {time.perf_counter() - start:.0f} s.")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
