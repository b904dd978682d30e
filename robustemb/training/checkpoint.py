"""The state of a training after its last whole epoch, in one safetensors file. docs/formats.md describes it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor
from torch.optim import Optimizer

from robustemb._utils.files import replacing
from robustemb._utils.stored import StoredFormat
from robustemb.errors import RobustembError, warn
from robustemb.training.job import Epoch

FORMAT = StoredFormat("robustemb-checkpoint", version=2)


@dataclass
class Checkpoint:
    """The weights of the last and of the best epoch, and the optimizers' state.

    Attributes:
        run: A hash of the data, vectors, synonyms and settings.
        tensors: Each is named `<part>/<name>`.
        version: The format's version. A training that began under version 1 stays in it; see migration.py.
    """

    run: str
    history: list[Epoch] = field(default_factory=list)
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
        with replacing(path) as new:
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
                names, history = file.keys(), [Epoch(**each) for each in json.loads(metadata["history"])]
                # The tensors are copied, since Windows cannot replace a file while one is mapped to it.
                return cls(metadata["run"], history, {name: file.get_tensor(name).clone() for name in names}, version)
        except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise RobustembError(f"{path} is not a checkpoint, or is damaged. Delete it to start over.") from error


def resumed(found: Checkpoint | None, run: str, path: Path | None) -> Checkpoint:
    """Return the checkpoint that was found if it is of this run, and a fresh start otherwise."""
    if found and found.run == run:
        return found
    if found:
        warn(f"{path} is from a training with other data or settings, so this one starts over and replaces it.")
    return Checkpoint(run)
