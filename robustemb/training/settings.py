"""The settings of `fit`, as a user gives them. They need no torch, so that `--help` is quick."""

from dataclasses import dataclass

from robustemb._utils.devices import PRECISIONS
from robustemb._utils.settings import Settings, setting
from robustemb.defenses import DEFENSES
from robustemb.models import MODELS
from robustemb.text.preprocessor import WHOLE
from robustemb.threats.base import DEFAULT_EDITS

AUTO = "auto"
_BY_DEFENSE = "  [default: by defense]"


@dataclass(frozen=True)
class FitSettings(Settings):
    model: str | None = setting(
        None,
        "The classifier. bow and decomatt read sentence pairs.  [default: cnn, unless a threat needs another]",
        choices=tuple(MODELS),
    )
    encoder: str | None = setting(None, "For bert: a Hugging Face name or folder.  [default: bert-base-uncased]")
    defense: str | None = setting(
        None,
        "How it is trained. auto also picks the model and the settings.  [default: ascl, where the model allows]",
        choices=(AUTO, *DEFENSES),
    )
    target_class: str | None = setting(None, "The class that attackers try to get out of, such as spam.", is_label=True)
    max_edits: int | None = setting(None, f"Edits of any-word.  [default: {DEFAULT_EDITS}]", low=1, high=10_000)
    min_precision: float | None = setting(
        None, "Set the target class's threshold for this precision on the validation data.", low=0.01, high=1
    )
    balance: float | None = setting(
        None, "At 0 each text weighs the same, and at 1 each class.  [default: 0; auto and evidence more]", high=1
    )
    own_words: bool | None = setting(
        None, "Learn the shapes of numbers, and the data's words that have no vector.  [default: with threats or auto]"
    )
    fine_tune: bool | None = setting(None, "Let the task move the word vectors; equal ones move as one." + _BY_DEFENSE)
    epochs: int | None = setting(None, "Passes over the data.  [default: by defense; more for small data]", low=1)
    batch_size: int | None = setting(None, "Texts in a step, over all processes.  [default: 64; bert 16]", 2, 4096)
    rate: float | None = setting(None, "Adam's first learning rate, which decays to 0." + _BY_DEFENSE, low=1e-9)
    vector_rate: float | None = setting(None, "The same for word vectors that move." + _BY_DEFENSE, low=1e-9)
    size: int | None = setting(
        None, "Filters of each width, LSTM cells, or hidden units." + _BY_DEFENSE, low=1, high=4096
    )
    dropout: float | None = setting(None, "Dropout before the output layer." + _BY_DEFENSE, high=0.99)
    word_dropout: float | None = setting(None, "Share of the words blanked out in training." + _BY_DEFENSE, high=0.9)
    distill: float | None = setting(
        None, "Share of each label that is set by a linear teacher on word pairs." + _BY_DEFENSE, high=1
    )
    max_tokens: int | None = setting(
        None, "Tokens read from each text.  [default: 512; all, if a threat calls for that]", low=2, high=WHOLE
    )
    keep_words: int | None = setting(
        None,
        "Commonest words saved beside those of the data and the synonym sets.  [default: 100,000; with typos 10,000]",
    )
    validation_share: float | None = setting(
        None, "Share of the data held out to pick the best epoch.  [default: 0.1; auto less]", low=0.001, high=0.5
    )
    beta: float | None = setting(
        None, "Weight of the defense's own term: KL, triplets, pairing, or the worst case." + _BY_DEFENSE
    )
    tau: float | None = setting(None, "Temperature of the contrastive loss." + _BY_DEFENSE, low=1e-3)
    inner_steps: int | None = setting(None, "K: steps of the search for the worst synonyms." + _BY_DEFENSE, high=1000)
    alpha: float | None = setting(None, "ftml's margin, or adv's radius.  [default: follows the vectors' scale]")
    device: str = setting("auto", "auto, cpu, cuda or cuda:N.")
    precision: str = setting("auto", "auto is bfloat16 on a GPU that has it.", choices=PRECISIONS)
    seed: int = setting(0, "Seed of every random choice.", high=2**32 - 1)
