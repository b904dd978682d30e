"""A linear model on words and word pairs, whose probabilities stand in for part of each label.

It adds up all the evidence in a text, where a CNN keeps each filter's best window, and it knows how much of that is
left after word dropout. The model is Wang and Manning's (2012): logistic regression on naive Bayes log-count ratios.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from scipy import optimize, sparse, special
from torch.nn.functional import one_hot

from robustemb._utils.progress import progress_stage
from robustemb.embeddings import Floats, Ints
from robustemb.models.neural.batch import Batch
from robustemb.models.neural.loader import BatchLoader
from robustemb.models.word_level import PAD_ID

PENALTY = 20.0  # The squared weights count this much, against the loss summed over the texts.
_MAX_WEIGHTS = 1 << 21  # Beyond this many weights, the rarest words and pairs get none.
_STEPS = 40  # L-BFGS takes at most this many steps.


@dataclass(frozen=True)
class Teacher:
    """The sorted codes of words and pairs, as `_ngrams` gives them, and their weights [ngrams, classes]."""

    ngrams: Ints
    weights: Floats

    @classmethod
    def learn(cls, data: BatchLoader, indices: Ints, classes: int) -> Self:
        """Train on these texts. It reads the model's token ids, so it leans on nothing that the model cannot see."""
        with progress_stage("Training the teacher"):
            texts = [_ngrams(data.token_ids(index)) for index in indices]
            distinct, counts = np.unique(np.concatenate(texts), return_counts=True)
            limit = min((counts > 1).sum(), _MAX_WEIGHTS // classes)
            ngrams = np.sort(distinct[np.argsort(-counts, kind="stable")[:limit]])
            labels = np.zeros((len(indices), classes), np.float32)
            labels[np.arange(len(indices)), data.labels[indices]] = data.weights[indices]
            return cls(ngrams, _regress(_presence(texts, ngrams), labels))

    def teach(self, batch: Batch, share: float) -> Batch:
        """Return the batch with soft labels, of which the teacher sets this `share`."""
        logits = _presence([_ngrams(text) for text in batch.token_ids.numpy()], self.ngrams) @ self.weights
        soft = one_hot(batch.labels, logits.shape[1]).float().lerp(torch.from_numpy(logits).softmax(dim=1), share)
        return replace(batch, soft_labels=soft)


def _ngrams(token_ids: Ints) -> Ints:
    """Return one number for each distinct word of a text, and for each distinct pair. A blank is in neither."""
    known = token_ids != PAD_ID
    pairs = (token_ids[:-1] << 32 | token_ids[1:])[known[:-1] & known[1:]]
    return np.unique(np.concatenate([token_ids[known], pairs]))


def _presence(texts: list[Ints], ngrams: Ints) -> Any:
    """Return which of the `ngrams` each text holds, as a sparse matrix [texts, ngrams]."""
    codes = np.concatenate(texts)
    owners = np.repeat(np.arange(len(texts)), list(map(len, texts)))
    columns = ngrams.searchsorted(codes)
    known = np.append(ngrams, -1)[columns] == codes
    entries = np.ones(known.sum(), np.float32), (owners[known], columns[known])
    return sparse.csr_array(entries, (len(texts), len(ngrams)))


def _regress(presence: Any, labels: Floats) -> Floats:
    """Return weights [ngrams, classes] for `labels`, which hold each text's weight in the column of its class.

    A weight is penalized less, the more its n-gram tells of its class.
    """
    counts = presence.T @ labels
    if not counts.size:
        return counts
    in_class, elsewhere = 1 + counts, 1 + counts.sum(axis=1, keepdims=True) - counts
    ratios = np.log(in_class / in_class.sum(axis=0) / (elsewhere / elsewhere.sum(axis=0)))

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        log_p = special.log_softmax(presence @ (ratios * flat.reshape(ratios.shape)).astype(np.float32), axis=1)
        gradient = ratios * (presence.T @ (np.exp(log_p) * labels.sum(axis=1, keepdims=True) - labels))
        return PENALTY * (flat @ flat) / 2 - (labels * log_p).sum(dtype=float), PENALTY * flat + gradient.ravel()

    result = optimize.minimize(
        loss_and_gradient, np.zeros(ratios.size), method="L-BFGS-B", jac=True, options={"maxiter": _STEPS}
    )
    return (ratios * result.x.reshape(ratios.shape)).astype(np.float32)
