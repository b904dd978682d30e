"""The normalizer itself, without scikit-learn."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec

from robustemb._utils.files import atomic_write, check_output
from robustemb._utils.versions import Json, StoredFormat
from robustemb.errors import RobustembError
from robustemb.normalizer.disguises import WORD, Disguises
from robustemb.normalizer.learning import adapt
from robustemb.normalizer.lexicon import Lexicon
from robustemb.text import Edit, Text, match_case, splice

FORMAT = StoredFormat("robustemb-normalizer", 1)

_SWITCHES = "disguises", "typos", "boundaries"
_NO_WORDS = Lexicon({}, {}, frozenset(), {})


@dataclass(frozen=True, eq=False, repr=False)
class TextNormalizer:
    """Rewrites disguised words as known ones, and then each synonym as its group's commonest word.

    Attributes:
        lexicon: The words that it knows.
        groups: The word that stands for each lower-case word.
        disguises: Whether disguises are undone at all.
        typos: Whether typos are corrected. If not, an inner typo of a known word is left for the model's own speller.
        boundaries: Whether words may be joined and split. If not, each token becomes exactly one token.
    """

    lexicon: Lexicon = _NO_WORDS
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
        eager: bool = False,
    ) -> Self:
        """Make a normalizer that knows English, the words of these texts, the `known` words and those of the groups.

        An `eager` one takes any reading over an unknown word, which suits a model that is trained behind it. One that
        leaves typos to the model is always eager.
        """
        groups = {word: head for word, head in (groups or {}).items() if word != head}
        lexicon = _NO_WORDS
        if disguises:
            known = {*known, *groups, *groups.values()}
            lexicon = adapt(Lexicon.english(), texts, labels, known, eager=eager or not typos)
        return cls(lexicon, groups, disguises, typos, boundaries)

    @cached_property
    def finder(self) -> Disguises:
        return Disguises(self.lexicon, typos=self.typos, boundaries=self.boundaries and self.disguises)

    def normalize(self, text: str) -> str:
        """Return one string as it is read."""
        changes = self.changes(text)
        return splice(text, changes) if changes else text

    def transform(self, texts: Iterable[Text]) -> list[Text]:
        """Normalize each text, and both sentences of a pair."""
        read = self.normalize
        return [read(text) if isinstance(text, str) else (read(text[0]), read(text[1])) for text in texts]

    def changes(self, text: str) -> list[Edit]:
        """Return each span of the text that is rewritten, in order, with its replacement."""
        undone = self.finder.edits(text) if self.disguises else []
        if not self.groups:
            return undone
        changes, done = [], 0
        for start, end, new in undone:
            changes += self._swaps(text, done, start)
            changes.append(Edit(start, end, splice(new, self._swaps(new, 0, len(new)))))
            done = end
        return changes + self._swaps(text, done, len(text))

    def to_dict(self) -> Json:
        """Return all that its answers depend on, as JSON data."""
        return FORMAT.header | self.__getstate__() | {"lexicon": self.lexicon.to_dict()}

    @classmethod
    def from_dict(cls, stored: Json) -> Self:
        """Rebuild a normalizer from `to_dict`. Damaged data raises KeyError, TypeError or ValueError."""
        FORMAT.version_in(stored, "The normalizer")
        lexicon, groups = Lexicon.from_dict(stored["lexicon"]), msgspec.convert(stored["groups"], dict[str, str])
        return cls(lexicon, groups, *(bool(stored[name]) for name in _SWITCHES))

    def save(self, path: Path) -> None:
        check_output(path, signature=FORMAT.name.encode())
        with atomic_write(path) as new:
            new.write_text(json.dumps(self.to_dict(), separators=(",", ":")), encoding="ascii")

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a saved file, or the one in a model's folder."""
        file = path / "normalizer.json" if path.is_dir() else path
        if path.is_dir() and not file.exists():
            raise RobustembError(f"{path} holds no normalizer. Only models that this version trained have one.")
        try:
            return cls.from_dict(json.loads(file.read_bytes()))
        except OSError as error:
            raise RobustembError(f"Cannot read {file}: {error.strerror}.") from error
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise RobustembError(f"{file} is no saved normalizer, or is damaged. Save it again.") from error

    def __getstate__(self) -> Json:
        """The cache is left out of a pickle, since it holds the words of private texts."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def _swaps(self, text: str, start: int, end: int) -> list[Edit]:
        swaps = []
        for found in WORD.finditer(text, start, end):
            word = found[0]
            lower = word.lower()
            if lower in self.groups and word in (lower, lower.capitalize(), lower.upper()):
                swaps.append(Edit(found.start(), found.end(), match_case(self.groups[lower], word)))
        return swaps
