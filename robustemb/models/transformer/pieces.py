"""Words as a Hugging Face tokenizer spells them."""

import copy
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from robustemb.errors import RobustembError
from robustemb.models.neural.batch import Spans
from robustemb.models.vocabulary import PAD_ID, Vocabulary

_PAST_THE_MATRIX = 2**31 - 1  # such rows count down from here


class Spelled(NamedTuple):
    """Texts in pieces, special ones included [texts, pieces]."""

    rows: Tensor  # blank past each end
    types: Tensor
    owners: Tensor  # the position of each piece's word; for a special piece, the blank that ends the text


class _Frame(NamedTuple):
    """The special pieces before, between and after the sentences, and the token types of the two halves."""

    before: list[int]
    between: list[int]
    after: list[int]
    types: tuple[int, int]


class Pieces(Vocabulary):
    """Piece `n` has row `n + 1` of the matrix. A word of several pieces gets a row past it when first seen."""

    def __init__(self, tokenizer: Any, limit: int, codes: Mapping[str, str]) -> None:
        super().__init__({})
        self.tokenizer, self.limit, self.codes = tokenizer, limit, dict(codes)
        self._spellings = {PAD_ID: [(tokenizer.unk_token_id or 0) + 1]}
        self._frames = [self._frame("a"), self._frame("a", "b")]

    def afresh(self) -> Self:
        """Without the words that it has seen."""
        twin = copy.copy(self)
        twin.rows, twin._spellings = {}, {PAD_ID: self._spellings[PAD_ID]}
        return twin

    def row(self, token: str) -> int:
        word = self.codes.get(token, token)
        if word not in self.rows:
            rows = self._spell(word) or [PAD_ID]
            self.rows[word] = rows[0] if len(rows) == 1 else _PAST_THE_MATRIX - len(self._spellings)
            if len(rows) > 1:
                self._spellings[self.rows[word]] = rows
        return self.rows[word]

    def knows(self, token: str) -> bool:
        return self.tokenizer.unk_token_id not in (row - 1 for row in self.spelling(self.row(token)))

    def fits(self, rows: list[int], premise: int) -> bool:
        spelled = self.spell_text(rows, len(rows), premise)
        return sum(owner < len(rows) for *_, owner in spelled) == sum(len(self.spelling(row)) for row in rows)

    def words(self, needed: Iterable[str]) -> Iterable[str]:
        return sorted(needed)

    def recode(self, codes: Mapping[str, str]) -> None:
        self.codes = dict(codes)

    def stored(self) -> Mapping[str, str]:
        return self.codes

    def spelling(self, row: int) -> list[int]:
        return self._spellings.get(row) or [row]

    def add_tokens(self, words: Iterable[str]) -> dict[int, int]:
        """Make one token of each word that has several pieces. Gives the old row behind each new one."""
        from tokenizers import AddedToken

        old = {word: self.row(word) for word in words if len(self.spelling(self.row(word))) > 1}
        self.tokenizer.add_tokens([AddedToken(word, single_word=True, lstrip=True, normalized=True) for word in old])
        self.rows = {}
        return {self.row(word): row for word, row in old.items() if self.row(word) not in self._spellings}

    def spell(self, rows: Tensor, spans: Spans) -> Spelled:
        texts = zip(rows.tolist(), spans.lengths.tolist(), spans.premises.tolist(), strict=True)
        padded = pad_sequence([torch.tensor(self.spell_text(*each)) for each in texts], batch_first=True)
        return Spelled(*padded.to(rows.device).unbind(dim=2))

    def spell_text(self, rows: list[int], length: int, premise: int) -> list[tuple[int, int, int]]:
        frame = self._frames[premise > 0]
        room = self.limit - len(frame.before + frame.between + frame.after)

        def words(positions: range, most: int, kind: int) -> list[tuple[int, int, int]]:
            return list(islice(((piece, kind, n) for n in positions for piece in self.spelling(rows[n])), most))

        def special(pieces: list[int], kind: int) -> list[tuple[int, int, int]]:
            return [(piece, kind, length) for piece in pieces]

        one, two = frame.types
        first = words(range(premise), room // 2, one)
        second = words(range(premise, length), room - len(first), two)
        return special(frame.before, one) + first + special(frame.between, one) + second + special(frame.after, two)

    def _spell(self, token: str) -> list[int]:
        # After a space, since byte-level tokenizers spell a word otherwise at the very start of a text.
        text = f" {token}".encode(errors="replace").decode() if token else ""
        return [piece + 1 for piece in self.tokenizer.encode(text, add_special_tokens=False)]

    def _frame(self, *sentences: str) -> _Frame:
        """As the tokenizer lays out an example."""
        example = self.tokenizer(*sentences, return_special_tokens_mask=True, return_token_type_ids=True)
        rows, special = [piece + 1 for piece in example["input_ids"]], example["special_tokens_mask"]
        first, end = special.index(0), len(special) - special[::-1].index(0)
        if not first:
            raise RobustembError("This model puts no class token before a text, so it is not an encoder like BERT.")
        between = [rows[n] for n in range(first, end) if special[n]]
        types = example["token_type_ids"][first], example["token_type_ids"][end - 1]
        return _Frame(rows[:first], between, rows[end:], types)
