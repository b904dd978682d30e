"""Whether each answer is proved, and where it is weak if not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from robustemb.embeddings import Ints
from robustemb.errors import RobustembError
from robustemb.inference.predictor import Predictor
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batcher import Batcher
from robustemb.models.vocabulary import PAD_ID
from robustemb.text import Text
from robustemb.threats import ThreatConfig, Threats

_WEAK_SPOTS = 5


@dataclass(frozen=True)
class Proof:
    certified: bool  # under the threats that it `covers`, all at once
    radius: int | None  # the most free edits under which it holds, where they are among those threats
    covers: tuple[str, ...]
    not_covered: tuple[str, ...]  # of those that were asked about
    weak_spots: tuple[str, ...]  # if it is not certified, the words whose edits cost most


def prove(
    predictor: Predictor, texts: Sequence[Text], labels: Sequence[int], names: list[str], config: ThreatConfig
) -> list[Proof]:
    """Against those of the threats that a certificate can cover."""
    if not (covered := predictor.provable(Threats.of(names, config))):
        raise RobustembError(
            f"This model has no certificate against {' or '.join(names)}. Train it with `threats=`; "
            "lookalikes and masked-lm can only be attacked."
        )
    certified = predictor.certifies(texts, labels, covered)
    radii = predictor.radii(texts, labels, covered).clip(min=0).tolist() if covered.free_edits else [None] * len(texts)
    open_ones = (~certified).nonzero()[0].tolist()
    model, batcher = predictor.batcher(
        predictor.corpus(texts[n] for n in open_ones), covered, [labels[n] for n in open_ones]
    )
    weak = {n: _weak_spots(model, batcher, index) for index, n in enumerate(open_ones)}
    scope = tuple(covered.names), tuple(name for name in names if name not in covered.names)
    return [Proof(n not in weak, radii[n], *scope, weak.get(n, ())) for n in range(len(texts))]


@torch.no_grad()
def _weak_spots(model: NeuralModel, batcher: Batcher, index: int) -> tuple[str, ...]:
    """By the harm of each word's worst edit alone."""
    corpus, label = batcher.corpus, batcher.labels[index]
    text, removable = corpus.texts[index], [PAD_ID] * bool(batcher.edit_budget.edits)
    edits = [
        (position, row)
        for position, word in enumerate(text.tolist())
        if word < corpus.first_fixed
        for row in [*batcher.candidates(word)[1:], *removable]
    ]
    if not edits:
        return ()
    positions, rows = np.array(edits).T
    reader = model.reader(np.concatenate([batcher.rows(index), rows]), int(corpus.premises[index]))
    original = np.arange(len(text))[None]
    after = reader.swaps(original, np.zeros_like(rows), positions, len(text) + np.arange(len(rows)))
    harm = margins(reader.texts(original).cpu().numpy(), label) - margins(after.cpu().numpy(), label)
    least = -np.inf if removable else 1e-4  # where any word can take its place, no word is harmless
    worst_first = (corpus.tokens[text[positions[n]]] for n in np.argsort(-harm, kind="stable") if harm[n] > least)
    return tuple(dict.fromkeys(worst_first))[:_WEAK_SPOTS]


def margins(scores: np.ndarray, label: int | Ints) -> np.ndarray:
    """By how much the label's score is above the best other's [texts]."""
    own = np.arange(scores.shape[1]) == np.reshape(label, (-1, 1))
    return np.where(own, scores, -np.inf).max(axis=1) - np.where(own, -np.inf, scores).max(axis=1)
