"""A defense is a loss. This one, cross-entropy alone, is the standard training that the others build on."""

from typing import ClassVar

from torch import Tensor
from torch.nn.functional import cross_entropy

from robustemb.fit_settings import FitSettings
from robustemb.models import Model
from robustemb.models.batch import Batch


class Defense:
    epochs: ClassVar[int] = 4
    beta: float = 1.0
    uses_synonyms: ClassVar[bool] = False
    needs_bounds: ClassVar[bool] = False

    def __init__(self, settings: FitSettings) -> None:
        self.settings = settings
        if settings.beta is not None:
            self.beta = settings.beta

    def prepare(self, model: Model) -> None:
        """Called once, before the first step."""

    def loss(self, model: Model, batch: Batch, progress: float) -> Tensor:
        """`progress` runs from 0 to 1 over the whole training."""
        return cross_entropy(model(batch), batch.labels)

    def withstands(self, model: Model, batch: Batch) -> Tensor:
        """Which validation texts stay right under this defense's own adversary."""
        return model(batch).argmax(dim=1) == batch.labels
