"""What an attacker may do, one kind a file."""

from robustemb.threats.base import AttackedText, Slot, Threat, ThreatConfig, TriggerWords
from robustemb.threats.combination import THREATS, Threats
from robustemb.threats.synonyms import Synonyms

__all__ = ["THREATS", "AttackedText", "Slot", "Synonyms", "Threat", "ThreatConfig", "Threats", "TriggerWords"]
