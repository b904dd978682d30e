"""The normalizer as a spaCy component. spaCy finds it by an entry point, as `robustemb_normalizer`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from spacy.language import Language
from spacy.tokens import Doc

from robustemb.normalizer.core import TextNormalizer
from robustemb.text import splice


@Language.factory("robustemb_normalizer", default_config={"path": None}, retokenizes=True)
class NormalizerComponent:
    """Replaces each document by its normalized text, so it belongs first in a pipeline.

    `doc._.original` is the text as it was written, and `doc._.changes` lists the edits in its offsets.

    Args:
        nlp: The pipeline.
        name: The component's name in it.
        path: A saved normalizer or a model folder. The default is the English normalizer.

    Example:
        >>> nlp = spacy.blank("en")  # doctest: +SKIP
        >>> nlp.add_pipe("robustemb_normalizer", first=True)  # doctest: +SKIP
        >>> nlp("fr€€ c@$h").text  # doctest: +SKIP
        'free cash'
    """

    def __init__(self, nlp: Language, name: str, path: str | None = None) -> None:
        self._nlp, self._path = nlp, path
        self._normalizer: TextNormalizer | None = None
        for extension in "original", "changes":
            Doc.set_extension(extension, default=None, force=True)

    @property
    def normalizer(self) -> TextNormalizer:
        """The normalizer. It is loaded on first use, since a saved pipeline brings its own and `path` may be gone."""
        if self._normalizer is None:
            self._normalizer = TextNormalizer.load(Path(self._path)) if self._path else TextNormalizer.learn()
        return self._normalizer

    def __call__(self, doc: Doc) -> Doc:
        original = doc
        changes = self.normalizer.changes(doc.text)
        if changes:
            doc = self._nlp.make_doc(splice(original.text, changes))
            doc.cats, doc.user_data, doc._context = original.cats, original.user_data, original._context
        doc._.original = original.text
        doc._.changes = list(map(tuple, changes))
        return doc

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return json.dumps(self.normalizer.to_dict()).encode()

    def from_bytes(self, saved: bytes, *, exclude: Iterable[str] = ()) -> Self:
        self._normalizer = TextNormalizer.from_dict(json.loads(saved))
        return self

    def to_disk(self, path: Path, *, exclude: Iterable[str] = ()) -> None:
        self.normalizer.save(Path(path))

    def from_disk(self, path: Path, *, exclude: Iterable[str] = ()) -> Self:
        self._normalizer = TextNormalizer.load(Path(path))
        return self
