"""Stochastic gradient descent for the additive model, on each text and on its worst case. It needs no torch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from robustemb.embeddings import Floats, Ints
from robustemb.models import ragged
from robustemb.models.linear.readouts import BestSpan, Mean, Votes
from robustemb.models.ragged import Array

_RAMP = 0.2  # The worst case's weight grows over this share of the training.
_FIRST_DECAY, _SECOND_DECAY = 0.9, 0.99  # These are Adam's two betas.
MIN_THRESHOLD = 0.6  # A span's threshold stays above this, where the highest weight is 1.
# Joined innocent examples have about this many tokens, and add this share to a batch.
_JOINED_TOKENS, _JOINED_SHARE = 400, 0.15


class Choices(NamedTuple):
    """Sets of rows of the weight table, end to end. The first of a set is the row of the text as it is written."""

    rows: Ints
    sizes: Ints
    starts: Ints

    def written(self, sets: Ints) -> Ints:
        """Return the first row of each of these sets."""
        return self.rows[self.starts[sets]]

    def of(self, sets: Ints) -> Ints:
        """Return the rows of these sets, end to end."""
        return self.rows[ragged.ranges(self.starts[sets], self.sizes[sets])]


class Examples(NamedTuple):
    """Labelled texts, each as a run of terms. A term is a word or a pair, and is given by the number of its choices.

    Attributes:
        sizes: The number of terms of each text.
        lengths: The number of its words.
    """

    terms: Ints
    sizes: Ints
    lengths: Ints
    targets: Ints
    weights: Floats

    def take(self, texts: Ints) -> "Examples":
        """Return these texts."""
        terms = self.terms[ragged.ranges(ragged.starts_of(self.sizes)[texts], self.sizes[texts])]
        return Examples(terms, self.sizes[texts], self.lengths[texts], self.targets[texts], self.weights[texts])


class Features(NamedTuple):
    """The linear map from the parameters to the weight table, whose words come before its pairs.

    Attributes:
        own: The scale of each row's own parameter for each class. The larger it is, the less the penalty holds it.
        ngrams: The letter n-grams of each word.
        vectors: The vector of each word.
        prior: The table when all parameters are 0, to which the penalty draws it.
        limits: The lowest and the highest value of each weight, if there are any.
    """

    own: Floats
    ngrams: sparse.csr_array
    vectors: Floats
    prior: Floats
    limits: tuple[Floats, Floats] | None

    def take(self, rows: Ints) -> "Features":
        """Return the features of these rows, which are sorted."""
        words, limits = rows[rows < len(self.vectors)], self.limits and (self.limits[0][rows], self.limits[1][rows])
        return Features(self.own[rows], self.ngrams[words], self.vectors[words], self.prior[rows], limits)

    def split(self, parameters: Floats) -> list[Floats]:
        """Return the parameters of the rows, of the n-grams, of the vectors, and the bias."""
        return np.split(parameters, [len(self.own), len(self.own) + self.ngrams.shape[1], -1])

    def table(self, parameters: Floats) -> Floats:
        """Fold the parameters into one weight for each row and class."""
        own, ngrams, vectors, _ = self.split(parameters)
        table = self.prior + self.own * own
        table[: len(self.vectors)] += self.ngrams @ ngrams + self.vectors @ vectors
        return table

    def limited(self, table: Floats) -> Floats:
        """Return the table within its limits."""
        return table.clip(*self.limits) if self.limits else table

    def gradient(self, table_gradient: Floats, bias_gradient: Floats) -> Floats:
        """Return the gradient of the parameters."""
        word_gradient = table_gradient[: len(self.vectors)]
        return np.vstack(
            [self.own * table_gradient, self.ngrams.T @ word_gradient, self.vectors.T @ word_gradient, bias_gradient]
        )


@dataclass(frozen=True)
class Objective:
    """The loss of a batch: cross-entropy on the texts, and on the edits that most help each text's strongest rival.

    Attributes:
        readout: The read-out, for its kind and its scale.
        target: The only class that is attacked, if there is one.
        edits: The number of free edits.
        worst_case_weight: The worst case's share of the loss.
        gives_up: Whether the worst case costs the probability of a wrong answer, which is at most 1.
    """

    choices: Choices
    readout: Votes
    target: int | None
    edits: int
    worst_case_weight: float
    is_bounded: bool

    def __call__(
        self, table: Floats, bias: Floats, batch: Examples, term_weights: Floats, ramp: float
    ) -> tuple[float, Floats, Floats]:
        """Return the mean loss and its gradients for the table and the bias. `term_weights` holds the dropout."""
        owners = ragged.owners_of(batch.sizes)
        if isinstance(self.readout, Mean):
            term_weights = (term_weights / np.sqrt(batch.lengths[owners])).astype(np.float32)
        shares = ramp * self.worst_case_weight * ((batch.targets == self.target) | (self.target is None))
        rows = self.choices.written(batch.terms)
        logits, *totals = self._loss(table, bias, batch, rows, term_weights, (1 - shares) * batch.weights)
        if shares.any():
            attacked_table = table * self._is_target if isinstance(self.readout, BestSpan) else table
            labels, rivals = batch.targets[owners], self._rivals(attacked_table, batch, term_weights, logits)[owners]
            rows = self._worst_rows(attacked_table, batch.terms, labels, rivals)
            if self.edits:
                advantages = term_weights * (attacked_table[rows, rivals] - attacked_table[rows, labels])
                ranks = np.empty(len(advantages), np.int64)
                ranks[np.argsort(8.0 * owners + advantages)] = ragged.ranges(0 * batch.sizes, batch.sizes)
                term_weights = term_weights * ((ranks >= self.edits) | (advantages >= 0))
            _, *worst = self._loss(
                table, bias, batch, rows, term_weights, shares * batch.weights, ramp * self.edits, True
            )
            totals = [clean + more for clean, more in zip(totals, worst, strict=True)]
        return float(totals[0]), totals[1], totals[2]

    @property
    def _is_target(self) -> Array:
        return np.arange(len(self.readout.bias)) == self.target

    def _loss(
        self,
        table: Floats,
        bias: Floats,
        batch: Examples,
        rows: Ints,
        term_weights: Floats,
        weights: Array,
        added: float = 0,
        is_worst: bool = False,
    ) -> tuple[Array, ...]:
        """Return the logits, the loss and its two gradients, with so many of the worst possible words `added`."""
        texts, ends = np.arange(len(weights)), np.append(0, batch.sizes.cumsum())
        labels = batch.targets[:, None] == np.arange(len(bias))
        counts = sparse.csr_array((term_weights, rows, ends), shape=(len(texts), len(table)))
        sums = counts @ table
        if isinstance(self.readout, BestSpan):
            inside = ragged.best_spans(term_weights * table[rows, self.target], batch.sizes)
            spans = sparse.csr_array((term_weights * inside, rows, ends), shape=counts.shape)
            sums[:, self.target] = spans @ table[:, self.target]
        logits = self.readout.scale * (sums + bias + added * (1 - 2 * labels))
        if isinstance(self.readout, BestSpan):
            best = np.where(self._is_target, -np.inf, logits).argmax(axis=1)
            logits -= ~self._is_target * logits[texts, best, None]
        probabilities = softmax(logits, axis=1)
        right = probabilities[labels]
        losses, slopes = -np.log(right + 1e-30), probabilities - labels
        if is_worst and self.is_bounded:
            losses, slopes = 1 - right, slopes * right[:, None]
        slopes = (slopes * weights[:, None] * self.readout.scale / len(texts)).astype(np.float32)
        if not isinstance(self.readout, BestSpan):
            return logits, (weights * losses).mean(), counts.T @ slopes, slopes.sum(axis=0)
        slopes[texts, best] -= slopes[:, ~self._is_target].sum(axis=1)
        gradient = counts.T @ slopes
        gradient[:, self.target] = spans.T @ slopes[:, self.target]
        return logits, (weights * losses).mean(), gradient, slopes.sum(axis=0)

    def _rivals(self, table: Floats, batch: Examples, term_weights: Floats, logits: Array) -> Ints:
        """Return the class that comes closest to each text's label in its own worst case."""
        classes, owners = table.shape[1], ragged.owners_of(batch.sizes)
        if classes == 2:
            return 1 - batch.targets
        places = np.flatnonzero(self.choices.sizes[batch.terms] > 1)
        cases, case_of = np.unique(batch.terms[places] * classes + batch.targets[owners[places]], return_inverse=True)
        rows, sizes = self.choices.of(cases // classes), self.choices.sizes[cases // classes]
        advantages = table[rows] - table[rows, np.repeat(cases % classes, sizes), None]
        gains = ragged.reduce(np.maximum, advantages, sizes) - advantages[ragged.starts_of(sizes)]
        counts = sparse.csr_array((term_weights[places], (owners[places], case_of)), shape=(len(logits), len(cases)))
        worst = logits + self.readout.scale * (counts @ gains)
        return np.where(batch.targets[:, None] == np.arange(classes), -np.inf, worst).argmax(axis=1)

    def _worst_rows(self, table: Floats, terms: Ints, labels: Ints, rivals: Ints) -> Ints:
        """Return each term's row that most helps the rival. Pairs choose apart from their words, which is a bound."""
        classes, worst = table.shape[1], self.choices.written(terms)
        places = np.flatnonzero(self.choices.sizes[terms] > 1)
        cases, case_of = np.unique(((terms * classes + labels) * classes + rivals)[places], return_inverse=True)
        rows, sizes = self.choices.of(cases // classes**2), self.choices.sizes[cases // classes**2]
        cases = np.repeat(cases, sizes)
        advantages = table[rows, cases % classes] - table[rows, cases // classes % classes]
        peaks = np.flatnonzero(advantages == np.repeat(ragged.reduce(np.maximum, advantages, sizes), sizes))
        worst[places] = rows[peaks[peaks.searchsorted(ragged.starts_of(sizes))]][case_of]
        return worst


@dataclass(frozen=True)
class Solver:
    """Adam, with a rate that falls to 0, on an objective plus a penalty on the squared parameters.

    Attributes:
        steps: The number of batches in an epoch.
        l2_penalty: The penalty's weight, against the loss summed over the texts.
    """

    epochs: int
    steps: int
    rate: float
    l2_penalty: float
    word_dropout: float
    seed: int

    def run(self, objective: Objective, features: Features, data: Examples, parameters: Floats) -> Iterator[float]:
        """Move the parameters, and yield each epoch's mean loss."""
        random = np.random.default_rng(self.seed)
        first_moment, second_moment = np.zeros_like(parameters), np.zeros_like(parameters)
        texts, total = len(data.targets), self.epochs * self.steps
        for epoch in range(self.epochs):
            losses = []
            for step, indices in enumerate(np.array_split(random.permutation(texts), self.steps), epoch * self.steps):
                batch, term_weights = self._batch(objective, data, indices, random)
                table = features.limited(unbounded := features.table(parameters))
                loss, table_gradient, bias_gradient = objective(
                    table, parameters[-1], batch, term_weights, min(1, step / total / _RAMP)
                )
                table_gradient *= (
                    table_gradient * (unbounded - table) >= 0
                )  # A weight at its limit may only move inward.
                gradient = features.gradient(table_gradient, bias_gradient)
                gradient[:-1] += self.l2_penalty / texts * parameters[:-1]
                first_moment += (1 - _FIRST_DECAY) * (gradient - first_moment)
                second_moment += (1 - _SECOND_DECAY) * (gradient * gradient - second_moment)
                correction = math.sqrt(1 - _SECOND_DECAY ** (step + 1)) / (1 - _FIRST_DECAY ** (step + 1))
                parameters -= (
                    self.rate * (1 - step / total) * correction * first_moment / (np.sqrt(second_moment) + 1e-3 / texts)
                )
                if isinstance(objective.readout, BestSpan):
                    target = objective.readout.target
                    parameters[-1, target] = np.minimum(parameters[-1, target], -MIN_THRESHOLD)
                losses.append(loss)
            yield float(np.mean(losses))

    def _batch(
        self, objective: Objective, data: Examples, indices: Ints, random: np.random.Generator
    ) -> tuple[Examples, Floats]:
        """Return a batch, and what word dropout multiplies each of its terms by."""
        batch = data.take(indices)
        if isinstance(objective.readout, BestSpan):
            batch = Examples._make(map(np.append, batch, _joined_examples(data, indices, objective.target, random)))
        term_weights = (random.random(len(batch.terms), np.float32) >= self.word_dropout).astype(np.float32)
        if isinstance(objective.readout, BestSpan):
            return batch, np.maximum(term_weights, np.repeat(batch.targets != objective.target, batch.sizes))
        if isinstance(objective.readout, Mean):
            term_weights /= 1 - self.word_dropout
        return batch, term_weights


def _joined_examples(data: Examples, indices: Ints, target: int | None, random: np.random.Generator) -> Examples:
    """Return examples of long innocent texts. Each joins random texts of one class."""
    firsts = indices[data.targets[indices] != target][: math.ceil(_JOINED_SHARE * len(indices))]
    by_class, counts, targets = data.targets.argsort(kind="stable"), np.bincount(data.targets), data.targets[firsts]
    joined = max(2, int(_JOINED_TOKENS / max(20, data.lengths.mean())))
    draws = random.integers(counts[targets, None], size=(len(firsts), joined))
    parts = data.take(by_class[ragged.starts_of(counts)[targets, None] + draws].ravel())
    sizes, lengths, _, weights = (column.reshape(-1, joined) for column in parts[1:])
    return Examples(parts.terms, sizes.sum(axis=1), lengths.sum(axis=1), targets, weights.mean(axis=1))
