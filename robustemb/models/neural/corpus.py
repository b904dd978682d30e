"""Texts that are tokenized once, for many passes."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count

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
        free: dict[str, int] = defaultdict(count(1).__next__)
        fixed: dict[str, int] = defaultdict(count(-1, -1).__next__)
        numbered, premises, truncated = [], [], []
        self.preprocessor, self.pairs = preprocessor, 0
        for text in map(preprocessor.normalised, texts):
            read = preprocessor.tokens(text)
            body = _numbered(read.body, free)
            if inside := sorted(in_addresses(body_of(text), len(body))):
                body[inside] = _numbered([read.body[n] for n in inside], fixed)
            numbered.append(np.concatenate([_numbered(read.premise, fixed), body, _numbered(read.joined, fixed)]))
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
        for token, times in zip(self.tokens, np.bincount(np.concatenate(self.texts)).tolist(), strict=False):
            found[token] += times
        return +found


def _numbered(tokens: list[str], numbers: dict[str, int]) -> np.ndarray:
    return np.fromiter(map(numbers.__getitem__, tokens), np.int32, len(tokens))
