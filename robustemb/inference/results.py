"""What a classifier says of one text."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from robustemb._utils.stored import Json


class _Answer(NamedTuple):
    label: str
    probability: float


class Prediction(_Answer):
    """It unpacks and compares as `(label, probability)`."""

    truncated: bool  # whether the model stopped reading before the end
    unknown: float  # the share of the tokens that it read and knows nothing of

    def __new__(cls, label: str, probability: float, truncated: bool = False, unknown: float = 0.0) -> Self:
        self = tuple.__new__(cls, (label, probability))
        self.truncated, self.unknown = truncated, unknown
        return self

    def as_dict(self) -> Json:
        return self._asdict() | vars(self)

    def __repr__(self) -> str:
        return f"Prediction({', '.join(f'{name}={value!r}' for name, value in self.as_dict().items())})"


@dataclass(frozen=True)
class Certificate:
    """A `Prediction` with its `Proof`."""

    label: str
    probability: float
    truncated: bool
    unknown: float
    certified: bool
    radius: int | None
    covers: tuple[str, ...]
    not_covered: tuple[str, ...]
    weak_spots: tuple[str, ...]

    def as_dict(self) -> Json:
        return dict(vars(self))
