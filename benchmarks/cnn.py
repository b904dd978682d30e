"""The CNN's shortcuts against the same model in plain PyTorch, which the tests show to give the same results.

python benchmarks/cnn.py glove.100k.txt --reviews imdb/train.csv.gz
"""

import argparse
import dataclasses

import numpy as np
import torch
from common import ratio, seconds, table

import robustemb
from robustemb.attacks import ATTACKS
from robustemb.attacks.goal_function import GoalFunction
from robustemb.attacks.scorers import EditSpace, Victim
from robustemb.inference.any_model import open_model
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.cnn import PlainCnn
from robustemb.models.neural.loader import BatchLoader, TokenizedCorpus
from robustemb.models.neural.torch_model import TorchModel
from robustemb.threats import Synonyms, ThreatConfig, Threats
from robustemb.training import presets
from robustemb.training.neural import make_defense
from robustemb.training.presets import FitSettings
from robustemb.training.trainer import Trainer

SIZE, BATCH = 128, 64
STEPS = {"standard": 24, "ascl": 8}  # 8 batches make one pool of texts, from the shortest to the longest
ATTACKED = 12


def step_seconds(model: NeuralModel, data: BatchLoader, name: str) -> float:
    settings = FitSettings(defense=name, **presets.defaults("cnn", name) | {"precision": "float32"})
    trainer, texts = Trainer(model.train(), make_defense(settings), settings), np.arange(STEPS[name] * BATCH)
    adam = torch.optim.Adam([tensor for tensor in model.parameters() if tensor.requires_grad], 0, fused=True)

    def run(steps: int) -> None:
        for group in data.shuffled(BATCH, texts, np.random.default_rng(0))[:steps]:
            trainer.backpropagate(data.batch(group), 0)
            adam.step()
            adam.zero_grad()

    run(2)
    return seconds(lambda: run(STEPS[name]), 2) / STEPS[name]


def attack_seconds(classifier: robustemb.Classifier, threat: Synonyms, texts: list[str]) -> float:
    target, predictions = Victim.of(open_model(classifier)), classifier.logits(texts).argmax(axis=1)

    def run(count: int) -> None:
        for text, label in zip(texts[:count], predictions, strict=False):
            GoalFunction(target, EditSpace.of(target.attacked_text(text), threat), label).run(ATTACKS["pwws"])

    run(1)
    return seconds(lambda: run(len(texts))) / len(texts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("glove")
    parser.add_argument("--reviews", required=True)
    arguments = parser.parse_args()
    reviews = robustemb.read_dataset(arguments.reviews)
    some = robustemb.Dataset(reviews.texts[:3000], reviews.labels[:3000])
    trained = robustemb.fit(
        some, arguments.glove, synonyms="counter-fitted", defense="standard", size=SIZE, epochs=2, device="cpu"
    )
    fast, preprocessor = trained.torch_model.module, trained.model.preprocessor
    twin = PlainCnn(fast.embedding.weight.numpy(), SIZE, len(trained.labels), fast.dropout.p)
    twin.load_state_dict(fast.state_dict())
    twin.vocabulary = fast.vocabulary
    classifiers = trained, dataclasses.replace(trained, model=TorchModel(twin.eval(), preprocessor))

    threat, attacked = Synonyms(ThreatConfig(trained.synonyms)), reviews.texts[-ATTACKED:]
    corpus, targets, steps = (
        TokenizedCorpus(some.texts, preprocessor),
        some.targets(trained.labels),
        len(reviews) / BATCH,
    )
    plain, hulls = (corpus.loader(twin.vocabulary, threats, targets) for threats in (None, Threats([threat])))
    rows = [
        ratio("PWWS on one review", *(attack_seconds(each, threat, attacked) for each in classifiers)),
        ratio("An epoch on frozen vectors", *(steps * step_seconds(each, plain, "standard") for each in (fast, twin))),
        ratio("An ASCL step", *(step_seconds(each, hulls, "ascl") for each in (fast, twin))),
    ]
    table(["Work", "Ours", "Plain PyTorch", "Ratio"], rows)
