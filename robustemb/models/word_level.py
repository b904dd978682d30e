"""What the models that predict without torch share: their way from strings to token ids."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain, compress

import numpy as np

from robustemb.embeddings import Ints
from robustemb.models.base import Logits, Model, ModelState, Output
from robustemb.models.quantization import dequantize
from robustemb.models.vocabulary import PAD_ID, Vocabulary
from robustemb.text import Preprocessor, Text, body_of, tokenize

_BATCH_WEIGHTS = 1 << 18  # Positions times classes that are held at once, so that they fit the processor's cache.
_CACHED_TOKENS, _LONGEST_CACHED_TOKEN = 1 << 17, 40  # The cache is bounded, since strangers write the texts.
_UNKNOWN = -1
_END = "\x01"  # A token that stands between texts.


class WordLevelModel(Model):
    """A model that reads whole words. Its answer to a text is the same to the last bit in any batch or thread."""

    has_tight_bounds = True

    def __init__(self, state: ModelState, preprocessor: Preprocessor) -> None:
        self._state, self.preprocessor = state, preprocessor
        self.weights, self.vocabulary = dequantize(state.weights), Vocabulary(dict(state.vocabulary))
        self.classes = len(self.weights["output.bias"])
        self._token_ids = _TokenIds(self.vocabulary, preprocessor)

    @abstractmethod
    def forward(self, token_ids: Ints, lengths: Ints, unknown: dict[int, str]) -> Logits:
        """Return the logits of texts whose token ids lie end to end. `unknown` has the tokens without one, by place."""

    def state(self) -> ModelState:
        return self._state

    def predict(self, texts: Sequence[Text]) -> Output:
        output = Output(np.empty((len(texts), self.classes)), [], [])
        for part in self.batches([len(body_of(text)) // 4 for text in texts]):
            read, written, truncated = zip(*self._tokenize(texts[part]), strict=True)
            tokens, lengths = list(chain.from_iterable(read)), np.fromiter(map(len, read), np.int64)
            token_ids = np.fromiter(map(self._token_ids.__getitem__, tokens), np.int64, len(tokens))
            unknown, starts = (token_ids == _UNKNOWN).nonzero()[0], lengths.cumsum() - lengths
            token_ids[unknown] = PAD_ID
            output.logits[part] = self.forward(token_ids, lengths, {n: tokens[n] for n in unknown.tolist()})
            counts = unknown.searchsorted(starts + written) - unknown.searchsorted(starts)
            output.unknown.extend((counts / np.maximum(written, 1)).tolist())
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
        short = [joins and isinstance(t, str) and len(t) < 500 and t.isascii() and _END not in t for t in texts]
        joined, end = tokenize(f" {_END} ".join([*compress(texts, short), ""])), -1  # type: ignore[list-item]
        for text, is_short in zip(texts, short, strict=True):
            if is_short:
                start, end = end + 1, joined.index(_END, end + 1)
                yield joined[start:end], end - start, False
            else:
                premise, body, more, truncated = self.preprocessor.tokens(self.preprocessor.normalised(text))
                yield premise + body + more, len(premise + body), truncated


class _TokenIds(dict[str, int]):
    """The id of each token that was met lately. It needs no lock, since an id never changes."""

    def __init__(self, vocabulary: Vocabulary, preprocessor: Preprocessor) -> None:
        self.vocabulary, self.preprocessor = vocabulary, preprocessor

    def __missing__(self, token: str) -> int:
        word = self.preprocessor.word(token)
        found = self.vocabulary.row(word) if self.vocabulary.knows(word) else _UNKNOWN
        if len(self) >= _CACHED_TOKENS:
            self.clear()
        if len(token) <= _LONGEST_CACHED_TOKEN:
            self[token] = found
        return found
