"""Our PWWS against TextAttack's, on the same classifier, texts, synonyms and budget.

python benchmarks/against_textattack.py MODEL --data test.csv.gz [--synonyms counter-fitted] [--sample 100]

MODEL is a classifier's folder, or a Hugging Face classifier's name. docs/evaluating.md says how to set up the
environment. TextAttack's own wrapper pads every text to the model's limit, so a Hugging Face model is timed behind one
that pads only to the longest text of a batch. `--stock N` also times the stock wrapper, on N texts.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import textattack
import torch
import transformers
from common import table
from textattack.attack_results import SuccessfulAttackResult
from textattack.constraints import PreTransformationConstraint
from textattack.constraints.pre_transformation import RepeatModification
from textattack.models.wrappers import HuggingFaceModelWrapper

import robustemb
from robustemb.evaluation.evaluator import shuffled
from robustemb.inference.any_model import open_model
from robustemb.text import is_word, tokenize
from robustemb.threats import Synonyms, ThreatConfig


class FromSet(textattack.transformations.WordSwap):
    def __init__(self, threat):
        super().__init__()
        self.threat = threat

    def _get_replacement_words(self, word):
        return self.threat.replacements(word.lower())


class Budget(PreTransformationConstraint):
    """Ours, since TextAttack's own limit counts words and rounds in other ways."""

    def __init__(self, threat):
        self.threat = threat

    def _get_modifiable_indices(self, text):
        budget = self.threat.budget(sum(map(is_word, tokenize(text.text))))
        return set() if len(text.attack_attrs["modified_indices"]) >= budget else set(range(text.num_words))


class LeastPadding(HuggingFaceModelWrapper):
    @torch.no_grad()
    def __call__(self, texts):
        return self.model(**self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")).logits


def theirs(wrapper, texts, targets, synonyms) -> set[int]:
    """Return the texts that are broken by the goal and search of the recipe `PWWSRen2019`."""
    threat, goal = Synonyms(ThreatConfig([synonyms])), textattack.goal_functions.UntargetedClassification(wrapper)
    search = textattack.search_methods.GreedyWordSwapWIR("weighted-saliency")
    attack = textattack.Attack(goal, [RepeatModification(), Budget(threat)], FromSet(threat), search)
    results = map(attack.attack, texts, targets)
    return {row for row, result in enumerate(results) if isinstance(result, SuccessfulAttackResult)}


def ours(model, texts, labels, synonyms, **options) -> set[int]:
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "found.jsonl"
        options |= {"synonyms": synonyms, "sample": len(texts), "held_out": False, "certify": False}
        robustemb.evaluate(model, (texts, labels), save=saved, **options)
        return {json.loads(line)["row"] for line in saved.read_bytes().splitlines()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--data", required=True)
    parser.add_argument("--synonyms", default="counter-fitted")
    parser.add_argument("--sample", type=int, default=100)
    parser.add_argument("--stock", type=int, default=0)
    arguments = parser.parse_args()
    test, synonyms = robustemb.read_dataset(arguments.data), robustemb.load_synonyms(arguments.synonyms)
    if Path(arguments.model, "classifier.json").exists():
        model = robustemb.Classifier.load(arguments.model, device="cpu")
        wrapper = model.to_textattack()
    else:
        model = transformers.pipeline("text-classification", arguments.model, device="cpu")
        wrapper = LeastPadding(model.model, model.tokenizer)
    opened = open_model(model, data_labels=test.labels)
    rows = shuffled(np.arange(len(test)), 0)[: arguments.sample]
    texts, labels = [test.texts[row] for row in rows], [test.labels[row] for row in rows]
    targets = robustemb.Dataset(texts, labels).targets(opened.labels)
    right = int((opened.answer(texts).predictions == targets).sum())
    ours(model, texts[:1], labels[:1], synonyms)  # so that no import or compilation is timed

    contenders = {
        "robustemb": lambda: ours(model, texts, labels, synonyms),
        "TextAttack": lambda: theirs(wrapper, texts, targets, synonyms),
    }
    if count := arguments.stock:
        stock = HuggingFaceModelWrapper(model.model, model.tokenizer)
        contenders[f"robustemb, {count} texts"] = lambda: ours(model, texts[:count], labels[:count], synonyms)
        contenders[f"TextAttack, stock, {count} texts"] = lambda: theirs(
            stock, texts[:count], targets[:count], synonyms
        )
    lines, broken = [], []
    for name, attack in contenders.items():
        start = time.process_time()
        broken.append(attack())
        lines.append([name, len(broken[-1]), f"{time.process_time() - start:.1f} s"])
        print(*lines[-1], file=sys.stderr)
    table(["PWWS by", "Broken", "CPU time"], lines)
    print(f"\n{right} of {len(texts)} texts were right. The outcomes differ on {len(broken[0] ^ broken[1])}.")
