"""Turns OpenThesaurus or a wordnet into swaps that keep a text's meaning and grammar.

The rules look at the thesaurus alone. Filtering a threat by the vectors under test would overrate them.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, permutations
from pathlib import Path

import regex

from robustemb._utils.files import open_bytes, open_text
from robustemb._utils.progress import progress_stage
from robustemb.errors import RobustembError, preview, require, warn
from robustemb.synonyms.table import SynonymSet
from robustemb.text import is_word

Ending = tuple[str, str]  # An ending is what a form has before and after the stem of its lemma.

WORDNET_PREFIX = "wn:"

_ACCENTS = regex.compile(r"[\u0300-\u036f]")
_MIN_LETTERS = 3  # Shorter entries are abbreviations and function words.
_MAX_SENSE_WORDS = 12  # Longer lists gather whatever is loosely related.
_MIN_SHARED_SENSES = 1 / 3  # Two words must have at least this share of the senses of each in common.
_REMARK = regex.compile(r"\s*\(([^()]*)\)\s*")
# A word that is coarse, slighting, ironic or figurative changes the tone of a text, so it is no fair swap.
_UNFAIR = regex.compile(r"\b(derb|vulg|abwertend|beleidigend|ironisch|sarkastisch|scherzhaft|verhüllend|fig)\b")


def is_openthesaurus(path: Path) -> bool:
    """Return whether a file is the text export of OpenThesaurus, the German thesaurus."""
    with open_bytes(path) as stream:
        return b"# OpenThesaurus" in stream.read(200)


def read_openthesaurus(path: Path, encoding: str) -> dict[str, list[str]]:
    """Read OpenThesaurus, which has one sense a line, with remarks in brackets."""

    def lemmas(line: str) -> list[str]:
        fair = (entry for entry in line.split(";") if not _UNFAIR.search(" ".join(_REMARK.findall(entry))))
        return [_REMARK.sub(" ", entry).strip() for entry in fair]

    with progress_stage(f"Filtering and inflecting {path.name}"), open_text(path, encoding) as stream:
        return swaps((lemmas(line) for line in stream if not line.startswith("#")), "de")


def read_wordnet(name: str) -> SynonymSet:
    """Read a wordnet that the `wn` library has installed, such as `wn:omw-fr`. The set's name gains the version."""
    wn = require("wn", "wordnets")
    lexicons = wn.lexicons(lexicon=name.removeprefix(WORDNET_PREFIX))
    if len(lexicons) != 1:
        installed = preview((WORDNET_PREFIX + lexicon.specifier() for lexicon in wn.lexicons()), 20) or "none"
        raise RobustembError(
            f"{name} must name one installed wordnet, and names {len(lexicons)}. Installed: {installed}. "
            "Get one with, for French: python -m wn download omw-fr:1.4"
        )
    specifier = lexicons[0].specifier()
    language = lexicons[0].language.partition("-")[0]
    with progress_stage(f"Filtering and inflecting {specifier}"):
        senses = (synset.lemmas() for synset in wn.Wordnet(specifier, expand="").synsets())
        return SynonymSet.of(WORDNET_PREFIX + specifier, swaps(senses, language))


def swaps(senses: Iterable[Iterable[str]], language: str) -> dict[str, list[str]]:
    """Return the swaps of a thesaurus that lists the lemmas of each sense. `language` is a code such as `de`."""
    pairs = main_pairs(senses)
    forms = inflections({lemma for pair in pairs for lemma in pair}, _load_lemmas(language))
    table: dict[str, set[str]] = defaultdict(set)
    for a, b in pairs:
        for ending in forms[a].keys() & forms[b].keys():
            for form in forms[a][ending]:
                table[form] |= forms[b][ending]
    return {word: sorted(table[word]) for word in sorted(table)}


def main_pairs(senses: Iterable[Iterable[str]]) -> list[tuple[str, str]]:
    """Return pairs of single words that mostly mean the same. A swap by a minor sense is wrong in most texts."""
    groups = [{lemma for lemma in sense if is_word(lemma) and len(lemma) >= _MIN_LETTERS} for sense in senses]
    sense_counts = Counter(lemma for group in groups for lemma in group)
    shared = Counter(pair for group in groups if len(group) <= _MAX_SENSE_WORDS for pair in permutations(group, 2))
    return [
        (a, b)
        for (a, b), count in shared.items()
        if count >= _MIN_SHARED_SENSES * max(sense_counts[a], sense_counts[b])
    ]


def inflections(lemmas: set[str], dictionary: Mapping[str, str]) -> dict[str, dict[Ending, set[str]]]:
    """Return the forms of each lemma, itself included, by ending. `dictionary` gives the lemma of each form."""
    forms: dict[str, dict[Ending, set[str]]] = {lemma: {} for lemma in lemmas}
    inflected = ((form, lemma) for form, lemma in dictionary.items() if lemma in lemmas and is_word(form))
    for form, lemma in chain(zip(lemmas, lemmas, strict=True), inflected):
        # Texts are read in lower case, where the noun Gut, an estate, would lend its synonyms to gut.
        if form.islower() or not dictionary.get(form.lower(), "").islower():
            forms[lemma].setdefault(ending(form, lemma), set()).add(form)
    return forms


def ending(form: str, lemma: str) -> Ending:
    """Return how a form differs from its lemma: ("ge", "t") for `gekauft`, and ("", "-n") for `kaufe`.

    Forms with the same ending are taken to have the same inflection, which needs no morphological analyser.
    """
    if form == lemma:
        return "", ""
    form, lemma = _strip_accents(form), _strip_accents(lemma)
    stem = lemma
    while stem not in form:
        stem = stem[:-1]
    before, _, added = form.partition(stem) if stem else ("", "", form)
    if not added:
        return before, f"-{lemma[len(stem) :]}"
    return before, added.removeprefix("e") or added  # Katze-n has the same ending as Idiot-en.


def _load_lemmas(language: str) -> Mapping[str, str]:
    """Return the lemma of each inflected form."""
    from simplemma.strategies import DefaultDictionaryFactory

    try:
        return DefaultDictionaryFactory().get_dictionary(language)
    except ValueError:
        warn(f"No inflected forms are known for the language {language!r}, so only lemmas can be swapped.")
        return {}


def _strip_accents(word: str) -> str:
    return word.lower() if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word.lower()))
