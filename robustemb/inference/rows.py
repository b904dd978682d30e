"""From a string straight to a model's rows, for predicting. A corpus does the same for training and for threats."""

from typing import NamedTuple

from robustemb.models.vocabulary import PAD_ID, Vocabulary
from robustemb.text import Preprocessor, Text

_UNKNOWN = -1
_MOST_TOKENS, _LONGEST_TOKEN = 1 << 16, 40  # that are remembered: strangers write the texts


class Read(NamedTuple):
    rows: list[int]
    truncated: bool
    unknown: float


class RowReader(dict[str, int]):
    """It remembers the row of each token that it has met lately. It takes no lock, since a row never changes."""

    def __init__(self, preprocessor: Preprocessor, vocabulary: Vocabulary) -> None:
        self.preprocessor, self.vocabulary = preprocessor, vocabulary
        self["<unknown>"]  # builds the lexicon's tables now, for threads and forked workers to share

    def read(self, text: Text) -> Read:
        premise, body, joined, truncated = self.preprocessor.tokens(self.preprocessor.normalised(text))
        rows, written = list(map(self.__getitem__, premise + body + joined)), len(premise) + len(body)
        unknown = 0.0
        if _UNKNOWN in rows:
            unknown = rows[:written].count(_UNKNOWN) / written
            rows = [PAD_ID if row == _UNKNOWN else row for row in rows]
        return Read(rows, truncated or not self.vocabulary.fits(rows, len(premise)), unknown)

    def __missing__(self, token: str) -> int:
        word = self.preprocessor.word(token)
        row = self.vocabulary.row(word) if self.vocabulary.knows(word) else _UNKNOWN
        if len(self) >= _MOST_TOKENS:
            self.clear()
        if len(token) <= _LONGEST_TOKEN:
            self[token] = row
        return row
