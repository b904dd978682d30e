"""Adds a threat, model, defense or attack from outside the package."""

from typing import Any

from robustemb._utils.registry import Registry
from robustemb.attacks import ATTACKS
from robustemb.defenses import DEFENSES
from robustemb.errors import RobustembError
from robustemb.models import ADDITIVE_MODELS, MODELS
from robustemb.threats import THREATS

_REGISTRIES: dict[str, Registry[Any]] = {"threat": THREATS, "model": MODELS, "defense": DEFENSES, "attack": ATTACKS}


def register(kind: str, name: str, method: Any = None) -> Any:
    """Add a threat, model, defense or attack of your own, which every function then takes by its name.

    docs/architecture.md has an example of each kind. A program that loads a model must register the same methods as
    the program that trained it.

    Args:
        kind: One of threat, model, defense and attack.
        name: The name for `threats=`, `model=`, `defense=` or `attacks=`, in lower case with hyphens.
        method: A subclass of `Threat`, `NeuralModel` or `Defense`, or an attack function. Leave it out to decorate one.

    Returns:
        The method, or a decorator that registers one.

    Example:
        >>> @robustemb.register("attack", "first-options")
        ... def first_options(goal):
        ...     choice = goal.unchanged()
        ...     choice[: goal.budget] = 1
        ...     return choice
    """
    if kind not in _REGISTRIES:
        raise RobustembError(f"Cannot register a {kind!r}. The kinds are {', '.join(_REGISTRIES)}.")
    if not (name.islower() and name.replace("-", "").isalnum()) or name in ("all", "auto", "none", *ADDITIVE_MODELS):
        raise RobustembError(f"{name!r} cannot be a name. Use a new one of lower-case letters, digits and hyphens.")

    def add(method: Any) -> Any:
        if not callable(method):
            raise RobustembError(f"The {kind} must be a class or a function, and {method!r:.60} is neither.")
        _REGISTRIES[kind].register(name, method)
        if kind == "threat":
            method.name = name
        return method

    return add if method is None else add(method)
