"""The state of a training after its last whole epoch, in one safetensors file. docs/formats.md describes it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from robustemb._utils.files import replacing
from robustemb._utils.stored import StoredFormat
from robustemb.errors import RobustembError, warn

FORMAT = StoredFormat("robustemb-checkpoint", version=1)


@dataclass(frozen=True)
class Epoch:
    epoch: int
    loss: float
    seconds: float
    accuracy: float  # on the validation texts
    robust: float  # the same, against the defense's own adversary


@dataclass
class Checkpoint:
    run: str  # a hash of the data, vectors, synonyms and settings
    history: list[Epoch] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)  # named "<part>/<name>"

    def part(self, part: str) -> dict[str, Tensor]:
        return {key.partition("/")[2]: value for key, value in self.tensors.items() if key.startswith(f"{part}/")}

    def keep(self, part: str, tensors: Mapping[str, Tensor]) -> None:
        self.tensors.update({f"{part}/{name}": value.detach().to("cpu", copy=True) for name, value in tensors.items()})

    def save(self, path: Path) -> None:
        metadata = {**FORMAT.header, "run": self.run, "history": json.dumps(list(map(asdict, self.history)))}
        with replacing(path) as new:
            new.write_bytes(safetensors.torch.save(self.tensors, {key: str(value) for key, value in metadata.items()}))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = file.metadata()
                FORMAT.version_in(metadata, path)
                names, history = file.keys(), [Epoch(**each) for each in json.loads(metadata["history"])]
                # Copies, since Windows cannot replace a file while a tensor is mapped to it.
                return cls(metadata["run"], history, {name: file.get_tensor(name).clone() for name in names})
        except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise RobustembError(f"{path} is not a checkpoint, or is damaged. Delete it to start over.") from error

    @classmethod
    def run_at(cls, path: Path | None) -> str | None:
        return cls.load(path).run if path and path.exists() else None

    @classmethod
    def resume(cls, path: Path | None, run: str) -> "Checkpoint":
        """What an interrupted training of the same `run` left at `path`, or else a fresh start."""
        if path and path.exists():
            if (found := cls.load(path)).run == run:
                return found
            warn(f"{path} is from a training with other data or settings, so this one starts over and replaces it.")
        return cls(run)
