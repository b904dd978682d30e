"""What an attacker may do, one kind a file."""

from robustemb.threats.base import THREATS, AttackedText, Slot, Threat, ThreatConfig, Threats, TriggerWords
from robustemb.threats.synonyms import Synonyms

__all__ = ["THREATS", "AttackedText", "Slot", "Synonyms", "Threat", "ThreatConfig", "Threats", "TriggerWords"]
