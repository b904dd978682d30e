"""Labelled texts in memory."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from robustemb._utils.files import StrPath
from robustemb.errors import RobustembError, listing
from robustemb.text import Text

_LISTED_CLASSES = 200


@dataclass(frozen=True, repr=False)
class Dataset:
    """Texts, or pairs of premise and hypothesis, and a label for each."""

    texts: list[Text]
    labels: list[str]
    skipped: dict[str, int] = field(default_factory=dict)  # rows left out, by reason

    def __post_init__(self) -> None:
        object.__setattr__(self, "texts", as_texts(self.texts))
        object.__setattr__(self, "labels", [str(label) for label in self.labels])
        if len(self.texts) != len(self.labels) or not self.texts:
            raise RobustembError(f"Each text needs a label; got {len(self.texts)} texts and {len(self.labels)} labels.")

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def of_pairs(self) -> bool:
        return not any(isinstance(text, str) for text in self.texts)

    def __repr__(self) -> str:
        counts = Counter(self.labels)
        classes = ", ".join(f"{listing([label])} {counts[label]:,}" for label in sorted(counts)[:_LISTED_CLASSES])
        more = ", ..." * (len(counts) > _LISTED_CLASSES)
        skipped = "".join(f"; skipped {count:,} {reason}" for reason, count in self.skipped.items())
        return f"{len(self):,} rows in {len(counts)} class{'es' * (len(counts) > 1)} ({classes}{more}){skipped}"

    def targets(self, classes: Sequence[str]) -> list[int]:
        """The index of each label among a model's classes."""
        index = {folded(name): n for n, name in enumerate(classes)} | {name: n for n, name in enumerate(classes)}
        found = {label: index.get(label, index.get(folded(label), -1)) for label in set(self.labels)}
        if unseen := sorted(label for label, n in found.items() if n < 0):
            raise RobustembError(
                f"The data has labels that the model was not trained on: {listing(unseen)}. "
                f"It knows {listing(classes, 12)}. Rename or remove those rows."
            )
        return [found[label] for label in self.labels]


Frame: TypeAlias = Any  # pandas' or polars', a Hugging Face data set, or a mapping of columns
DataSource: TypeAlias = StrPath | Dataset | Frame | tuple[Iterable[Text], Iterable[object]]


def as_texts(texts: Iterable[Text]) -> list[Text]:
    if isinstance(texts, str):
        raise TypeError("Expected a list of texts, not one string.")
    listed = [tuple(text) if isinstance(text, list) else text for text in texts]
    for number, text in enumerate(listed):
        if not isinstance(text, str) and not (isinstance(text, tuple) and list(map(type, text)) == [str, str]):
            raise RobustembError(f"Text {number} is {text!r:.60}, neither a string nor a pair of strings.")
    return listed  # type: ignore[return-value]


def folded(label: str) -> str:
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFKC", label.casefold()))
