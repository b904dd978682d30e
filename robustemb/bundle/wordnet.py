"""Builds the three WordNet tables, from NLTK's `wordnet` and `stopwords` data and a GloVe file."""

import json
import lzma
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from robustemb.embeddings import Embeddings, Floats
from robustemb.neighbors import unit

COMMON_WORDS = 300_000  # rows of GloVe that `wordnet` draws on
LEAST_SHARE = 0.1  # of a word's uses, for a part of speech or a sense to count as common
# The cosine that a pair needs, by whether its sense is common for both words or only for one.
LEAST_COSINE = {True: 0.5, False: 0.7}
# A word's best partner needs less. That covers more text without chaining senses together.
LEAST_COSINE_OF_BEST = {True: 0.35, False: 0.5}

# Function words that WordNet lists, and NLTK's stop words do not.
_FUNCTION_WORDS = """also although another anybody anyone anything around across along among beyond cannot could either
    else even ever every everybody everyone everything however may might much many must near neither never nobody none
    nothing onto ought per quite rather shall since somebody someone something still though thus toward towards unless
    upon us via well whether within without would yet one two three four five six seven eight nine ten"""
_SINGLE_WORD = re.compile(r"[a-z0-9]+(?:['-][a-z0-9]+)*")


class Reading(NamedTuple):
    """One way to take a word: `films` is the noun `film` with the ending `s`."""

    lemma: str
    pos: str
    ending: str


def build(glove: Embeddings, folder: Path) -> None:
    from nltk.corpus import stopwords, wordnet

    stop = set(stopwords.words("english"))
    closed = stop | set(_FUNCTION_WORDS.split())
    common = [word for word in glove.words[:COMMON_WORDS] if re.fullmatch("[a-z]{3,}", word) and word not in closed]
    forms: dict[Reading, str] = {}
    for word in common:
        for reading in readings(wordnet, word):
            forms.setdefault(reading, word)  # the commonest spelling

    vectors = dict(zip(common, unit(glove.vectors[[glove.index[word] for word in common]]), strict=True))
    close = related(synonyms(wordnet, forms), vectors)
    opposed = set(antonyms(wordnet, forms))
    opposed |= {(b, a) for a, b in opposed}
    _write(folder / "wordnet.json.xz", _both_ways(pair for pair in close if pair not in opposed))
    _write(folder / "wordnet-antonyms.json.xz", _both_ways(opposed))

    everything = {word.lower() for word in glove.words} | set(wordnet.all_lemma_names())
    words = [word for word in everything - stop if _SINGLE_WORD.fullmatch(word)]
    _write(folder / "wordnet-all.json.xz", {word: all_lemmas(wordnet, word) for word in words})


def all_lemmas(wordnet: Any, word: str) -> set[str]:
    """What TextAttack's PWWS may put in the word's place."""
    names = {name.lower() for synset in wordnet.synsets(word) for name in synset.lemma_names()}
    return {name for name in names if name != word and _SINGLE_WORD.fullmatch(name)}


def readings(wordnet: Any, word: str) -> list[Reading]:
    """The word's common readings, by how often WordNet's tagged corpus uses each lemma."""
    uses = {
        Reading(lemma, pos, ending(word, lemma, pos)): 1 + sum(sense.count() for sense in wordnet.lemmas(lemma, pos))
        for pos in "nvar"
        for lemma in wordnet._morphy(word, pos)
    }
    return [reading for reading, count in uses.items() if count >= LEAST_SHARE * sum(uses.values())]


def ending(word: str, lemma: str, pos: str) -> str:
    if word == lemma:
        return ""
    if pos == "n":
        return "s"
    if pos == "v":
        return next((end for end in ("ing", "s", "n") if word.endswith(end)), "ed")  # n: taken, grown
    return "est" if word.endswith("st") else "er"


@cache
def common_senses(wordnet: Any, lemma: str, pos: str) -> list[Any]:
    """The synsets that make up a fair share of a lemma's uses. Where counts are few, WordNet's order decides."""
    senses = [sense for sense in wordnet.lemmas(lemma, pos) if sense.name() == lemma]  # names have capitals
    uses = {sense.synset(): sense.count() + 2 / rank for rank, sense in enumerate(senses, 1)}
    return [synset for synset, count in uses.items() if count >= LEAST_SHARE * sum(uses.values())]


def synonyms(wordnet: Any, forms: Mapping[Reading, str]) -> Iterator[tuple[str, str, bool]]:
    """Words of one part of speech and ending that share a sense common for the first, and whether for both."""
    for reading, word in forms.items():
        for synset in common_senses(wordnet, reading.lemma, reading.pos):
            for name in synset.lemma_names():
                if (other := forms.get(reading._replace(lemma=name), word)) != word:
                    yield word, other, synset in common_senses(wordnet, name, reading.pos)


def related(candidates: Iterable[tuple[str, str, bool]], vectors: Mapping[str, Floats]) -> set[tuple[str, str]]:
    """The candidates that GloVe agrees with."""
    pairs = set()
    partners = defaultdict(list)
    for a, b, mutual in candidates:
        cosine = float(vectors[a] @ vectors[b])
        if cosine >= LEAST_COSINE[mutual]:
            pairs.add((a, b))
        if (room := cosine - LEAST_COSINE_OF_BEST[mutual]) >= 0:
            partners[a].append((room, b))
            partners[b].append((room, a))
    return pairs | {(word, max(found)[1]) for word, found in partners.items()}


def antonyms(wordnet: Any, forms: Mapping[Reading, str]) -> Iterator[tuple[str, str]]:
    for reading, word in forms.items():
        for sense in wordnet.lemmas(reading.lemma, reading.pos):
            for opposite in sense.antonyms():
                if (other := forms.get(reading._replace(lemma=opposite.name()), word)) != word:
                    yield word, other


def _both_ways(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    table = defaultdict(set)
    for a, b in pairs:
        table[a].add(b)
        table[b].add(a)
    return table


def _write(path: Path, table: Mapping[str, set[str]]) -> None:
    ordered = {word: sorted(table[word]) for word in sorted(table) if table[word]}
    path.write_bytes(lzma.compress(json.dumps(ordered, separators=(",", ":")).encode(), preset=9))
