"""Adding other text before and after a text that stays as it is."""

from robustemb.threats.base import AttackedText, Slot, Threat

# One addition is filler, which pushes the text past all that a model reads. These lengths are in tokens.
_MAX_FILLER_LENGTH = 16_384
_SHORT_FILLER_LENGTH = 1024  # A model that reads more than the longest filler gets this one.

_REPEATS = 20  # Another addition is the trigger words, this many times over.


class Padding(Threat):
    """The attacker may add any text before and after, with white space in between.

    To add letters directly to a word is to edit that word, which this threat does not allow.
    """

    name = "padding"
    adds_text = uses_trigger_words = True

    @property
    def allows(self) -> str:
        return "add any text before and after"

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        words, texts = attacked_text.trigger_words
        max_tokens = attacked_text.preprocessor.max_tokens
        filler = "." * (max_tokens if max_tokens <= _MAX_FILLER_LENGTH else _SHORT_FILLER_LENGTH)
        additions = [*texts[:3], " ".join(texts[:3]), " ".join(texts), " ".join([*words] * _REPEATS), filler]
        options = dict.fromkeys(filter(None, additions))
        end = len(attacked_text.body)
        return [Slot(0, 0, [f"{option} " for option in options]), Slot(end, end, [f" {option}" for option in options])]

    def budget(self, words: int) -> int:
        return 2
