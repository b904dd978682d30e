"""Swapping words for those that a synonym set lists."""

from collections.abc import Sequence
from functools import cached_property

from robustemb.synonyms.table import Replacements, union
from robustemb.text import Preprocessor, is_word, match_case
from robustemb.text.normalising import plain
from robustemb.threats.attacked_text import AttackedText, Slot
from robustemb.threats.base import DEFAULT_SHARE, Threat


class Synonyms(Threat):
    """One word for one word, with its capitals, so that a swap never moves another token."""

    name = "synonyms"
    default_share = DEFAULT_SHARE
    uses_sets = True

    @property
    def allows(self) -> str:
        return f"swap {self._extent()} for single words that {self.title or 'a synonym set'} lists"

    @property
    def title(self) -> str:
        return " + ".join(each.name for each in self.config.sets)

    @cached_property
    def table(self) -> Replacements:
        return union(self.config.sets)

    @cached_property
    def left_out(self) -> int:
        """How many listed pairs have a phrase or a hyphen in them, so that no attack or certificate covers them."""
        return sum(len(others) - len(self.replacements(word)) for word, others in self.table.items())

    def replacements(self, token: str) -> list[str]:
        listed = dict.fromkeys(word for each in self.config.sets for word in each.table.get(token, ()))
        return list(filter(_is_one_word, listed)) if listed and is_word(token) else []

    def slots(self, attacked_text: AttackedText) -> list[Slot]:
        return [
            word.slot(options if word.written.islower() else [match_case(each, word.written) for each in options])
            for word in attacked_text.words
            if (options := self.replacements(word.lower))
        ]

    def perturbation_set(self, token: str, preprocessor: Preprocessor) -> Sequence[str]:
        return self.replacements(token)

    def identity(self) -> list[object]:
        return [each.sha256 for each in self.config.sets]


def _is_one_word(option: str) -> bool:
    """Under every reading."""
    return is_word(option) and (option.isascii() or is_word(plain(option)))
