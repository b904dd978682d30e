"""The attacks, by name. An attack only proposes texts, and a `GoalFunction` judges them."""

from typing import TYPE_CHECKING

from robustemb._utils.registry import Registry

if TYPE_CHECKING:
    from robustemb.attacks.goal_function import Attack

ATTACKS: "Registry[Attack]" = Registry(
    "robustemb.attacks",
    {
        "pwws": "greedy:pwws",
        "greedy": "greedy:greedy",
        "textfooler": "greedy:textfooler",
        "ga": "ga:ga",
        "pso": "pso:pso",
        "hla": "hla:hla",
    },
)
