"""Adversarial training on real swaps that a gradient picks, with logit pairing (Wang et al. 2021)."""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from robustemb.defenses.base import Defense, set_by
from robustemb.defenses.hull import MOST_CANDIDATES
from robustemb.defenses.task import TaskLoss
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch
from robustemb.threats import Synonyms


@dataclass
class Atfl(Defense):
    pairing_weight: float = set_by("beta", 0.5)
    search_steps: int = set_by("inner_steps", 5)

    recipe: ClassVar = {"epochs": 5, "vector_rate": 2e-2}

    def prepare(self, model: NeuralModel, threat: Synonyms, counts: Counter[str]) -> None:
        self._threat = threat

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        clean, adversarial = model(batch), self._attacked(model, batch, task)
        pairing = torch.linalg.vector_norm(clean - adversarial, dim=1).mean()
        return (task(clean) + task(adversarial)) / 2 + self.pairing_weight * pairing

    def withstands(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
        return self._attacked(model, batch, task).argmax(dim=1) == batch.labels

    def _attacked(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
        """The logits after the swaps. Each step spends an equal part of the budget, on texts that are still right."""
        batch, steps = batch.narrowed(MOST_CANDIDATES), self.search_steps
        hull, allowed, choice = model.hull(batch), batch.distinct[batch.words], torch.zeros_like(batch.words)
        budget = choice.new_tensor(
            [self._threat.budget(tokens) for tokens in (batch.lengths - batch.premises).tolist()]
        )
        for step in range(1, steps + 1):
            weights = one_hot(choice, allowed.shape[2]).float().requires_grad_()
            with torch.enable_grad():
                logits = model.logits(hull(weights))
                (slopes,) = torch.autograd.grad(task.for_adversary(logits), weights)
            room = ((budget * step / steps).ceil() - choice.count_nonzero(dim=1)) * (logits.argmax(1) == batch.labels)
            choice += best_swaps(slopes, allowed & (choice == 0)[..., None], room)
        rows = batch.candidates[batch.words, choice]
        return model.logits(model.features(rows, batch.spans))


def best_swaps(slopes: Tensor, allowed: Tensor, room: Tensor) -> Tensor:
    """The candidate to put at each position, or 0: each text's `room` swaps of highest (v(s) - v(w)) . gradient.

    `slopes` [texts, positions, k] is v(s) . gradient for each candidate, the word itself first.
    """
    gain, best = (slopes - slopes[..., :1]).where(allowed, 0).max(dim=2)
    place = gain.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    return best * ((gain > 0) & (place < room[:, None]))
