"""A synonym set: which words may replace each word."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robustemb.embeddings import Ints
from robustemb.text.strings import lower_case

Replacements = dict[str, tuple[str, ...]]


@dataclass(frozen=True, repr=False)
class SynonymSet:
    """Which words may replace each word. The relation need not be symmetric.

    Attributes:
        name: The set's name, or that of its file without the folder.
        sha256: The hash by which a record knows the set.
        table: The replacements of each word, all in lower case.
    """

    name: str
    sha256: str
    table: Replacements

    @classmethod
    def of(cls, name: str, table: Mapping[str, Iterable[str]], sha256: str | None = None) -> "SynonymSet":
        """Return a set with a tidied copy of this table. Its hash is by default that of the table."""
        tidy = merge([table])
        return cls(name, sha256 or hashlib.sha256(json.dumps(tidy, sort_keys=True).encode()).hexdigest(), tidy)

    def identity(self) -> dict[str, str]:
        """Return what a record says of the set."""
        return {"name": self.name, "sha256": self.sha256}

    def __repr__(self) -> str:
        return f"<SynonymSet {self.name}: {len(self.table):,} words>"


def merge(tables: Iterable[Mapping[str, Iterable[str]]]) -> Replacements:
    """Return the union of tables, in lower case, without repeats, and with no word as its own synonym."""
    # The garbage collector skips a dict of strings, but would scan a list for each word again and again.
    merged: dict[str, dict[str, None]] = {}
    for table in tables:
        for word, synonyms in table.items():
            cleaned = dict.fromkeys(map(lower_case, map(str.strip, synonyms)))
            merged.setdefault(lower_case(word.strip()), {}).update(cleaned)
    tidy = {}
    for word, synonyms in merged.items():
        distinct = tuple(synonym for synonym in synonyms if synonym not in ("", word))
        if word and distinct:
            tidy[word] = distinct
    return tidy


def union(sets: Sequence[SynonymSet]) -> Replacements:
    """Return the table of all these sets together."""
    return sets[0].table if len(sets) == 1 else merge(synonyms.table for synonyms in sets)


def words_of(table: Replacements) -> set[str]:
    """Return every word that a table has on either side."""
    return set(table).union(*table.values())


def edges(table: Replacements, rows: Mapping[str, int]) -> Ints:
    """Return the rows of each word and its replacement, where both have one, sorted and shaped [edges, 2]."""
    row_pairs = [
        (rows[word], rows[synonym]) for word in table if word in rows for synonym in table[word] if synonym in rows
    ]
    pairs = np.array(row_pairs, np.int64).reshape(-1, 2)
    return pairs[np.lexsort(pairs.T[::-1])]


def pair_keys(pairs: Ints) -> Ints:
    """Return one number for each pair of rows [..., 2], the same whichever way round it is."""
    a, b = pairs[..., 0].astype(np.int64), pairs[..., 1]
    return np.minimum(a, b) << 32 | np.maximum(a, b)


def undirected(pairs: Ints) -> Ints:
    """Return each pair once, with its lower row first."""
    keys = np.unique(pair_keys(pairs))
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1)


def mean_over_partners(pairs: Ints, frequency: np.ndarray) -> np.ndarray:
    """Return the weight of each pair, such that the pairs that start with a word together weigh its frequency."""
    first = pairs[:, 0]
    return frequency[first] / np.bincount(first)[first]


def non_synonyms(anchors: Ints, neighbors: Ints, synonyms: Ints, count: int) -> Ints:
    """Return pairs of each anchor with the first `count` of its neighbours that are neither it nor a synonym."""
    pairs = np.stack(np.broadcast_arrays(anchors[:, None], neighbors), axis=2)
    allowed = (neighbors >= 0) & (neighbors != anchors[:, None]) & ~np.isin(pair_keys(pairs), pair_keys(synonyms))
    return pairs[allowed & (allowed.cumsum(axis=1) <= count)]
