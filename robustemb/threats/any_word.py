"""A few edits, with no list at all."""

from robustemb.threats.base import AttackedText, Slot, Threat

_MAX_INSERTIONS = 64


class AnyWord(Threat):
    """A word is what the tokenizer takes for one, so `well-made` is two. Attacks try those that pull hardest."""

    name = "any-word"
    uses_trigger_words = True

    @property
    def allows(self) -> str:
        return f"replace, insert or delete any {self.free_edits} word{'s' * (self.free_edits != 1)}"

    @property
    def free_edits(self) -> int:
        return self.config.max_edits

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        trigger_words = attacked_text.trigger_words.words
        insertion = Slot(0, 0, [f"{word} " for word in trigger_words])
        insertions = [insertion] * min(self.free_edits, _MAX_INSERTIONS) if trigger_words else []
        return [word.slot([*trigger_words, ""]) for word in attacked_text.words] + insertions

    def budget(self, words: int) -> int:
        return self.free_edits
