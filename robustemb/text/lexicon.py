"""The words that a model knows, and which of them it takes any other token for."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse

from robustemb.text.lookalikes import Skeletons
from robustemb.text.shapes import is_mostly_digits, shape_of
from robustemb.text.spelling import Speller


@dataclass(frozen=True, eq=False, repr=False)
class Lexicon:
    words: list[str]  # the commonest first
    skeletons: Skeletons | None = None
    corrects: bool = False
    shapes: bool = False
    keys: bool = False

    def read(self, token: str) -> str:
        """Itself if it is known; else a word that it looks like, or is a typo of; else its shape."""
        if token in self._ranks:
            return token
        word = self._twin(token)
        if word is None and self.corrects and not is_mostly_digits(token):
            key = self._speller.correct(self._keys(token)[0])
            word = key and self._by_key[key][0]
        return word or (self.shapes and shape_of(token, self.keys)) or token

    def rank(self, token: str) -> int | None:
        """Of the known word that it is or looks like."""
        return self._ranks.get(token if token in self._ranks else self._twin(token) or "")

    def after_a_typo(self, token: str) -> list[str]:
        """Tokens that between them are read as all that one inner typo in this word can be. "" is any unknown one."""
        keys = self._keys(token)
        found = [word for key in keys for other in self._speller.after_a_typo(key) for word in self._by_key[other]]
        if keys[0] in self._by_key:
            return found
        return [*found, "", *["n't"] * token.endswith("'t")]  # a vocabulary reads any unknown -n't as that

    def _twin(self, token: str) -> str | None:
        if self.skeletons is None or is_mostly_digits(token):
            return None
        return next((self._by_key[key][0] for key in self._keys(token) if key in self._by_key), None)

    def _keys(self, token: str) -> list[str]:
        return self.skeletons.of(token) if self.skeletons else [token]

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {word: n for n, word in enumerate(self.words)}

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        alike, words = defaultdict(list), list(filterfalse(is_mostly_digits, self.words))
        for key, word in zip(self.skeletons.of_words(words) if self.skeletons else words, words, strict=True):
            alike[key].append(word)
        return dict(alike)

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self._by_key)
