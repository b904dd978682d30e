"""Training a transformer on its worst readings.

`fit` has given the words of each synonym group one vector. What swaps can still do to a text is to choose among a few
groups at a few places, and each choice is a reading. RobEn (Jones et al. 2020) does the like for typos.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from robustemb.defenses.base import Defense, TaskLoss
from robustemb.inference.certification import DEFAULT_READINGS
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch, Spans
from robustemb.synonyms.table import Replacements
from robustemb.text import Text, body_of, tokenize

_COARSENESS_STEPS = np.geomspace(0.04, 2, 16).round(3).tolist()
_DECIDED_SHARE = 0.99  # Of the texts, this share must have few enough readings for `certify` to try them all.
_OPEN_SHARE = 0.2  # The groups must cut the logarithm of the number of readings down to this share.
_SAMPLE = 2000  # The coarseness is chosen on at most this many texts.
_RANDOM_ABOVE = 0.67  # A quarter of normal draws are higher, and those texts get a random reading.


@dataclass
class Readings(Defense):
    """Mixes the loss on each text with that on the reading that the gradient calls worst.

    Attributes:
        worst_case_weight: The share of the worst reading in the loss.
    """

    worst_case_weight: float

    keeps_last_epoch = True  # Its few epochs differ by less than a few hundred validation texts can tell.

    def loss(self, model: NeuralModel, batch: Batch, task: TaskLoss, progress: float) -> Tensor:
        clean, slopes = _clean_logits_and_slopes(model, batch)
        # A model that met only the gradient's choices would learn to mislead the gradient.
        noise = batch.noise()
        is_random = noise[:, -1:, :1] > _RANDOM_ABOVE  # The last position is padding, so its noise is spare.
        worst = _reading_logits(model, batch, task, clean, noise.where(is_random, slopes))
        return task.mean(task.per_text(clean).lerp(task.per_text(worst), self.worst_case_weight))

    def is_robust(self, model: NeuralModel, batch: Batch, task: TaskLoss) -> Tensor:
        clean, slopes = _clean_logits_and_slopes(model, batch)
        logits = [_reading_logits(model, batch, task, clean, scores) for scores in (slopes, batch.noise())]
        return (torch.stack(logits).argmax(dim=2) == batch.labels).all(dim=0)


def least_coarseness(
    groups_at: Callable[[float], Mapping[str, str]], synonyms: Replacements, texts: Sequence[Text]
) -> float:
    """Return the least coarseness whose groups absorb most swaps, and leave nearly every text few readings.

    Finer groups keep more of what the encoder knows, and training can make up for the swaps that they leave open.
    """
    sample = [tokenize(body_of(text)) for text in texts[:: 1 + len(texts) // _SAMPLE]]
    words = set().union(*sample)

    def log_readings(groups: Mapping[str, str]) -> np.ndarray:
        choices = {word: len({groups.get(other, other) for other in (word, *synonyms.get(word, ()))}) for word in words}
        return np.array([sum(math.log(choices[word]) for word in text) for text in sample])

    limit = _OPEN_SHARE * log_readings({}).sum()

    def is_enough(coarseness: float) -> bool:
        logs = log_readings(groups_at(coarseness))
        return logs.sum() <= limit and np.quantile(logs, _DECIDED_SHARE) <= math.log(DEFAULT_READINGS)

    return _COARSENESS_STEPS[bisect_left(_COARSENESS_STEPS, True, hi=len(_COARSENESS_STEPS) - 1, key=is_enough)]


def _clean_logits_and_slopes(model: NeuralModel, batch: Batch) -> tuple[Tensor, Tensor]:
    """Return the texts' logits, and how far each candidate lowers the margin to first order [texts, positions, k]."""
    mixture = torch.zeros(*batch.words.shape, batch.candidates.shape[1], device=batch.words.device)
    mixture[..., 0] = 1
    with torch.enable_grad():
        clean = model.logits(model.hull(batch)(mixture.requires_grad_()))
        # The loss has no gradient left where the model is sure, but the margin does.
        labels = batch.labels[:, None]
        margins = clean.gather(1, labels)[:, 0] - clean.scatter(1, labels, -torch.inf).logsumexp(dim=1)
        (slopes,) = torch.autograd.grad(-margins.sum(), mixture, retain_graph=True)
    return clean, slopes


def _reading_logits(model: NeuralModel, batch: Batch, task: TaskLoss, clean: Tensor, scores: Tensor) -> Tensor:
    """Return the logits of the real readings that take each position's candidate of the highest score."""
    choices = scores.masked_fill(~batch.candidate_mask[batch.words], -torch.inf).argmax(dim=2, keepdim=True)
    changed = (choices.flatten(1).any(dim=1) & task.attacked).nonzero()[:, 0]
    if not len(changed):
        return clean
    token_ids = batch.candidates[batch.words].gather(2, choices)[changed, :, 0]
    features = model.features(token_ids, Spans(batch.lengths[changed], batch.premises[changed]))
    return clean.index_copy(0, changed, model.logits(features))
