"""What a hardened folder says of itself: a record for programs, and a card for people."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from robustemb.hardening.encoders import LIBRARIES, TextClassifier
from robustemb.hardening.measuring import Figures
from robustemb.hardening.settings import HardenSettings
from robustemb.hub.cards import code, escape
from robustemb.hub.encoders import CARD, FORMAT, RECORD

_LIMITS = """\
- Swaps from any synonym set but those above, typos, digits for letters, paraphrases, and added or removed words.
- Every swap from those sets: some pairs cannot fuse without merging distinct meanings. A proof holds text by text.
- Fine-tuning the token table, which parts the fused words again.
"""


@dataclass(frozen=True)
class Hardened:
    """What `harden` made, and what it measured.

    Attributes:
        words: The number of listed words that are now one token each.
        groups: The number of distinct vectors among them.
        closed_share: The share of them, by frequency, that no listed swap can give another vector.
        texts: The number of texts on which similarity was measured.
        before: The figures of the original encoder.
        after: The figures of the saved one.
    """

    package: str
    source: str
    library: str
    synonyms: list[dict[str, str]]
    settings: HardenSettings
    corpus_sha256: str | None
    words: int
    groups: int
    closed_share: float
    tokens: int
    dim: int
    texts: int
    before: Figures
    after: Figures

    def write(self, folder: Path) -> None:
        """Write the card, and the record with the names of the folder's files."""
        (folder / CARD).write_text(self._card(), encoding="utf-8")
        files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        record = FORMAT.header | asdict(self) | {"files": files}
        (folder / RECORD).write_text(json.dumps(record, indent=2), encoding="utf-8")

    def loading_line(self, folder: object) -> str:
        """Return the line of Python that opens the folder."""
        return LIBRARIES[self.library].loading.format(str(folder))

    def rows(self) -> list[tuple[str, str, str]]:
        """Return what was measured, for the original and for the hardened encoder."""
        alike, style = ("Same answer as", ".1%") if self.library == TextClassifier.library else ("Cosine to", ".3f")
        names = {"to_original": "the original", "to_swapped": "a swapped twin", "to_disguised": "a disguised twin"}
        rows = [
            (f"{alike} {name}", format(getattr(self.before, key), style), format(getattr(self.after, key), style))
            for key, name in names.items()
        ]
        if (before := self.before.attacked) and (after := self.after.attacked):
            rows.append((f"Clean accuracy on {before.texts:,} texts", f"{before.clean:.1%}", f"{after.clean:.1%}"))
            for name, key in ("PWWS's success", "success_rate"), ("Right and certified", "certified"):
                shares = _percent(getattr(before, key)), _percent(getattr(after, key))
                rows.append((f"{name}, in a sample of {before.sample:,}", *shares))
        return rows

    def _method(self) -> str:
        texts = "texts of the data" if self.before.attacked else "random strings of listed words"
        twins = (
            f"The first three rows are means over {self.texts} {texts}. A twin has a quarter of its words swapped at "
            "random, or written with Cyrillic, full-width or zero-width characters."
        )
        if not self.before.attacked:
            return f"{twins} **No task was measured**; `robustemb harden --data` gives accuracy and a certificate."
        probe = "Accuracy is that of a logistic regression, fitted anew for each encoder. "
        attack = (
            f"The groups were formed without the measured texts (seed {self.settings.seed}). PWWS may swap a quarter "
            "of the words, from the sets above, and the certificate holds for any number of such swaps."
        )
        return f"{twins} {'' if self.library == TextClassifier.library else probe}{attack}"

    def _card(self) -> str:
        sets = [f"- {code(each['name'])}, SHA-256 {code(each['sha256'])}" for each in self.synonyms]
        table = ["| | Original | Hardened |", "|---|---|---|", *(f"| {' | '.join(row)} |" for row in self.rows())]
        disguises = "" if self.settings.disguises else "- Look-alike, full-width and invisible characters.\n"
        sections = [
            f"---\nlibrary_name: {self.library}\n---",
            f"# {escape(self.source)}, hardened",
            f"It gives {self.words:,} words {self.groups:,} distinct vectors, so that for "
            f"{self.closed_share:.0%} of them, by frequency, no swap changes anything. It ignores letter case.",
            "The layers are the original's, and so is the licence. Embed your texts again, and fit again what reads "
            "the vectors.",
            f"```python\n{self.loading_line('FOLDER')}\n```",
            f"## Recipe\n\nHardened by robustemb {self.package} on:",
            "\n".join(sets),
            f"Settings: {code(json.dumps(asdict(self.settings)))}",
            "## Measured",
            "\n".join(table),
            self._method(),
            f"## What it does not protect against\n\n{_LIMITS}{disguises}",
        ]
        return "\n\n".join(sections)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
