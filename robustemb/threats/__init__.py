"""What an attacker may do, one kind a file."""

from robustemb.threats.attacked_text import AttackedText, Slot, TriggerWords
from robustemb.threats.base import Threat, ThreatConfig
from robustemb.threats.combination import Threats
from robustemb.threats.registry import THREATS
from robustemb.threats.synonyms import Synonyms

__all__ = ["THREATS", "AttackedText", "Slot", "Synonyms", "Threat", "ThreatConfig", "Threats", "TriggerWords"]
