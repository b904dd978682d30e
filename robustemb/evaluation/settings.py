"""The settings of `evaluate`. They need no torch, so that `--help` is quick."""

from dataclasses import dataclass

from robustemb._utils.devices import PRECISIONS
from robustemb._utils.settings import Settings, setting
from robustemb.threats.base import DEFAULT_EDITS, DEFAULT_MASKED_LM

DEFAULT_ATTACK = "pwws"
MAX_DEFAULT_SAMPLE = 1000


@dataclass(frozen=True)
class EvaluateSettings(Settings):
    """What a user may set of an evaluation."""

    certify: bool | None = setting(
        None, "Also count the texts that are proved safe, broken and undecided.  [default: if the model has bounds]"
    )
    attack_certified: bool = setting(True, "Attack certified texts too. That checks the proof, and takes far longer.")
    sample: int | None = setting(
        None, f"Texts to attack.  [default: {MAX_DEFAULT_SAMPLE}, or fewer if that is over some minutes' work]", low=1
    )
    target_class: str | None = setting(
        None, "Attack and certify only this class.  [default: as in fit, for its threats]", is_label=True
    )
    budget: float | None = setting(
        None,
        "Largest share of a text's words that an attack may change, though it may always change one.  "
        "[default: 0.25; 1 for typos and lookalikes]",
        high=1,
    )
    max_edits: int | None = setting(None, f"Edits of any-word.  [default: as in fit, else {DEFAULT_EDITS}]", 1, 10_000)
    masked_lm: str = setting(DEFAULT_MASKED_LM, "For that threat: a Hugging Face name or folder.")
    max_queries: int | None = setting(
        None, "Queries for each text.  [default: no limit, unless the default sample needs one]", low=1
    )
    held_out: bool = setting(True, "Also attack with a synonym set that the model was not trained on.")
    device: str = setting("auto", "auto, cpu, cuda or cuda:N.")
    precision: str = setting("auto", "Of the attacks' search. Results are confirmed in float32.", choices=PRECISIONS)
    seed: int = setting(0, "Seed of the sample, and of the attacks that draw at random.", high=2**32 - 1)
