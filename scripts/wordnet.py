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
from robustemb.embeddings.geometry import unit

VOCABULARY = 400_000  # rows of GloVe that `wordnet` draws on
COMMON = 0.1  # the share of a word's uses from which a part of speech or a sense is common
# The cosine that a pair needs, by the share of its sense in the word that uses it less. A swap by a side sense
# (band, strip) chains unrelated groups together, so it needs much more support from GloVe than one by a main sense.
LEAST_COSINE = ((0.4, 0.2), (COMMON, 0.6), (0, 0.75))
# A frequent word has many senses, and may be left with no synonym. It keeps its best one, if that has this much.
FREQUENT = 4000
LEAST_COSINE_OF_BEST = ((COMMON, 0.3), (0, 0.45))

# Function words that WordNet lists, and NLTK's stop words do not.
_FUNCTION_WORDS = """also although another anybody anyone anything around across along among beyond cannot could either
    else even ever every everybody everyone everything however may might much many must near neither never nobody none
    nothing onto ought per quite rather shall since somebody someone something still though thus toward towards unless
    upon us via well whether within without would yet one two three four five six seven eight nine ten"""
_OFFENSIVE = ("obscenity.", "ethnic_slur.")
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
    common = [word for word in glove.words[:VOCABULARY] if re.fullmatch("[a-z]{3,}", word) and word not in closed]
    forms: dict[Reading, str] = {}
    for word in common:
        found = readings(wordnet, word)
        for reading in () if any(is_offensive(wordnet, each) for each in found) else found:
            forms.setdefault(reading, word)  # the commonest spelling

    vectors = dict(zip(common, unit(glove.vectors[[glove.index[word] for word in common]]), strict=True))
    close = related(synonyms(wordnet, forms), vectors, set(glove.words[:FREQUENT]))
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
    return [reading for reading, count in uses.items() if count >= COMMON * sum(uses.values())]


def ending(word: str, lemma: str, pos: str) -> str:
    if word == lemma:
        return ""
    if pos == "n":
        return "s"
    if pos == "v":
        return next((end for end in ("ing", "s", "n") if word.endswith(end)), "ed")  # n: taken, grown
    return "est" if word.endswith("st") else "er"


@cache
def sense_shares(wordnet: Any, lemma: str, pos: str) -> dict[Any, float]:
    """The share of each synset in a lemma's uses. Where counts are few, WordNet's order of senses decides."""
    senses = [sense for sense in wordnet.lemmas(lemma, pos) if sense.name() == lemma]  # names have capitals
    uses = {sense.synset(): sense.count() + 2 / rank for rank, sense in enumerate(senses, 1)}
    return {synset: count / sum(uses.values()) for synset, count in uses.items()}


def is_offensive(wordnet: Any, reading: Reading) -> bool:
    """An obscenity or a slur changes the tone of a text, so it is no fair swap."""
    common = (synset for synset, share in sense_shares(wordnet, reading.lemma, reading.pos).items() if share >= COMMON)
    return any(domain.name().startswith(_OFFENSIVE) for synset in common for domain in synset.usage_domains())


def synonyms(wordnet: Any, forms: Mapping[Reading, str]) -> Iterator[tuple[str, str, float]]:
    """Words of one part of speech and ending with a sense that is common for the first, and its lesser share."""
    for reading, word in forms.items():
        for synset, share in sense_shares(wordnet, reading.lemma, reading.pos).items():
            for name in synset.lemma_names() if share >= COMMON else ():
                if (other := forms.get(reading._replace(lemma=name), word)) != word:
                    yield word, other, min(share, sense_shares(wordnet, name, reading.pos).get(synset, 0))


def related(
    candidates: Iterable[tuple[str, str, float]], vectors: Mapping[str, Floats], frequent: set[str]
) -> set[tuple[str, str]]:
    """The candidates that GloVe agrees with."""
    pairs = set()
    partners = defaultdict(list)
    for a, b, share in candidates:
        cosine = float(vectors[a] @ vectors[b])
        needed, needed_by_best = (
            next(least for floor, least in table if share >= floor) for table in (LEAST_COSINE, LEAST_COSINE_OF_BEST)
        )
        if cosine >= needed:
            pairs.add((a, b))
        if cosine >= needed_by_best:
            partners[a].append((cosine - needed_by_best, b))
            partners[b].append((cosine - needed_by_best, a))
    alone = (frequent & partners.keys()).difference(*pairs)
    return pairs | {(word, max(partners[word])[1]) for word in alone}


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
