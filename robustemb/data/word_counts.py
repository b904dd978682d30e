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

_BLOCK_CHARACTERS = 1 << 22
_MIN_EVIDENCE = 10.0  # Two words with the same labels almost never reach this many nats by chance.
_WORDS_SHOWN = 3

LabelTally = Counter[str]  # It counts the texts under each label.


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
            corpus = _read_blocks(Path(corpus), encoding)
        counts: Counter[str] = Counter()
        hasher = hashlib.sha256()
        with progress_stage("Counting words"):
            for text in corpus:
                hasher.update(text.encode(errors="replace"))
                counts.update(tokens_of(text))
        if not counts:
            raise RobustembError("The corpus is empty. Pass a file of text, a table, or a folder of .txt files.")
        return cls(counts, by_label, hasher.hexdigest())

    def totals(self, words: Sequence[str]) -> np.ndarray:
        """Return the count of each word in the corpus and the labelled texts together."""
        totals: Counter[str] = Counter(self.corpus)
        if totals and totals.keys().isdisjoint(words):
            raise RobustembError("No word of the corpus has a synonym. Check that it is text in the same language.")
        for counts in self.by_label:
            totals.update(counts)
        return np.array([totals[word] for word in words])


def count_by_label(texts: Sequence[Text], labels: Iterable[object] | None = None) -> list[Counter[str]]:
    """Return, for each label, the number of distinct texts that hold each word, if several texts hold it."""
    counts: dict[object, Counter[str]] = defaultdict(Counter)
    learnable = set(learnable_words(texts))
    label_of = dict(zip(texts, [None] * len(texts) if labels is None else labels, strict=True))
    for text, label in label_of.items():
        counts[label].update(learnable.intersection(tokens_of(text)))
    return list(counts.values())


def _read_blocks(path: Path, encoding: str) -> Iterator[str]:
    for file in sorted(path.rglob("*.txt")) if path.is_dir() else [path]:
        with open_text(file, encoding) as stream:
            while block := stream.read(_BLOCK_CHARACTERS):
                yield block + stream.readline(_BLOCK_CHARACTERS)


@dataclass(frozen=True)
class LabelProfile:
    """Some words, the number of texts that hold them, their most telling label, and its share of those texts."""

    words: list[str]
    texts: int
    label: str
    share: float

    def __str__(self) -> str:
        return f"{'/'.join(self.words)} ({self.share:.0%} {self.label})"


@dataclass(frozen=True)
class LabelContrast:
    """Two sets of words that occur under different labels, and the `evidence` for that."""

    one: LabelProfile
    other: LabelProfile
    evidence: float


class WordLabels:
    """How many texts of each label hold each word, or each of the `only` words."""

    def __init__(self, dataset: Dataset, only: Container[str] | None = None) -> None:
        by_label: dict[str, Counter[str]] = defaultdict(Counter)
        for text, label in zip(dataset.texts, dataset.labels, strict=True):
            by_label[label].update(set(tokens_of(text)))
        self.tallies: dict[str, LabelTally] = {}
        for label in sorted(by_label):
            for word, count in by_label[label].items():
                if only is None or word in only:
                    self.tallies.setdefault(word, Counter())[label] = count

    def commonest_first(self, words: Iterable[str]) -> list[str]:
        """Return those of the words that occur in the texts, commonest first."""
        return sorted(filter(self.tallies.__contains__, words), key=lambda word: (-self.tallies[word].total(), word))

    def contrast(self, first: Sequence[str], second: Sequence[str]) -> LabelContrast:
        """Return how the labels of two sets of words differ."""
        a, b = self._tally(first), self._tally(second)
        return LabelContrast(self._profile(first, a, b), self._profile(second, b, a), evidence(a, b))

    def _tally(self, words: Iterable[str]) -> LabelTally:
        return sum((self.tallies[word] for word in words if word in self.tallies), Counter())

    def _profile(self, words: Sequence[str], tally: LabelTally, baseline: LabelTally) -> LabelProfile:
        """Describe words by the label whose share in their `tally` most exceeds its share in the `baseline`."""
        total = tally.total()
        label = max(sorted(tally), key=lambda label: tally[label] * baseline.total() - baseline[label] * total)
        return LabelProfile(self.commonest_first(words)[:_WORDS_SHOWN], total, label, tally[label] / total)


def evidence(a: LabelTally, b: LabelTally) -> float:
    """Return how much harder the labels are to guess, in nats over all texts, once two words read as one.

    This is half the G statistic of their labels, less what chance alone would give.
    """
    both = a + b
    return _total_entropy(both) - _total_entropy(a) - _total_entropy(b) - (len(both) - 1) / 2


def most_significant(contrasts: Iterable[LabelContrast], count: int) -> list[LabelContrast]:
    """Return the `count` strongest contrasts, of those that are more than chance."""
    significant = [contrast for contrast in contrasts if contrast.evidence > _MIN_EVIDENCE]
    return sorted(significant, key=lambda contrast: -contrast.evidence)[:count]


def tokens_of(text: Text) -> list[str]:
    """Return the tokens of a text, or of both texts of a pair."""
    return tokenize(composed(full_text(text)))


def _total_entropy(tally: LabelTally) -> float:
    """Return the entropy of the labels in nats, times the number of texts."""
    total = tally.total()
    return math.fsum(count * math.log(total / count) for count in tally.values())
