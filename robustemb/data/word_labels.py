"""Which labels go with each word, and whether they tell two words apart."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from robustemb.data.dataset import Dataset
from robustemb.text import Text, full_text, tokenize
from robustemb.text.normalising import composed

BY_CHANCE = 10.0  # Two words with the same labels almost never reach this much evidence.

_WORDS_SHOWN = 3

Tally = Counter[str]  # The number of texts under each label.


@dataclass(frozen=True)
class Usage:
    """Some words, the number of texts that hold them, and the label that sets those apart most, with its share."""

    words: list[str]
    texts: int
    label: str
    share: float

    def __str__(self) -> str:
        return f"{'/'.join(self.words)} ({self.share:.0%} {self.label})"


@dataclass(frozen=True)
class Distinction:
    """Words that the labels tell apart."""

    one: Usage
    other: Usage
    evidence: float


class WordLabels:
    """How many texts of each label hold each word, or each of the `only` words."""

    def __init__(self, dataset: Dataset, only: Container[str] | None = None) -> None:
        words: dict[str, Counter[str]] = defaultdict(Counter)
        for text, label in zip(dataset.texts, dataset.labels, strict=True):
            words[label].update(set(tokens_of(text)))
        tallies: dict[str, Tally] = defaultdict(Counter)
        for label in sorted(words):
            for word, count in words[label].items():
                tallies[word][label] = count
        self.tallies = {word: tally for word, tally in tallies.items() if only is None or word in only}

    def tally(self, words: Iterable[str]) -> Tally:
        total: Tally = Counter()
        for word in words:
            total.update(self.tallies.get(word, ()))
        return total

    def commonest_first(self, words: Iterable[str]) -> list[str]:
        """Return those of the words that occur."""
        return sorted(filter(self.tallies.__contains__, words), key=lambda word: (-self.tallies[word].total(), word))

    def distinction(self, some: Sequence[str], others: Sequence[str]) -> Distinction:
        a, b = self.tally(some), self.tally(others)
        return Distinction(self._usage(some, a, b), self._usage(others, b, a), evidence(a, b))

    def _usage(self, words: Sequence[str], own: Tally, other: Tally) -> Usage:
        label = max(sorted(own), key=lambda each: own[each] * other.total() - other[each] * own.total())
        return Usage(self.commonest_first(words)[:_WORDS_SHOWN], own.total(), label, own[label] / own.total())


def evidence(a: Tally, b: Tally) -> float:
    """Return how much harder the labels are to guess, in nats over all texts, once two words read as one.

    This is half the G statistic of their labels, less what chance alone would give.
    """
    both = a + b
    return _surprise(both) - _surprise(a) - _surprise(b) - (len(both) - 1) / 2


def clearest(distinctions: Iterable[Distinction], count: int) -> list[Distinction]:
    """Return the strongest of the distinctions that are more than chance."""
    return sorted((each for each in distinctions if each.evidence > BY_CHANCE), key=lambda each: -each.evidence)[:count]


def tokens_of(text: Text) -> list[str]:
    """Return the tokens of a text, or of both texts of a pair."""
    return tokenize(composed(full_text(text)))


def _surprise(tally: Tally) -> float:
    total = tally.total()
    return math.fsum(count * math.log(total / count) for count in tally.values())
