"""Replacing, inserting or deleting a few words, with no list of what may be put in."""

from robustemb.threats.base import AttackedText, Slot, Threat

_MAX_INSERTIONS = 64  # An attack inserts at most this many words, all at the start of the text.


class AnyWord(Threat):
    """The attacker may edit any `max_edits` words. An attack tries the trigger words, and deletion.

    A word is what the tokenizer takes for one, so `well-made` is two.
    """

    name = "any-word"
    uses_trigger_words = True

    @property
    def allows(self) -> str:
        noun = "word" if self.free_edits == 1 else "words"
        return f"replace, insert or delete any {self.free_edits} {noun}"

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
