"""Texts that are tokenized once, for many passes."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from robustemb.text import Preprocessor, Text, body_of
from robustemb.text.tokenizer import in_addresses


class Corpus:
    """Texts as arrays of indices into one list of distinct tokens.

    Attributes:
        tokens: The distinct tokens. The first is the blank.
        first_fixed: No threat edits the tokens from this index on. So a word of a premise or a URL is another entry
            than the same word elsewhere.
        premises: How many of each text's first tokens are its premise.
        pairs: How many of the texts are pairs.
    """

    def __init__(self, texts: Iterable[Text], preprocessor: Preprocessor) -> None:
        free, fixed = _Numbering(), _Numbering()
        numbered, premises, truncated = [], [], []
        self.preprocessor, self.pairs = preprocessor, 0
        for text in map(preprocessor.normalised, texts):
            read = preprocessor.tokens(text)
            body = free.of(read.body)
            if inside := sorted(in_addresses(body_of(text), len(body))):
                body[inside] = -fixed.of([read.body[n] for n in inside])
            if read.premise or read.joined:
                body = np.concatenate([-fixed.of(read.premise), body, -fixed.of(read.joined)])
            numbered.append(body)
            premises.append(len(read.premise))
            truncated.append(read.truncated)
            self.pairs += not isinstance(text, str)
        self.tokens, self.first_fixed = ["", *free, *reversed(fixed)], 1 + len(free)
        self.texts = [text % len(self.tokens) for text in numbered]  # the fixed ones were counted from the end
        self.lengths = np.array([len(text) for text in self.texts], np.int64)
        self.premises, self.truncated = np.array(premises, np.int64), np.array(truncated, bool)

    def __len__(self) -> int:
        return len(self.texts)

    def counts(self) -> Counter[str]:
        """Return how often each token occurs."""
        found: Counter[str] = Counter()
        for token, count in zip(self.tokens, np.bincount(np.concatenate(self.texts)).tolist(), strict=False):
            found[token] += count
        return +found


class _Numbering(dict[str, int]):
    """Numbers tokens from 1, in the order in which they are first seen."""

    def of(self, tokens: list[str]) -> np.ndarray:
        return np.fromiter(map(self.__getitem__, tokens), np.int32, len(tokens))

    def __missing__(self, token: str) -> int:
        return self.setdefault(token, len(self) + 1)
