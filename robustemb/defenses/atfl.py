"""Adversarial training on real swaps that a gradient picks, with logit pairing (Wang et al. 2021)."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from robustemb.defenses.base import MAX_CANDIDATES, Defense, TaskLoss
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch
from robustemb.threats import Synonyms


@dataclass
class Atfl(Defense):
    """The mean of the clean and the attacked text's loss, and the distance between their logits."""

    pairing_weight: float
    inner_steps: int

    def prepare(self, model: NeuralModel, threat: Synonyms, counts: Counter[str]) -> None:
        self._threat = threat

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        clean, adversarial = model(batch), self._adversarial_logits(model, batch, task)
        pairing = torch.linalg.vector_norm(clean - adversarial, dim=1).mean()
        return (task(clean) + task(adversarial)) / 2 + self.pairing_weight * pairing

    def is_robust(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
        return self._adversarial_logits(model, batch, task).argmax(dim=1) == batch.labels

    def _adversarial_logits(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
        """Return the logits after the swaps. Each step spends an equal part of the budget on the texts still right."""
        batch = batch.sample_candidates(MAX_CANDIDATES)
        steps = self.inner_steps
        hull = model.hull(batch)
        allowed = batch.candidate_mask[batch.words]
        choice = torch.zeros_like(batch.words)
        budget = choice.new_tensor(list(map(self._threat.budget, (batch.lengths - batch.premises).tolist())))
        for step in range(1, steps + 1):
            weights = one_hot(choice, allowed.shape[2]).float().requires_grad_()
            with torch.enable_grad():
                logits = model.logits(hull(weights))
                (slopes,) = torch.autograd.grad(task.for_adversary(logits), weights)
            room = ((budget * step / steps).ceil() - choice.count_nonzero(dim=1)) * (logits.argmax(1) == batch.labels)
            choice += best_swaps(slopes, allowed & (choice == 0)[..., None], room)
        return model.logits(model.features(batch.candidates[batch.words, choice], batch.spans))


def best_swaps(slopes: Tensor, allowed: Tensor, room: Tensor) -> Tensor:
    """Return the candidate to put at each position, or 0 to keep the word.

    Each text gets its `room` swaps of highest (v(s) - v(w)) . gradient.
    `slopes` [texts, positions, k] is v(s) . gradient for each candidate, the word itself first.
    """
    gain, best = (slopes - slopes[..., :1]).where(allowed, 0).max(dim=2)
    rank = gain.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    return best * ((gain > 0) & (rank < room[:, None]))
