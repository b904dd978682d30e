"""A run is one classifier, trained and measured. A size says how large to make it."""

import tomllib
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, Self

from robustemb._utils.stored import Json

SIZES = ("smoke", "cpu", "paper")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that decides a run's result. sizes.toml explains the fields."""

    data: str
    model: str
    defense: str
    vectors: str
    synonyms: str
    sample: int
    train: int | None = None
    test: int | None = None
    encoder: str | None = None
    attacks: list[str] | None = None
    settings: Json  # further ones of `fit`

    @classmethod
    def of(cls, flat: Json) -> Self:
        own = {each.name: flat[each.name] for each in fields(cls) if each.name in flat}
        return cls(**own, settings={key: value for key, value in flat.items() if key not in own})

    def as_json(self) -> Json:
        own = {key: value for key, value in vars(self).items() if key != "settings" and value is not None}
        return own | self.settings

    @property
    def for_fit(self) -> Json:
        return {"model": self.model, "defense": self.defense, **self.settings}


@dataclass(frozen=True)
class Run:
    data: str
    model: str
    defense: str
    variant: tuple[tuple[str, Any], ...] = ()  # settings of `fit`, or `vectors` or `synonyms`
    ours: bool = False  # a recipe of robustemb's at its defaults, and not a setup of the papers

    @classmethod
    def of(cls, data: str, model: str, defense: str, ours: bool = False, **variant: Any) -> "Run":
        return cls(data, model, defense, tuple(variant.items()), ours)

    @property
    def name(self) -> str:
        variant = (f"{key}={value}" for key, value in self.variant)
        return "-".join(["ours"] * self.ours + [self.data, self.model, self.defense, *variant])

    def plan(self, size: str) -> Plan | None:
        """None if this size leaves it out."""
        plan: Json = {"data": self.data, "model": self.model, "defense": self.defense}
        for rule in _rules()["every"] + _rules()[size]:
            if any(fnmatchcase(self.name, pattern) for pattern in rule["runs"]):
                plan |= {key: value for key, value in rule.items() if key != "runs"}
        return None if plan.pop("skip", False) else Plan.of(plan | dict(self.variant))


@cache
def _rules() -> dict[str, list[Json]]:
    return tomllib.loads(Path(__file__).with_name("sizes.toml").read_text(encoding="utf-8"))
