"""The settings of `harden`. They need no torch, so that `--help` is quick."""

from dataclasses import dataclass

from robustemb._utils.settings import Settings, setting


@dataclass(frozen=True)
class HardenSettings(Settings):
    """The options of `robustemb harden` that are numbers or switches."""

    strength: float = setting(0.5, "From 0, which keeps the most meaning, to 1, which resists attack best.", high=1)
    disguises: bool = setting(True, "Read look-alike, full-width and invisible characters as plain ones.")
    sample: int = setting(100, "Held-out texts of --data to attack and to certify.", low=1)
    seed: int = setting(0, "Seed of the texts that the card is measured on.", high=2**32 - 1)
