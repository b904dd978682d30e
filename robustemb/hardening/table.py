"""An encoder's token table, with a row for each word of the synonym sets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from robustemb import synonyms as synonym_sets
from robustemb.embeddings import Floats, Ints, rows_by_lower_case, zipf
from robustemb.embeddings.geometry import unit
from robustemb.embeddings.sources import load
from robustemb.errors import RobustembError, listing
from robustemb.hardening.fusing import WordGraph
from robustemb.hardening.whole_words import token_forms, with_tokens
from robustemb.synonyms.contrasts import KINDS, NEGATIONS
from robustemb.synonyms.named import is_mild
from robustemb.synonyms.table import SynonymSet, edges, union, words_of

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_RARE = 200_000  # the rank of a word that a vocabulary lacks
_COMMON = 2000  # words
_MILD_WEIGHT = 0.2
_PRIOR_SHARE = 0.5  # of the frequency stays with rank, for the words that a corpus lacks


@dataclass(frozen=True)
class WordTable:
    """An encoder's tokenizer and table, extended so that each listed word is one token."""

    tokenizer: Tokenizer
    table: Floats
    graph: WordGraph
    numbers: dict[str, int]  # of each listed word in the graph. Words that the tokenizer reads alike share one
    rows: Ints  # of each number in the table

    @classmethod
    def of(
        cls, tokenizer: Tokenizer, table: Floats, static: bool, sets: Sequence[SynonymSet], counts: Mapping[str, int]
    ) -> WordTable:
        """A `static` model only adds up its tokens' rows."""
        forms = token_forms(tokenizer, sorted(words_of(union(sets))))
        spellings = {form: [piece.id for piece in tokenizer.model.tokenize(form)] for form in forms.values()}
        spellings = {form: pieces for form, pieces in spellings.items() if pieces}
        number = {form: n for n, form in enumerate(spellings)}
        numbers = {word: number[form] for word, form in forms.items() if form in number}
        swaps = [edges(each.table, numbers) for each in sets]
        if not any(map(len, swaps)):
            raise RobustembError(
                f"The tokenizer can take no pair of these synonyms as single words: {listing(union(sets))}. "
                "Pass `synonyms=` with a list of single words in the encoder's language."
            )
        known = [tokenizer.token_to_id(form) for form in spellings]
        frequency = _frequency(numbers, known, counts)
        shares = [_MILD_WEIGHT if is_mild(each) and not all(map(is_mild, sets)) else 1 for each in sets]
        graph = WordGraph(
            np.stack([_as_one_row(table[pieces], static) for pieces in spellings.values()]),
            frequency,
            np.concatenate(swaps),
            np.concatenate([share * frequency[each[:, 0]] for share, each in zip(shares, swaps, strict=True)]),
            _opposites(numbers, frequency),
        )
        new = {form: pieces for (form, pieces), row in zip(spellings.items(), known, strict=True) if row is None}
        extended = with_tokens(tokenizer, new)
        vocabulary, longer = extended.get_vocab(), np.pad(table[: tokenizer.get_vocab_size()], [(0, len(new)), (0, 0)])
        return cls(extended, longer, graph, numbers, np.array([vocabulary[form] for form in spellings]))

    @property
    def frequency(self) -> dict[str, float]:
        return {word: self.graph.frequency[n] for word, n in self.numbers.items()}

    def filled(self, vectors: Floats) -> Floats:
        """The whole table, with these vectors for the words of the graph."""
        table = self.table.copy()
        table[self.rows] = vectors
        return table


def _as_one_row(pieces: Floats, static: bool) -> Floats:
    """The sum of a word's pieces. A transformer gets it at their usual length, which is what its layers expect."""
    total = pieces.sum(axis=0)
    return total if static else unit(total) * np.linalg.norm(pieces, axis=1).mean()


def _opposites(numbers: Mapping[str, int], frequency: np.ndarray) -> Ints:
    """Antonyms; two numbers, days or months; and a negation and a common word. `nope` may still join `no`."""
    least = np.sort(frequency)[-_COMMON:][0]
    common = tuple(word for word, n in numbers.items() if frequency[n] >= least and word not in NEGATIONS)
    kinds = {word: tuple(other for other in kind if other != word) for kind in KINDS.values() for word in kind}
    tables = synonym_sets.antonyms().table, kinds, dict.fromkeys(NEGATIONS, common)
    return np.concatenate([edges(table, numbers) for table in tables])


def _frequency(numbers: Mapping[str, int], token_ids: list[int | None], counts: Mapping[str, int]) -> np.ndarray:
    """By Zipf's law, from each word's rank in English and in the tokenizer, which serves for any language."""
    size, words = len(token_ids), list(numbers.values())
    ids = np.array([np.inf if row is None else row for row in token_ids])
    english = rows_by_lower_case(load("robust-glove").words, numbers)
    in_tokenizer = zipf(np.where(np.isfinite(ids), ids.argsort(kind="stable").argsort(), _RARE))
    prior = np.bincount(words, zipf(english.get(word, _RARE) for word in numbers), size) + in_tokenizer / 4
    if not counts:
        return prior / prior.sum()
    seen = np.bincount(words, [counts.get(word, 0) for word in numbers], size)
    if not seen.any():
        raise RobustembError("No word of the corpus has a synonym. Check that it is text in the same language.")
    return _PRIOR_SHARE * prior / prior.sum() + (1 - _PRIOR_SHARE) * seen / seen.sum()
