"""Writes the card that describes a published vector file and its limits."""

import json
import re
from collections.abc import Mapping
from typing import Any

from robustemb.hub.index import Entry

_LIMITS = """\
- Swaps from any synonym set but those above, typos, paraphrases, and added or removed words.
- Every swap from those sets: some pairs cannot fuse without merging opposites. Measure with `robustemb evaluate`.
- A model that fine-tunes the vectors, reads spelling features, or was trained on other vectors.
"""


def card(entry: Entry, record: Mapping[str, Any], about: str = "", figures: str = "") -> str:
    """Return the card in Markdown. `about` and `figures` are Markdown too, and all else is escaped."""
    source = record.get("source") or record.get("inputs", {}).get("vectors", {}).get("name")
    facts = {
        "File": code(entry.file),
        "SHA-256": code(entry.sha256),
        "Size": f"{entry.words:,} words, {entry.dim} dimensions, {entry.bytes / 1e6:.1f} MB",
        "Version": escape(record.get("version", "not stated")),
        "Source": escape(source or "not stated"),
        "Licence": escape(record.get("licence", "not stated; ask the publisher")),
    }
    sets = [
        f"- {code(identity['name'])}, SHA-256 {code(identity['sha256'])}" for identity in record.get("synonyms", [])
    ]
    recipe = "The file has no record of a refinement, so it may protect against nothing."
    if sets:
        recipe = "\n".join([f"Refined by robustemb {escape(record.get('package', ''))} on:", "", *sets])
    if "settings" in record:
        recipe += f"\n\nSettings: {code(json.dumps(record['settings']))}"
    sections = [
        f"# {entry.name}",
        about.strip(),
        "\n".join(f"- **{name}**: {value}" for name, value in facts.items()),
        f"## Recipe\n\n{recipe}",
        f"## Measured\n\n{figures.strip() or 'No figures were published with this file.'}",
        f"## What it does not protect against\n\n{_LIMITS}",
    ]
    return "\n\n".join(filter(None, sections))


def escape(text: object) -> str:
    """Return a user's text as Markdown that shows just that text."""
    return re.sub(r"([\\`*_\[\]<>|&~])", r"\\\1", " ".join(str(text).split()))


def code(text: str) -> str:
    """Return a user's text as Markdown code."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"
