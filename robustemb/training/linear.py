"""Training the additive model.

A word's own parameter, its letter n-grams and its vector are all features of that word alone, so after training they
fold into one weight for each class. The words of a group share a row, whose features are the mean of theirs.
"""

import json
import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from scipy import sparse

from robustemb._utils.progress import log, progress_stage
from robustemb.embeddings import Floats, Ints, rows_by_lower_case
from robustemb.embeddings.geometry import unit
from robustemb.models import ragged
from robustemb.models.base import EMBEDDING, ModelState
from robustemb.models.linear import AdditiveModel
from robustemb.models.linear.model import NGRAMS_FILE
from robustemb.models.linear.readouts import READOUTS
from robustemb.models.linear.table import SHIFT, letter_ngrams, previous
from robustemb.models.word_level import PAD_ID, Vocabulary
from robustemb.synonyms.table import union, words_of
from robustemb.text import (
    SHAPES,
    Preprocessor,
    Text,
    body_of,
    is_word,
    learnable_tokens,
    learnable_words,
    lower_case,
    shape_of,
)
from robustemb.text.shapes import MIN_TEXTS
from robustemb.text.tokenizer import CONTEXTUAL
from robustemb.threats.perturbations import EditBudget, PerturbationSet
from robustemb.training.job import EpochMetrics, TrainingJob, TrainOutput
from robustemb.training.linear_solver import MIN_THRESHOLD, Choices, Examples, Features, Objective, Solver

_READOUT_OF_MODEL = {"bigrams": "mean", "votes": "votes", "evidence": "span"}
_MAX_WEIGHTS = 1 << 22  # Pairs and n-grams get this many weights each. With many classes, the rarest get none.
_BATCH_SIZE, _MIN_BATCHES, _MIN_STEPS = 1024, 8, 64
_PRIOR_WEIGHT = 2000  # A word of rank r among the vectors counts as occurring this / (r + 10) times more.
_COMMON_WORDS = 5000  # The mean vector of this many common words is subtracted from all vectors.
_MIN_RATIO = 0.1  # This is added to each log-count ratio, so that no word's parameter is frozen.
_SHORT_NUMBER = re.compile(r"<[1-4] digits|\d+$")
_SMOOTHING = 2.0  # Naive Bayes adds this to each count.
_SHORT_TEXT = 20  # The tuned values suit texts of up to this many tokens, and shrink for longer ones.
_NUMBER_CEILING = 0.12  # A short number weighs at most this, so that a few times and dates stay under the threshold.
# A span's threshold is raised by this many logits, since new innocent texts score higher than trained ones.
_THRESHOLD_MARGIN = 1.0
_JOINED_SIZES = 1, 10, 20  # False alarms are measured on this many innocent texts joined into one.
_JOINED_SAMPLES = 200


class _Hyperparameters(NamedTuple):
    """What suits a read-out and the data.

    Attributes:
        scale: The factor from weights to logits.
        prior: The share of its naive Bayes weight at which a word or pair starts.
        ngrams: The scale of the letter n-grams among the features.
        vectors: The same for the word vectors.
        penalty: The factor on the setting `l2_penalty`.
    """

    scale: float
    prior: float
    ngrams: float
    vectors: float
    penalty: float


def _hyperparameters(readout: str, classes: int, mean_length: float) -> _Hyperparameters:
    """Return values that were chosen on validation parts of sentiment, intent, SMS and e-mail data."""
    shrink = math.sqrt(_SHORT_TEXT / max(_SHORT_TEXT, mean_length))  # Long texts need less help from shared features.
    if readout == "mean":
        return _Hyperparameters(4, 0.1 / (classes - 1), shrink, shrink, 1 / math.sqrt(classes - 1))
    if readout == "votes":  # Many votes then reach their limit, so that no word is worth much more than the rest.
        return _Hyperparameters(1.2 / math.sqrt(1 + mean_length), 0.5, 0.5, 0.5, 0.001)

    return _Hyperparameters(8 * shrink, 0.2, 0.3 * shrink, 0.3 * shrink, 2 * shrink**2)


