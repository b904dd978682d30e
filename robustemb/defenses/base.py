"""A defense is a loss."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, TypeVar

from torch import Tensor

from robustemb.defenses.hull import withstands_hull
from robustemb.defenses.task import TaskLoss
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch
from robustemb.threats import Synonyms, Threats

T = TypeVar("T")


def set_by(option: str, default: T) -> T:
    """A setting of one defense, and the option of `fit` that sets it. Several defenses share each option."""
    return field(default=default, metadata={"option": option})


@dataclass
class Defense:
    """Its fields are its own settings. The class variables declare what it needs, and what it does."""

    recipe: ClassVar[Mapping[str, Any]] = {}  # its defaults for the settings that every training has
    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # for a model, other defaults of those and of its own
    uses_threat: ClassVar[bool] = True
    needs_bounds: ClassVar[bool] = False
    has_adversary: ClassVar[bool] = True
    refines: ClassVar[bool] = False  # whether the model's vectors come out robust by themselves
    moves_plain_vectors: ClassVar[bool] = False  # whether `fine_tune` is its default on vectors that are not refined
    recodes_words: ClassVar[bool] = False  # whether some words are read as others

    @classmethod
    def options(cls) -> dict[str, str]:
        """The option of `fit` behind each of its settings."""
        return {each.name: each.metadata["option"] for each in fields(cls)}

    @classmethod
    def suits(cls, threats: Threats) -> bool:
        """Whether it may be a model's default against them."""
        return True

    def prepare(self, model: NeuralModel, threat: Synonyms, counts: Counter[str]) -> None:
        """Called once, before any text is turned into rows. `counts` are of the tokens in the data."""

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        """A mean over the batch's texts. `progress` runs from 0 to 1 over the whole training."""
        return task(model(batch))

    def withstands(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
        """Which validation texts this defense's own adversary fails to turn wrong."""
        return withstands_hull(model, batch, task)
