"""The interface of a threat, which says what edits of a text are allowed; the threats by name; and several at once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import ClassVar, NamedTuple, Self

from robustemb._utils.registry import Registry
from robustemb.errors import RobustembError
from robustemb.synonyms import SynonymSet
from robustemb.text import Preprocessor, Text, body_of, lower_case
from robustemb.text.tokenizer import editable_words

DEFAULT_SHARE = 0.25  # An attack may swap this share of a text's words, as in the papers.
DEFAULT_EDITS = 3
DEFAULT_MASKED_LM = "distilbert/distilbert-base-uncased"


class Slot(NamedTuple):
    """A span that an attacker may change, and the strings that may go there. Each counts as one edit."""

    start: int
    end: int
    options: Sequence[str]


class Word(NamedTuple):
    """A word that an attacker may edit, and its span."""

    start: int
    end: int
    written: str

    @property
    def lower(self) -> str:
        """The spelling by which the word is looked up."""
        return lower_case(self.written).replace("’", "'")

    def slot(self, options: Sequence[str]) -> Slot:
        """Return the slot in which these strings may replace the word."""
        return Slot(self.start, self.end, options)


class TriggerWords(NamedTuple):
    """Words and texts that turn a model against a text's class, the strongest first."""

    words: Sequence[str] = ()
    texts: Sequence[str] = ()


@dataclass(frozen=True)
class AttackedText:
    """A text under attack, with what a threat may know of the model.

    Attributes:
        text: The text as it was written, which is what attacks edit and certificates speak of.
        preprocessor: The model's preprocessor.
        word_key: A function that is equal for the words that the model cannot tell apart, if that is known.
        trigger_words: What to put in, for the threats that may add anything.
    """

    text: Text
    preprocessor: Preprocessor
    word_key: Callable[[str], Hashable] | None = None
    trigger_words: TriggerWords = field(default_factory=TriggerWords)

    @property
    def body(self) -> str:
        """The part that may be edited: all of a text, or the hypothesis of a pair."""
        return body_of(self.text)

    @cached_property
    def words(self) -> list[Word]:
        """The words that the model reads, less those of URLs and e-mail addresses."""
        words = editable_words(self.body)
        if not self.preprocessor.reads_whole_text:
            limit = self.preprocessor.max_tokens - len(self.preprocessor.tokens(self.text).premise)
            words = [(position, word) for position, word in words if position < limit]
        return [Word(word.start(), word.end(), word[0]) for _, word in words]


@dataclass(frozen=True)
class ThreatConfig:
    """The user's settings for all threats. Each threat takes those that concern it."""

    sets: Sequence[SynonymSet] = ()
    share: float | None = None
    max_edits: int = DEFAULT_EDITS
    masked_lm: str = DEFAULT_MASKED_LM
    device: str = "cpu"

    def __post_init__(self) -> None:
        if not isinstance(self.max_edits, Integral) or self.max_edits < 1:
            raise RobustembError(f"`max_edits=` must be a whole number of at least 1, not {self.max_edits!r}.")