def fit_linear(job: TrainingJob) -> TrainOutput:
    """Train an additive model on the job's training texts, and measure it on its validation texts."""
    start = time.perf_counter()
    settings = job.settings
    name = _readout_name(job)
    classes = len(job.data.labels)
    texts, targets = job.data.part(job.data.training)
    with progress_stage("Reading the words"):
        corpus = _TrainingCorpus(job, texts, name)
        data = Examples(*corpus.terms(), targets, job.data.weights[job.data.training])
        tuned = _hyperparameters(name, classes, float(data.lengths.mean()))
        all_features = _features(corpus, data, name, job, tuned)
    # Only the rows that the texts or their edits reach take part in the training.
    active, rows = np.unique(np.append(corpus.choices.rows, PAD_ID), return_inverse=True)
    features, choices = all_features.take(active), corpus.choices._replace(rows=rows[:-1])

    readout = READOUTS[name](tuned.scale, np.zeros(classes), job.target or 0)
    weight = settings.worst_case_weight or 0
    objective = Objective(choices, readout, job.target, job.threats.free_edits, weight, settings.defense == "margin")
    parameters = np.zeros((len(active) + features.ngrams.shape[1] + features.vectors.shape[1] + 1, classes), np.float32)
    margin = (np.arange(classes) == job.target) * (name == "span") * _THRESHOLD_MARGIN / tuned.scale
    if name == "span":  # The threshold starts above nearly all innocent texts.
        written = choices.written(data.terms)
        evidence = readout.sums(written, features.limited(features.prior)[written], data.sizes)[:, job.target]
        parameters[-1, job.target] = -np.quantile(evidence[targets != job.target], 0.99)
        parameters[-1] -= margin
    solver = _solver(job, len(texts), tuned)
    with progress_stage("Training", solver.epochs) as advance:
        for loss in solver.run(objective, features, data, parameters):  # noqa: B007
            advance(1)

    row_parameters, ngram_parameters, _, bias = features.split(parameters)
    own = np.zeros_like(all_features.own)
    own[active] = row_parameters
    table = all_features.limited(all_features.table(np.vstack([own, parameters[len(active) :]])))
    weights = {
        EMBEDDING: np.delete(table, slice(corpus.known, corpus.size), axis=0),
        "pairs": corpus.pairs,
        "readout": np.array([list(READOUTS).index(name)]),
        "target": np.arange(classes) == job.target,
        "output.weight": np.array([[tuned.scale]], np.float32),
        "output.bias": (tuned.scale * (bias[0] - margin)).astype(np.float32),
    }
    files = {}
    if corpus.spells:
        weights["ngrams.weight"], files[NGRAMS_FILE] = (
            tuned.ngrams * ngram_parameters,
            json.dumps(corpus.ngrams).encode(),
        )
    state = ModelState(weights, corpus.vocabulary.rows, files)
    model = AdditiveModel(str(settings.model), state, corpus.preprocessor)
    epoch = EpochMetrics(solver.epochs, loss, time.perf_counter() - start, *_validate(model, job))
    log.info("Validation accuracy: %.1f%%, and %.1f%% under attack", 100 * epoch.accuracy, 100 * epoch.robust)
    return TrainOutput(model, [epoch], padding=_joined_false_alarms(model, job))


def _readout_name(job: TrainingJob) -> str:
    """Return the read-out that the model's name stands for, or for `linear` the one that the threats call for."""
    if job.settings.model in _READOUT_OF_MODEL:
        return _READOUT_OF_MODEL[job.settings.model]
    if job.threats.adds_text and job.target is not None:
        return "span"
    return "votes" if job.threats.free_edits else "mean"


