"""Our PWWS against TextAttack's, on the same classifier, texts, synonyms and budget.

python benchmarks/against_textattack.py MODEL --data test.csv.gz [--synonyms counter-fitted] [--sample 100]

docs/development.md says how to set up its environment. With `wordnet-all`, TextAttack runs its own recipe, which reads
WordNet and the stop words from NLTK. With another set, that recipe's search swaps from the set.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import nltk
import numpy as np
import textattack
from common import table
from textattack.attack_results import SuccessfulAttackResult
from textattack.constraints import PreTransformationConstraint
from textattack.constraints.pre_transformation import RepeatModification

import robustemb
from robustemb.evaluation.evaluator import draw_sample
from robustemb.evaluation.figures import share
from robustemb.synonyms import SynonymSet
from robustemb.text import is_word, tokenize
from robustemb.threats import Synonyms, ThreatConfig

nltk.download = lambda *_, **__: True  # TextAttack's recipe calls it, though the data is there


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


def theirs(model: robustemb.Classifier, data: robustemb.Dataset, synonyms: SynonymSet) -> set[int]:
    """The texts that it breaks."""
    recipe, threat = (
        textattack.attack_recipes.PWWSRen2019.build(model.to_textattack()),
        Synonyms(ThreatConfig([synonyms])),
    )
    swap, limits = recipe.transformation, recipe.pre_transformation_constraints
    if synonyms.name != "wordnet-all":
        swap, limits = FromSet(threat), [RepeatModification()]
    attack = textattack.Attack(recipe.goal_function, [*limits, Budget(threat)], swap, recipe.search_method)
    results = map(attack.attack, data.texts, data.targets(model.labels))
    return {row for row, result in enumerate(results) if isinstance(result, SuccessfulAttackResult)}


def ours(model: robustemb.Classifier, data: robustemb.Dataset, synonyms: SynonymSet) -> set[int]:
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "found.jsonl"
        robustemb.evaluate(model, data, synonyms=synonyms, sample=len(data), held_out=False, certify=False, save=saved)
        return {json.loads(line)["row"] for line in saved.read_bytes().splitlines()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--data", required=True)
    parser.add_argument("--synonyms", default="counter-fitted")
    parser.add_argument("--sample", type=int, default=100)
    arguments = parser.parse_args()
    model, test = robustemb.Classifier.load(arguments.model, device="cpu"), robustemb.read_dataset(arguments.data)
    # TextAttack would spend queries on the words that the model does not read.
    read_whole = [row for row, text in enumerate(test.texts) if len(tokenize(text)) <= model.max_tokens]
    rows = draw_sample(np.array(read_whole), arguments.sample, 0)
    data = robustemb.Dataset([test.texts[row] for row in rows], [test.labels[row] for row in rows])
    right = int((model.probabilities(data.texts).argmax(axis=1) == data.targets(model.labels)).sum())
    synonyms = robustemb.load_synonyms(arguments.synonyms)
    ours(model, data, synonyms)  # so that neither is timed while the kernels compile

    lines, broken, took = [], [], []
    for name, attack in ("robustemb", ours), ("TextAttack", theirs):
        start = time.perf_counter()
        broken.append(attack(model, data, synonyms))
        took.append(time.perf_counter() - start)
        after = share(right - len(broken[-1]), len(data))
        shown = "{:.1f} ({:.1f}–{:.1f})".format(*(100 * each for each in (after.value, *after.interval)))
        lines.append([name, shown, f"{took[-1]:.1f} s"])
    table(["PWWS by", "Accuracy after", "Time"], lines)
    print(f"\n{took[1] / took[0]:.0f}× as fast. They differ on {len(broken[0] ^ broken[1])} of {len(data)} texts.")
