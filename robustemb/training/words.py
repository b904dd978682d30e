"""Which words a new model knows, and how it reads the others."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from robustemb import synonyms as synonym_sets
from robustemb.embeddings import Embeddings
from robustemb.models.neural.base import Origin
from robustemb.synonyms.table import words_of
from robustemb.text import Care, Preprocessor, is_word, tokenize
from robustemb.text.lexicon import Lexicon
from robustemb.text.lookalikes import Skeletons
from robustemb.text.shapes import SHAPES, shape_of
from robustemb.text.tokenizer import CONTEXTUAL
from robustemb.threats import Synonyms
from robustemb.training.recipe import Recipe

_FEWEST_TIMES, _FEWEST_WITH_DIGITS = 2, 5  # what comes once is often a misspelling, or a code
_LONGEST_NUMBER = 2  # that is a word of its own, as in 7/10
_MOST_OWN_WORDS = 30_000


def first_preprocessor(recipe: Recipe, needs: Care) -> Preprocessor:
    """Enough to count the data's words."""
    return Preprocessor(recipe.max_tokens, "plain" if Care.DISGUISES in needs else "composed")


@dataclass(frozen=True)
class WordChoice:
    counts: Counter[str]  # of the tokens in the training texts
    synonyms: Synonyms
    needs: Care
    recipe: Recipe

    def origin(self, vectors: Embeddings | None, encoder: str | None, others: Iterable[str]) -> Origin:
        """`others` are tokens that should have their vectors though they were not counted."""
        listed, frequent = words_of(self.synonyms.table), self._frequent()
        if Care.SPELLING in self.needs:
            needed = listed.union(frequent)
        else:  # all that an attack with a shipped set could put in, too
            shipped = (words_of(each.load().table) for each in synonym_sets.NAMED.values() if each.ships)
            needed = listed.union(self.counts, others, *shipped)
        own = [*frequent, *SHAPES, *sorted(CONTEXTUAL), *sorted(filter(is_word, listed))]
        return Origin(
            vectors, needed, self.recipe.keep_words, encoder, list(dict.fromkeys(own)) * self.recipe.own_words
        )

    def preprocessor(self, known: Iterable[str]) -> Preprocessor:
        """For a model that has rows for the `known` words."""
        preprocessor, shapes = first_preprocessor(self.recipe, self.needs), self.recipe.own_words
        corrects, sees_through = Care.SPELLING in self.needs, Care.DISGUISES in self.needs
        if not (shapes or corrects or sees_through):
            return preprocessor
        tokens = (
            word
            for word in known
            if word in CONTEXTUAL or (tokenize(word) == [word] and preprocessor.word(word) == word)
        )
        words = sorted((word for word in tokens if not shapes or self._is_more_than_its_shape(word)), key=self._rank)
        return replace(
            preprocessor, lexicon=Lexicon(words, Skeletons.from_unicode() if sees_through else None, corrects, shapes)
        )

    def _frequent(self) -> list[str]:
        often = (word for word, count in self.counts.most_common() if count >= _FEWEST_TIMES)
        return list(filter(self._is_more_than_its_shape, often))[:_MOST_OWN_WORDS]

    def _is_more_than_its_shape(self, word: str) -> bool:
        if not shape_of(word):
            return True
        return self.counts[word] >= _FEWEST_WITH_DIGITS and (not word.isdecimal() or len(word) <= _LONGEST_NUMBER)

    def _rank(self, word: str) -> int:
        return -self.counts[word]
