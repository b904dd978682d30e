"""The text export of OpenThesaurus, the German thesaurus: one sense a line, with remarks in brackets."""

import re
from pathlib import Path

from robustemb._utils.files import open_bytes, open_text
from robustemb._utils.progress import stage
from robustemb.synonyms.thesaurus import swaps

_HEADER = b"# OpenThesaurus"
_REMARK = re.compile(r"\s*\(([^()]*)\)\s*")
# A word that is coarse, slighting, ironic or figurative changes the tone of a text, so it is no fair swap.
_UNFAIR = re.compile(r"\b(derb|vulg|abwertend|beleidigend|ironisch|sarkastisch|scherzhaft|verhüllend|fig)\b")


def is_export(path: Path) -> bool:
    with open_bytes(path) as stream:
        return _HEADER in stream.read(200)


def read(path: Path, encoding: str) -> dict[str, list[str]]:
    with stage(f"Filtering and inflecting {path.name}"), open_text(path, encoding) as stream:
        return swaps((_lemmas(line) for line in stream if not line.startswith("#")), "de")


def _lemmas(line: str) -> list[str]:
    fair = (entry for entry in line.split(";") if not _UNFAIR.search(" ".join(_REMARK.findall(entry))))
    return [_REMARK.sub(" ", entry).strip() for entry in fair]
