"""`defense="auto"`: what measured best for the threats and the kind of data. docs/defenses.md has the measurements."""

from collections import Counter
from dataclasses import replace
from typing import Any

from robustemb.data import Dataset
from robustemb.models import MODELS
from robustemb.text import Care
from robustemb.threats import Threats
from robustemb.training.method import defense_for, model_for
from robustemb.training.recipe import with_defaults
from robustemb.training.settings import FitSettings

VECTORS = "robust-glove-3"

_VALIDATION_TEXTS = 200  # the rate decays to 0, so the last epoch is as a rule the best, and few texts can tell
_UNBALANCED = 1.5  # the commonest class, against the median of the others
_MANY_CLASSES = 10
_LONG = 500  # characters in the mean text


def choose(given: FitSettings, threats: Threats, dataset: Dataset) -> FitSettings:
    """What the user has set stays."""
    name = given.model or _model(given, threats, dataset)
    model = MODELS[name]
    chosen: dict[str, Any] = {"own_words": not model.default_encoder}
    if _is_unbalanced(dataset) and "balance" not in model.defaults:
        chosen |= {"balance": 0.7}
    if not given.min_precision:
        chosen |= {"validation_share": min(0.1, max(0.02, _VALIDATION_TEXTS / len(dataset)))}
    defense = defense_for(model, threats) or ("ibp" if model.has_bounds() else "ftml")
    return with_defaults(replace(given, model=name, defense=defense), chosen)


def _model(given: FitSettings, threats: Threats, dataset: Dataset) -> str:
    name = model_for(threats, has_target=given.target_class is not None, pairs=dataset.of_pairs)
    if dataset.of_pairs or MODELS[name].bounds_free_edits:
        return name
    if Care.SPELLING in threats.needs:  # a typo in each word leads to so many that only an exact bound proves much
        return "votes"
    if len(set(dataset.labels)) >= _MANY_CLASSES:
        return "pooled"
    is_long = sum(map(len, dataset.texts)) >= _LONG * len(dataset)
    return "bigrams" if is_long or _is_unbalanced(dataset) else name


def _is_unbalanced(dataset: Dataset) -> bool:
    commonest, *others = (count for _, count in Counter(dataset.labels).most_common())
    return commonest >= _UNBALANCED * others[len(others) // 2]


def described(settings: FitSettings, vectors: str | None, threats: list[str]) -> str:
    shown = ("epochs", "size", "beta", "distill", "word_dropout", "balance")
    values = ", ".join(f"{name.replace('_', ' ')} {getattr(settings, name):g}" for name in shown)
    source = f" on {vectors}" if vectors else ""
    return f"{settings.model}{source} by {settings.defense}, against {', '.join(threats)} ({values})"
