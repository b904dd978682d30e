"""Word counts from a user's own texts."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from robustemb._utils.files import StrPath, open_text
from robustemb._utils.progress import stage
from robustemb.data import Dataset
from robustemb.data.word_labels import tokens_of
from robustemb.errors import RobustembError
from robustemb.text import Text, learnable_words

_BLOCK = 1 << 22


@dataclass(frozen=True)
class WordCounts:
    """How often words occur in a user's texts.

    Attributes:
        corpus: The count of each token in a corpus without labels.
        by_label: For each label, the number of distinct texts that hold each word.
        sha256: The hash of the corpus.
    """

    corpus: Mapping[str, int] = field(default_factory=dict)
    by_label: Sequence[Counter[str]] = ()
    sha256: str | None = None

    @classmethod
    def of(cls, corpus: StrPath | Iterable[str] | None, data: Dataset | None, encoding: str) -> "WordCounts":
        """Count the words of labelled `data`, and of a `corpus`: a file of text, a folder of them, or strings."""
        by_label = count_by_label(data.texts, data.labels) if data else []
        if corpus is None:
            return cls(by_label=by_label)
        if isinstance(corpus, str | os.PathLike):
            corpus = _blocks(Path(corpus), encoding)
        counts: Counter[str] = Counter()
        digest = hashlib.sha256()
        with stage("Counting words"):
            for text in corpus:
                digest.update(text.encode(errors="replace"))
                counts.update(tokens_of(text))
        if not counts:
            raise RobustembError("The corpus is empty. Pass a file of text, a table, or a folder of .txt files.")
        return cls(counts, by_label, digest.hexdigest())

    def totals(self, words: Sequence[str]) -> np.ndarray:
        """Return the count of each word in the corpus and the labelled texts together."""
        seen: Counter[str] = Counter(self.corpus)
        if seen and seen.keys().isdisjoint(words):
            raise RobustembError("No word of the corpus has a synonym. Check that it is text in the same language.")
        for each in self.by_label:
            seen.update(each)
        return np.array([seen.get(word, 0) for word in words])


def count_by_label(texts: Sequence[Text], labels: Iterable[object] | None = None) -> list[Counter[str]]:
    """Return, for each label, the number of distinct texts that hold each word, if several texts hold it."""
    counts: dict[object, Counter[str]] = defaultdict(Counter)
    learnable = set(learnable_words(texts))
    for text, label in dict(zip(texts, [None] * len(texts) if labels is None else labels, strict=True)).items():
        counts[label].update(learnable.intersection(tokens_of(text)))
    return list(counts.values())


def _blocks(path: Path, encoding: str) -> Iterator[str]:
    for file in sorted(path.rglob("*.txt")) if path.is_dir() else [path]:
        with open_text(file, encoding) as stream:
            while block := stream.read(_BLOCK):
                yield block + stream.readline(_BLOCK)
