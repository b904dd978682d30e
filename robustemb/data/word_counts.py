"""How often each word occurs in a user's texts and under each label, and which words the labels tell apart."""

import hashlib
import math
import os
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from robustemb._utils.files import StrPath, open_text
from robustemb._utils.progress import progress_stage
from robustemb.data.dataset import Dataset
from robustemb.errors import RobustembError
from robustemb.text import Text, full_text, learnable_words, tokenize
from robustemb.text.strings import composed

_BLOCK = 1 << 22

BY_CHANCE = 10.0  # Two words with the same labels almost never reach this much evidence.

_WORDS_SHOWN = 3

LabelTally = Counter[str]  # The number of texts under each label.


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
        with progress_stage("Counting words"):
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


@dataclass(frozen=True)
class LabelProfile:
    """Some words, the number of texts that hold them, and the label that sets those apart most, with its share."""

    words: list[str]
    texts: int
    label: str
    share: float

    def __str__(self) -> str:
        return f"{'/'.join(self.words)} ({self.share:.0%} {self.label})"


@dataclass(frozen=True)
class LabelContrast:
    """Words that the labels tell apart."""

    one: LabelProfile
    other: LabelProfile
    evidence: float


class WordLabels:
    """How many texts of each label hold each word, or each of the `only` words."""

    def __init__(self, dataset: Dataset, only: Container[str] | None = None) -> None:
        words: dict[str, Counter[str]] = defaultdict(Counter)
        for text, label in zip(dataset.texts, dataset.labels, strict=True):
            words[label].update(set(tokens_of(text)))
        tallies: dict[str, LabelTally] = defaultdict(Counter)
        for label in sorted(words):
            for word, count in words[label].items():
                tallies[word][label] = count
        self.tallies = {word: tally for word, tally in tallies.items() if only is None or word in only}

    def tally(self, words: Iterable[str]) -> LabelTally:
        total: LabelTally = Counter()
        for word in words:
            total.update(self.tallies.get(word, ()))
        return total

    def commonest_first(self, words: Iterable[str]) -> list[str]:
        """Return those of the words that occur."""
        return sorted(filter(self.tallies.__contains__, words), key=lambda word: (-self.tallies[word].total(), word))

    def contrast(self, some: Sequence[str], others: Sequence[str]) -> LabelContrast:
        a, b = self.tally(some), self.tally(others)
        return LabelContrast(self._usage(some, a, b), self._usage(others, b, a), evidence(a, b))

    def _usage(self, words: Sequence[str], own: LabelTally, other: LabelTally) -> LabelProfile:
        label = max(sorted(own), key=lambda each: own[each] * other.total() - other[each] * own.total())
        return LabelProfile(self.commonest_first(words)[:_WORDS_SHOWN], own.total(), label, own[label] / own.total())


def evidence(a: LabelTally, b: LabelTally) -> float:
    """Return how much harder the labels are to guess, in nats over all texts, once two words read as one.

    This is half the G statistic of their labels, less what chance alone would give.
    """
    both = a + b
    return _surprise(both) - _surprise(a) - _surprise(b) - (len(both) - 1) / 2


def most_significant(contrasts: Iterable[LabelContrast], count: int) -> list[LabelContrast]:
    """Return the strongest of the distinctions that are more than chance."""
    return sorted((each for each in contrasts if each.evidence > BY_CHANCE), key=lambda each: -each.evidence)[:count]


def tokens_of(text: Text) -> list[str]:
    """Return the tokens of a text, or of both texts of a pair."""
    return tokenize(composed(full_text(text)))


def _surprise(tally: LabelTally) -> float:
    total = tally.total()
    return math.fsum(count * math.log(total / count) for count in tally.values())
