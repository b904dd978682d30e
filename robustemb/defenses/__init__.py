"""The defenses, by name."""

from robustemb.defenses.ascl import Ascl
from robustemb.defenses.base import Defense
from robustemb.defenses.ftml import Ftml
from robustemb.defenses.ibp import Ibp

DEFENSES: dict[str, type[Defense]] = {"standard": Defense, "ftml": Ftml, "ascl": Ascl, "ibp": Ibp}
