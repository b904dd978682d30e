"""The threats by name, and several of them at once."""

from collections.abc import Iterable, Sequence
from typing import Self

from robustemb._utils.registry import Registry
from robustemb.errors import RobustembError
from robustemb.synonyms import SynonymSet
from robustemb.text import Preprocessor
from robustemb.threats.base import Threat, ThreatConfig

# In the order in which an attacker who has several uses them.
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
        found = [token]
        for threat in self:
            found += [other for each in found for other in threat.perturbation_set(each, preprocessor)]
        return list(dict.fromkeys(found))


def threat_names(given: ThreatNames) -> list[str]:
    """Return the threats that a user names, `all` included, in the order of `THREATS`."""
    names = {name.strip().lower().replace("_", "-") for name in ([given] if isinstance(given, str) else given or ())}
    for name in sorted(names - {*THREATS, "all"}):
        raise RobustembError(f"Unknown threat {name!r}. Use {', '.join(THREATS)} or all.")
    return [name for name in THREATS if names & {name, "all"}]


def use_sets(names: Iterable[str]) -> bool:
    """Return whether any of these threats needs a synonym set."""
    return any(THREATS[name].uses_sets for name in names)


def check_sets_are_used(names: Iterable[str], sets: Sequence[SynonymSet]) -> None:
    """Refuse synonym sets that none of these threats would read."""
    if sets and not use_sets(names):
        raise RobustembError('`synonyms=` is of no use to these threats. Add `threats="synonyms"`.')
