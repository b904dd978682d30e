"""Which model and defense `fit` trains, and the one table that its defaults come from."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import MISSING, fields, replace
from typing import Any

from robustemb._utils import huggingface
from robustemb.data import Dataset
from robustemb.defenses import DEFENSES
from robustemb.errors import RobustembError
from robustemb.models import ADDITIVE_MODELS, MODELS
from robustemb.text import NO_TRUNCATION, body_of
from robustemb.threats import Threats
from robustemb.threats.base import DEFAULT_EDITS
from robustemb.training.settings import AUTO, FitSettings

ADDITIVE_DEFENSES = ("ibp", "margin", "standard")

# A row holds if the training has each of its tags, where `a|b` is either. Later rows override earlier ones.
# An option that no row gives does not apply. The tags are the model, the defense, and these:
#   additive, neural      the model's family. A neural one is also `embedding` (word vectors) or `transformer`
#   auto                  the user named no defense
#   typos, any-word       the threats call for a speller, or allow free edits
#   padding, long         text can be added to a target class, or the texts are long on average
#   pairs, unbalanced     the data holds sentence pairs, or its commonest class is far commoner than the others
#   plain-vectors         the vectors were not refined
#   many-classes          the data has more than ten
#   small-encoder         the encoder is as narrow as MiniLM; or it is `fine-tuned`, with a head for these classes
PRESETS: dict[str, dict[str, Any]] = {
    "": {"target_class": None, "min_precision": None, "balance": 0.0, "validation_share": 0.1},
    "auto unbalanced": {"balance": 0.7},
    "any-word": {"max_edits": DEFAULT_EDITS},
    # Additive models
    "additive": {"epochs": 20, "batch_size": None, "rate": 0.1, "l2_penalty": 10.0, "word_dropout": 0.1}
    | {"keep_words": 30_000, "coarseness": 0.0},
    "additive typos": {"keep_words": 10_000},
    "additive ibp|margin": {"worst_case_weight": 0.4, "coarseness": 0.5},
    "additive ibp long": {"worst_case_weight": 1.0, "coarseness": 1.0, "word_dropout": 0.3, "l2_penalty": 3.0},
    "additive ibp long typos|any-word": {"worst_case_weight": 0.8},
    "additive margin": {"worst_case_weight": 0.95},
    "additive any-word": {"epochs": 10, "rate": 0.2, "word_dropout": 0.0, "keep_words": 10_000},
    "additive evidence|padding": {"epochs": 10, "rate": 0.035, "l2_penalty": 8.0, "word_dropout": 0.2}
    | {"balance": 0.0, "coarseness": 0.0},
    "additive evidence|padding ibp": {"worst_case_weight": 0.6},
    "additive evidence|padding ibp long": {"worst_case_weight": 0.15},
    # Neural models
    "neural": {"epochs": 7, "batch_size": 64, "rate": 1e-3, "vector_rate": 1e-3, "fine_tune": False}
    | {
        "dropout": 0.1,
        "word_dropout": 0.0,
        "distill": 0.0,
        "max_tokens": NO_TRUNCATION,
        "precision": "auto",
        "warmup": 0.0,
    },
    "embedding": {"size": 128, "keep_words": 100_000, "own_words": False, "coarseness": 0.0},
    "embedding auto": {"own_words": True, "coarseness": 1.0},
    "embedding typos": {"own_words": True, "keep_words": 10_000},  # the fewer words, the fewer that a typo leads to
    # Their defenses
    "neural ibp|margin": {"fine_tune": True, "vector_rate": 2.5e-3, "worst_case_weight": 0.8},
    "neural margin": {"worst_case_weight": 0.95},
    "ftml": {"epochs": 6, "vector_rate": 1.5e-2, "beta": 1.0, "alpha": None},
    "ascl|cl|acl|scl": {"epochs": 5, "vector_rate": 2e-2, "beta": 1.0, "tau": 0.1, "inner_steps": 2},
    "ascl|cl|acl|scl plain-vectors": {"fine_tune": True},  # no filter can read distant vectors as one word
    "ascc": {"epochs": 5, "vector_rate": 2e-2, "beta": 4.0, "inner_steps": 10},
    "atfl": {"epochs": 5, "vector_rate": 2e-2, "pairing_weight": 0.5, "inner_steps": 5},
    "adv": {"epochs": 5, "adversarial_weight": 1.0, "epsilon": None},
    # What was tuned for one model
    "cnn standard": {"size": 256, "epochs": 4, "word_dropout": 0.1},
    "cnn ibp|margin": {"size": 256, "epochs": 6, "dropout": 0.0, "word_dropout": 0.3},
    "cnn ibp": {"distill": 1.0, "worst_case_weight": 0.6},
    "cnn margin": {"worst_case_weight": 0.8},
    "pooled ibp": {"size": 256, "epochs": 6, "rate": 4e-3, "dropout": 0.2, "worst_case_weight": 0.5},
    "neural pairs": {"distill": 0.0},  # a linear teacher cannot compare two sentences
    # Transformers, whose vectors are a tenth as long as GloVe's
    "transformer": {"encoder": None, "epochs": 3, "batch_size": 16, "rate": 5e-5, "vector_rate": 1e-4},
    "transformer ftml": {"vector_rate": 1.5e-3},
    "transformer ascl|cl|acl|scl|ascc|atfl": {"vector_rate": 2e-3},
    "readings": {"coarseness": None, "worst_case_weight": 0.5, "batch_size": 32, "warmup": 0.06},
    "readings small-encoder": {"rate": 1e-4},
    "readings many-classes": {"epochs": 4, "rate": 1e-4},
    "readings many-classes small-encoder": {"rate": 3e-4},
    "readings fine-tuned": {"epochs": 1, "rate": 2e-5},
}

# Groups that absorb two synonym sets are so coarse that an encoder loses its lead over a linear model.
MAX_DEFAULT_SETS = {"readings": 1}

_ALWAYS_APPLY = ("model", "defense", "device", "seed")
_LONG = 500  # characters in the mean text
_UNBALANCED = 1.5  # the commonest class, against the median of the others
_MANY_CLASSES, _SMALL_ENCODER = 10, 512
_AUTO_VALIDATION_TEXTS, _MIN_VALIDATION_SHARE = 200, 0.02  # the last epoch is as a rule the best, so few texts do
_MIN_STEPS, _MIN_TRANSFORMER_STEPS, _MAX_EPOCHS = 600, 200, 40


def choose_method(given: FitSettings, threats: Threats, of_pairs: bool) -> tuple[str, str]:
    """Return the model and the defense to train, and refuse those that do not go together."""
    model = given.model or _default_model(given, threats, of_pairs)
    defense = given.defense
    if defense == AUTO:
        defense = _best_defense(model, threats)
    if model in ADDITIVE_MODELS:
        if defense not in ADDITIVE_DEFENSES:
            raise RobustembError(f"{defense} cannot train {model}. These can: {', '.join(ADDITIVE_DEFENSES)}.")
    elif defense == "readings" and not MODELS[model].default_encoder:
        raise RobustembError(f"readings trains a transformer, and not {model}. Name one with `encoder=`.")
    elif DEFENSES[defense].needs_bounds and not MODELS[model].has_bounds():
        able = ["linear", *(name for name, kind in MODELS.items() if kind.has_bounds())]
        raise RobustembError(f"{defense} trains on bounds, which {model} lacks. These have them: {', '.join(able)}.")
    return model, defense


def _default_model(given: FitSettings, threats: Threats, of_pairs: bool) -> str:
    if given.encoder or given.defense == "readings":
        return "bert"
    if given.defense == AUTO:
        return "bow" if of_pairs else "linear"
    if given.defense in ADDITIVE_DEFENSES and (threats.free_edits or threats.adds_text):
        return "linear"  # no other model limits what these threats can do
    return "cnn"


def _best_defense(model: str, threats: Threats) -> str:
    if model in ADDITIVE_MODELS:
        # With a typo in every word, long texts start so far from a proof that `margin` would give up on them all.
        only_free_edits = threats.free_edits and not (threats.needs_speller or threats.adds_text)
        return "margin" if only_free_edits else "ibp"
    if MODELS[model].default_encoder:
        return "readings"
    return "ibp" if MODELS[model].has_bounds() else "ftml"


def family_of(model: str) -> set[str]:
    """Return the tags that say what kind of model this is. Only a neural one's are worth importing torch for."""
    if model in ADDITIVE_MODELS:
        return {"additive"}
    return {"neural", "transformer" if MODELS[model].default_encoder else "embedding"}


