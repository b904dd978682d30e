"""Texts tokenized once."""

import copy
from collections import Counter
from collections.abc import Iterable

import numpy as np

from robustemb.text import Care, Preprocessor, Text, body_of
from robustemb.text.tokenizer import in_addresses


class Corpus:
    """Each of `texts` is an array of indices into `tokens`, in which 0 stands for the blank.

    No threat edits the tokens from `first_fixed` on, so a word of a premise or a URL is another entry than the same
    word elsewhere.
    """

    def __init__(self, texts: Iterable[Text], preprocessor: Preprocessor) -> None:
        free, fixed = _Numbers(), _Numbers()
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
        self.texts = [text % len(self.tokens) for text in numbered]  # the fixed were counted from the end
        self.lengths = np.array([len(text) for text in self.texts], np.int64)
        self.premises, self.truncated = np.array(premises, np.int64), np.array(truncated, bool)

    def read_by(self, preprocessor: Preprocessor, texts: Iterable[Text]) -> "Corpus":
        """The same `texts` under another lexicon, which changes the tokens only where it joins letters."""
        if Care.DISGUISES in preprocessor.care:
            return Corpus(texts, preprocessor)
        twin = copy.copy(self)
        twin.preprocessor = preprocessor
        return twin

    def __len__(self) -> int:
        return len(self.texts)

    def counts(self, indices: Iterable[int] | None = None) -> Counter[str]:
        """How often each token occurs in these texts, or in all."""
        texts = self.texts if indices is None else [self.texts[index] for index in indices]
        found: Counter[str] = Counter()
        for token, count in zip(self.tokens, np.bincount(np.concatenate(texts)), strict=False):
            found[token] += int(count)
        return +found


class _Numbers(dict[str, int]):
    """Of tokens: from 1, in the order in which they were first seen."""

    def of(self, tokens: list[str]) -> np.ndarray:
        return np.fromiter(map(self.__getitem__, tokens), np.int32, len(tokens))

    def __missing__(self, token: str) -> int:
        return self.setdefault(token, len(self) + 1)
