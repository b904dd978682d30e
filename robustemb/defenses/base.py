"""A defense is a loss. This one, cross-entropy alone, is the standard training that the others build on."""

import math
from dataclasses import replace
from typing import ClassVar

from torch import Tensor
from torch.nn.functional import cross_entropy

from robustemb.fit_settings import FitSettings
from robustemb.models import Model
from robustemb.models.batch import Batch

_OWN = ("epochs", "rate", "vector_rate", "beta")
_FEWEST_STEPS, _MOST_EPOCHS = 600, 40  # small data gets more epochs


class Defense:
    # The defaults of the settings that depend on the defense. An instance has the values in force.
    epochs: int = 7
    rate: float = 1e-3
    vector_rate: float = 1e-3
    beta: float = 1.0

    uses_synonyms: ClassVar[bool] = False
    needs_bounds: ClassVar[bool] = False

    def __init__(self, settings: FitSettings, steps_per_epoch: int = _FEWEST_STEPS) -> None:
        self.epochs = max(self.epochs, min(_MOST_EPOCHS, math.ceil(_FEWEST_STEPS / steps_per_epoch)))
        for name in _OWN:
            if (given := getattr(settings, name)) is not None:
                setattr(self, name, given)
        self.settings = replace(settings, **{name: getattr(self, name) for name in _OWN})

    def prepare(self, model: Model) -> None:
        """Called once, before the first step."""

    def loss(self, model: Model, batch: Batch, progress: float) -> Tensor:
        """`progress` runs from 0 to 1 over the whole training."""
        return cross_entropy(model(batch), batch.labels)

    def withstands(self, model: Model, batch: Batch) -> Tensor:
        """Which validation texts stay right under this defense's own adversary."""
        return model(batch).argmax(dim=1) == batch.labels
