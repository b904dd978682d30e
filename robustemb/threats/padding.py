"""Leaving a text as it is, and burying it."""

from robustemb.threats.base import AttackedText, Slot, Threat

_FLOOD, _MAX_FLOOD_LENGTH = 1024, 16_384  # tokens, to push a text past all that a model reads
_REPEATS = 20


class Padding(Threat):
    """White space parts the added text from the old. To write on to a word is to edit that word."""

    name = "padding"
    adds_text = uses_trigger_words = True

    @property
    def allows(self) -> str:
        return "add any text before and after"

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        words, texts = attacked_text.trigger_words
        read = attacked_text.preprocessor.max_tokens
        flood = "." * (read if read <= _MAX_FLOOD_LENGTH else _FLOOD)
        additions = [*texts[:3], " ".join(texts[:3]), " ".join(texts), " ".join([*words] * _REPEATS), flood]
        options, end = [each for each in dict.fromkeys(additions) if each], len(attacked_text.body)
        return [Slot(0, 0, [f"{each} " for each in options]), Slot(end, end, [f" {each}" for each in options])]

    def budget(self, words: int) -> int:
        return 2
