"""The options of `fit`. One that is None takes its value from the table in presets.py."""

from collections import ChainMap
from dataclasses import dataclass

from robustemb._utils.devices import PRECISIONS
from robustemb._utils.settings import Settings, setting
from robustemb.defenses import DEFENSES
from robustemb.models import ADDITIVE_MODELS, MODELS
from robustemb.text import NO_TRUNCATION

AUTO = "auto"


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
