"""What test_processes.py runs, alone and under a launcher. Each process saves what it found."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch

import robustemb
from helpers import batcher_of, defense_of, swapping
from robustemb._utils.distributed import ProcessGroup
from robustemb.defenses import DEFENSES
from robustemb.experiments.inputs import Task
from robustemb.models import MODELS
from robustemb.models.word_level import Vocabulary
from robustemb.training.presets import FitSettings
from robustemb.training.trainer import Trainer


def gradients(task, name, texts, processes):
    data = task.data(texts)
    vocabulary, matrix = Vocabulary.select(task.vectors, set(), 1000)
    torch.manual_seed(0)
    model = MODELS["bilstm"](matrix, 6, 2, 0.0)
    model.vocabulary = vocabulary
    model.fine_tune = model.embedding.weight.requires_grad = True
    defense = defense_of(name, inner_steps=2)
    defense.prepare(model, swapping(task.synonyms), Counter())
    batch = batcher_of(data.texts, vocabulary, task.synonyms, data.targets(["down", "up"])).batch(
        np.arange(texts), seed=1
    )
    loss = Trainer(model, defense, FitSettings(precision="float32"), processes).backpropagate(batch, 0.5)
    return [loss, *(each.grad.to_dense() for each in model.parameters())]


def evaluation(model, saved):
    options = {"certify": True, "held_out": False, "sample": 15, "save": saved, "device": "cpu"}
    return robustemb.evaluate(model, Task().data(31, seed=1), attacks=["pwws", "ga"], distributed=True, **options)


def work(folder):
    task = Task()
    processes = ProcessGroup.initialize("cpu", distributed=True)
    # Seven texts split unevenly, and one does not split.
    found = {f"{name} on {texts}": gradients(task, name, texts, processes) for name in DEFENSES for texts in (7, 1)}
    settings = {"size": 6, "epochs": 2, "batch_size": 16, "rate": 0.01, "dropout": 0, "device": "cpu"}
    model = robustemb.fit(
        task.data(100), task.vectors, folder / "model", synonyms=task.synonyms, defense="ibp", **settings
    )
    result = evaluation(folder / "model", folder / "found.jsonl")
    if processes.is_main:  # this would wait for the other process for ever, if it were shared unasked
        robustemb.evaluate(model, task.data(4, seed=2), held_out=False, device="cpu")
    return {"gradients": found, "weights": model.torch_model.module.state_dict(), "result": result}


if __name__ == "__main__":
    torch.save(work(Path(sys.argv[1])), Path(sys.argv[1]) / f"{ProcessGroup.from_environment().rank}.pt")