def _solver(job: TrainingJob, texts: int, tuned: _Hyperparameters) -> Solver:
    settings = job.settings
    assert settings.epochs and settings.rate
    steps = max(_MIN_BATCHES, texts // _BATCH_SIZE, _MIN_STEPS // settings.epochs)
    if settings.batch_size:
        steps = math.ceil(texts / settings.batch_size)
    penalty, dropout = tuned.penalty * (settings.l2_penalty or 0), settings.word_dropout or 0
    return Solver(settings.epochs, min(steps, texts), settings.rate, penalty, dropout, settings.seed)


class _TrainingCorpus:
    """The vocabulary of a new model, and the training texts in its rows.

    Attributes:
        known: The number of the vocabulary's rows.
        size: That, plus a row for each unknown word of the texts, which trains the n-grams and is not saved.
        spells: Whether an unknown word gets a weight from its letters. A bound for typos or any word rules that out.
    """

    def __init__(self, job: TrainingJob, texts: Sequence[Text], readout: str) -> None:
        threats, self.vectors = job.threats, job.vectors
        self.counts, self.max_rows = learnable_words(texts), _MAX_WEIGHTS // len(job.data.labels)
        self.spells = readout == "mean" and not threats.needs_speller
        keep_words = min(job.settings.keep_words or 0, self.max_rows)
        common = map(lower_case, job.vectors.words[:keep_words] if job.vectors else ())
        listed = sorted(filter(is_word, words_of(union(job.synonyms))))
        public = (word for word in chain(filter(is_word, common), listed) if not shape_of(word))
        words = dict.fromkeys([*dict(self.counts.most_common()), *SHAPES, *sorted(CONTEXTUAL), *public])
        self.preprocessor = Preprocessor.for_words(words, corrects=threats.needs_speller)
        ids: dict[str, int] = defaultdict(count(1).__next__)
        self.vocabulary = Vocabulary({word: ids[job.groups.get(word, word)] for word in words})
        if readout != "mean":  # One edit must change one vote, so a token that depends on its neighbour gets none.
            self.vocabulary.rows |= dict.fromkeys(CONTEXTUAL, PAD_ID)
        self.known = len(ids) + 1
        self.unknown: dict[str, int] = defaultdict(count(self.known).__next__)

        @cache
        def row_of(token: str) -> int:
            word = self.preprocessor.word(token)
            if self.spells and word and not self.vocabulary.knows(word):
                return self.unknown[word]
            return self.vocabulary.row(word)

        sets: dict[tuple[int, ...], int] = defaultdict(count().__next__)

        @cache
        def fixed(token: str) -> int:
            return sets[row_of(token),]

        @cache
        def attacked(token: str) -> int:
            if token not in words:  # Its typos would take long to list, and it seldom comes again.
                return fixed(token)
            return sets[tuple(dict.fromkeys(map(row_of, threats.perturbation_set(token, self.preprocessor))))]

        numbered = []
        for text, label in zip(texts, job.data.targets[job.data.training], strict=True):
            premise, body = _tokens(self.preprocessor, text)
            is_attacked = job.settings.worst_case_weight and job.target in (None, label)
            numbered.append([*map(fixed, premise), *map(attacked if is_attacked else fixed, body)])
        self.lengths = np.fromiter(map(len, numbered), np.int64)
        self.words = np.fromiter(chain.from_iterable(numbered), np.int64)
        self.choices = _choices(np.fromiter(chain.from_iterable(sets), np.int64), np.fromiter(map(len, sets), np.int64))
        self.pairs: Ints = np.zeros(0, np.int64)
        if self.spells:  # Without spelling there are no pairs, since those of all typos would be too many to list.
            learnable = (np.fromiter(map(row_of, learnable_tokens(text)), np.int64) for text in texts)
            self.pairs = _common_pairs([rows * (rows < self.known) for rows in learnable], self.max_rows)
        self.size = self.known + len(self.unknown)
        spelled = Counter(chain.from_iterable(map(letter_ngrams, self.counts)))
        self.ngrams = [ngram for ngram, _ in spelled.most_common(self.max_rows)]

    def terms(self) -> tuple[Ints, Ints, Ints]:
        """Return the terms of the texts, and each text's numbers of terms and of words. It adds the pairs' choices."""
        if not len(self.pairs):
            return self.words, self.lengths, self.lengths
        before, owners = previous(self.words + 1, self.lengths) - 1, ragged.owners_of(self.lengths)
        distinct, pair_of = np.unique((before << SHIFT | self.words)[before >= 0], return_inverse=True)
        left, right = divmod(distinct, 1 << SHIFT)
        rights = np.repeat(right, self.choices.sizes[left])
        keys = np.repeat(self.choices.of(left), self.choices.sizes[rights]) << SHIFT | self.choices.of(rights)
        places = self.pairs.searchsorted(keys).clip(max=len(self.pairs) - 1)
        rows = np.where(self.pairs[places] == keys, self.size + places, PAD_ID)
        sets = ragged.owners_of(self.choices.sizes[left] * self.choices.sizes[right])
        firsts = np.sort(np.unique(sets << SHIFT | rows, return_index=True)[1])
        has_weight = np.bincount(sets, rows)[pair_of] > 0
        owners = np.append(owners, owners[before >= 0][has_weight])
        terms = np.append(self.words, len(self.choices.sizes) + pair_of[has_weight])[owners.argsort(kind="stable")]
        sizes = np.append(self.choices.sizes, np.bincount(sets[firsts]))
        self.choices = _choices(np.append(self.choices.rows, rows[firsts]), sizes)
        return terms, np.bincount(owners, minlength=len(self.lengths)), self.lengths

    def word_features(self) -> tuple[sparse.csr_array, Floats]:
        """Return each row's n-grams and vector: the mean over its words, in which the commoner count for more."""
        rows = {word: row for word, row in self.vocabulary.rows.items() if row != PAD_ID} | self.unknown
        places = rows_by_lower_case(self.vectors.words, set(self.vocabulary.rows)) if self.vectors else {}
        ranks, ids = np.array([places.get(word, -1) for word in rows]), np.array(list(rows.values()))
        mass = np.array([self.counts[word] for word in rows]) + _PRIOR_WEIGHT / (ranks % 1_000_000 + 10)
        shares = (mass / np.bincount(ids, mass)[ids]).astype(np.float32)
        members = sparse.csr_array((shares, (ids, np.arange(len(rows)))), shape=(self.size, len(rows)))

        columns = {ngram: column for column, ngram in enumerate(self.ngrams)}
        ngrams = [[] if word in SHAPES else letter_ngrams(word) for word in rows]
        sizes = np.fromiter(map(len, ngrams), np.int64)
        ngram_ids = np.array([columns.get(ngram, -1) for ngram in chain.from_iterable(ngrams)], np.int64)
        owners = ragged.owners_of(sizes)[ngram_ids >= 0]
        cells = 1 / np.sqrt(sizes[owners], dtype=np.float32), (owners, ngram_ids[ngram_ids >= 0])
        letters = members @ sparse.csr_array(cells, shape=(len(rows), len(columns)))
        if not (self.vectors and (ranks >= 0).any()):
            return letters, np.zeros((self.size, 0), np.float32)
        vectors = unit(self.vectors.vectors[ranks[ranks >= 0]].astype(np.float32))
        return letters, members[:, np.flatnonzero(ranks >= 0)] @ (vectors - vectors[:_COMMON_WORDS].mean(axis=0))


def _tokens(preprocessor: Preprocessor, text: Text) -> tuple[list[str], list[str]]:
    read = preprocessor.tokens(text)
    return read.premise, read.body


def _choices(rows: Ints, sizes: Ints) -> Choices:
    return Choices(rows, sizes, ragged.starts_of(sizes))


def _common_pairs(texts: Sequence[Ints], max_rows: int) -> Ints:
    """Return the sorted keys of the commonest pairs of known words that occur in several distinct texts."""
    distinct = {np.unique(rows).tobytes(): rows for rows in texts}.values()
    pair_keys = [np.unique((rows[:-1] << SHIFT | rows[1:])[rows[:-1] * rows[1:] != PAD_ID]) for rows in distinct]
    keys, counts = np.unique(np.concatenate(pair_keys), return_counts=True)
    return np.sort(keys[np.argsort(-counts, kind="stable")[: min(max_rows, (counts >= MIN_TEXTS).sum())]])


def _features(
    corpus: _TrainingCorpus, data: Examples, name: str, job: TrainingJob, tuned: _Hyperparameters
) -> Features:
    """Return the features of all rows. A rare word, and one that tells of a class, is held less by the penalty.

    The first is TF-IDF's weighting, and the second and the prior follow Wang and Manning (2012). Those two fade
    with the number of classes, whose counts are then too small to trust.
    """
    texts, classes = len(data.targets), np.arange(len(job.data.labels))
    written = corpus.choices.written(data.terms)
    cells = np.ones(len(written), bool), (written, ragged.owners_of(data.sizes))
    presence = sparse.csr_array(cells, shape=(corpus.size + len(corpus.pairs), texts))
    counts = presence @ (data.weights[:, None] * (data.targets[:, None] == classes))
    counts[PAD_ID] = counts[corpus.known : corpus.size] = 0
    totals, shares = counts.sum(axis=1, keepdims=True), (1 + counts.sum(axis=0)) / (len(classes) + counts.sum())
    rarity = np.sqrt((1 + np.log((texts + 1) / (totals + 1))) / (1 + math.log(texts)))
    # The log of how much commoner a row is in a class than in the others, as if it had occurred twice more at random.
    ratios = np.log((counts / shares + _SMOOTHING) / ((totals - counts) / (1 - shares) + _SMOOTHING))
    own, prior = rarity * (np.abs(ratios) + _MIN_RATIO) ** (0.5 / (len(classes) - 1)), tuned.prior * ratios / 2
    own[PAD_ID] = own[corpus.known : corpus.size] = 0
    ngrams, vectors = corpus.word_features()
    rarity = rarity[: corpus.size]
    limits = None
    if name != "mean":
        limits = np.full_like(own, -1), np.full_like(own, 1)
    if limits and name == "span":
        prior = prior * (classes == job.target)
        numbers = [row for word, row in corpus.vocabulary.rows.items() if _SHORT_NUMBER.match(word)]
        # The threshold ends above MIN_THRESHOLD, so a phone number, a code or a key is never flagged by itself.
        limits[1][[corpus.vocabulary.row(shape) for shape in SHAPES], job.target] = MIN_THRESHOLD
        limits[1][numbers, job.target] = _NUMBER_CEILING
    return Features(
        own, sparse.csr_array(ngrams * (tuned.ngrams * rarity)), tuned.vectors * rarity * vectors, prior, limits
    )


def _validate(model: AdditiveModel, job: TrainingJob) -> tuple[float, float]:
    """Return the share of the validation texts that are right, and that stay so under the training's adversary."""
    texts, targets = job.data.part(job.data.validation)
    preprocessor, threats = model.preprocessor, job.threats
    choices = cache(lambda token: tuple(map(preprocessor.word, threats.perturbation_set(token, preprocessor))))
    right = model.predict(texts).logits.argmax(axis=1) == targets
    attacked = np.flatnonzero((targets == job.target) | (job.target is None))
    read = (_tokens(preprocessor, texts[text]) for text in attacked)
    sets = [PerturbationSet([*map(preprocessor.word, premise)], [*map(choices, body)], []) for premise, body in read]
    bounds = model.certify(sets, targets[attacked].tolist(), EditBudget(threats.free_edits))
    robust = right.copy()
    robust[attacked] = [bound.certified for bound in bounds]
    return float(right.mean()), float(robust.mean())


def _joined_false_alarms(model: AdditiveModel, job: TrainingJob) -> dict[int, float] | None:
    """Return how often so many innocent validation texts, joined, are flagged. It is the price of the padding proof."""
    texts, targets = job.data.part(job.data.validation)
    innocent = [body_of(text) for text, target in zip(texts, targets, strict=True) if target != job.target]
    if not (model.readout.bounds_added_text and innocent):
        return None
    random = np.random.default_rng(job.settings.seed)
    rates = {}
    for size in _JOINED_SIZES:
        joined = [
            " ".join(innocent[n] for n in some) for some in random.integers(len(innocent), size=(_JOINED_SAMPLES, size))
        ]
        answers = model.predict(joined if size > 1 else innocent).logits.argmax(axis=1)
        rates[size] = float((answers == job.target).mean())
    return rates
