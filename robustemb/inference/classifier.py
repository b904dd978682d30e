"""A trained text classifier."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from robustemb import synonyms as synonym_sets
from robustemb._utils.devices import resolve_device
from robustemb._utils.files import StrPath
from robustemb._utils.versions import Json
from robustemb.data import as_texts
from robustemb.embeddings import Embeddings
from robustemb.errors import RobustembError, TruncationWarning
from robustemb.inference import storage
from robustemb.inference.certification import Certificate, certify
from robustemb.inference.prediction import Prediction, WordWeight, explain, predict, softmax
from robustemb.inference.storage import SeenTexts
from robustemb.models import ADDITIVE_MODELS
from robustemb.models.base import EMBEDDING, Logits, Model, ModelState, Output, dequantize
from robustemb.models.neural.numpy_model import NUMPY_MODELS
from robustemb.normalizer import TextNormalizer
from robustemb.synonyms import SynonymSet
from robustemb.text import Preprocessor, Text
from robustemb.threats.base import DEFAULT_EDITS, ThreatNames

if TYPE_CHECKING:
    from robustemb.models.neural.torch_model import TorchModel


@dataclass(eq=False, repr=False)
class Classifier:
    """A trained text classifier, as `robustemb.fit` or `Classifier.load` gives it.

    Threads and forked processes may share one, and it can be pickled.

    Attributes:
        labels: The classes, in the order of the columns of `probabilities`.
        record: How it was trained: its settings, threats, synonym sets and history.

    Example:
        >>> classifier = robustemb.Classifier.load("model")
        >>> label, probability = classifier.predict(["Claim your free prize"])[0]
    """

    model: Model
    labels: list[str]
    record: Json
    packed_synonyms: bytes  # Predicting has no use for the synonym sets, and they are slow to unpack.
    normalizer: TextNormalizer | None
    seen_texts: SeenTexts | None

    @classmethod
    def from_training(
        cls,
        model: Model,
        labels: list[str],
        record: Json,
        synonyms: Sequence[SynonymSet],
        normalizer: TextNormalizer | None,
        training_texts: Iterable[Text],
    ) -> Self:
        """Wrap a model that has just been trained, so that it answers exactly as it will once it is loaded."""
        if record["settings"]["model"] in (*NUMPY_MODELS, *ADDITIVE_MODELS):
            model = storage.restore_model(model.state(), model.preprocessor, labels, record, "cpu")
        return cls(model, labels, record, storage.pack_synonyms(synonyms), normalizer, SeenTexts.of(training_texts))

    @classmethod
    def load(cls, folder: StrPath, *, device: str = "auto") -> Self:
        """Open a saved classifier of any release.

        Args:
            folder: What `fit` or `save` wrote.
            device: auto, cpu, cuda or cuda:N. With auto, a model that can predict in numpy stays on the CPU.

        Returns:
            The classifier.

        Example:
            >>> robustemb.Classifier.load("model", device="cpu")
        """
        if device != "auto":
            device = resolve_device(device)
        return cls(*storage.load(Path(folder), device))

    def save(self, folder: StrPath) -> None:
        """Write one folder that needs no other file. A failure leaves an earlier model there as it was.

        Args:
            folder: A new folder, or one that holds an earlier classifier.

        Example:
            >>> classifier.save("model")
        """
        storage.save(self, Path(folder))

    def predict(self, texts: Iterable[Text]) -> list[Prediction]:
        """Return the likeliest label of each text.

        Args:
            texts: Strings, or pairs of a premise and a hypothesis.

        Returns:
            A `Prediction` for each text, which unpacks as `(label, probability)`.

        Example:
            >>> classifier.predict(["Claim your free prize"])[0].label
            'spam'
        """
        predictions = predict(self, texts)
        _warn_of_truncation(sum(each.truncated for each in predictions))
        return predictions

    def probabilities(self, texts: Iterable[Text]) -> NDArray[np.float64]:
        """Return the probability of each class for each text.

        Args:
            texts: Strings, or pairs of a premise and a hypothesis.

        Returns:
            An array shaped [texts, classes], in the order of `labels`.

        Example:
            >>> classifier.probabilities(["Claim your free prize"]).shape
            (1, 2)
        """
        output = self.output(as_texts(texts))
        _warn_of_truncation(sum(output.truncated))
        return softmax(output.logits)

    def certify(
        self,
        texts: Iterable[Text],
        *,
        threats: ThreatNames = None,
        synonyms: synonym_sets.SynonymSources | None = None,
        max_edits: int | None = None,
    ) -> list[Certificate]:
        """Return each text's prediction, and whether it is proved that no allowed edit changes it.

        Args:
            texts: Strings, or pairs of a premise and a hypothesis.
            threats: What the attacker may do. The default is what the model was trained for.
            synonyms: The synonym sets of the `synonyms` threat. The default is the model's own.
            max_edits: The edits of the `any-word` threat. The default is the model's own.

        Returns:
            A `Certificate` for each text. It is `certified` only if it holds against all the threats at once.

        Example:
            >>> classifier.certify(["A dreadful film."])[0].certified
            True
        """
        return certify(self, texts, threats=threats, synonyms=synonyms, max_edits=max_edits)

    def explain(self, texts: Iterable[Text]) -> list[list[WordWeight]]:
        """Return each word's share of the answer: exact for an additive model, and by occlusion for the others.

        Args:
            texts: Strings, or pairs of which the hypothesis is explained.

        Returns:
            For each text, a list of `(start, end, read_as, weight)`. The span is in the text as it was written, and
            the weight is what the word adds to the answer's lead over the runner-up.

        Example:
            >>> [word.read_as for word in classifier.explain(["fr€€ prize"])[0]]
            ['free', 'prize']
        """
        return explain(self, texts)

    def vectors(self) -> Embeddings:
        """Return the model's word vectors as training left them, under its lower-case words.

        Returns:
            The vectors, whose record says which synonym sets they were refined for.

        Example:
            >>> robustemb.save(classifier.vectors(), "tuned.txt")
        """
        check_has_word_vectors(self.record["settings"]["model"])
        state, origin = self.model.state(), self.record["vectors"]["record"]
        if self.record.get("refines_vectors", self.record["settings"]["defense"] == "ftml"):
            origin = self.record
        matrix = dequantize(state.weights)[EMBEDDING][list(state.vocabulary.values())]
        record = {"synonyms": origin.get("synonyms", []), "classifier": self.record}
        return Embeddings(list(state.vocabulary), matrix, record)

    def save_transformers(self, folder: StrPath) -> None:
        """Write a `bert` model and its tokenizer for `AutoModelForSequenceClassification` and `pipeline`.

        Args:
            folder: A new folder, or one that this method wrote before.

        Example:
            >>> classifier.save_transformers("exported")
            >>> transformers.pipeline("text-classification", "exported")
        """
        from robustemb.models.transformer import export

        export.save_transformers(getattr(self.model, "module", None), self.model.preprocessor, Path(folder))

    def to_textattack(self) -> Any:
        """Wrap the classifier for those of TextAttack's attacks that need only its probabilities.

        Returns:
            A `textattack.models.wrappers.ModelWrapper`.

        Example:
            >>> attack = textattack.attack_recipes.PWWSRen2019.build(classifier.to_textattack())
        """
        from robustemb.inference.textattack_wrapper import TextAttackWrapper

        return TextAttackWrapper(self)

    @cached_property
    def synonyms(self) -> list[SynonymSet]:
        """The synonym sets that it was trained for."""
        return storage.unpack_synonyms(self.packed_synonyms)

    @property
    def threats(self) -> list[str]:
        """The threats that it was trained for."""
        return self.record["threats"]

    @property
    def max_tokens(self) -> int:
        """The most tokens of a text that it reads."""
        return self.model.preprocessor.max_tokens

    @property
    def max_edits(self) -> int:
        """The edits of the `any-word` threat that it was trained for."""
        return self.record["settings"].get("max_edits") or DEFAULT_EDITS

    @property
    def target_class(self) -> str | None:
        """The class that attackers try to get out of, if it was trained for one."""
        return self.record["settings"].get("target_class")

    def normalize(self, texts: Sequence[Text]) -> Sequence[Text]:
        """Return the texts as the model gets them. An older classifier has no normalizer."""
        return self.normalizer.transform(texts) if self.normalizer else texts

    def output(self, texts: Sequence[Text]) -> Output:
        """Return the model's output for texts as they were written."""
        return self.model.predict(self.normalize(texts))

    def logits(self, texts: Sequence[Text]) -> Logits:
        """Return the logits of texts as they were written, shaped [texts, classes]."""
        return self.output(texts).logits

    def trained_share(self, texts: Iterable[Text]) -> tuple[float, float] | None:
        """Return an estimate of the share of the texts that it was trained on and its standard error, if known."""
        return self.seen_texts.share(texts) if self.seen_texts else None

    def with_state(self, state: ModelState, preprocessor: Preprocessor) -> Self:
        """Return the same classifier with other weights."""
        return replace(self, model=storage.restore_model(state, preprocessor, self.labels, self.record, "auto"))

    @cached_property
    def torch_model(self) -> "TorchModel":
        """A neural model in PyTorch, also where it predicts in numpy."""
        from robustemb.models.neural.torch_model import TorchModel

        model = self.model
        if isinstance(model, TorchModel):
            return model
        return TorchModel.from_state(model.state(), model.preprocessor, self.labels, self.record["settings"], "cpu")

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (storage.to_files(self),)

    def __repr__(self) -> str:
        return "<Classifier: {model}, {defense}, {0} classes>".format(len(self.labels), **self.record["settings"])


def as_classifier(model: StrPath | Classifier) -> Classifier:
    """Return a classifier, given one or its folder."""
    return model if isinstance(model, Classifier) else Classifier.load(model)


def check_has_word_vectors(model: str) -> None:
    """Refuse the name of a model whose vectors are no use as word vectors."""
    if model == "bert":
        raise RobustembError("An encoder's vectors of word pieces are no use alone. Export it for transformers.")
    if model in ADDITIVE_MODELS:
        raise RobustembError(f"A {model} model has a weight for each word and class, and no word vectors.")


def _warn_of_truncation(texts: int) -> None:
    if texts:
        warnings.warn(TruncationWarning.of(texts), stacklevel=3)


def _unpickle(files: dict[str, bytes]) -> Classifier:
    return Classifier(*storage.from_files(files, "auto"))
