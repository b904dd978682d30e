"""One training loop for every neural model and defense, and its checkpoint, which docs/formats.md describes."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor
from torch.optim import Optimizer

from robustemb._utils.devices import precision_context
from robustemb._utils.distributed import SINGLE_PROCESS, ProcessGroup
from robustemb._utils.files import atomic_write
from robustemb._utils.progress import log, progress_stage
from robustemb._utils.versions import StoredFormat
from robustemb.defenses.base import Defense, TaskLoss
from robustemb.embeddings import Ints
from robustemb.errors import RobustembError
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch
from robustemb.models.neural.loader import BatchLoader
from robustemb.training.job import EpochMetrics
from robustemb.training.teacher import Teacher

FORMAT = StoredFormat("robustemb-checkpoint", version=2)

_MAX_GRADIENT_NORM = 5.0


@dataclass
class Checkpoint:
    """The weights of the last and of the best epoch, and the optimizers' state.

    Attributes:
        run: A hash of the data, vectors, synonyms and settings.
        tensors: Each is named `<part>/<name>`.
        version: The format's version. A training that began under version 1 stays in it; see migration.py.
    """

    run: str
    history: list[EpochMetrics] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    version: int = FORMAT.version

    def part(self, part: str) -> dict[str, Tensor]:
        """Return the tensors of one part, by their own names."""
        return {key.partition("/")[2]: value for key, value in self.tensors.items() if key.startswith(f"{part}/")}

    def keep(self, part: str, tensors: Mapping[str, Tensor]) -> None:
        """Copy tensors into one part."""
        self.tensors.update({f"{part}/{name}": value.detach().to("cpu", copy=True) for name, value in tensors.items()})

    def keep_optimizers(self, optimizers: Sequence[Optimizer]) -> None:
        """Copy the state of each optimizer."""
        for number, optimizer in enumerate(optimizers):
            for index, values in optimizer.state_dict()["state"].items():
                self.keep(f"adam{number}.{index}", {name: torch.as_tensor(value) for name, value in values.items()})

    def restore_optimizers(self, optimizers: Sequence[Optimizer]) -> None:
        """Give each optimizer the state that was kept of it."""
        for number, optimizer in enumerate(optimizers):
            groups = optimizer.state_dict()["param_groups"]
            saved = {index: self.part(f"adam{number}.{index}") for index in groups[0]["params"]}
            state = {index: {**values, "step": int(values["step"])} for index, values in saved.items() if values}
            optimizer.load_state_dict({"state": state, "param_groups": groups})

    def save(self, path: Path) -> None:
        """Write the file, which replaces the last one only when it is whole."""
        history = json.dumps(list(map(asdict, self.history)))
        metadata = {"format": FORMAT.name, "version": str(self.version), "run": self.run, "history": history}
        with atomic_write(path) as new:
            new.write_bytes(safetensors.torch.save(self.tensors, metadata))

    @classmethod
    def load(cls, path: Path | None) -> "Checkpoint | None":
        """Return the checkpoint at this path, or None if there is none."""
        if path is None or not path.exists():
            return None
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = file.metadata()
                version = FORMAT.version_in(metadata, path)
                names = file.keys()
                history = [EpochMetrics(**epoch) for epoch in json.loads(metadata["history"])]
                # The tensors are copied, since Windows cannot replace a file while one is mapped to it.
                return cls(metadata["run"], history, {name: file.get_tensor(name).clone() for name in names}, version)
        except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise RobustembError(f"{path} is not a checkpoint, or is damaged. Delete it to start over.") from error


@dataclass
class Trainer:
    """Trains a model by a defense's loss, with Adam and a learning rate that falls linearly to 0.

    Attributes:
        settings: `FitSettings`, in which each option of a neural model has its value.
        target: The class that attackers try to get out of, if there is one.
    """

    model: NeuralModel
    defense: Defense
    settings: Any
    processes: ProcessGroup = SINGLE_PROCESS
    target: int | None = None

    def run(
        self, data: BatchLoader, training: Ints, validation: Ints, checkpoint: Checkpoint, path: Path | None
    ) -> EpochMetrics:
        """Train on from the checkpoint, which is saved to `path` after each epoch. Return the best epoch.

        The model is left with that epoch's weights.
        """
        model, epochs = self.model, self.settings.epochs
        learned = {name: tensor for name, tensor in model.named_parameters() if tensor.requires_grad}
        optimizers = self._make_optimizers()
        if checkpoint.history:
            log.info("Resuming after epoch %d, from %s", len(checkpoint.history), path)
            model.load_state_dict(checkpoint.part("last"), strict=False)
            checkpoint.restore_optimizers(optimizers)
        teacher = Teacher.learn(data, training, model.output.out_features) if self.settings.distill else None

        for number in range(len(checkpoint.history), epochs):
            start = time.perf_counter()
            loss = self._train_epoch(number, data, training, teacher, optimizers)
            epoch = EpochMetrics(number + 1, loss, time.perf_counter() - start, *self.validate(data, validation))
            checkpoint.history.append(epoch)
            line = f"loss {loss:.3f}, {epoch.seconds:.0f} s; validation {epoch.accuracy:.1%}"
            if self.defense.has_adversary:
                line += f", {epoch.robust:.1%} against its own adversary"
            log.info("Epoch %d of %d: %s", epoch.epoch, epochs, line)
            if self._best_epoch(checkpoint.history) is epoch:
                checkpoint.keep("best", learned)
            if path and epoch.epoch < epochs and self.processes.is_main:
                checkpoint.keep("last", learned)
                checkpoint.keep_optimizers(optimizers)
                checkpoint.save(path)

        model.load_state_dict(checkpoint.part("best"), strict=False)
        return self._best_epoch(checkpoint.history)

    def backpropagate(self, batch: Batch, progress: float) -> torch.Tensor:
        """Leave the gradient of the whole batch's loss in the model of every process, and return that loss."""
        shard, weight = batch.sharded(self.processes)
        with precision_context(self.settings.precision, self.model.device.type):
            loss = weight * self.defense.loss(self.model, shard, TaskLoss.of(shard, self.target), progress)
        loss.backward()
        for tensor in self.model.parameters():
            if tensor.grad is not None:
                tensor.grad = self.processes.all_reduce(tensor.grad)
        return self.processes.all_reduce(loss.detach())

    @torch.no_grad()
    def validate(self, data: BatchLoader, indices: Ints) -> tuple[float, float]:
        """Return the accuracy on these texts, clean and under the defense's adversary. Texts weigh as in the loss."""
        model = self.model.eval()
        counts = torch.zeros(3, dtype=torch.float64, device=model.device)
        for group in self.processes.shard(data.by_length(self.settings.batch_size, indices)):
            batch = data.batch(group).to(model.device)
            with precision_context(self.settings.precision, model.device.type):
                right = robust = model(batch).argmax(dim=1) == batch.labels
                if self.defense.has_adversary:
                    robust = right & self.defense.is_robust(model, batch, TaskLoss.of(batch, self.target))
            counts += (torch.stack([right, robust, torch.ones_like(right)]) * batch.weights).sum(dim=1)
        correct, withstood, total = self.processes.all_reduce(counts).tolist()
        return correct / total, withstood / total

    def _make_optimizers(self) -> list[Optimizer]:
        """Return Adam for the layers, and a sparse one for the word vectors if they move."""
        vectors = self.model.embedding.weight
        layers = [tensor for tensor in self.model.parameters() if tensor.requires_grad and tensor is not vectors]
        optimizers: list[Optimizer] = [torch.optim.Adam(layers, self.settings.rate, fused=True)]
        if vectors.requires_grad:
            optimizers.append(torch.optim.SparseAdam([vectors], self.settings.vector_rate, eps=1e-12))
        return optimizers

    def _train_epoch(
        self, number: int, data: BatchLoader, training: Ints, teacher: Teacher | None, optimizers: Sequence[Optimizer]
    ) -> float:
        """Make one pass over the texts, and return its mean loss."""
        model, settings = self.model.train(), self.settings
        # Each epoch has its own seed, so that a resumed training ends where an unbroken one would.
        random = np.random.default_rng([settings.seed, number])
        torch.manual_seed(random.integers(2**62) + self.processes.rank)
        groups = data.shuffled(settings.batch_size, training, random)
        total = torch.zeros((), device=model.device)
        with progress_stage(f"Epoch {number + 1} of {settings.epochs}", len(groups), logged=False) as advance:
            for step, group in enumerate(groups):
                batch = data.batch(group, int(random.integers(2**62)), settings.word_dropout)
                if teacher:
                    batch = teacher.teach(batch, settings.distill)
                progress = (number + step / len(groups)) / settings.epochs
                total += self.backpropagate(batch.to(model.device), progress)
                torch.nn.utils.clip_grad_norm_(optimizers[0].param_groups[0]["params"], _MAX_GRADIENT_NORM)
                scale = 1 - progress
                if settings.warmup:
                    scale *= min(1, (progress + 1 / (len(groups) * settings.epochs)) / settings.warmup)
                for optimizer in optimizers:
                    optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * scale
                    optimizer.step()
                    optimizer.zero_grad()
                advance(1)
        if not total.isfinite():
            raise RobustembError(f"The loss stopped being a finite number in epoch {number + 1}. Lower `rate=`.")
        return total.item() / len(groups)

    def _best_epoch(self, history: Sequence[EpochMetrics]) -> EpochMetrics:
        """Return the epoch with the highest sum of clean and robust accuracy. Of equals, the later has trained more."""
        if self.defense.keeps_last_epoch:
            return history[-1]
        return max(reversed(history), key=lambda epoch: epoch.accuracy + epoch.robust)
