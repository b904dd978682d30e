"""One training loop for every defense."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from robustemb._utils.devices import computing_in
from robustemb._utils.processes import ALONE, Processes
from robustemb._utils.progress import log, stage
from robustemb.defenses.base import Defense
from robustemb.defenses.task import TaskLoss
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch
from robustemb.models.neural.batcher import Batcher
from robustemb.training.checkpoint import Checkpoint, Epoch
from robustemb.training.recipe import Recipe
from robustemb.training.teacher import Teacher

_LARGEST_GRADIENT = 5.0


@dataclass
class Trainer:
    model: NeuralModel
    defense: Defense
    recipe: Recipe
    processes: Processes = ALONE
    class_weights: torch.Tensor | None = None
    target: int | None = None

    def run(self, data: Batcher, training: Ints, validation: Ints, state: Checkpoint, path: Path | None) -> Epoch:
        """Train on from `state`, saving it to `path` after each epoch. Leaves the model at the best, and gives that."""
        model, recipe = self.model, self.recipe
        model.init_from_data(data, training)
        learned = {name: tensor for name, tensor in model.named_parameters() if tensor.requires_grad}
        sparse = model.embedding.weight if model.embedding.sparse and model.embedding.weight.requires_grad else None
        dense = [tensor for tensor in learned.values() if tensor is not sparse]
        optimizers: list[torch.optim.Optimizer] = [torch.optim.Adam(dense, recipe.rate, fused=True)]
        if sparse is not None:
            optimizers.append(torch.optim.SparseAdam([sparse], recipe.vector_rate, eps=1e-12))
        if state.history:
            log.info("Resuming after epoch %d, from %s", len(state.history), path)
            model.load_state_dict(state.part("last"), strict=False)
            _restore(optimizers, state)
        weights = None if self.class_weights is None else self.class_weights.cpu().numpy()
        teacher = Teacher.learn(data, training, model.output.out_features, weights) if recipe.distill else None

        for number in range(len(state.history), recipe.epochs):
            start = time.perf_counter()
            loss = self._epoch(number, data, training, teacher, optimizers)
            epoch = Epoch(number + 1, loss, time.perf_counter() - start, *self.validate(data, validation))
            state.history.append(epoch)
            against = f", {epoch.robust:.1%} against its own adversary" if self.defense.has_adversary else ""
            line = "Epoch {epoch} of {0}: loss {loss:.3f}, {seconds:.0f} s; validation {accuracy:.1%}{1}"
            log.info(line.format(recipe.epochs, against, **vars(epoch)))
            if self._best(state.history) is epoch:
                state.keep("best", learned)
            if path and epoch.epoch < recipe.epochs and self.processes.leads:
                state.keep("last", learned)
                _remember(optimizers, state)
                state.save(path)

        model.load_state_dict(state.part("best"), strict=False)
        return self._best(state.history)

    def backpropagate(self, batch: Batch, progress: float) -> torch.Tensor:
        """Leave the gradient of the whole batch's loss in the model of every process, and give that loss."""
        mine, weight = batch.divided(self.processes)
        with computing_in(self.recipe.precision, self.model.device.type):
            loss = weight * (self.defense.loss(self.model, mine, self._task(mine), progress) + self.model.penalty())
        loss.backward()
        for tensor in self.model.parameters():
            if tensor.grad is not None:
                tensor.grad = self.processes.add_up(tensor.grad)
        return self.processes.add_up(loss.detach())

    @torch.no_grad()
    def validate(self, data: Batcher, indices: Ints) -> tuple[float, float]:
        """The accuracy on these texts, clean and against the defense's own adversary; weighted as the loss is."""
        model = self.model.eval()
        counts = torch.zeros(3, dtype=torch.float64, device=model.device)
        for group in self.processes.my_share(data.by_length(self.recipe.batch_size, indices)):
            batch = data.batch(group).to(model.device)
            with computing_in(self.recipe.precision, model.device.type):
                right = robust = model(batch).argmax(dim=1) == batch.labels
                if self.defense.has_adversary:
                    robust = right & self.defense.withstands(model, batch, self._task(batch))
            weights = 1 if self.class_weights is None else self.class_weights[batch.labels]
            counts += (torch.stack([right, robust, torch.ones_like(right)]) * weights).sum(dim=1)
        correct, withstood, total = self.processes.add_up(counts).tolist()
        return correct / total, withstood / total

    def _task(self, batch: Batch) -> TaskLoss:
        return TaskLoss(batch.labels, batch.soft_labels, self.class_weights, self.target)

    def _epoch(
        self,
        number: int,
        data: Batcher,
        training: Ints,
        teacher: Teacher | None,
        optimizers: Sequence[torch.optim.Optimizer],
    ) -> float:
        """One pass over the texts, and its mean loss."""
        model, recipe = self.model.train(), self.recipe
        # Each epoch has its own seed, so that a resumed training ends where an unbroken one would.
        random = np.random.default_rng([recipe.seed, number])
        torch.manual_seed(random.integers(2**62) + self.processes.rank)
        steps, total = math.ceil(len(training) / recipe.batch_size), torch.zeros((), device=model.device)
        with stage(f"Epoch {number + 1} of {recipe.epochs}", steps, logged=False) as advance:
            for step, batch in enumerate(data.shuffled(recipe.batch_size, training, random, recipe.word_dropout)):
                batch = teacher.teach(batch, recipe.distill) if teacher else batch
                progress = (number + step / steps) / recipe.epochs
                total += self.backpropagate(batch.to(model.device), progress)
                torch.nn.utils.clip_grad_norm_(optimizers[0].param_groups[0]["params"], _LARGEST_GRADIENT)
                for optimizer in optimizers:
                    optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * (1 - progress)
                    optimizer.step()
                    optimizer.zero_grad()
                model.constrain()
                advance(1)
        if not total.isfinite():
            raise RobustembError(f"The loss stopped being a finite number in epoch {number + 1}. Lower `rate=`.")
        return total.item() / steps

    def _best(self, history: Sequence[Epoch]) -> Epoch:
        """Clean and robust accuracy count alike. Of equals, the later has trained more."""
        if self.model.converges:
            return history[-1]
        return max(reversed(history), key=lambda epoch: epoch.accuracy + epoch.robust)


def _remember(optimizers: Sequence[torch.optim.Optimizer], state: Checkpoint) -> None:
    for number, optimizer in enumerate(optimizers):
        for index, values in optimizer.state_dict()["state"].items():
            state.keep(f"adam{number}.{index}", {name: torch.as_tensor(value) for name, value in values.items()})


def _restore(optimizers: Sequence[torch.optim.Optimizer], state: Checkpoint) -> None:
    for number, optimizer in enumerate(optimizers):
        groups = optimizer.state_dict()["param_groups"]
        saved: dict[int, dict[str, Any]] = {index: state.part(f"adam{number}.{index}") for index in groups[0]["params"]}
        counted = {index: values | {"step": int(values["step"])} for index, values in saved.items() if values}
        optimizer.load_state_dict({"state": counted, "param_groups": groups})
