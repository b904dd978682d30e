"""All the versions of one text that a threat offers."""

from dataclasses import dataclass
from typing import Self

from robustemb.embeddings import Ints
from robustemb.text import Edit, Text, splice, with_body
from robustemb.threats import AttackedText, Slot, Threat


@dataclass(frozen=True)
class EditSpace:
    """A *choice* has one number for each slot: 0 leaves it as it is, and k puts in its k-th option."""

    attacked_text: AttackedText
    slots: list[Slot]
    budget: int  # the most slots that a choice may change

    @classmethod
    def of(cls, attacked_text: AttackedText, threat: Threat) -> Self:
        return cls(attacked_text, threat.slots(attacked_text), threat.budget(len(attacked_text.words)))

    def edits(self, choice: Ints) -> list[Edit]:
        chosen = ((self.slots[n], choice[n]) for n in choice.nonzero()[0])
        return [Edit(slot.start, slot.end, slot.options[value - 1]) for slot, value in chosen]

    def render(self, choice: Ints) -> Text:
        return self.edited(self.edits(choice))

    def edited(self, edits: list[Edit]) -> Text:
        return with_body(self.attacked_text.text, splice(self.attacked_text.body, edits))
