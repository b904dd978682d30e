"""The settings of `harden`. They need no torch, so that `--help` is quick."""

from dataclasses import dataclass

from robustemb._utils.settings import Settings, setting


@dataclass(frozen=True)
class HardenSettings(Settings):
    strength: float = setting(0.5, "From 0, which keeps the most meaning, to 1, which resists attack best.", high=1)
    disguises: bool = setting(True, "Read look-alike, full-width and invisible characters as plain ones.")
    sample: int = setting(100, "Texts of --data to attack.", low=1)
    seed: int = setting(0, "Seed of the texts that the card is measured on.", high=2**32 - 1)

    @property
    def price(self) -> float:
        """What fusing two groups must be worth. Below 1, rare words chain together into groups of thousands."""
        return 1 + 16 * 400**-self.strength
