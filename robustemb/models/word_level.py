"""The way from strings to token ids, for the models that read whole words."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from robustemb.embeddings import Embeddings, Floats, Ints, rows_by_lower_case
from robustemb.models import ragged
from robustemb.models.base import Logits, Model, ModelState, Output, dequantize
from robustemb.text import Preprocessor, Text, body_of, tokenize
from robustemb.text.strings import lower_case

PAD_ID = 0  # Padding and unknown words have this id. Its vector, the blank, is all zeros and is never trained.
_NEW_SPREAD = 0.5  # A new word's vector gets noise of this many standard deviations of the matrix.

_BATCH_WEIGHTS = 1 << 18  # A batch's positions times its classes stay near this, to fit the processor's cache.
_CACHED_TOKENS = 1 << 17  # The cache is bounded, since strangers write the texts.
_MAX_CACHED_TOKEN_LENGTH = 40
_UNKNOWN = -1
_END = "\x01"  # This token separates the texts that are tokenized as one string.


@dataclass
class Vocabulary:
    """Each lower-case word's row in a model's matrix. Words with equal vectors share one, and so stay merged."""

    rows: dict[str, int]

    @classmethod
    def select(cls, embeddings: Embeddings, needed: set[str], commonest: int) -> tuple["Vocabulary", Floats]:
        """Return a vocabulary of the `needed` words and the `commonest` others, and its matrix."""
        wanted = needed | set(map(lower_case, embeddings.words[:commonest])) | {"n't"}
        sources = rows_by_lower_case(embeddings.words, wanted)
        distinct = {bytes(4 * embeddings.dim): PAD_ID}
        rows = {
            word: distinct.setdefault(embeddings.vectors[row].tobytes(), len(distinct)) for word, row in sources.items()
        }
        return cls(rows), np.frombuffer(bytearray().join(distinct), np.float32).reshape(-1, embeddings.dim)

    def extend(self, words: Iterable[str], matrix: Floats, seed: int) -> Floats:
        """Give each of these words that has no vector a random one, for the task to move. Return the longer matrix."""
        new_words = [word for word in words if word not in self.rows]
        noise = np.random.default_rng(seed).normal(0, _NEW_SPREAD * matrix.std(), (len(new_words), matrix.shape[1]))
        vectors = matrix[[self.row(word) for word in new_words]] + noise.astype(np.float32)
        self.rows |= {word: len(matrix) + offset for offset, word in enumerate(new_words)}
        return np.concatenate([matrix, vectors])

    def row(self, token: str) -> int:
        """Return the token's id."""
        # Many vector files have no "wasn't", and to lose its negation would reverse the sentence.
        return self.rows.get(token, self.rows.get("n't", PAD_ID) if token.endswith("n't") else PAD_ID)

    def knows(self, token: str) -> bool:
        """Return whether the token is more than an unknown word."""
        return token in self.rows or self.row(token) != PAD_ID

    def fits(self, rows: list[int], premise: int) -> bool:
        """Return whether the model has room for all of a text, whose first tokens are its `premise`."""
        return True

    def key(self, word: str) -> Hashable:
        """Return a key that is equal for the words that are read alike, and 0 for a blank."""
        return self.row(word)

    def recode(self, codes: Mapping[str, str]) -> None:
        """From now on, read each word as its code."""
        self.rows |= {word: self.row(code) for word, code in codes.items() if self.knows(code)}


class WordLevelModel(Model):
    """A model that reads whole words. Its answer to a text is the same to the last bit in any batch or thread."""

    has_tight_bounds = True

    def __init__(self, state: ModelState, preprocessor: Preprocessor) -> None:
        self._state = state
        self.preprocessor = preprocessor
        self.weights = dequantize(state.weights)
        self.vocabulary = Vocabulary(dict(state.vocabulary))
        self.classes = len(self.weights["output.bias"])
        self._token_ids = _TokenIds(self.vocabulary, preprocessor)

    @abstractmethod
    def forward(self, token_ids: Ints, lengths: Ints, unknown: dict[int, str]) -> Logits:
        """Return the logits of texts whose token ids lie end to end. `unknown` has the tokens without one, by place."""

    def state(self) -> ModelState:
        return self._state

    def predict(self, texts: Sequence[Text]) -> Output:
        output = Output(np.empty((len(texts), self.classes)), [], [])
        for batch in self.batches([len(body_of(text)) // 4 for text in texts]):
            tokenized, written_lengths, truncated = zip(*self._tokenize(texts[batch]), strict=True)
            tokens = list(chain.from_iterable(tokenized))
            lengths = np.fromiter(map(len, tokenized), np.int64)
            token_ids = np.fromiter(map(self._token_ids.__getitem__, tokens), np.int64, len(tokens))
            unknown = (token_ids == _UNKNOWN).nonzero()[0]
            starts = ragged.starts_of(lengths)
            token_ids[unknown] = PAD_ID
            output.logits[batch] = self.forward(
                token_ids, lengths, {index: tokens[index] for index in unknown.tolist()}
            )
            counts = unknown.searchsorted(starts + written_lengths) - unknown.searchsorted(starts)
            output.unknown.extend((counts / np.maximum(written_lengths, 1)).tolist())
            output.truncated.extend(truncated)
        return output

    def batches(self, lengths: list[int]) -> Iterator[slice]:
        """Cut texts of about these numbers of tokens into batches."""
        start = positions = 0
        for end, length in enumerate(lengths, 1):
            positions += 1 + length
            if positions * self.classes > _BATCH_WEIGHTS or end == len(lengths):
                yield slice(start, end)
                start, positions = end, 0

    def _tokenize(self, texts: Sequence[Text]) -> Iterator[tuple[list[str], int, bool]]:
        """Yield each text's tokens, how many of them it holds as written, and whether it was cut short.

        Short ASCII texts are tokenized as one string, which is twice as fast.
        """
        joins = self.preprocessor.reads_whole_text and self.preprocessor.form != "plain"
        short = [
            joins and isinstance(text, str) and len(text) < 500 and text.isascii() and _END not in text
            for text in texts
        ]
        joined = tokenize(f" {_END} ".join([*compress(texts, short), ""]))  # type: ignore[list-item]
        end = -1
        for text, is_short in zip(texts, short, strict=True):
            if is_short:
                start, end = end + 1, joined.index(_END, end + 1)
                yield joined[start:end], end - start, False
            else:
                premise, body, spelled_out, truncated = self.preprocessor.tokens(text)
                yield premise + body + spelled_out, len(premise + body), truncated


class _TokenIds(dict[str, int]):
    """The id of each token that was met lately. It needs no lock, since an id never changes."""

    def __init__(self, vocabulary: Vocabulary, preprocessor: Preprocessor) -> None:
        self.vocabulary, self.preprocessor = vocabulary, preprocessor

    def __missing__(self, token: str) -> int:
        word = self.preprocessor.word(token)
        token_id = self.vocabulary.row(word) if self.vocabulary.knows(word) else _UNKNOWN
        if len(self) >= _CACHED_TOKENS:
            self.clear()
        if len(token) <= _MAX_CACHED_TOKEN_LENGTH:
            self[token] = token_id
        return token_id
