"""Which model and defense to train, and what does not go together."""

from dataclasses import replace

from robustemb.defenses import DEFENSES
from robustemb.defenses.registry import DEFAULT_DEFENSE
from robustemb.errors import RobustembError, warn
from robustemb.models import MODELS
from robustemb.models.neural.base import NeuralModel
from robustemb.text import Preprocessor
from robustemb.threats import Threats
from robustemb.training.settings import FitSettings


def model_for(threats: Threats, *, has_target: bool, pairs: bool = False) -> str:
    """The first in the table whose form withstands most of the threats."""
    able = {name: kind for name, kind in MODELS.items() if has_target or not kind.needs_target}
    fitting = {name: kind for name, kind in able.items() if not pairs or kind.needs_pairs}
    return max(fitting, key=lambda name: sum(map(able[name].withstands, threats)))


def defense_for(model: type[NeuralModel], threats: Threats) -> str | None:
    """Where only some can train the model, the first of them that suits the threats."""
    return next((name for name in model.defenses if DEFENSES[name].suits(threats)), None)


def checked(given: FitSettings, threats: Threats, *, has_vectors: bool) -> FitSettings:
    """With the model, the defense and the encoder named."""
    name = given.model or model_for(threats, has_target=given.target_class is not None)
    model = MODELS[name]
    defense = given.defense or defense_for(model, threats) or DEFAULT_DEFENSE
    if model.defenses and defense not in model.defenses:
        raise RobustembError(f"{defense} cannot train {name}. These can: {', '.join(model.defenses)}.")
    if DEFENSES[defense].needs_bounds and not model.has_bounds():
        able = ", ".join(name for name, kind in MODELS.items() if kind.has_bounds())
        raise RobustembError(f"{defense} trains on a certificate, which {name} lacks. These have one: {able}.")
    if given.target_class is None and (model.needs_target or given.min_precision):
        raise RobustembError(
            f"{name if model.needs_target else '`min_precision=`'} needs `target_class=`, such as spam."
        )
    if model.default_encoder and has_vectors:
        raise RobustembError(
            f"{name} has vectors of its own. Leave out `vectors=`; `encoder=` says which model to use."
        )
    if given.encoder and not model.default_encoder:
        able = next(name for name, kind in MODELS.items() if kind.default_encoder)
        raise RobustembError(f'{name} has no use for `encoder=`. Add `model="{able}"`.')
    if model.needs_vectors and not has_vectors:
        raise RobustembError(f"{name} needs `vectors=`: a vector file, or a name such as robust-glove-3.")
    return replace(given, model=name, defense=defense, encoder=given.encoder or model.default_encoder)


def warn_of_open_threats(settings: FitSettings, preprocessor: Preprocessor, threats: Threats) -> None:
    for threat in threats:
        if not MODELS[str(settings.model)].withstands(threat):
            able = next(name for name, kind in MODELS.items() if kind.withstands(threat))
            target = " with `target_class=`" * MODELS[able].needs_target
            warn(f'Nothing in {settings.model} limits what {threat.name} can do. `model="{able}"`{target} does.')
        elif threat.needs not in preprocessor.care:
            warn(f"{threat.name} can push words past the {preprocessor.max_tokens} tokens that the model reads.")
