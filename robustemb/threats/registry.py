"""The threats, by name, in the order in which an attacker who has several uses them."""

from robustemb._utils.registry import Registry
from robustemb.threats.base import Threat

THREATS: Registry[type[Threat]] = Registry(
    "robustemb.threats",
    {
        "synonyms": "synonyms:Synonyms",
        "masked-lm": "masked_lm:MaskedLm",
        "any-word": "any_word:AnyWord",
        "typos": "typos:Typos",
        "lookalikes": "lookalikes:Lookalikes",
        "padding": "padding:Padding",
    },
)
