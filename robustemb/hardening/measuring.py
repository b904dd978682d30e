"""What hardening cost and bought, measured on the saved folder as its own library loads it."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from robustemb.data import Dataset
from robustemb.embeddings.geometry import unit
from robustemb.errors import RobustembError
from robustemb.evaluation import evaluating
from robustemb.hardening.encoders import Encoder, TextClassifier
from robustemb.hardening.settings import HardenSettings
from robustemb.hardening.tokenizing import unknown_id
from robustemb.inference.wrappers import Answers, ModelWrapper, first_equal_rows, open_model
from robustemb.synonyms.table import SynonymSet
from robustemb.text import Edit, Text, splice
from robustemb.text.tokenizer import editable_words
from robustemb.threats import Synonyms, ThreatConfig

_TEXTS, _WORDS = 200, 12

_HELD_OUT, _MOST_HELD_OUT, _MOST_FITTED = 0.25, 1250, 3750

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
    def of(cls, texts: Sequence[str], sets: Sequence[SynonymSet], seed: int) -> "Twins":
        """Draw some of the texts, and make a swapped and a disguised twin of each."""
        random, threat = np.random.default_rng(seed), Synonyms(ThreatConfig(sets))

        def twin(text: str, replacements: Callable[[str], Sequence[str]]) -> str:
            words = editable_words(text)
            slots = [(word, options) for _, word in words if (options := replacements(word[0]))]
            chosen = [slots[n] for n in random.permutation(len(slots))[: threat.budget(len(words))]]
            edits = [Edit(word.start(), word.end(), options[random.integers(len(options))]) for word, options in chosen]
            return splice(text, edits)

        plain = [texts[n] for n in random.permutation(len(texts))[:_TEXTS]]
        disguised = [twin(text, lambda word: [disguise(word) for disguise in _DISGUISES]) for text in plain]
        return cls(plain, [twin(text, threat.replacements) for text in plain], disguised)


@dataclass(frozen=True)
class Attacked:
    """A classifier's figures on held-out texts of the user's data.

    Attributes:
        texts: The number of texts on which `clean` accuracy was measured.
        sample: The number of texts that were attacked, and that were certified.
        success_rate: The share of right answers that PWWS turned.
        certified: The share that is right and proved against any number of swaps. The original has no such figure.
    """

    texts: int
    clean: float
    sample: int
    success_rate: float | None
    certified: float | None


@dataclass(frozen=True)
class Figures:
    """How alike an encoder's results are: their mean cosine or, for a classifier, the share of equal answers."""

    to_original: float
    to_swapped: float
    to_disguised: float
    attacked: Attacked | None


class Probe(ModelWrapper):
    """A logistic regression on an encoder's frozen vectors of length 1."""

    def __init__(self, encoder: Encoder, data: Dataset) -> None:
        self.encoder = encoder
        self.head = LogisticRegression(C=10, max_iter=1000).fit(self._encode(data.texts), data.labels)
        self.labels = self.head.classes_.tolist()
        self._same_row: np.ndarray = np.array(first_equal_rows(encoder.table, {unknown_id(encoder.tokenizer)}))

    def input_keys(self, texts: list[Text]) -> Sequence[Hashable]:
        return [self._same_row[each.ids].tobytes() for each in self.encoder.tokenizer.encode_batch(texts)]

    def _answer(self, texts: list[Text], approximate: bool) -> Answers:
        keys = self.input_keys(texts)
        distinct = dict(zip(keys, texts, strict=True))
        scores = dict(zip(distinct, self.head.predict_log_proba(self._encode(distinct.values())), strict=True))
        return Answers.of(np.stack([scores[key] for key in keys]))

    def _encode(self, texts: Any) -> np.ndarray:
        return unit(self.encoder.encode(texts)).astype(np.float64)


def random_texts(frequency: Mapping[str, float], seed: int) -> list[str]:
    """Return strings of listed words, drawn by their frequency, for when the user gave no texts."""
    shares = np.fromiter(frequency.values(), np.float64)
    drawn = np.random.default_rng(seed).choice(list(frequency), (_TEXTS, _WORDS), p=shares / shares.sum())
    return [" ".join(words) for words in drawn]


def hold_out(data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Return the texts to learn from and those to measure on, shuffled. A repeated text is on one side only."""
    if not all(isinstance(text, str) for text in data.texts):
        raise RobustembError("`data=` must hold single texts, not pairs. Name one column with `text_column=`.")
    distinct = list({text: row for row, text in enumerate(data.texts)}.values())
    rows = np.random.default_rng(seed).permutation(distinct).tolist()
    count = min(max(1, int(_HELD_OUT * len(rows))), _MOST_HELD_OUT)
    known = {data.labels[row] for row in rows[count:]}
    held_out = [row for row in rows[:count] if data.labels[row] in known]
    if not held_out or len(known) < 2:
        raise RobustembError("`data=` needs several texts for each of two or more labels. Add more, or drop it.")
    return data.subset(rows[count:]), data.subset(held_out)


def compare(encoder: Encoder, twins: Twins, original: np.ndarray, attacked: Attacked | None) -> Figures:
    """Compare the encoder's results for the plain texts with the `original` results, and with those for the twins."""
    plain, swapped, disguised = map(encoder.encode, (twins.plain, twins.swapped, twins.disguised))
    to = partial(encoder.similarity, plain)
    return Figures(to(original), to(swapped), to(disguised), attacked)


def attack(
    encoder: Encoder,
    data: tuple[Dataset, Dataset] | None,
    sets: Sequence[SynonymSet],
    settings: HardenSettings,
    prove: bool,
) -> Attacked | None:
    """Measure a classifier as it is, and any other encoder under a probe, on the two parts that `hold_out` gave."""
    if data is None:
        return None
    training, held_out = data
    if isinstance(encoder, TextClassifier):
        model = open_model(encoder.folder, data_labels=training.labels)
    else:
        model = Probe(encoder, training.subset(range(len(training))[:_MOST_FITTED]))
        held_out = held_out.subset([row for row, label in enumerate(held_out.labels) if label in model.labels])
    clean = np.mean(model.answer(held_out.texts).predictions == held_out.targets(model.labels))

    sample = held_out.subset(range(len(held_out))[: settings.sample])
    with warnings.catch_warnings():
        if isinstance(model, Probe):  # Its classes are the data's own, however badly it does.
            warnings.filterwarnings("ignore", ".*`labels=`")
        result = evaluating.measure(
            model, sample, synonyms=sets, sample=len(sample), seed=settings.seed, certify=prove, held_out=False
        )
    success_rate = result.attacks["pwws"].success_rate.value
    return Attacked(len(held_out), float(clean), len(sample), success_rate, result.certified.value)
