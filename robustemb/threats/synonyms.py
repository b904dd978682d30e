"""Swapping words for those that a synonym set lists."""

from functools import cached_property

from robustemb.synonyms.table import Replacements, union
from robustemb.text import is_word, lower_case, match_case
from robustemb.text.strings import plain
from robustemb.threats.base import DEFAULT_SHARE, Threat


class Synonyms(Threat):
    """The attacker may swap words for their listed synonyms.

    One word replaces one word and takes its capitals, so that a swap never moves another token.
    """

    name = "synonyms"
    default_share = DEFAULT_SHARE
    uses_sets = True

    @property
    def allows(self) -> str:
        return f"swap {self.extent} for single words that {self.title or 'a synonym set'} lists"

    @property
    def title(self) -> str:
        return " + ".join(synonym_set.name for synonym_set in self.config.sets)

    @cached_property
    def table(self) -> Replacements:
        """The union of the synonym sets."""
        return union(self.config.sets)

    @cached_property
    def left_out(self) -> int:
        """How many listed pairs have a phrase or a hyphen in them, so that no attack or certificate covers them."""
        return sum(len(synonyms) - len(self.replacements(word)) for word, synonyms in self.table.items())

    def replacements(self, word: str) -> list[str]:
        token = lower_case(word).replace("’", "'")
        listed = dict.fromkeys(new for synonym_set in self.config.sets for new in synonym_set.table.get(token, ()))
        if not (listed and is_word(token)):
            return []
        words = list(filter(_is_one_word, listed))
        if word.islower():
            return words
        return [match_case(synonym, word) for synonym in words]

    def identity(self) -> list[object]:
        return [synonym_set.sha256 for synonym_set in self.config.sets]


def _is_one_word(option: str) -> bool:
    """Return whether this is one word in every form of Unicode."""
    return is_word(option) and (option.isascii() or is_word(plain(option)))
