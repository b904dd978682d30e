"""A threat says which edits of a text are allowed, and how many. Nothing else knows the rule."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from robustemb.synonyms import SynonymSet
from robustemb.text import Care, Preprocessor
from robustemb.threats.attacked_text import AttackedText, Slot

DEFAULT_SHARE = 0.25  # of a text's words, as in the papers
DEFAULT_EDITS = 3
DEFAULT_MASKED_LM = "distilbert/distilbert-base-uncased"


@dataclass(frozen=True)
class ThreatConfig:
    """All that a user can say of the threats. Each takes what concerns it."""

    sets: Sequence[SynonymSet] = ()
    share: float | None = None
    max_edits: int = DEFAULT_EDITS
    masked_lm: str = DEFAULT_MASKED_LM
    device: str = "cpu"


class Threat(ABC):
    """It has two views. An attack sees `slots` and `budget`.

    Training and the certificate see `reach`, `free_edits` and `adds_text`, which between them must hold every text
    that the slots can make, if the threat is `provable`.
    """

    name: ClassVar[str]
    default_share: ClassVar[float] = 1.0
    needs: ClassVar[Care] = Care.NONE  # of a model's reading, to withstand it
    needs_speller: ClassVar[bool] = False
    provable: ClassVar[bool] = True
    adds_text: ClassVar[bool] = False
    uses_sets: ClassVar[bool] = False
    uses_trigger_words: ClassVar[bool] = False

    def __init__(self, config: ThreatConfig) -> None:
        self.config = config
        self.share = self.default_share if config.share is None else config.share

    @property
    @abstractmethod
    def allows(self) -> str:
        """The rule, in words that follow "The attacker may"."""

    @property
    def title(self) -> str:
        return self.name

    def prepare(self) -> None:  # noqa: B027
        """Called once before `slots`, to load what only an attack needs."""

    @abstractmethod
    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        """The edits of a string that are worth trying."""

    def budget(self, words: int) -> int:
        """How many of them an attack may make in a text of this many words."""
        return share_of(words, self.share)

    def perturbation_set(self, token: str, preprocessor: Preprocessor) -> Sequence[str]:
        """Tokens that between them are read as all that the edits can put in the place of this one."""
        return ()

    @property
    def free_edits(self) -> int:
        """How many words may be replaced by anything, inserted or deleted."""
        return 0

    def identity(self) -> list[object]:
        """All that decides its slots and budget, beside the model and the data."""
        return [self.name, self.allows]

    def _extent(self) -> str:
        return "any number of words" if self.share == 1 else f"up to {self.share:.0%} of the words"


def share_of(words: int, share: float) -> int:
    """Rounded down, but a short text is not safe for being short."""
    return max(int(share * words + 1e-9), int(share > 0))
