"""A logistic regression on a frozen encoder, hardened in each of some ways: clean accuracy, and PWWS's success.

python benchmarks/harden.py ENCODER DATA/sst2 DATA/banking77 --ways original harden tf-idf

Choose between ways and settings with --validation, which leaves the test data alone.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import harden_rivals as rivals
import numpy as np
from baseline import tfidf
from common import table
from scipy.special import softmax

import robustemb
from robustemb.hardening.encoders import locate, open_encoder
from robustemb.hardening.fusing import fuse
from robustemb.hardening.measuring import probe
from robustemb.hardening.settings import HardenSettings
from robustemb.hardening.table import WordTable
from robustemb.synonyms import default_sets

WAYS = "original", "harden", "corpus", "ftml", "canonical", "distilled", "tf-idf"


def remembering(encoder):
    """Its `encode`, which runs once for all the texts that have the same rows. Most of an attack's queries do."""
    first, known = {}, {}
    same_as = np.array([first.setdefault(row.tobytes(), n) for n, row in enumerate(encoder.table)])

    def encode(texts):
        keys = [same_as[each.ids].tobytes() for each in encoder.tokenizer.encode_batch(texts)]
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            known.update(zip(new, encoder.encode(list(new.values())), strict=True))
        return np.stack([known[key] for key in keys])

    return encoder.encode if encoder.static else encode


def harden(way, arguments, texts, output):
    """`corpus` is `harden` with the training texts, which `distilled` reads too. Neither sees a label."""
    if way in ("harden", "corpus"):
        corpus = texts if way == "corpus" else None
        robustemb.harden(arguments.encoder, output, corpus=corpus, strength=arguments.strength)
        return
    encoder, sets = open_encoder(locate(arguments.encoder)), default_sets()[0]
    words = WordTable.of(encoder.tokenizer, encoder.table, encoder.static, sets, {})
    if way == "ftml":
        vectors = rivals.ftml(words, sets)
    else:
        group = fuse(words.graph, HardenSettings(strength=arguments.strength).price)
        vectors = (
            rivals.canonical(words, group)
            if way == "canonical"
            else rivals.distilled(words, group, encoder, texts, sets)
        )
    encoder.save_with(words.tokenizer, words.filled(vectors), output)


def split(folder, arguments):
    """All the training texts, the rows to fit on, and those to measure on."""
    data = robustemb.read_dataset(folder / "train.csv.gz")
    held_out, kept = np.split(np.random.default_rng(0).permutation(len(data)), [arguments.validation])

    def part(rows):
        return robustemb.Dataset([data.texts[n] for n in rows], [data.labels[n] for n in rows])

    test = part(held_out) if arguments.validation else robustemb.read_dataset(folder / "test.csv.gz")
    return part(kept).texts, part(kept[: arguments.rows]), test


def classifier(way, arguments, texts, train, scratch):
    if way == "tf-idf":
        scores = tfidf(train)
        return lambda asked: softmax(scores(asked), axis=1), sorted(set(train.labels))
    folder = locate(arguments.encoder) if way == "original" else Path(scratch, way)
    if way in ("corpus", "distilled") or not folder.exists():
        harden(way, arguments, texts, folder)
    return probe(remembering(open_encoder(folder)), train)


def rows(arguments, scratch):
    splits = {folder.name: split(folder, arguments) for folder in arguments.data}
    for way, (name, (texts, train, test)) in product(arguments.ways, splits.items()):
        model, labels = classifier(way, arguments, texts, train, scratch)
        for synonyms in arguments.synonyms:
            result = robustemb.evaluate(
                model, test, labels=labels, attacks="pwws", synonyms=synonyms, sample=arguments.sample, held_out=False
            )
            attack = result["attacks"]["pwws"]
            success = "{:.1%} ({:.0%}–{:.0%})".format(attack["success_rate"], *attack["success_rate_interval"])
            yield way, name, synonyms, f"{result['clean']:.1%}", success


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder")
    parser.add_argument("data", nargs="+", type=Path, help="folders with train.csv.gz and test.csv.gz")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--strength", type=float, default=HardenSettings.strength)
    parser.add_argument("--synonyms", nargs="+", default=["counter-fitted"], help="the attacker's")
    parser.add_argument("--rows", type=int, help="of the training data to fit on")
    parser.add_argument("--validation", type=int, default=0, help="training rows to measure on, in place of the test")
    parser.add_argument("--sample", type=int, default=300, help="texts to attack")
    with tempfile.TemporaryDirectory() as scratch:
        table(["Way", "Data", "Synonyms", "Clean", "PWWS's success"], rows(parser.parse_args(), scratch))
