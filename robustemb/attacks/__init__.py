"""The attacks, by name. Each takes a `Referee` and proposes a choice of swaps."""

from collections.abc import Callable

from robustemb.attacks.greedy import greedy
from robustemb.attacks.pwws import pwws
from robustemb.attacks.referee import Referee
from robustemb.embeddings import Ints

ATTACKS: dict[str, Callable[[Referee], Ints]] = {"pwws": pwws, "greedy": greedy}
