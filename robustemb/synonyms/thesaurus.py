"""From a raw thesaurus to swaps that keep a text's meaning and grammar.

The rules look at the thesaurus alone. A threat that was filtered by the vectors under test would flatter them.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, permutations

import regex

from robustemb.errors import warn
from robustemb.text import is_word

Ending = tuple[str, str]  # what a form has before and after the stem of its lemma

_ACCENTS = regex.compile(r"[\u0300-\u036f]")
_FEWEST_LETTERS = 3  # shorter entries are abbreviations and function words
_LARGEST_SENSE = 12  # words; longer lists gather whatever is loosely related
_LEAST_SHARE = 1 / 3  # of its senses that each word of a pair has in common with the other


def swaps(senses: Iterable[Iterable[str]], language: str) -> dict[str, list[str]]:
    """The table of a thesaurus, which lists the lemmas of each sense. `language` is a code such as `de`."""
    pairs = main_pairs(senses)
    forms = inflections({lemma for pair in pairs for lemma in pair}, _dictionary(language))
    table: dict[str, set[str]] = defaultdict(set)
    for a, b in pairs:
        for ending in forms[a].keys() & forms[b].keys():
            for form in forms[a][ending]:
                table[form] |= forms[b][ending]
    return {word: sorted(table[word]) for word in sorted(table)}


def main_pairs(senses: Iterable[Iterable[str]]) -> list[tuple[str, str]]:
    """Single words that mostly mean the same. A swap by a side sense is wrong in most texts, and starts chains."""
    groups = [{lemma for lemma in sense if is_word(lemma) and len(lemma) >= _FEWEST_LETTERS} for sense in senses]
    count = Counter(lemma for group in groups for lemma in group)
    shared = Counter(pair for group in groups if len(group) <= _LARGEST_SENSE for pair in permutations(group, 2))
    return [(a, b) for (a, b), both in shared.items() if both >= _LEAST_SHARE * max(count[a], count[b])]


def inflections(lemmas: set[str], dictionary: Mapping[str, str]) -> dict[str, dict[Ending, set[str]]]:
    """The forms of each lemma, itself among them, by their ending. `dictionary` gives the lemma of each form."""
    forms: dict[str, dict[Ending, set[str]]] = {lemma: {} for lemma in lemmas}
    inflected = ((form, lemma) for form, lemma in dictionary.items() if lemma in lemmas and is_word(form))
    for form, lemma in chain(zip(lemmas, lemmas, strict=True), inflected):
        # Texts are read in lower case, where the noun Gut, an estate, would lend its synonyms to gut.
        if form.islower() or not dictionary.get(form.lower(), "").islower():
            forms[lemma].setdefault(ending(form, lemma), set()).add(form)
    return forms


def ending(form: str, lemma: str) -> Ending:
    """`gekauft` has ("ge", "t"), and `kaufe` ("", "-n"). It stands in for the tags that the dictionary lacks."""
    if form == lemma:
        return "", ""
    form, lemma = _bare(form), _bare(lemma)
    stem = lemma
    while stem not in form:
        stem = stem[:-1]
    before, _, added = form.partition(stem) if stem else ("", "", form)
    return before, added.removeprefix("e") or added or f"-{lemma[len(stem) :]}"  # Katze-n goes with Idiot-en


def _dictionary(language: str) -> Mapping[str, str]:
    from simplemma.strategies import DefaultDictionaryFactory

    try:
        return DefaultDictionaryFactory().get_dictionary(language)
    except ValueError:
        warn(f"No inflected forms are known for the language {language!r}, so only lemmas can be swapped.")
        return {}


def _bare(word: str) -> str:
    return word.lower() if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word.lower()))
