"""The settings of `fit` and `evaluate`. They need no torch, so that `--help` is quick."""

from dataclasses import dataclass

from robustemb.settings import Settings, setting

MOST_TOKENS = 100_000
ATTACK_NAMES = ("pwws", "greedy")

_BY_DEFENSE = "  [default: by defense]"


@dataclass(frozen=True)
class FitSettings(Settings):
    model: str = setting("cnn", "The classifier.", choices=("cnn", "bilstm"))
    defense: str = setting("ascl", "How it is trained.", choices=("standard", "ftml", "ascl", "ibp"))
    fine_tune: bool = setting(False, "Let the task move the word vectors. Words with equal vectors move as one.")
    epochs: int | None = setting(None, "Passes over the data.  [default: by defense; more for small data]", low=1)
    batch_size: int = setting(64, "Texts in a step.", low=2, high=4096)
    rate: float | None = setting(None, "Adam's first learning rate, which decays to 0." + _BY_DEFENSE, low=1e-9)
    vector_rate: float | None = setting(None, "The same for word vectors that move." + _BY_DEFENSE, low=1e-9)
    size: int = setting(128, "Filters of each width, or LSTM cells.", low=1, high=4096)
    dropout: float = setting(0.1, "Dropout before the output layer.", high=0.99)
    max_tokens: int = setting(512, "Tokens read from each text.", low=2, high=MOST_TOKENS)
    keep_words: int = setting(100_000, "Commonest words saved beside those of the data and the synonym sets.")
    validation_share: float = setting(0.1, "Share of the data held out to pick the best epoch.", low=0.001, high=0.5)
    beta: float | None = setting(None, "Weight of the KL term (ascl) or triplet loss (ftml)." + _BY_DEFENSE)
    tau: float = setting(0.1, "Temperature of the contrastive loss (ascl).", low=1e-3)
    inner_steps: int = setting(2, "K: steps of the search for the worst mix of synonyms (ascl).", high=1000)
    alpha: float | None = setting(None, "Margin of the triplet loss (ftml).  [default: follows the vectors' scale]")
    device: str = setting("auto", "auto, cpu, cuda or cuda:N.")
    seed: int = setting(0, "Seed of every random choice.", high=2**32 - 1)


@dataclass(frozen=True)
class EvaluateSettings(Settings):
    certify: bool = setting(False, "Also give the share of texts proved safe under any number of swaps.")
    sample: int = setting(1000, "Texts to attack. Clean and certified accuracy are measured on all.", low=1)
    budget: float = setting(0.25, "Largest share of a text's words that an attack may change.", high=1)
    max_queries: int | None = setting(None, "Queries allowed for each text.  [default: no limit]", low=1)
    held_out: bool = setting(True, "Also attack with a synonym set that the model was not trained on.")
    device: str = setting("auto", "auto, cpu, cuda or cuda:N.")
    seed: int = setting(0, "Seed of the sample.", high=2**32 - 1)
