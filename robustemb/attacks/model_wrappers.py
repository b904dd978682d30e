"""The model under attack: any function from texts to probabilities, or a classifier with its own faster way."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import torch

from robustemb._utils.files import digest
from robustemb.attacks.scorers import RowScorer, Scorer, Scores, TextScorer
from robustemb.attacks.space import EditSpace
from robustemb.errors import RobustembError
from robustemb.inference.predictor import Predictor
from robustemb.text import Preprocessor, Text
from robustemb.text.preprocessor import WHOLE
from robustemb.threats import AttackedText, TriggerWords

_CHUNK = 256  # texts in one call of a user's function
_REMEMBERED = 1 << 18  # words whose rows are kept
_LEAST = np.finfo(np.float64).tiny


class ModelWrapper(ABC):
    labels: list[str]
    preprocessor: Preprocessor
    predictor: Predictor | None = None  # if it is one of ours
    row: Callable[[str], int] | None = None  # and then, what it reads a written word as

    @abstractmethod
    def read(self, texts: Iterable[Text]) -> Scores:
        """The plain model, as its users run it."""

    def scorer(self, space: EditSpace) -> Scorer:
        return TextScorer(self.read, space)

    def attacked_text(self, text: Text, trigger_words: TriggerWords | None = None) -> AttackedText:
        return AttackedText(text, self.preprocessor, self.row, trigger_words or TriggerWords())

    def fingerprint(self) -> str | None:
        """A hash of all that decides its answers, where that can be known."""
        return None

    def is_flat(self, scores: Scores) -> bool:
        """Whether these scores are so coarse that they hide the effect of most edits."""
        return False


class FunctionWrapper(ModelWrapper):
    def __init__(self, function: Callable[[list[Any]], Any], labels: list[str]) -> None:
        self.function, self.labels, self.preprocessor = function, labels, Preprocessor(WHOLE)
        self._gives_probabilities: bool | None = None  # or else scores of some other kind, as its first answer shows

    def read(self, texts: Iterable[Text]) -> Scores:
        remaining = iter(texts)
        found = np.concatenate([self._call(chunk) for chunk in iter(lambda: list(islice(remaining, _CHUNK)), [])])
        if self._gives_probabilities is None:
            self._gives_probabilities = bool((found >= 0).all() and np.allclose(found.sum(axis=1), 1, atol=0.05))
        return np.log(found.clip(min=_LEAST)) if self._gives_probabilities else found

    def is_flat(self, scores: Scores) -> bool:
        given = np.exp(scores) if self._gives_probabilities else scores
        saturated = self._gives_probabilities and (given <= 2 * _LEAST).any(axis=1).mean() > 0.02
        return bool(saturated or np.allclose(given, given.round(4), rtol=1e-6, atol=2 * _LEAST))

    def _call(self, texts: list[Text]) -> Scores:
        result = self.function(texts)
        result = result.detach().double().cpu().numpy() if isinstance(result, torch.Tensor) else result
        try:
            rows = [[row[label] for label in self.labels] if isinstance(row, Mapping) else row for row in result]
            found = np.array(rows, np.float64)
        except (TypeError, ValueError, KeyError):
            found = np.empty(0)
        if found.shape != (len(texts), len(self.labels)) or not np.isfinite(found).all():
            raise RobustembError(
                f"For each text, the function must give a finite probability for each of {self.labels}: a row in that "
                f"order, or a dict. Pass `labels=` if its classes are others. It gave {result!r:.100}"
            )
        return found


class ClassifierWrapper(ModelWrapper):
    predictor: Predictor
    row: Callable[[str], int]

    def __init__(self, predictor: Predictor, labels: list[str], precision: str = "float32") -> None:
        self.predictor, self.labels, self.precision = predictor.for_one_job(), labels, precision
        self.preprocessor = predictor.preprocessor
        self.row = lru_cache(_REMEMBERED)(lambda word: self.predictor.row(word.strip().replace("’", "'").lower()))

    def read(self, texts: Iterable[Text]) -> Scores:
        return self.predictor.logits(self.predictor.corpus(texts))

    def scorer(self, space: EditSpace) -> Scorer:
        fits = RowScorer.fits(space)
        return RowScorer(self.predictor, self.row, space, self.precision) if fits else super().scorer(space)

    def fingerprint(self) -> str:
        model, preprocessor = self.predictor.model, self.preprocessor
        rules = [] if preprocessor == Preprocessor(preprocessor.max_tokens) else [preprocessor.stored()]
        return fingerprint(model, model.vocabulary.stored(), preprocessor.max_tokens, *rules)


def fingerprint(module: torch.nn.Module, words: Mapping[str, Any], *rules: object) -> str:
    # A checksum, since hashing the vectors would take as long as attacking thirty reviews.
    weights = [zlib.crc32(each.cpu().contiguous().numpy().data) for each in module.state_dict().values()]
    return digest(weights, "\n".join(words), list(words.values()), *rules)
