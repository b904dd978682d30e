"""Measures a transformer on test data: clean, certified, and under PWWS with a synonym set that it never saw.

python benchmarks/encoder.py MODEL TEST_FILE [--certify 500] [--attack 100] [--export FOLDER]

MODEL is a folder that `fit --encoder` wrote, or a Hugging Face classifier.
"""

import argparse
import time
from collections import Counter

import numpy as np
from common import table

import robustemb
from robustemb.inference.any_model import open_model

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--certify", type=int, default=500, help="Texts to certify against counter-fitted.")
    parser.add_argument("--attack", type=int, default=100, help="Texts to attack with each of --sets.")
    parser.add_argument("--sets", nargs="+", default=["wordnet"])
    parser.add_argument("--export", help="Also write this folder, and compare its answers in transformers.")
    arguments = parser.parse_args()
    data = robustemb.read_dataset(arguments.data)
    model = open_model(arguments.model, data_labels=data.labels)
    order = np.random.default_rng(0).permutation(len(data)).tolist()

    def rows():
        answers = model.answer(data.texts)
        right = answers.predictions == np.array(data.targets(model.labels))
        yield f"Clean, {len(data):,} texts", f"{right.mean():.1%}"
        if sample := order[: arguments.certify]:
            start = time.process_time()
            found = robustemb.certify(model, [data.texts[n] for n in sample if right[n]], synonyms="counter-fitted")
            for status, count in sorted(Counter(each.status for each in found).items()):
                yield f"Right and {status}, of {len(sample)}", f"{count / len(sample):.1%}"
            yield "CPU seconds a certificate", f"{(time.process_time() - start) / len(found):.2f}"
        for name in arguments.sets if arguments.attack else ():
            part = data.subset(order[: arguments.attack])
            result = robustemb.evaluate(model, part, synonyms=name, held_out=False, certify=False, sample=len(part))
            after = result["attacks"]["pwws"]["accuracy"]
            yield f"Before and after PWWS with {name}, of {len(part)}", f"{result['clean']:.1%}, {after:.1%}"
        if arguments.export:
            model.save_transformers(arguments.export)
            theirs = open_model(arguments.export).answer(data.texts)
            yield "The same label in transformers", f"{(theirs.predictions == answers.predictions).mean():.2%}"
            yield "The same logits there", f"{(np.abs(theirs.scores - answers.scores).max(axis=1) < 1e-3).mean():.2%}"

    table(["Measure", "Result"], rows())
