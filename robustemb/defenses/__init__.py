"""The defenses, by name. Each is a loss for the training loop."""

from typing import TYPE_CHECKING

from robustemb._utils.registry import Registry

if TYPE_CHECKING:
    from robustemb.defenses.base import Defense

DEFENSES: "Registry[type[Defense]]" = Registry(
    "robustemb.defenses",
    {
        "standard": "base:Standard",
        "ibp": "ibp:Ibp",
        "margin": "ibp:Margin",
        "readings": "readings:Readings",
        "ftml": "ftml:Ftml",
        "ascl": "ascl:Ascl",
        "ascc": "ascc:Ascc",
        "atfl": "atfl:Atfl",
        "sem": "sem:Sem",
        "adv": "adv:Adv",
        "cl": "ascl:Cl",
        "acl": "ascl:Acl",
        "scl": "ascl:Scl",
    },
)
