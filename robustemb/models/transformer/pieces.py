"""The vocabulary of a transformer: words as its tokenizer spells them, and long texts as several windows."""

import copy
import math
import string
from collections import Counter
from collections.abc import Hashable, Mapping
from itertools import cycle, groupby, islice
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from robustemb.errors import RobustembError
from robustemb.models.neural.batch import Spans
from robustemb.models.word_level import PAD_ID, Vocabulary

MAX_REPEATS = 8  # Of a longer run of one punctuation mark, only this many are read.
_LAST_ID = 2**31 - 1  # The ids of words of several pieces count down from here.

Piece = tuple[int, int, int]  # A piece has a row in the matrix, a token type, and the position of its word.


class Windows(NamedTuple):
    """The encoder's inputs for a batch. A text that fits the encoder is one window.

    Attributes:
        rows: Each piece's row in the matrix, special tokens and padding included, shaped [windows, pieces].
        types: Each piece's token type.
        positions: The position of each piece's word. A special token has that of the padding after the text.
        texts: The text that each window belongs to, shaped [windows].
        weights: Each window's share in the features of its text.
    """

    rows: Tensor
    types: Tensor
    positions: Tensor
    texts: Tensor
    weights: Tensor


class PieceVocabulary(Vocabulary):
    """Gives an id to any word. Piece `n` of the tokenizer has row `n + 1` of the matrix, which is also its word's id.

    Args:
        tokenizer: The encoder's tokenizer.
        limit: The most pieces that the encoder reads at once.
        codes: The word that the `sem` defense reads in each word's place.
        word_rows: The rows of the words that are read whole. The words of a synonym group share one.
        truncates: Whether a text ends at the limit, as it does for the models of earlier releases.
    """

    def __init__(
        self,
        tokenizer: Any,
        limit: int,
        codes: Mapping[str, str] = {},
        word_rows: Mapping[str, int] = {},
        truncates: bool = False,
    ) -> None:
        super().__init__({})
        self.tokenizer = tokenizer
        self.limit = limit
        self.truncates = truncates
        self.codes = dict(codes)
        self.word_rows = dict(word_rows)
        self._spellings = {PAD_ID: [(tokenizer.unk_token_id or 0) + 1]}
        self._templates = [self._template("a"), self._template("a", "b")]
        self._marks = {tuple(self._pieces(mark)) for mark in string.punctuation} - {tuple(self._spellings[PAD_ID])}

    def fresh_copy(self) -> Self:
        """Return a copy that has forgotten the ids that it gave out."""
        vocabulary = copy.copy(self)
        vocabulary.rows = {}
        vocabulary._spellings = {PAD_ID: self._spellings[PAD_ID]}
        return vocabulary

    def row(self, token: str) -> int:
        word = self.codes.get(token, token)
        if word not in self.rows:
            rows = self._spell(word) or [PAD_ID]
            self.rows[word] = rows[0]
            if len(rows) > 1:
                self.rows[word] = _LAST_ID - len(self._spellings)
                self._spellings[self.rows[word]] = rows
        return self.rows[word]

    def knows(self, token: str) -> bool:
        return self.tokenizer.unk_token_id not in (row - 1 for row in self.spelling(self.row(token)))

    def fits(self, rows: list[int], premise: int) -> bool:
        if not self.truncates:
            return True
        (window,) = self.windows_of(rows, premise)
        return sum(position < len(rows) for *_, position in window) == sum(len(self.spelling(row)) for row in rows)

    def key(self, word: str) -> Hashable:
        return tuple(self._spell(self.codes.get(word, word))) or PAD_ID

    def recode(self, codes: Mapping[str, str]) -> None:
        self.codes = dict(codes)

    def spelling(self, token_id: int) -> list[int]:
        """Return the rows of the pieces of the word that has this id."""
        return self._spellings.get(token_id) or [token_id]

    def normalize(self, word: str) -> list[str]:
        """Return what the tokenizer makes of a word before it looks for pieces. It may drop accents or split it."""
        if not word.isascii() and self.tokenizer.is_fast and self.tokenizer.backend_tokenizer.normalizer:
            word = self.tokenizer.backend_tokenizer.normalizer.normalize_str(word)
        return word.split()

    def windows(self, token_ids: Tensor, spans: Spans) -> Windows:
        """Return the encoder's inputs for a batch of words' ids."""
        texts = zip(token_ids.tolist(), spans.lengths.tolist(), spans.premises.tolist(), strict=True)
        by_text = [self.windows_of(ids[:length], premise) for ids, length, premise in texts]
        pieces = pad_sequence([torch.tensor(window) for text in by_text for window in text], batch_first=True)
        owners = torch.tensor([owner for owner, text in enumerate(by_text) for _ in text])
        weights = torch.tensor([weight for text in by_text for weight in _window_weights(text)])
        return Windows(*(tensor.to(token_ids.device) for tensor in (*pieces.unbind(dim=2), owners, weights)))

    def windows_of(self, token_ids: list[int], premise: int) -> list[list[Piece]]:
        """Return the windows of one text. In a long pair, each window holds a part of both sentences."""
        before, between, after, types = self._templates[premise > 0]
        room = self.limit - len(before + between + after)
        first = self._sentence(token_ids, range(premise), types[0])
        second = self._sentence(token_ids, range(premise, len(token_ids)), types[1])
        if self.truncates:
            first = first[: room // 2]
            second = second[: room - len(first)]
        firsts = _split_evenly(first, max(room // 2, room - len(second)))
        seconds = _split_evenly(second, room - max(map(len, firsts)))

        def special(rows: list[int], token_type: int) -> list[Piece]:
            return [(row, token_type, len(token_ids)) for row in rows]

        return [
            special(before, types[0]) + left + special(between, types[0]) + right + special(after, types[1])
            for left, right in islice(zip(cycle(firsts), cycle(seconds)), max(len(firsts), len(seconds)))
        ]

    def _sentence(self, token_ids: list[int], positions: range, token_type: int) -> list[Piece]:
        pieces: list[Piece] = []
        for token_id, run in groupby(positions, token_ids.__getitem__):
            rows, kept = self.spelling(token_id), list(run)
            if tuple(rows) in self._marks and not self.truncates:
                del kept[MAX_REPEATS:]
            pieces += [(row, token_type, position) for position in kept for row in rows]
        return pieces

    def _spell(self, word: str) -> list[int]:
        word = word.encode(errors="replace").decode()
        parts = self.normalize(word)
        if self.word_rows.keys().isdisjoint(parts):
            return self._pieces(word) if word else []
        return [
            row for part in parts for row in ([self.word_rows[part]] if part in self.word_rows else self._pieces(part))
        ]

    def _pieces(self, word: str) -> list[int]:
        # A byte-level tokenizer would spell the word otherwise without a space before it.
        return [piece + 1 for piece in self.tokenizer.encode(f" {word}", add_special_tokens=False)]

    def _template(self, *sentences: str) -> tuple[list[int], list[int], list[int], tuple[int, int]]:
        """Return the special tokens before, between and after the sentences, and the token type of each sentence."""
        example = self.tokenizer(*sentences, return_special_tokens_mask=True, return_token_type_ids=True)
        rows, special = [piece + 1 for piece in example["input_ids"]], example["special_tokens_mask"]
        start, end = special.index(0), len(special) - special[::-1].index(0)
        if not start:
            raise RobustembError("This model puts no class token before a text, so it is not an encoder like BERT.")
        between = [rows[n] for n in range(start, end) if special[n]]
        return rows[:start], between, rows[end:], (example["token_type_ids"][start], example["token_type_ids"][end - 1])


def _split_evenly(pieces: list[Piece], limit: int) -> list[list[Piece]]:
    count = max(1, math.ceil(len(pieces) / limit))
    return [pieces[len(pieces) * n // count : len(pieces) * (n + 1) // count] for n in range(count)]


def _window_weights(windows: list[list[Piece]]) -> list[float]:
    """Return each window's share of the text's distinct pieces, so that repeated filler counts only once."""
    if len(windows) == 1:
        return [1.0]
    counts = Counter(row for window in windows for row, *_ in window)
    return [sum(1 / counts[row] for row, *_ in window) / len(counts) for window in windows]
