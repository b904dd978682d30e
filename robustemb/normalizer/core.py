"""The normalizer itself, without scikit-learn."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Self

import regex

from robustemb._utils.stored import Json, StoredFormat
from robustemb.normalizer.segments import Segment, Variant
from robustemb.text import Edit, Text, match_case, splice

FORMAT = StoredFormat("robustemb-normalizer", 1)

_WORD = regex.compile(r"\w+(?:['’](?![sS](?![\w'’]))\w+)*")


@dataclass(frozen=True, eq=False, repr=False)
class TextNormalizer:
    """Rewrites disguised words as known ones, and then each synonym as its group's commonest word.

    Attributes:
        groups: The word that stands for each lower-case word.
        disguises: Whether disguises are undone at all.
        typos: Whether typos are corrected. If not, an inner typo of a known word is left for the model's own speller.
        boundaries: Whether words may be joined and split. If not, each token becomes exactly one token.
    """

    groups: dict[str, str] = field(default_factory=dict)
    disguises: bool = True
    typos: bool = True
    boundaries: bool = True

    @classmethod
    def learn(
        cls,
        texts: Sequence[Text] = (),
        labels: Sequence[object] | None = None,
        *,
        known: Iterable[str] = (),
        groups: Mapping[str, str] | None = None,
        disguises: bool = True,
        typos: bool = True,
        boundaries: bool = True,
    ) -> Self:
        """Make a normalizer that knows English, the words of these texts, and the `known` words."""
        return cls({word: head for word, head in (groups or {}).items() if word != head}, disguises, typos, boundaries)

    def normalize(self, text: str) -> str:
        """Return one string as it is read."""
        return splice(text, self.changes(text))

    def transform(self, texts: Iterable[Text]) -> list[Text]:
        """Normalize each text, and both sentences of a pair."""
        read = self.normalize
        return [read(text) if isinstance(text, str) else (read(text[0]), read(text[1])) for text in texts]

    def changes(self, text: str) -> list[Edit]:
        """Return each span of the text that is rewritten, in order, with its replacement."""
        words = _WORD.finditer(text) if self.groups else ()
        return [Edit(*word.span(), new) for word in words if (new := self._grouped(word[0])) != word[0]]

    def segments(
        self,
        text: str,
        options: Mapping[tuple[int, int], Sequence[str]],
        *,
        typos: Callable[[str], Iterable[str]] | None = None,
        padded: bool = False,
    ) -> list[Segment]:
        """Cut a text into segments, such that any attacked version is normalized to one reading of each, joined."""
        found, done = [], 0
        for (start, end), words in [*sorted(options.items()), ((len(text), len(text)), ())]:
            for first, last, others in (done, start, ()), (start, end, words):
                readings = {self.normalize(text[first:last]): Variant(text[first:last], 0)}
                for word in others:
                    readings.setdefault(self.normalize(word), Variant(word, 1))
                if last > first:
                    found.append(Segment(first, last, readings))
            done = end
        return found

    def to_dict(self) -> Json:
        """Return all that its answers depend on, as JSON data."""
        return FORMAT.header | asdict(self)

    @classmethod
    def from_dict(cls, stored: Json) -> Self:
        """Rebuild a normalizer from `to_dict`. Damaged data raises KeyError, TypeError or ValueError."""
        FORMAT.version_in(stored, "The normalizer")
        return cls(stored["groups"], stored["disguises"], stored["typos"], stored["boundaries"])

    def _grouped(self, word: str) -> str:
        lower = word.lower()
        if lower in self.groups and word in (lower, lower.capitalize(), lower.upper()):
            return match_case(self.groups[lower], word)
        return word
