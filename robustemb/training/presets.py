"""The options of `fit`, the one table that their defaults come from, and which model and defense it trains."""

import math
from collections import ChainMap, Counter
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, fields, replace
from typing import Any

from robustemb._utils import huggingface
from robustemb._utils.devices import PRECISIONS
from robustemb._utils.settings import Settings, setting
from robustemb.data import Dataset
from robustemb.defenses import DEFENSES
from robustemb.errors import RobustembError
from robustemb.models import ADDITIVE_MODELS, MODELS
from robustemb.text import NO_TRUNCATION, body_of
from robustemb.threats import Threats
from robustemb.threats.base import DEFAULT_EDITS

AUTO = "auto"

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
    "additive evidence|padding": {"epochs": 10, "rate": 0.035, "l2_penalty": 8.0, "word_dropout": 0.3}
    | {"balance": 0.0, "coarseness": 0.0},
    "additive evidence|padding ibp": {"worst_case_weight": 0.5},
    "additive evidence|padding ibp long": {"worst_case_weight": 0.3, "rate": 0.1, "word_dropout": 0.2},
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
    "embedding typos": {"own_words": True, "keep_words": 10_000},  # With fewer words, a typo leads to fewer.
    # Their defenses
    "neural ibp|margin": {"fine_tune": True, "vector_rate": 2.5e-3, "worst_case_weight": 0.8},
    "neural margin": {"worst_case_weight": 0.95},
    "ftml": {"epochs": 6, "vector_rate": 1.5e-2, "beta": 1.0, "alpha": None},
    "ascl|cl|acl|scl": {"epochs": 5, "vector_rate": 2e-2, "beta": 1.0, "tau": 0.1, "inner_steps": 2},
    "ascl|cl|acl|scl plain-vectors": {"fine_tune": True},  # No filter can read distant vectors as one word.
    "ascc": {"epochs": 5, "vector_rate": 2e-2, "beta": 4.0, "inner_steps": 10},
    "atfl": {"epochs": 5, "vector_rate": 2e-2, "pairing_weight": 0.5, "inner_steps": 5},
    "adv": {"epochs": 5, "adversarial_weight": 1.0, "epsilon": None},
    # What was tuned for one model
    "cnn standard": {"size": 256, "epochs": 4, "word_dropout": 0.1},
    "cnn ibp|margin": {"size": 256, "epochs": 6, "dropout": 0.0, "word_dropout": 0.3},
    "cnn ibp": {"distill": 1.0, "worst_case_weight": 0.6},
    "cnn margin": {"worst_case_weight": 0.8},
    "pooled ibp": {"size": 256, "epochs": 6, "rate": 4e-3, "dropout": 0.2, "worst_case_weight": 0.5},
    "neural pairs": {"distill": 0.0},  # A linear teacher cannot compare two sentences.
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
_LONG = 500  # Texts are long if they have this many characters on average.
_UNBALANCED = 1.5  # Data is unbalanced if its commonest class is this many times the median of the others.
_MANY_CLASSES, _SMALL_ENCODER = 10, 512
# The last epoch is as a rule the best, so few validation texts are enough.
_AUTO_VALIDATION_TEXTS, _MIN_VALIDATION_SHARE = 200, 0.02
_MIN_STEPS, _MIN_TRANSFORMER_STEPS, _MAX_EPOCHS = 600, 200, 40