class Threat:
    """What an attacker may do to a text.

    A subclass needs a `name` and `replacements`. Attacks, training and certificates all follow from those. A threat
    whose edits depend on the context overrides `slots` instead, and can then be attacked but not certified.

    Args:
        config: The user's settings.

    Attributes:
        name: The name that `--threat` takes.
        default_share: The share of a text's words that an attack may edit, unless the user sets another.
        adds_text: Whether the attacker may add any text before and after.
        needs_speller: Whether a model that is trained against the threat corrects spelling.
        uses_sets: Whether the threat reads `config.sets`.
        uses_trigger_words: Whether `slots` reads the text's `trigger_words`.

    Example:
        >>> class Plurals(Threat):
        ...     name = "plurals"
        ...
        ...     def replacements(self, word):
        ...         return [word + "s"] if word.isalpha() else []
        >>> Plurals(ThreatConfig()).replacements("Prize")
        ['Prizes']
    """

    name: ClassVar[str]
    default_share: ClassVar[float] = 1.0
    adds_text: ClassVar[bool] = False
    needs_speller: ClassVar[bool] = False
    uses_sets: ClassVar[bool] = False
    uses_trigger_words: ClassVar[bool] = False

    def __init__(self, config: ThreatConfig) -> None:
        self.config = config
        self.share = self.default_share if config.share is None else config.share

    @property
    def allows(self) -> str:
        """The rule, in words that follow "The attacker may"."""
        return f"replace {self.extent} as {self.name} lists"

    @property
    def extent(self) -> str:
        """How many words an attack may edit, in words."""
        if self.share == 1:
            return "any number of words"
        return f"up to {self.share:.0%} of the words"

    @property
    def title(self) -> str:
        """The threat's heading in a table of results."""
        return self.name

    @property
    def free_edits(self) -> int:
        """How many words may be replaced by anything, inserted or deleted."""
        return 0

    @property
    def lists_replacements(self) -> bool:
        """Whether the threat has `replacements` of its own."""
        return type(self).replacements is not Threat.replacements

    @property
    def provable(self) -> bool:
        """Whether `replacements`, `free_edits` and `adds_text` describe every edit, as a certificate needs."""
        return self.lists_replacements or self.adds_text or self.free_edits > 0

    def replacements(self, word: str) -> Sequence[str]:
        """Return every string that may stand for a word, which is given as it was written."""
        return ()

    def prepare(self) -> None:
        """Load what only an attack needs. It is called once, before `slots`."""

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        """Return the edits of a text that an attack should try."""
        return [word.slot(options) for word in attacked_text.words if (options := self.replacements(word.written))]

    def budget(self, words: int) -> int:
        """Return how many edits an attack may make in this many words. Any share above 0 allows at least one."""
        return max(int(self.share * words + 1e-9), int(self.share > 0))

    def perturbation_set(self, token: str, preprocessor: Preprocessor) -> Sequence[str]:
        """Return the lower-case tokens that training should expect in the place of this one."""
        return [word.lower() for word in self.replacements(token)]

    def identity(self) -> list[object]:
        """Return all that decides the threat's slots and budget, beside the model and the data."""
        return [self.name, self.allows]


# An attacker who has several threats uses them in this order.
THREATS: Registry[type[Threat]] = Registry(
    "robustemb.threats",
    {
        "synonyms": "synonyms:Synonyms",
        "masked-lm": "masked_lm:MaskedLm",
        "any-word": "any_word:AnyWord",
        "typos": "typos:Typos",
        "lookalikes": "lookalikes:Lookalikes",
        "padding": "padding:Padding",
    },
)

DEFAULT_THREATS = ["synonyms"]

ThreatNames = str | Sequence[str] | None


class Threats(tuple[Threat, ...]):
    """Several threats, of which each acts on what those before it have left: a swapped word may get a typo."""

    @classmethod
    def of(cls, names: Iterable[str], config: ThreatConfig) -> Self:
        """Make the threats of these names."""
        return cls([THREATS[name](config) for name in names])

    @property
    def names(self) -> list[str]:
        return [threat.name for threat in self]

    @property
    def needs_speller(self) -> bool:
        return any(threat.needs_speller for threat in self)

    @property
    def free_edits(self) -> int:
        return sum(threat.free_edits for threat in self)

    @property
    def adds_text(self) -> bool:
        return any(threat.adds_text for threat in self)

    def perturbation_set(self, token: str, preprocessor: Preprocessor) -> list[str]:
        """Return the token, and then all that training should expect in its place."""
        tokens = [token]
        for threat in self:
            tokens += [new for old in tokens for new in threat.perturbation_set(old, preprocessor)]
        return list(dict.fromkeys(tokens))


def threat_names(requested: ThreatNames) -> list[str]:
    """Return the threats that a user names, `all` included, in the order of `THREATS`."""
    if isinstance(requested, str):
        requested = [requested]
    names = {name.strip().lower().replace("_", "-") for name in requested or ()}
    if unknown := names - {*THREATS, "all"}:
        raise RobustembError(f"Unknown threat {min(unknown)!r}. Use {', '.join(THREATS)} or all.")
    return [name for name in THREATS if name in names or "all" in names]


def use_sets(names: Iterable[str]) -> bool:
    """Return whether any of these threats needs a synonym set."""
    return any(THREATS[name].uses_sets for name in names)


def check_sets_are_used(names: Iterable[str], sets: Sequence[SynonymSet]) -> None:
    """Refuse synonym sets that none of these threats would read."""
    if sets and not use_sets(names):
        raise RobustembError('`synonyms=` is of no use to these threats. Add `threats="synonyms"`.')
