"""The normalizer as a scikit-learn transformer."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from robustemb._utils.files import StrPath
from robustemb.data import as_texts
from robustemb.embeddings.sources import PRETRAINED, VectorSource, load
from robustemb.errors import RobustembError
from robustemb.normalizer.core import TextNormalizer
from robustemb.refinement.groups import form_groups
from robustemb.synonyms import SynonymSources, default_sets, load_all
from robustemb.synonyms.table import union, words_of
from robustemb.text import Edit, Text


class Normalizer(TransformerMixin, BaseEstimator):
    """Reads disguised words as known ones, from text to text, in front of any model.

    It is ready to use in English. `fit` teaches it the words of your own texts, in any language.

    Args:
        vectors: Word vectors, by name or path. With these or with `synonyms`, each synonym is also written as its
            group's commonest word.
        synonyms: The synonym sets that the groups absorb. The default is those that the vectors were refined on.
        coarseness: Higher values make larger groups, which prove more and keep less meaning. The default is
            lower than `train`'s, since a user's own model is not trained against the swaps that remain.
        disguises: Whether disguises and typos are undone. Without them, only the groups are applied.

    Example:
        >>> Normalizer().transform(["Claim your fr€€ c@$h", "Flight BA2490 lands at 18:45"])
        ['Claim your free cash', 'Flight BA2490 lands at 18:45']
    """

    def __init__(
        self,
        *,
        vectors: "VectorSource | None" = None,
        synonyms: SynonymSources | None = None,
        coarseness: float = 0.3,
        disguises: bool = True,
    ) -> None:
        self.vectors = vectors
        self.synonyms = synonyms
        self.coarseness = coarseness
        self.disguises = disguises

    def fit(self, texts: Iterable[Text], labels: Iterable[Any] | None = None) -> Self:
        """Learn the words that occur in at least three distinct texts, and how often the texts hold new words.

        Args:
            texts: Strings, or pairs of strings.
            labels: The class of each text. The groups then suit the task, and the words that tell the classes apart
                are recognised under heavier disguises. Targets that are not classes are ignored.

        Returns:
            The normalizer itself.

        Example:
            >>> Normalizer().fit(["my paymint failed", "a paymint", "which paymint?"]).transform(["paymint"])
            ['paymint']
        """
        texts = as_texts(texts)
        self.text_normalizer_ = self._learn(texts, _classes(labels, len(texts)))
        return self

    def transform(self, texts: Iterable[Text]) -> list[Text]:
        """Return each text as it is read. A text with nothing to undo comes back unchanged.

        Args:
            texts: Strings, or pairs of strings.

        Example:
            >>> Normalizer().transform(["w i n a priiize"])
            ['win a prize']
        """
        return self.text_normalizer.transform(as_texts(texts))

    def changes(self, text: str) -> list[Edit]:
        """Return the start, the end and the replacement of each span that is rewritten, in the original's offsets.

        Args:
            text: One string.

        Example:
            >>> Normalizer().changes("a fr*e prize")
            [Edit(start=2, end=6, new='free')]
        """
        if not isinstance(text, str):
            raise TypeError(f"`changes` takes one string, not a {type(text).__name__}.")
        return self.text_normalizer.changes(as_texts([text])[0])  # type: ignore[arg-type]

    def save(self, path: StrPath) -> None:
        """Write the normalizer as one JSON file, with all its words and tables.

        Args:
            path: The file. Only another saved normalizer is replaced.

        Example:
            >>> Normalizer().fit(texts).save("normalizer.json")  # doctest: +SKIP
        """
        self.text_normalizer.save(Path(path))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Return a saved normalizer, which gives the answers that it gave when it was saved.

        Args:
            path: A file that `save` wrote, or the folder of a model that `robustemb.fit` wrote.

        Example:
            >>> Normalizer.load("normalizer.json").transform(["fr33"])  # doctest: +SKIP
            ['free']
        """
        saved = TextNormalizer.load(Path(path))
        normalizer = cls(disguises=saved.disguises)
        normalizer.text_normalizer_ = saved
        return normalizer

    @property
    def text_normalizer(self) -> TextNormalizer:
        """The layer that does the work: the fitted one, or else one that is made on first use."""
        if hasattr(self, "text_normalizer_"):
            return self.text_normalizer_
        if not hasattr(self, "_unfitted"):
            self._unfitted = self._learn([], None)
        return self._unfitted

    def set_params(self, **params: Any) -> Self:
        self.__dict__.pop("_unfitted", None)
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.requires_fit = True, False, False
        return tags

    def _learn(self, texts: Sequence[Text], labels: Sequence[object] | None) -> TextNormalizer:
        sets = load_all(self.synonyms)
        groups = {}
        if sets or self.vectors is not None:
            vectors = load(next(iter(PRETRAINED)) if self.vectors is None else self.vectors)
            sets = sets or default_sets(vectors.record.get("synonyms", ()))[0]
            groups = form_groups(sets, vectors, texts, labels, coarseness=self.coarseness)
        known = words_of(union(sets))
        return TextNormalizer.learn(texts, labels, known=known, groups=groups, disguises=self.disguises)


def _classes(labels: Iterable[Any] | None, count: int) -> list[str] | None:
    """Return the labels as strings, or None if they are not classes.

    A pipeline passes on whatever its last step predicts, which may be amounts or rows of several labels.
    """
    if labels is None or len(getattr(labels, "shape", ())) > 1:
        return None
    classes = list(map(str, labels))
    if len(classes) != count:
        raise RobustembError(f"There are {count:,} texts and {len(classes):,} labels. Give one label for each text.")
    return classes if len(set(classes)) <= max(2, count // 3) else None
