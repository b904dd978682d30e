"""Measures an encoder before and after hardening, and writes the record and the card with those figures."""

import json
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass
from operator import attrgetter
from pathlib import Path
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
from robustemb.hub.cards import code, escape
from robustemb.hub.encoders import CARD, FORMAT, RECORD
from robustemb.inference.any_model import open_model
from robustemb.inference.wrappers import Answers, ModelWrapper, first_equal_rows
from robustemb.synonyms.table import SynonymSet
from robustemb.text import Edit, Text, splice
from robustemb.text.tokenizer import editable_words
from robustemb.threats import Synonyms, ThreatConfig

_TEXTS = 200  # Similarity is measured on this many texts.
_WORDS_PER_TEXT = 12  # A random text has this many words.

_HELD_OUT_SHARE = 0.25
_MAX_HELD_OUT = 1250
_MAX_FITTED = 3750  # The probe is fitted to at most this many texts.

_LOADING_LINES = {
    "sentence-transformers": "sentence_transformers.SentenceTransformer({!r})",
    "model2vec": "model2vec.StaticModel.from_pretrained({!r})",
    "transformers": "transformers.pipeline('text-classification', {!r})",
}

# These functions write a word with Cyrillic letters, with full-width letters, and with zero-width spaces.
_DISGUISES: list[Callable[[str], str]] = [
    lambda word: word.translate(str.maketrans("aceop", "\u0430\u0441\u0435\u043e\u0440")),
    lambda word: word.translate({code: code + 0xFEE0 for code in range(ord("A"), ord("z") + 1)}),
    "\u200b".join,
]

_LIMITS = """\
- Swaps from any synonym set but those above, typos, digits for letters, paraphrases, and added or removed words.
- Every swap from those sets: some pairs cannot fuse without merging distinct meanings. A proof holds text by text.
- Fine-tuning the token table, which parts the fused words again.
"""


@dataclass(frozen=True)
class PerturbedTexts:
    """Texts, and each of them again with a quarter of its words changed at random."""

    plain: list[str]
    swapped: list[str]
    disguised: list[str]

    @classmethod
    def of(cls, texts: Sequence[str], sets: Sequence[SynonymSet], seed: int) -> "PerturbedTexts":
        """Draw some of the texts, and make a swapped and a disguised twin of each."""
        random = np.random.default_rng(seed)
        threat = Synonyms(ThreatConfig(sets))

        def perturb(text: str, replacements: Callable[[str], Sequence[str]]) -> str:
            words = editable_words(text)
            slots = [(word, options) for _, word in words if (options := replacements(word[0]))]
            random.shuffle(slots)
            edits = [
                Edit(word.start(), word.end(), options[int(random.integers(len(options)))])
                for word, options in slots[: threat.budget(len(words))]
            ]
            return splice(text, edits)

        plain = [texts[row] for row in random.permutation(len(texts))[:_TEXTS]]
        disguised = [perturb(text, lambda word: [disguise(word) for disguise in _DISGUISES]) for text in plain]
        swapped = [perturb(text, threat.replacements) for text in plain]
        return cls(plain, swapped, disguised)


@dataclass(frozen=True)
class Attacked:
    """A classifier's figures on held-out texts of the user's data.

    Attributes:
        texts: The number of texts on which `clean` accuracy was measured.
        sample: The number of texts that were attacked, and that were certified.
        success_rate: The share of right answers that PWWS made wrong.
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
        return [self._same_row[tokens.ids].tobytes() for tokens in self.encoder.tokenizer.encode_batch(texts)]

    def _answer(self, texts: list[Text], approximate: bool) -> Answers:
        # Texts with the same rows are encoded once, so that they get exactly the same scores.
        keys = self.input_keys(texts)
        distinct = dict(zip(keys, texts, strict=True))
        scores = dict(zip(distinct, self.head.predict_log_proba(self._encode(distinct.values())), strict=True))
        return Answers.of(np.stack([scores[key] for key in keys]))

    def _encode(self, texts: Any) -> np.ndarray:
        return unit(self.encoder.encode(texts)).astype(np.float64)


def random_texts(frequency: Mapping[str, float], seed: int) -> list[str]:
    """Return strings of listed words, drawn by their frequency, for when the user gave no texts."""
    shares = np.fromiter(frequency.values(), np.float64)
    drawn = np.random.default_rng(seed).choice(list(frequency), (_TEXTS, _WORDS_PER_TEXT), p=shares / shares.sum())
    return [" ".join(words) for words in drawn]


def hold_out(data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Return the texts to learn from and those to measure on, shuffled. A repeated text is on one side only."""
    if not all(isinstance(text, str) for text in data.texts):
        raise RobustembError("`data=` must hold single texts, not pairs. Name one column with `text_column=`.")
    distinct = list({text: row for row, text in enumerate(data.texts)}.values())
    rows = np.random.default_rng(seed).permutation(distinct).tolist()
    count = min(max(1, int(_HELD_OUT_SHARE * len(rows))), _MAX_HELD_OUT)
    training_labels = {data.labels[row] for row in rows[count:]}
    held_out = [row for row in rows[:count] if data.labels[row] in training_labels]
    if not held_out or len(training_labels) < 2:
        raise RobustembError("`data=` needs several texts for each of two or more labels. Add more, or drop it.")
    return data.subset(rows[count:]), data.subset(held_out)


def measure_similarity(
    encoder: Encoder, twins: PerturbedTexts, original: np.ndarray, attacked: Attacked | None
) -> Figures:
    """Compare the encoder's results for the plain texts with the `original` results, and with those for the twins."""
    plain = encoder.encode(twins.plain)
    return Figures(
        to_original=encoder.similarity(plain, original),
        to_swapped=encoder.similarity(plain, encoder.encode(twins.swapped)),
        to_disguised=encoder.similarity(plain, encoder.encode(twins.disguised)),
        attacked=attacked,
    )


