"""The values that a training runs with: the user's, else those of the model and the defense, else the usual ones."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from robustemb.defenses import DEFENSES
from robustemb.defenses.base import Defense
from robustemb.models import MODELS
from robustemb.text import Care
from robustemb.text.preprocessor import WHOLE
from robustemb.threats import Threats
from robustemb.training.settings import FitSettings

_FEWEST_STEPS, _MOST_EPOCHS = 600, 40  # small data gets more epochs
_IDLE_OPTIONS = {"beta": 1.0, "tau": 0.1, "inner_steps": 2}  # as recorded for a defense that has no use for them
_BY_CARE: dict[Care, dict[str, Any]] = {
    Care.WHOLE_TEXT: {"max_tokens": WHOLE, "own_words": True},
    Care.SPELLING: {"keep_words": 10_000, "own_words": True},  # the fewer words, the fewer that a typo can lead to
}


@dataclass(frozen=True)
class Recipe:
    """What every training has, whatever its defense."""

    fine_tune: bool = False
    epochs: int = 7
    batch_size: int = 64
    rate: float = 1e-3
    vector_rate: float = 1e-3
    size: int = 128
    dropout: float = 0.1
    word_dropout: float = 0.0
    distill: float = 0.0
    balance: float = 0.0
    own_words: bool = False
    max_tokens: int = 512
    keep_words: int = 100_000
    precision: str = "float32"
    seed: int = 0


class Resolved(NamedTuple):
    recipe: Recipe
    defense: Defense
    settings: FitSettings  # the same as options, for the record


def resolve(given: FitSettings, texts: int, threats: Threats | None = None, *, plain: bool = False) -> Resolved:
    """For this many `texts`, and vectors that are `plain` or refined. The model and the defense must be chosen."""
    assert given.model and given.defense
    model, kind = MODELS[given.model], DEFENSES[given.defense]
    options = {field.name: field.name for field in fields(Recipe)} | kind.options()
    values = {**vars(Recipe()), **vars(kind()), "fine_tune": plain and kind.moves_plain_vectors, **kind.recipe}
    for care in (threats or Threats()).needs if not model.default_encoder else ():
        values |= _BY_CARE.get(care, {})
    values |= {**model.defaults, **kind.tuned.get(given.model, {})}
    steps = math.ceil(texts / (given.batch_size or values["batch_size"]))
    values["epochs"] = max(values["epochs"], min(_MOST_EPOCHS, math.ceil(_FEWEST_STEPS / steps)))
    values["vector_rate"] *= model.vector_scale
    settings = with_defaults(given, _IDLE_OPTIONS | {option: values[name] for name, option in options.items()})
    recipe = Recipe(**{field.name: getattr(settings, field.name) for field in fields(Recipe)})
    defense = kind(**{name: getattr(settings, option) for name, option in kind.options().items()})
    return Resolved(recipe, defense, settings)


def with_defaults(given: FitSettings, defaults: dict[str, Any]) -> FitSettings:
    return replace(given, **{option: value for option, value in defaults.items() if getattr(given, option) is None})
