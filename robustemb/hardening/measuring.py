"""What hardening cost and bought, measured on the saved folder as its own library loads it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from robustemb.data import Dataset
from robustemb.embeddings.geometry import unit
from robustemb.errors import RobustembError
from robustemb.evaluation.evaluating import evaluate
from robustemb.hardening.encoders import Encoder, TextClassifier
from robustemb.hardening.settings import HardenSettings
from robustemb.synonyms.table import Replacements, SynonymSet
from robustemb.text import Edit, is_word, match_case, spans, splice

_TEXTS, _WORDS = 200, 12
_CHANGED = 0.25  # of a twin's words, which is also the attack's budget
_MOST_ROWS, _HELD_OUT = 5000, 0.25

_DISGUISES: list[Callable[[str], str]] = [
    lambda word: word.translate(str.maketrans("aceop", "\u0430\u0441\u0435\u043e\u0440")),  # Cyrillic
    lambda word: word.translate({code: code + 0xFEE0 for code in range(ord("A"), ord("z") + 1)}),  # full-width
    "\u200b".join,
]


@dataclass(frozen=True)
class Twins:
    """Texts, and each of them again with a quarter of its words changed at random."""

    plain: list[str]
    swapped: list[str]
    disguised: list[str]

    @classmethod
    def of(cls, texts: Sequence[str], synonyms: Replacements, seed: int) -> "Twins":
        random = np.random.default_rng(seed)

        def twin(text: str, options: Callable[[str], Sequence[str]]) -> str:
            words = {span: text[slice(*span)] for span in spans(text) if is_word(text[slice(*span)])}
            slots = [(span, found) for span, word in words.items() if (found := options(word))]
            chosen = [slots[n] for n in random.permutation(len(slots))[: max(1, int(_CHANGED * len(words)))]]
            return splice(text, [Edit(start, end, new[random.integers(len(new))]) for (start, end), new in chosen])

        def swaps(word: str) -> list[str]:
            return [match_case(each, word) for each in synonyms.get(word.lower(), ()) if is_word(each)]

        plain = [texts[n] for n in random.permutation(len(texts))[:_TEXTS]]
        disguised = [twin(text, lambda word: [disguise(word) for disguise in _DISGUISES]) for text in plain]
        return cls(plain, [twin(text, swaps) for text in plain], disguised)


@dataclass(frozen=True)
class Attacked:
    """A classifier on the user's data, as `evaluate` measured it under PWWS."""

    texts: int
    clean: float
    sample: int
    success_rate: float | None


@dataclass(frozen=True)
class Figures:
    """Likeness is the mean cosine or, for a classifier, the share of equal answers."""

    to_original: float  # likeness to what the original encoder gives for the same text
    to_swapped: float
    to_disguised: float
    attacked: Attacked | None


def random_texts(frequency: Mapping[str, float], seed: int) -> list[str]:
    """Strings of listed words, drawn by their frequency, for when the user gave no texts."""
    shares = np.fromiter(frequency.values(), np.float64)
    drawn = np.random.default_rng(seed).choice(list(frequency), (_TEXTS, _WORDS), p=shares / shares.sum())
    return [" ".join(words) for words in drawn]


def measure(encoder: Encoder, twins: Twins, original: np.ndarray, attacked: Attacked | None) -> Figures:
    plain, swapped, disguised = map(encoder.encode, (twins.plain, twins.swapped, twins.disguised))
    to = partial(encoder.likeness, plain)
    return Figures(to(original), to(swapped), to(disguised), attacked)


def attack(encoder: Encoder, data: Dataset, sets: Sequence[SynonymSet], settings: HardenSettings) -> Attacked:
    """A classifier is measured as it is. Other encoders get a logistic regression, on part of the data."""
    model: Any = encoder.folder
    labels = None
    if not isinstance(encoder, TextClassifier):
        training, data = _split(data, settings.seed)
        model, labels = probe(encoder.encode, training)
    options = {"sample": settings.sample, "seed": settings.seed, "budget": _CHANGED, "held_out": False}
    result = evaluate(model, data, labels=labels, synonyms=sets, attacks="pwws", **options)  # type: ignore[arg-type]
    return Attacked(result["texts"], result["clean"], result["sample"], result["attacks"]["pwws"]["success_rate"])


def probe(encode: Callable[[Any], np.ndarray], data: Dataset) -> tuple[Callable[[Any], np.ndarray], list[str]]:
    """A logistic regression on frozen vectors of length 1: the function from texts to probabilities, and its labels."""
    model = LogisticRegression(C=10, max_iter=1000)
    model.fit(unit(encode(data.texts)), data.labels)
    return (lambda texts: model.predict_proba(unit(encode(texts)))), model.classes_.tolist()


def _split(data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    rows = np.random.default_rng(seed).permutation(len(data))[:_MOST_ROWS]
    held_out, training = np.split(rows, [int(_HELD_OUT * len(rows))])
    known = {data.labels[row] for row in training}
    testing = [row for row in held_out if data.labels[row] in known]
    if len(known) < 2 or not testing:
        raise RobustembError("`data=` needs several texts for each of two or more labels. Leave it out, or add more.")
    first, second = (
        Dataset([data.texts[n] for n in part], [data.labels[n] for n in part]) for part in (training, testing)
    )
    return first, second
