"""The public face of a trained text classifier."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from robustemb import synonyms as synonym_sets
from robustemb._utils.devices import pick_device
from robustemb._utils.files import StrPath
from robustemb._utils.stored import Json
from robustemb.data import as_texts
from robustemb.embeddings import Embeddings, Ints
from robustemb.errors import TruncationWarning
from robustemb.inference import storage
from robustemb.inference.network import Answers, Architecture, Network
from robustemb.inference.results import Certificate, Prediction
from robustemb.synonyms import SynonymSet
from robustemb.text import Text
from robustemb.threats import ThreatConfig
from robustemb.threats.base import DEFAULT_EDITS
from robustemb.threats.combination import DEFAULT_THREATS, ThreatNames, threat_names, use_sets

if TYPE_CHECKING:
    from robustemb.inference.predictor import Predictor


@dataclass(eq=False, repr=False)
class Classifier:
    """Made by `fit` or `Classifier.load`. `record` says how it was trained.

    Threads and forked processes may share one, and it can be pickled. What needs torch is imported by the method
    that needs it, since loading and predicting must not.
    """

    network: Network
    stored_synonyms: bytes
    labels: list[str]
    record: Json
    seen: Ints  # checksums of the training texts

    @classmethod
    def of(
        cls, predictor: "Predictor", synonyms: Sequence[SynonymSet], labels: list[str], record: Json, seen: Ints
    ) -> Self:
        """From a model that has just been trained."""
        network = Network.of(predictor, Architecture.of(record["settings"], labels))
        return cls(network, storage.pack(synonyms), labels, record, seen)

    @classmethod
    def load(cls, folder: StrPath, *, device: str = "auto") -> Self:
        return cls(*storage.load(Path(folder), device if device == "auto" else pick_device(device)))

    def save(self, folder: StrPath) -> None:
        """Write one folder that needs no other file. A failure leaves an earlier model there as it was."""
        storage.save(self.contents, Path(folder))

    @property
    def predictor(self) -> "Predictor":
        """The model in torch, which is built on first need."""
        return self.network.predictor

    @cached_property
    def synonyms(self) -> list[SynonymSet]:
        return storage.unpack(self.stored_synonyms)

    @property
    def max_tokens(self) -> int:
        return self.network.preprocessor.max_tokens

    @property
    def threats(self) -> list[str]:
        """Those that it was trained for."""
        return self.record.get("threats", DEFAULT_THREATS)

    @property
    def max_edits(self) -> int:
        return self.record["settings"].get("max_edits") or DEFAULT_EDITS

    @property
    def target_class(self) -> str | None:
        return self.record["settings"].get("target_class")

    def predict(self, texts: Iterable[Text]) -> list[Prediction]:
        """The likeliest label of each text, or of each pair of premise and hypothesis."""
        logits, truncated, unknown = self._answers(texts)
        shares = softmax(logits)
        labels = map(self.labels.__getitem__, shares.argmax(axis=1).tolist())
        return list(map(Prediction, labels, shares.max(axis=1).tolist(), truncated, unknown))

    def probabilities(self, texts: Iterable[Text]) -> NDArray[np.float64]:
        """The probability of each of `labels` for each text [texts, classes]."""
        return softmax(self._answers(texts).logits)

    def certify(
        self,
        texts: Iterable[Text],
        *,
        threats: ThreatNames = None,
        synonyms: synonym_sets.SynonymSources | None = None,
        max_edits: int | None = None,
    ) -> list[Certificate]:
        """Each text's prediction, and whether it is proved to hold. The threats are by default those of `fit`."""
        from robustemb.inference.certificates import prove
        from robustemb.inference.predictor import check_certifiable

        check_certifiable(type(self.predictor.model))
        predictions, names = self.predict(texts := as_texts(texts)), threat_names(threats) or self.threats
        sets = synonym_sets.load_all(synonyms) or self.synonyms
        if use_sets(names) and not sets:
            sets = synonym_sets.default_sets()[0]
        config = ThreatConfig(sets, max_edits=self.max_edits if max_edits is None else max_edits)
        proofs = prove(self.predictor, texts, [self.labels.index(label) for label, _ in predictions], names, config)
        return [Certificate(**each.as_dict(), **vars(proof)) for each, proof in zip(predictions, proofs, strict=True)]

    def vectors(self) -> Embeddings:
        """The model's word vectors, as training left them, under its lower-case words."""
        from robustemb.inference import exports

        return exports.word_vectors(self.predictor.model, self.record)

    def save_transformers(self, folder: StrPath) -> None:
        """Write an encoder and its tokenizer for `AutoModelForSequenceClassification` and `pipeline`."""
        from robustemb.inference import exports

        exports.save_transformers(self.predictor.model, self.predictor.preprocessor, Path(folder))

    def to_textattack(self) -> Any:
        """A `ModelWrapper` for those of TextAttack's attacks that need only a classifier's probabilities."""
        from robustemb.inference.textattack_wrapper import TextAttackWrapper

        return TextAttackWrapper(self)

    @property
    def contents(self) -> storage.Contents:
        return storage.Contents(self.network, self.stored_synonyms, self.labels, self.record, self.seen)

    def _answers(self, texts: Iterable[Text]) -> Answers:
        answers = self.network.answers(as_texts(texts))
        if cut := sum(answers.truncated):
            warnings.warn(TruncationWarning.of(cut, self.max_tokens), stacklevel=3)
        return answers

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), tuple(self.contents)

    def __repr__(self) -> str:
        return "<Classifier: {model}, {defense}, {0} classes>".format(len(self.labels), **self.record["settings"])


def as_classifier(model: StrPath | Classifier) -> Classifier:
    return model if isinstance(model, Classifier) else Classifier.load(model, device="cpu")


def softmax(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """SciPy's takes longer to import than a model takes to load."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