def defaults(model: str, defense: str, tags: Iterable[str] = ()) -> dict[str, Any]:
    """Return each option that applies to this model and defense, with its default.

    A defense from outside the package takes the options that its dataclass has fields for.
    """
    held = {model, defense, *family_of(model), *tags}
    values: dict[str, Any] = {}
    for condition, row in PRESETS.items():
        if all(held.intersection(tag.split("|")) for tag in condition.split()):
            values |= row
    if "neural" in held:
        own = (each for each in fields(DEFENSES[defense]) if hasattr(FitSettings, each.name))
        values |= {each.name: each.default for each in own if each.default is not MISSING}
    if "transformer" in held:
        values["encoder"] = MODELS[model].default_encoder
    return values


def resolve(given: FitSettings, threats: Threats, dataset: Dataset, plain_vectors: bool = False) -> FitSettings:
    """Return the settings with a value for each option that applies. Giving one that does not apply is an error."""
    model, defense = choose_method(given, threats, dataset.of_pairs)
    commonest, *others = (count for _, count in Counter(dataset.labels).most_common())
    tags = {
        "auto": given.defense == AUTO,
        "typos": threats.needs_speller,
        "any-word": threats.free_edits,
        "padding": threats.adds_text and given.target_class is not None,
        "long": sum(len(body_of(text)) for text in dataset.texts) >= _LONG * len(dataset),
        "pairs": dataset.of_pairs,
        "unbalanced": commonest >= _UNBALANCED * others[len(others) // 2],
        "plain-vectors": plain_vectors,
        "many-classes": len(others) >= _MANY_CLASSES,
    }
    if defense == "readings" and given.encoder:
        config = huggingface.load_config(given.encoder)
        tags["small-encoder"] = getattr(config, "hidden_size", math.inf) <= _SMALL_ENCODER
        is_classifier = "ForSequenceClassification" in str(config.architectures)
        tags["fine-tuned"] = is_classifier and config.num_labels > len(others)
    values = defaults(model, defense, filter(tags.get, tags))
    if given.defense == AUTO and not given.min_precision:
        enough = max(_MIN_VALIDATION_SHARE, _AUTO_VALIDATION_TEXTS / len(dataset))
        values["validation_share"] = min(values["validation_share"], enough)
    for each in fields(given):
        if each.name not in _ALWAYS_APPLY and (value := getattr(given, each.name)) != each.default:
            if each.name not in values:
                raise RobustembError(_inapplicable(each.name, model, defense, values))
            values[each.name] = value
    if given.target_class is None and (model == "evidence" or given.min_precision):
        asker = "`min_precision=`" if given.min_precision else model
        raise RobustembError(f"{asker} needs `target_class=`, such as spam.")
    return replace(given, model=model, defense=defense, **values)


def with_min_steps(settings: FitSettings, texts: int) -> FitSettings:
    """Return the settings with more epochs, if there are so few texts that a neural model would make few steps."""
    if settings.model in ADDITIVE_MODELS or not (settings.epochs and settings.batch_size):
        return settings
    steps = _MIN_TRANSFORMER_STEPS if settings.encoder else _MIN_STEPS
    needed = math.ceil(steps / math.ceil(texts / settings.batch_size))
    return replace(settings, epochs=max(settings.epochs, min(_MAX_EPOCHS, needed)))


def _inapplicable(option: str, model: str, defense: str, applicable: Iterable[str]) -> str:
    """Return the message for an option that does not apply, with the way to a training to which it does."""
    start = f"`{option}=` does not apply to {model} trained by {defense}."
    for own_name in ("worst_case_weight", "pairing_weight", "adversarial_weight") * (option == "beta"):
        if own_name in applicable:
            return f"{start} Its weight is `{own_name}=`."
    if option == "alpha" and "epsilon" in applicable:
        return f"{start} Its radius is `epsilon=`."
    conditions = [condition for condition, row in PRESETS.items() if option in row]
    users = dict.fromkeys(name for condition in conditions for name in condition.split()[-1].split("|"))
    ways = {
        "any-word": '`threats="any-word"`',
        "transformer": '`model="bert"`',
        "embedding": 'a model on word vectors, such as `model="cnn"`',
        "neural": 'a neural model, such as `model="cnn"`',
    }
    way = next((ways[tag] for tag in users if tag in ways), None)
    way = way or f"a `defense=` among {', '.join(name for name in users if name in DEFENSES)}"
    return f"{start} Leave it out, or choose {way}."