def measure_under_attack(
    encoder: Encoder,
    data: tuple[Dataset, Dataset] | None,
    sets: Sequence[SynonymSet],
    settings: HardenSettings,
    certify: bool,
) -> Attacked | None:
    """Measure a classifier as it is, and any other encoder under a probe, on the two parts that `hold_out` gave."""
    if data is None:
        return None
    training, held_out = data
    if isinstance(encoder, TextClassifier):
        model = open_model(encoder.folder, data_labels=training.labels)
    else:
        model = Probe(encoder, training.subset(range(len(training))[:_MAX_FITTED]))
        held_out = held_out.subset([row for row, label in enumerate(held_out.labels) if label in model.labels])
    clean = np.mean(model.answer(held_out.texts).predictions == held_out.targets(model.labels))

    sample = held_out.subset(range(len(held_out))[: settings.sample])
    with warnings.catch_warnings():
        if isinstance(model, Probe):  # A low accuracy does not mean that its classes are mixed up.
            warnings.filterwarnings("ignore", ".*`labels=`")
        result = evaluating.measure(
            model, sample, synonyms=sets, sample=len(sample), seed=settings.seed, certify=certify, held_out=False
        )
    success_rate = result.attacks["pwws"].success_rate.value
    return Attacked(len(held_out), float(clean), len(sample), success_rate, result.certified.value)


@dataclass(frozen=True)
class Hardened:
    """What `harden` made, and what it measured.

    Attributes:
        words: The number of listed words that are now one token each.
        groups: The number of distinct vectors among them.
        closed_share: The share of them, by frequency, that no listed swap can give another vector.
        texts: The number of texts on which similarity was measured.
        before: The figures of the original encoder.
        after: The figures of the saved one.
    """

    package: str
    source: str
    library: str
    synonyms: list[dict[str, str]]
    settings: HardenSettings
    corpus_sha256: str | None
    words: int
    groups: int
    closed_share: float
    tokens: int
    dim: int
    texts: int
    before: Figures
    after: Figures

    def write(self, folder: Path) -> None:
        """Write the card, and the record with the names of the folder's files."""
        (folder / CARD).write_text(self._card(), encoding="utf-8")
        files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        record = FORMAT.header | asdict(self) | {"files": files}
        (folder / RECORD).write_text(json.dumps(record, indent=2), encoding="utf-8")

    def loading_line(self, folder: object) -> str:
        """Return the line of Python that opens the folder."""
        return _LOADING_LINES[self.library].format(str(folder))

    def rows(self) -> list[list[str]]:
        """Return what was measured, for the original and for the hardened encoder."""
        alike, style = ("Same answer as", ".1%") if self.library == TextClassifier.library else ("Cosine to", ".3f")
        names = {"to_original": "the original", "to_swapped": "a swapped twin", "to_disguised": "a disguised twin"}
        rows = [self._row(f"{alike} {name}", key, style) for key, name in names.items()]
        if attacked := self.before.attacked:
            in_sample = f"in a sample of {attacked.sample:,}"
            rows += [
                self._row(f"Clean accuracy on {attacked.texts:,} texts", "attacked.clean", ".1%"),
                self._row(f"PWWS's success, {in_sample}", "attacked.success_rate", ".1%"),
                self._row(f"Right and certified, {in_sample}", "attacked.certified", ".1%"),
            ]
        return rows

    def _row(self, title: str, field: str, style: str) -> list[str]:
        values = map(attrgetter(field), (self.before, self.after))
        return [title, *("-" if value is None else format(value, style) for value in values)]

    def _describe_measurement(self) -> str:
        texts = "texts of the data" if self.before.attacked else "random strings of listed words"
        twins = (
            f"The first three rows are means over {self.texts} {texts}. A twin has a quarter of its words swapped at "
            "random, or written with Cyrillic, full-width or zero-width characters."
        )
        if not self.before.attacked:
            return f"{twins} **No task was measured**; `robustemb harden --data` gives accuracy and a certificate."
        probe = "Accuracy is that of a logistic regression, fitted anew for each encoder. "
        attack = (
            f"The groups were formed without the measured texts (seed {self.settings.seed}). PWWS may swap a quarter "
            "of the words, from the sets above, and the certificate holds for any number of such swaps."
        )
        return f"{twins} {'' if self.library == TextClassifier.library else probe}{attack}"

    def _card(self) -> str:
        sets = [f"- {code(identity['name'])}, SHA-256 {code(identity['sha256'])}" for identity in self.synonyms]
        table = ["| | Original | Hardened |", "|---|---|---|", *(f"| {' | '.join(row)} |" for row in self.rows())]
        disguises = "" if self.settings.disguises else "- Look-alike, full-width and invisible characters.\n"
        sections = [
            f"---\nlibrary_name: {self.library}\n---",
            f"# {escape(self.source)}, hardened",
            f"It gives {self.words:,} words {self.groups:,} distinct vectors, so that for "
            f"{self.closed_share:.0%} of them, by frequency, no swap changes anything. It ignores letter case.",
            "The layers are the original's, and so is the licence. Embed your texts again, and fit again what reads "
            "the vectors.",
            f"```python\n{self.loading_line('FOLDER')}\n```",
            f"## Recipe\n\nHardened by robustemb {self.package} on:",
            "\n".join(sets),
            f"Settings: {code(json.dumps(asdict(self.settings)))}",
            "## Measured",
            "\n".join(table),
            self._describe_measurement(),
            f"## What it does not protect against\n\n{_LIMITS}{disguises}",
        ]
        return "\n\n".join(sections)
