"""The attacks, by name."""

from typing import TYPE_CHECKING

from robustemb._utils.registry import Registry

if TYPE_CHECKING:
    from robustemb.attacks.goal_function import Attack

ATTACKS: "Registry[Attack]" = Registry(
    "robustemb.attacks",
    {
        "pwws": "pwws:pwws",
        "greedy": "greedy:greedy",
        "textfooler": "textfooler:textfooler",
        "ga": "ga:ga",
        "pso": "pso:pso",
        "hla": "hla:hla",
    },
)
SEES_ONLY_LABELS = "hla"
