"""A trained model as plain arrays. It imports torch only for work that numpy cannot do."""

import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from robustemb._utils.devices import pick_device
from robustemb._utils.stored import Json
from robustemb.inference.forward import DEFAULT_WEIGHTS, FORWARDS, Forward
from robustemb.inference.rounding import Weights, as_floats
from robustemb.inference.rows import RowReader
from robustemb.models import MODELS
from robustemb.models.vocabulary import Vocabulary
from robustemb.text import Preprocessor, Text

if TYPE_CHECKING:
    from robustemb.inference.predictor import Predictor

_TEXTS = 128  # in one pass


class Architecture(NamedTuple):
    model: str
    size: int
    dropout: float
    labels: Sequence[str]

    @classmethod
    def of(cls, settings: Json, labels: Sequence[str]) -> Self:
        return cls(settings["model"], settings["size"], settings["dropout"], labels)


class Answers(NamedTuple):
    logits: NDArray[np.float64]  # [texts, classes]
    truncated: list[bool]
    unknown: list[float]


@dataclass(eq=False, repr=False)
class Network:
    architecture: Architecture
    stored_weights: Weights  # by their names in the torch model
    vocabulary: Json
    preprocessor: Preprocessor
    extras: dict[str, bytes] = field(default_factory=dict)  # the model's own files
    device: str = "cpu"  # `auto` looks for a GPU only once torch is needed

    @classmethod
    def of(cls, predictor: "Predictor", architecture: Architecture) -> Self:
        model = predictor.model
        weights = {name: tensor.cpu().contiguous().numpy() for name, tensor in model.state_dict().items()}
        with tempfile.TemporaryDirectory() as scratch:
            model.save_extras(folder := Path(scratch))
            files = sorted(file for file in folder.rglob("*") if file.is_file())
            extras = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
        device = "cpu" if model.device.type == "cpu" else "auto"
        network = cls(architecture, weights, dict(model.vocabulary.stored()), predictor.preprocessor, extras, device)
        network.predictor = predictor
        return network

    @cached_property
    def weights(self) -> Weights:
        """On the CPU, the torch model shares their memory."""
        return as_floats(self.stored_weights)

    @property
    def needs_torch(self) -> bool:
        return self.architecture.model not in FORWARDS or self.device not in ("auto", "cpu")

    @cached_property
    def reader(self) -> RowReader:
        return RowReader(self.preprocessor, Vocabulary(self.vocabulary))

    @cached_property
    def forward(self) -> Forward:
        return FORWARDS[self.architecture.model].build(self.weights)

    @cached_property
    def predictor(self) -> "Predictor":
        import torch

        from robustemb.inference.predictor import Predictor
        from robustemb.models.neural.base import ModelConfig

        name, size, dropout, labels = self.architecture
        weights = {key: torch.from_numpy(np.require(each, requirements="W")) for key, each in self.weights.items()}
        with tempfile.TemporaryDirectory() if self.extras else nullcontext("") as scratch:
            for file, content in self.extras.items():
                Path(scratch, file).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, file).write_bytes(content)
            model = MODELS[name].restore(weights, self.vocabulary, Path(scratch), ModelConfig(size, labels, dropout))
        return Predictor(model.eval().to(pick_device(self.device)), self.preprocessor)

    def prepare(self) -> None:
        """Build what answering needs, for forked workers to share. Raises if the weights are of another model."""
        model, size, _, labels = self.architecture
        if self.needs_torch:
            self.predictor  # noqa: B018
        elif self.weights.keys() != {*DEFAULT_WEIGHTS, *FORWARDS[model].own_weights}:
            raise ValueError(f"its weights are not those of {model}")
        elif self.forward([self.reader.read("").rows]).shape[1] != len(labels):
            raise ValueError(f"its weights are not for {len(labels)} labels")
        elif (sized := FORWARDS[model].sized) and self.weights[sized].shape[-1] != size:
            raise ValueError(f"its weights are not of size {size}")

    def answers(self, texts: Sequence[Text]) -> Answers:
        if self.needs_torch:
            predictor = self.predictor.for_one_job()
            logits = predictor.logits(predictor.corpus(texts))
            reads = list(map(RowReader(self.preprocessor, predictor.model.vocabulary).read, texts))
            return Answers(logits, [read.truncated for read in reads], [read.unknown for read in reads])
        found = Answers(np.empty((len(texts), len(self.architecture.labels))), [], [])
        for start in range(0, len(texts), _TEXTS):
            rows, truncated, unknown = zip(*map(self.reader.read, texts[start : start + _TEXTS]), strict=True)
            found.logits[start : start + _TEXTS] = self.forward(list(rows))
            found.truncated.extend(truncated)
            found.unknown.extend(unknown)
        return found

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        """Without the torch model, so that a worker imports no more than it needs."""
        return type(self), tuple(getattr(self, each.name) for each in fields(self))
