"""A trained model at work on strings. Attacks, evaluations and the public `Classifier` all go through it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from robustemb._utils.devices import computing_in
from robustemb.embeddings import Floats, Ints
from robustemb.errors import RobustembError
from robustemb.models import MODELS
from robustemb.models.neural.base import NeuralModel
from robustemb.models.neural.batch import Batch
from robustemb.models.neural.batcher import Batcher
from robustemb.models.neural.corpus import Corpus
from robustemb.text import Preprocessor, Text
from robustemb.threats import Threat, Threats

Array = TypeVar("Array", bound=NDArray[Any])


@dataclass(frozen=True)
class Predictor:
    model: NeuralModel
    preprocessor: Preprocessor

    def for_one_job(self) -> Self:
        return replace(self, model=self.model.for_one_job())

    def corpus(self, texts: Iterable[Text]) -> Corpus:
        corpus = Corpus(texts, self.preprocessor)
        check_pairs(type(self.model), corpus.pairs == len(corpus))
        return corpus

    @torch.no_grad()
    def logits(self, corpus: Corpus) -> NDArray[np.float64]:
        model, batcher = self.batcher(corpus)
        return _for_each_text(model, batcher, model, np.empty((len(corpus), model.output.out_features)))

    @torch.no_grad()
    def features(self, corpus: Corpus) -> Floats:
        """The layer before the output."""
        model, batcher = self.batcher(corpus)
        found = np.empty((len(corpus), model.output.in_features), np.float32)
        return _for_each_text(model, batcher, lambda batch: model.features(batch.token_ids, batch.spans), found)

    def row(self, token: str) -> int:
        """The row that a lower-case token is read as."""
        return self.model.vocabulary.row(self.preprocessor.word(token))

    def proves(self, threat: Threat) -> bool:
        """Whether a certificate can cover this threat."""
        model = type(self.model)
        return (
            model.has_bounds()
            and model.withstands(threat)
            and threat.provable
            and threat.needs in self.preprocessor.care
        )

    def provable(self, threats: Threats) -> Threats:
        return Threats(list(filter(self.proves, threats)))

    @torch.no_grad()
    def certifies(self, texts: Sequence[Text], labels: Sequence[int], threats: Threats) -> NDArray[np.bool_]:
        """Which texts get their label, whatever edits the threats make."""
        assert all(map(self.proves, threats))
        model, batcher = self.batcher(self.corpus(texts), threats, labels)
        return _for_each_text(model, batcher, model.certifies, np.empty(len(texts), bool)) & batcher.steady()

    @torch.no_grad()
    def radii(self, texts: Sequence[Text], labels: Sequence[int], threats: Threats) -> Ints:
        """Under how many free edits, on top of the threats' others, each text keeps its label; -1 if under none."""
        model, batcher = self.batcher(self.corpus(texts), threats, labels)
        radii = _for_each_text(model, batcher, model.radius, np.empty(len(texts), np.int64))
        return np.where(batcher.steady(), radii, -1)

    def batcher(
        self, corpus: Corpus, threats: Threats | None = None, labels: Sequence[int] | None = None
    ) -> tuple[NeuralModel, Batcher]:
        """The corpus in the rows of a model that is the caller's own."""
        model = self.model.for_one_job()
        return model, Batcher(corpus, model.vocabulary, threats, labels)


def _for_each_text(model: NeuralModel, batcher: Batcher, compute: Callable[[Batch], Tensor], found: Array) -> Array:
    with computing_in("float32", model.device.type):
        for indices in batcher.by_length(model.batch_size):
            found[indices] = compute(batcher.batch(indices).to(model.device)).cpu().numpy()
    return found


def check_pairs(model: type[NeuralModel], all_pairs: bool) -> None:
    if model.needs_pairs and not all_pairs:
        others = ", ".join(name for name, kind in MODELS.items() if not kind.needs_pairs)
        raise RobustembError(
            "This model reads pairs of sentences, and these are single texts. Give a table and name the first "
            f"sentence's column with `premise_column=`, or use one of {others}."
        )


def check_certifiable(model: type[NeuralModel] | None) -> None:
    """`model` is None for one that is not ours."""
    if not (model and model.has_bounds()):
        able = ", ".join(name for name, kind in MODELS.items() if kind.has_bounds())
        raise RobustembError(f"Only robustemb's own {able} can be certified. Attacks run on any model.")
