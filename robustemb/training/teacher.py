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

from robustemb._utils.progress import stage
from robustemb.embeddings import Floats, Ints
from robustemb.models.linear.word_pairs import commonest, log_count_ratios, pair_keys, places_of
from robustemb.models.neural.batch import Batch
from robustemb.models.neural.batcher import Batcher
from robustemb.models.vocabulary import PAD_ID

PENALTY = 20.0  # on the squared weights, against the loss summed over texts
_MOST_WEIGHTS = 1 << 21  # with many classes, the rarest words and pairs go without
_STEPS = 40


@dataclass(frozen=True)
class Teacher:
    grams: Ints  # sorted, as `_grams` codes them
    weights: Floats  # [grams, classes]

    @classmethod
    def learn(cls, data: Batcher, indices: Ints, classes: int, class_weights: Floats | None = None) -> Self:
        """From these texts. It reads the model's rows, so that it leans on nothing that the model cannot see."""
        with stage("Training the teacher"):
            texts = [_grams(data.rows(index)) for index in indices]
            grams = commonest(np.concatenate(texts), _MOST_WEIGHTS // classes)
            labels = np.diag(np.ones(classes, np.float32) if class_weights is None else class_weights)[
                data.labels[indices]
            ]
            return cls(grams, _regress(_presence(texts, grams), labels))

    def teach(self, batch: Batch, share: float) -> Batch:
        """The batch with soft labels, of which the teacher sets this `share`."""
        logits = _presence([_grams(rows) for rows in batch.token_ids.numpy()], self.grams) @ self.weights
        soft = one_hot(batch.labels, logits.shape[1]).float().lerp(torch.from_numpy(logits).softmax(dim=1), share)
        return replace(batch, soft_labels=soft)


def _grams(rows: Ints) -> Ints:
    """One number for each distinct row of a text, and for each distinct pair of neighbours. Blanks make none."""
    return np.unique(np.concatenate([rows[rows != PAD_ID], pair_keys(rows)]))


def _presence(texts: list[Ints], grams: Ints) -> Any:
    """Which of the `grams` each text holds, as a sparse matrix [texts, grams]."""
    columns = [places_of(text, grams) for text in texts]
    starts = np.cumsum([0, *map(len, columns)])
    return sparse.csr_array(
        (np.ones(starts[-1], np.float32), np.concatenate(columns), starts), (len(texts), len(grams))
    )


def _regress(presence: Any, labels: Floats) -> Floats:
    """Weights [grams, classes] for `labels` that hold each text's weight in its class's column.

    Each is penalised less, the more its gram tells of its class.
    """
    ratios = log_count_ratios(presence.T @ labels)

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        log_p = special.log_softmax(presence @ (ratios * flat.reshape(ratios.shape)).astype(np.float32), axis=1)
        gradient = ratios * (presence.T @ (np.exp(log_p) * labels.sum(axis=1, keepdims=True) - labels))
        return PENALTY * (flat @ flat) / 2 - (labels * log_p).sum(dtype=float), PENALTY * flat + gradient.ravel()

    if not ratios.size:
        return ratios
    found = optimize.minimize(
        loss_and_gradient, np.zeros(ratios.size), method="L-BFGS-B", jac=True, options={"maxiter": _STEPS}
    )
    return (ratios * found.x.reshape(ratios.shape)).astype(np.float32)
