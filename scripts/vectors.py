"""Builds the pretrained vectors from `vectors/recipe.toml`, and their index and cards."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from robustemb import synonyms as synonym_sets
from robustemb._utils.files import atomic_write
from robustemb.embeddings import Embeddings
from robustemb.embeddings import sources as vector_sources
from robustemb.embeddings.formats import hdf5
from robustemb.embeddings.subsets import Patch
from robustemb.hub import cards, index
from robustemb.refinement.refining import train
from robustemb.synonyms.table import union, words_of
from scripts import contractions


def recipe() -> dict[str, Any]:
    return tomllib.loads(vector_sources.shipped_file("recipe.toml").read_text(encoding="utf-8"))


def build(glove: Path, names: Iterable[str]) -> None:
    """Refine the source by the recipe of each name, and write its file."""
    book = recipe()
    for name in names:
        each = book["vectors"][name]
        source = contractions.added_to(vector_sources.load(glove)) if each.get("contractions") else glove
        chosen = select(train(source, synonyms=each["synonyms"], **each["settings"]), each)
        chosen.record |= {"version": each["version"], "source": book["source"], "licence": book["licence"]}
        with atomic_write(vector_sources.locate(name)) as new:
            hdf5.write(chosen, new, levels=each["levels"])


def select(refined: Embeddings, each: Mapping[str, Any]) -> Embeddings:
    """Return the commonest rows, every word of the synonym sets in every case that it has, and short numbers.

    The source ranks numbers of two digits or more among its rarest words, though "10" is one of a review's commonest.
    """
    wanted = words_of(union([synonym_sets.load_synonyms(name) for name in each["synonyms"]]))
    wanted |= set(map(str, [*range(each["numbers"] + 1), *range(1900, 2031), *each.get("symbols", "")]))
    rows = np.array(
        [row for row, word in enumerate(refined.words) if row < each["commonest"] or word.lower() in wanted]
    )
    whole = Patch.from_record(refined.record["patch"], len(refined))
    patch = Patch(whole.landmarks, rows.searchsorted(whole.rows))
    return Embeddings(
        [refined.words[row] for row in rows], refined.vectors[rows], refined.record | {"patch": patch.to_record()}
    )


def describe() -> None:
    """Write the index and the cards. A card shows only figures that were measured on the very file."""
    book, entries = recipe(), []
    measured = json.loads(vector_sources.shipped_file("figures.json").read_bytes())
    for name, each in book["vectors"].items():
        embeddings = vector_sources.load(name)
        entries.append(entry := index.Entry.of(name, vector_sources.locate(name), embeddings))
        record = embeddings.record | {"version": each["version"], "source": book["source"], "licence": book["licence"]}
        card = cards.card(entry, record, each["about"], "\n".join(measured.get(entry.sha256, [])))
        vector_sources.shipped_file(entry.card).write_text(card, encoding="utf-8")
    vector_sources.shipped_file(index.FILE).write_text(index.dumps(entries), encoding="utf-8")
