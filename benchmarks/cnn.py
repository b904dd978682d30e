"""The CNN's shortcuts against the same model in plain PyTorch, which the tests show to give the same results.

python benchmarks/cnn.py glove.100k.txt --reviews imdb/train.csv.gz
"""

import argparse
import dataclasses
import itertools

import numpy as np
import torch
from common import ratio, seconds, table

import robustemb
from robustemb.attacks import ATTACKS
from robustemb.attacks.goal_function import GoalFunction
from robustemb.attacks.model_wrappers import ClassifierWrapper
from robustemb.attacks.space import EditSpace
from robustemb.inference.predictor import Predictor
from robustemb.models.neural.batcher import Batcher
from robustemb.models.neural.cnn import PlainCnn
from robustemb.threats import Synonyms, ThreatConfig, Threats
from robustemb.training.loop import Trainer
from robustemb.training.recipe import resolve
from robustemb.training.settings import FitSettings

SIZE, BATCH = 128, 64
STEPS = {"standard": 24, "ascl": 8}  # 8 batches make one pool of texts, from the shortest to the longest
ATTACKED = 12


def step_seconds(predictor: Predictor, data: Batcher, name: str) -> float:
    model, texts = predictor.model.train(), np.arange(STEPS[name] * BATCH)
    recipe, defense, _ = resolve(FitSettings(model="cnn", defense=name, precision="float32"), len(texts))
    trainer = Trainer(model, defense, recipe)
    adam = torch.optim.Adam([tensor for tensor in model.parameters() if tensor.requires_grad], 0, fused=True)

    def run(steps: int) -> None:
        for batch in itertools.islice(data.shuffled(BATCH, texts, np.random.default_rng(0)), steps):
            trainer.backpropagate(batch, 0)
            adam.step()
            adam.zero_grad()

    run(2)
    return seconds(lambda: run(STEPS[name]), 2) / STEPS[name]


def attack_seconds(predictor: Predictor, labels: list[str], threat: Synonyms, texts: list[str]) -> float:
    predictor.model.eval()
    wrapper = ClassifierWrapper(predictor, labels)
    predictions = wrapper.read(texts).argmax(axis=1)

    def run(count: int) -> None:
        for text, label in zip(texts[:count], predictions, strict=False):
            GoalFunction(wrapper, EditSpace.of(wrapper.attacked_text(text), threat), label).judge(ATTACKS["pwws"])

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
    fast, labels, threat = trained.predictor, trained.labels, Synonyms(ThreatConfig(trained.synonyms))
    twin = PlainCnn(fast.model.embedding.weight.numpy(), SIZE, len(labels), fast.model.dropout.p)
    twin.load_state_dict(fast.model.state_dict())
    twin.vocabulary = fast.model.vocabulary
    both = fast, dataclasses.replace(fast, model=twin)

    corpus, targets = fast.corpus(some.texts), some.targets(labels)
    plain, hulls = (Batcher(corpus, twin.vocabulary, threats, targets) for threats in (None, Threats([threat])))
    epoch, attacked = len(reviews) / BATCH, reviews.texts[-ATTACKED:]
    rows = [
        ratio("An epoch on frozen vectors", *(epoch * step_seconds(each, plain, "standard") for each in both)),
        ratio("An ASCL step", *(step_seconds(each, hulls, "ascl") for each in both)),
        ratio("PWWS on one review", *(attack_seconds(each, labels, threat, attacked) for each in both)),
    ]
    table(["Work", "Ours", "Plain PyTorch", "Ratio"], rows)
