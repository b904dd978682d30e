"""The settings of `train`. docs/vectors.md says how the defaults were chosen."""

from dataclasses import dataclass, replace

from robustemb._utils.settings import Settings, setting
from robustemb.embeddings.subsets import CASE_RULES

_BY_STRENGTH = "  [default: by --strength]"


@dataclass(frozen=True)
class TrainSettings(Settings):
    """The options of `robustemb train` that are numbers or switches."""

    keep_meaning: bool = setting(True, "Keep apart negations, numbers, opposites and unrelated words.")
    strength: float = setting(0.5, "From 0, which keeps the most meaning, to 1, which resists attack best.", high=1)
    case_variants: str = setting(
        "close", "Which of Good and GOOD take the new vector of good.", choices=tuple(CASE_RULES)
    )
    p: float = setting(2.0, "Order of the norm.", low=1, high=8)
    alpha: float | None = setting(None, "Distance out to which negatives are pushed.  [default: follows the scale]")
    wordnet_weight: float = setting(0.2, "Weight of the pairs that only `wordnet` lists, beside other sets.", high=100)
    negatives: int = setting(8, "Random negatives for each word in each step.", high=256)
    negative_weight: float = setting(0.25, "Weight of their push; a word's pull on its synonyms weighs 1.", high=100)
    hard_negatives: int = setting(4, "Nearest non-synonyms for each frequent word.", high=64)
    hard_weight: float = setting(0.02, "Weight of their push.", high=100)
    antonym_weight: float = setting(0.15, "Weight of the push on antonyms.", high=100)
    pull: float | None = setting(None, "Weight of the pull to the original vector." + _BY_STRENGTH, high=100)
    tension: float | None = setting(None, "How hard synonyms that did not fuse are drawn in." + _BY_STRENGTH, high=100)
    balance: float = setting(1.0, "How far to damp the directions that all refined words share.", high=1)
    steps: int | None = setting(None, "Adam steps.  [default: 30 on groups, 100 on words]", low=1, high=100_000)
    device: str = setting("auto", "auto, cpu, cuda or cuda:N.")
    seed: int = setting(0, "Seed of the negatives.", high=2**32 - 1)

    def resolved(self, typical_distance: float, has_labels: bool) -> "TrainSettings":
        """Return a copy with a number for each setting that was left to the strength and the scale of the vectors."""
        max_tension, steps = 14, 100
        if has_labels:  # A high tension would close the gaps between words that the labels keep apart.
            max_tension, steps = 7, 30
        elif self.keep_meaning:
            max_tension, steps = 40, 30
        derived = {
            "alpha": (0.8 - 0.3 * self.strength) * typical_distance,
            "pull": 0.42 * (1 - self.strength) ** 2,
            "tension": max_tension * self.strength**2,
            "steps": steps,
        }
        return replace(self, **{name: value for name, value in derived.items() if getattr(self, name) is None})  # type: ignore[arg-type]
