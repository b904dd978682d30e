"""A trained text classifier."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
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
from robustemb.errors import RobustembError, RobustembWarning, TruncationWarning, require
from robustemb.inference import storage
from robustemb.inference.certification import Certificate, certify_texts, choose_threats
from robustemb.inference.prediction import Prediction, WordWeight, explain_texts, predict_texts, softmax
from robustemb.inference.storage import SeenTexts
from robustemb.inference.wrappers import Answers, ModelWrapper, fingerprint_of
from robustemb.models import ADDITIVE_MODELS
from robustemb.models.base import EMBEDDING, Logits, Model, ModelState, Output, dequantize
from robustemb.models.neural.numpy_model import NUMPY_MODELS
from robustemb.normalizer import TextNormalizer
from robustemb.synonyms import SynonymSet
from robustemb.text import Preprocessor, Text
from robustemb.threats.base import DEFAULT_EDITS, ThreatNames

if TYPE_CHECKING:
    from robustemb.models.neural.torch_model import TorchModel

_DEEP_MODELS = ("bert", "bilstm", "decomatt")  # They read the whole text again after each edit.
_FIRST_WEIGHTS = ("pairs", "target", "taps", "bias", "embedding.weight", "output.weight", "output.bias")


@dataclass(eq=False, repr=False)
class Classifier(ModelWrapper):
    """A trained text classifier, as `robustemb.fit` or `Classifier.load` gives it.

    Threads and forked processes may share one, and it can be pickled.

    Attributes:
        labels: The classes, in the order of the columns of `probabilities`.
        record: How it was trained: its settings, threats, synonym sets and history.
        max_tokens: The most tokens of a text that it reads.

    Example:
        >>> classifier = robustemb.Classifier.load("model")
        >>> label, probability = classifier.predict(["Claim your free prize"])[0]
    """

    model: Model = field()  # Without `field()`, the base class's None would be its default.
    labels: list[str]
    record: Json
    packed_synonyms: bytes  # Predicting has no use for the synonym sets, and they are slow to unpack.
    normalizer: TextNormalizer | None = None
    seen_texts: SeenTexts | None = None

    def __post_init__(self) -> None:
        settings = self.record["settings"]
        self.threats = self.record["threats"]
        self.max_edits = settings.get("max_edits") or DEFAULT_EDITS
        self.target_class = settings.get("target_class")
        self.max_tokens = self.model.preprocessor.max_tokens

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
        predictions = predict_texts(self, as_texts(texts))
        _warn_of_truncation(sum(prediction.truncated for prediction in predictions))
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
        chosen = choose_threats(self, threats, synonyms, max_edits)
        return certify_texts(self, as_texts(texts), chosen, require_all=bool(threats))

    def explain(self, texts: Iterable[Text]) -> list[list[WordWeight]]:
        """Return each word's share of the answer: exact for an additive model, and by occlusion for the others.

        Args:
            texts: Strings, or pairs of which the hypothesis is explained.

        Returns:
            For each text, a list of `(start, end, read_as, weight)`. The span is in the text as it was written, and
            the weight is what the word adds to the answer's margin over the runner-up.

        Example:
            >>> [word.read_as for word in classifier.explain(["fr€€ prize"])[0]]
            ['free', 'prize']
        """
        return explain_texts(self, as_texts(texts))

    def vectors(self) -> Embeddings:
        """Return the model's word vectors as training left them, under its lower-case words.

        Returns:
            The vectors, whose record says which synonym sets they were refined for.

        Example:
            >>> robustemb.save(classifier.vectors(), "tuned.txt")
        """
        name = self.record["settings"]["model"]
        if name == "bert":
            raise RobustembError("An encoder's vectors of word pieces are no use alone. Export it for transformers.")
        if name in ADDITIVE_MODELS:
            raise RobustembError(f"A {name} model has a weight for each word and class, and no word vectors.")
        state = self.model.state()
        origin = self.record["vectors"]["record"]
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

        class TextAttackWrapper(require("textattack.models.wrappers").ModelWrapper):  # type: ignore[misc]
            model = self

            def __call__(self, texts: list[Text]) -> NDArray[np.float64]:
                # A long text would give a warning at every query.
                with warnings.catch_warnings(action="ignore", category=RobustembWarning):
                    return self.model.probabilities(texts)

            def __reduce__(self) -> tuple[Any, ...]:  # TextAttack's `--parallel` pickles the wrapper.
                return self.model.to_textattack, ()

        return TextAttackWrapper()

    @cached_property
    def synonyms(self) -> Sequence[SynonymSet]:  # type: ignore[override]
        """The synonym sets that it was trained for."""
        return storage.unpack_synonyms(self.packed_synonyms)

    @cached_property
    def weights_per_token(self) -> int:  # type: ignore[override]
        """How many weights each token goes through, or 0 if an attack needs to read only its edits."""
        if self.record["settings"]["model"] not in _DEEP_MODELS:
            return 0
        return sum(array.size for name, array in self.model.state().weights.items() if "embedding" not in name)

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

    def input_keys(self, texts: list[Text]) -> Sequence[Hashable]:
        return self.model.input_keys(texts)

    def truncated(self, texts: list[Text]) -> list[bool]:
        if self.model.preprocessor.reads_whole_text:
            return super().truncated(texts)
        return self.output(texts).truncated

    def fingerprint(self) -> str:
        # Stored checkpoints hold this hash, so the weights keep the order in which PyTorch listed them.
        state = self.model.state()
        names = sorted(state.weights)
        if hasattr(self.model, "module"):
            names = self.model.module.state_dict()
        weights = dequantize(state.weights)
        arrays = [weights[name] for name in dict.fromkeys([*_FIRST_WEIGHTS, *names]) if name in weights]
        rules = []
        preprocessor = self.model.preprocessor
        if preprocessor != Preprocessor(preprocessor.max_tokens):
            stored = preprocessor.stored()
            if stored["lexicon"] and not stored["lexicon"].get("keys"):
                stored["lexicon"].pop("keys", None)  # Older hashes were made before there was such a rule.
            rules.append(stored)
        if self.normalizer:
            rules.append(self.normalizer.to_dict())
        return fingerprint_of(arrays, state.vocabulary, self.max_tokens, *rules)

    def _answer(self, texts: list[Text], approximate: bool) -> Answers:
        return Answers.of(self.model.predict(texts).logits)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (storage.to_files(self),)

    def __repr__(self) -> str:
        return "<Classifier: {model}, {defense}, {0} classes>".format(len(self.labels), **self.record["settings"])


def as_classifier(model: StrPath | Classifier) -> Classifier:
    """Return a classifier, given one or its folder."""
    return model if isinstance(model, Classifier) else Classifier.load(model)


def _warn_of_truncation(texts: int) -> None:
    if texts:
        warnings.warn(TruncationWarning.of(texts), stacklevel=3)


def _unpickle(files: dict[str, bytes]) -> Classifier:
    return Classifier(*storage.from_files(files, "auto"))