@dataclass(frozen=True)
class FitSettings(Settings):
    """What a user may set. After `presets.resolve`, each option that applies has a value."""

    model: str | None = setting(
        None,
        "The classifier. By default linear; bow for sentence pairs; cnn under a named defense.",
        choices=ChainMap(MODELS, dict.fromkeys(ADDITIVE_MODELS)),  # type: ignore[misc]
    )
    encoder: str | None = setting(None, "A Hugging Face name or folder, to train a transformer.")
    defense: str = setting(
        AUTO,
        "How the model is trained. auto takes what measured best for the model.",
        choices=ChainMap(DEFENSES, {AUTO: None}),  # type: ignore[misc]
    )
    target_class: str | None = setting(None, "The class that attackers try to get out of, such as spam.", is_label=True)
    max_edits: int | None = setting(None, "The words that the any-word threat may edit.", low=1, high=10_000)
    min_precision: float | None = setting(
        None, "Set the target class's threshold for this precision on the validation data.", low=0.01, high=1
    )
    balance: float | None = setting(None, "At 0 each text weighs the same, and at 1 each class.", high=1)
    validation_share: float | None = setting(None, "The share of the distinct texts that is held out.", 0.001, 0.5)

    coarseness: float | None = setting(None, "How freely synonyms are read as one word. 0 merges none.")
    worst_case_weight: float | None = setting(None, "The worst case's share of the loss.", high=1)
    beta: float | None = setting(None, "The papers' beta, for the KL term of ascl and ascc or the triplets of ftml.")
    tau: float | None = setting(None, "The temperature of ascl's contrastive loss.", low=1e-3)
    inner_steps: int | None = setting(None, "The steps of the search for the worst synonyms.", high=1000)
    alpha: float | None = setting(None, "The margin of ftml. By default it follows the vectors' scale.")
    epsilon: float | None = setting(None, "The radius of adv. By default it follows the vectors' scale.")
    adversarial_weight: float | None = setting(None, "The weight of the perturbed text's loss in adv.")
    pairing_weight: float | None = setting(None, "The weight of the logit pairing in atfl.")

    size: int | None = setting(None, "Filters of each width, LSTM cells, or hidden units.", low=1, high=4096)
    max_tokens: int | None = setting(
        None, "The tokens that are read of each text. By default all.", low=2, high=NO_TRUNCATION
    )
    keep_words: int | None = setting(None, "The commonest words saved beside those of the data and the synonyms.")
    own_words: bool | None = setting(None, "Learn the shapes of numbers, and the data's words that have no vector.")
    fine_tune: bool | None = setting(None, "Let the task move the word vectors. Equal ones move as one.")

    epochs: int | None = setting(None, "Passes over the data. By default small data gets more.", low=1)
    batch_size: int | None = setting(None, "The texts in a step, over all processes.", low=2, high=4096)
    rate: float | None = setting(None, "Adam's first learning rate, which decays to 0.", low=1e-9)
    warmup: float | None = setting(None, "The share of the steps over which the learning rate rises.", high=0.5)
    vector_rate: float | None = setting(None, "The learning rate of word vectors that move.", low=1e-9)
    dropout: float | None = setting(None, "Dropout before the output layer.", high=0.99)
    word_dropout: float | None = setting(None, "The share of the words that is blanked out in training.", high=0.9)
    l2_penalty: float | None = setting(None, "The weight of an additive model's penalty on its squared parameters.")
    distill: float | None = setting(None, "The share of each label that a linear teacher sets.", high=1)
    device: str = setting("auto", "auto, cpu, cuda or cuda:N.")
    precision: str = setting("auto", "auto is bfloat16 where that is quicker.", choices=PRECISIONS)
    seed: int = setting(0, "The seed of every random choice.", high=2**32 - 1)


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
        bounded = ["linear", *(name for name, kind in MODELS.items() if kind.has_bounds())]
        raise RobustembError(f"{defense} trains on bounds, which {model} lacks. These have them: {', '.join(bounded)}.")
    return model, defense


def _default_model(given: FitSettings, threats: Threats, of_pairs: bool) -> str:
    if given.encoder or given.defense == "readings":
        return "bert"
    if given.defense == AUTO:
        return "bow" if of_pairs else "linear"
    if given.defense in ADDITIVE_DEFENSES and (threats.free_edits or threats.adds_text):
        return "linear"  # No other model limits what these threats can do.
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
    active_tags = {model, defense, *family_of(model), *tags}
    values: dict[str, Any] = {}
    for condition, row in PRESETS.items():
        if all(active_tags.intersection(tag.split("|")) for tag in condition.split()):
            values |= row
    if "neural" in active_tags:
        defense_fields = (field for field in fields(DEFENSES[defense]) if hasattr(FitSettings, field.name))
        values |= {field.name: field.default for field in defense_fields if field.default is not MISSING}
    if "transformer" in active_tags:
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
    for field in fields(given):
        if field.name not in _ALWAYS_APPLY and (value := getattr(given, field.name)) != field.default:
            if field.name not in values:
                raise RobustembError(_inapplicable(field.name, model, defense, values))
            values[field.name] = value
    if given.target_class is None and (model == "evidence" or given.min_precision):
        needed_by = "`min_precision=`" if given.min_precision else model
        raise RobustembError(f"{needed_by} needs `target_class=`, such as spam.")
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
