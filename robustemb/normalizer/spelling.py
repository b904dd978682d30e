"""Reading one disguised word by a noisy channel.

A string is read as the words that minimise their own cost plus that of the edits, if this is cheaper than taking it for
a new word. Costs are in nats. Saved normalizers depend on them, so a change needs a new format version.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import regex
from rapidfuzz.distance import OSA, Levenshtein

from robustemb.normalizer.lexicon import Lexicon
from robustemb.text import match_case

# Edits
_LOOKALIKE, _WILDCARD, _DROPPED_SYMBOL, _ACCENT = 1.0, 2.0, 3.0, 3.0
_DOUBLING, _SIMILAR_LETTER, _SWAP, _LOST_VOWEL, _LOST_CONSONANT, _OTHER_TYPO = 2.5, 3.5, 4.0, 3.5, 5.5, 7.0
_MISSING_SPACE, _ORDINARY_WORD, _SHORT_WORD = 3.0, 0.5, 2.0
_SIMILAR = {"zs", "vu", "kc", "ck", "qk", "qg", "yi", "iy", "li", "il"}  # as written, then as meant
_RESPELLINGS = {"ph": "f", "vv": "w", "rn": "m", "x": "ck"}

# Leaving a string as it is
_NEW_WORD, _NEW_LETTER, _ODD_CHARACTER, _NAME_DISCOUNT = 12.0, 0.9, 3.0, 2.0
RARE_WORD = 15.0

_LONGEST, _BEAM = 40, 16
_VOWELS = frozenset("aeiouy")
_OPERATORS = frozenset("+#%'’")
_SYMBOLS = "@$€£¢¥§*+|¡©®"
_PUNCTUATION = _SYMBOLS + "!'’_#%\ufe0e\ufe0f\u200d"
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\p{M}]+")
_CLITIC = re.compile(r"(?i)['’](?:s|d|m|ll|re|ve)$")
_STRETCH = re.compile(r"(\D)\1\1+")
_CAMEL_CASE = re.compile(r"[a-z][A-Z]")
_QUANTITY = re.compile(r"(?i)\d+(?:st|nd|rd|th|ft|in|am|pm|lbs?|[kmg]?[bglms]|[dkptx]|hrs?|yrs?|ish)")
_CODE = re.compile(r"\d+[a-z]+|[a-z]+\d+")
_LATIN = regex.compile(r"[\p{Latin}\p{Common}&&\p{Alphabetic}]|[\p{Latin}]", regex.V1)
_ONE_ALPHABET = regex.compile(
    r"[\u0400-\u045f]+|\p{Greek}+|[^\u0000-\u052f\u13a0-\u2dff\ua4d0-\uabff\uff00-\U0001ffff]+"
)


class Reading(NamedTuple):
    """Known words, and the cost of them and of the edits that disguised them."""

    cost: float
    words: str


@dataclass(frozen=True)
class Speller:
    """Reads a run of letters, digits and the symbols that can stand for letters, with no look at its neighbours."""

    lexicon: Lexicon
    typos: bool = True
    splits: bool = True

    def read(self, unit: str) -> str:
        """Return the string with its disguise undone, or as it is."""
        if unit.isdigit() or (unit.islower() and unit in self.lexicon):
            return unit
        if not unit.isascii() and (visible := self._visible(unit)) != unit:
            return " ".join(map(self._read_visible, visible.split(" ")))
        return self._read_visible(unit)

    def best(self, letters: str, limit: float) -> Reading:
        """Return the cheapest reading of lower-case letters as other words, or no words if none is under `limit`."""
        targets, sensitive, best = self.lexicon.targets, self.lexicon.sensitive, Reading(limit, "")
        words = self.lexicon.sounding_like(letters)
        if self.typos and len(letters) > 2:
            words = words + self.lexicon.one_edit_from(letters)
        # An ordinary word is seldom disguised, and a short string is one edit from many.
        doubt = _ORDINARY_WORD + _SHORT_WORD * max(0, 5 - len(letters))
        for word in words:
            cost = targets[word] + doubt * (word not in sensitive)
            if cost + _DOUBLING < best.cost and word != letters and (self.typos or set(word) == set(letters)):
                best = min(best, Reading(cost + _edit_cost(word, letters), word))
        if self.splits and len(letters) > 5:
            return self._split(letters, best.cost) or best
        return best

    def gain(self, word: str) -> float:
        """Return how much cheaper an unknown word of plain letters is when it is corrected."""
        limit = _new_word_cost(word)
        return limit - self.best(word.lower(), limit).cost

    def as_disguise(self, word: str, cost: float) -> str:
        """Return what a lower-case word of this cost is likelier to be a disguise of, if anything."""
        if word.isalpha() and not _STRETCH.search(word):
            return self.best(word, cost).words
        return self._read_odd(word, cost, exact=not word.isalpha())

    def _visible(self, unit: str) -> str:
        """Drop invisible characters and stray accents from Latin letters, and write styled letters as plain ones."""
        if not _LATIN.search(unit):
            return unit  # other scripts need their marks and joiners
        body = unit.lstrip("\ufe0e\ufe0f\u200d")  # these belong to an emoji before the word
        lead = unit[: len(unit) - len(body)]
        composed = body
        if len(body) <= _LONGEST:
            composed = unicodedata.normalize("NFC", body)
        if body.islower() or body.lower().rstrip("™!") in self.lexicon.sensitive:
            composed = composed.replace("™", "")
        parts = ["".join(map(_unstyled, part)) for part in _INVISIBLE.split(composed) if part]
        if parts == [composed] and len(composed) < len(body) and "™" not in body:
            return unit  # it only has its accents apart from their letters
        words = sum(len(part) > 2 and part.lower() in self.lexicon.costs for part in parts)
        if self.splits and 2 * words > len(parts) and "".join(parts).lower() not in self.lexicon:
            return lead + " ".join(parts)
        return lead + "".join(parts)

    def _read_visible(self, unit: str) -> str:
        start = len(unit) - len(unit.lstrip(_PUNCTUATION))
        core = unit[start:].rstrip(_PUNCTUATION)
        if clitic := _CLITIC.search(core):
            core = core[: clitic.start()]
        if not core or core.isdigit() or unit[:start].endswith(("#", "_")):
            return unit
        end = start + len(core)
        # Symbols at its ends may be letters too, as in $ale.
        wide_start, wide_end = len(unit[:start].rstrip(_SYMBOLS + "!")), len(unit) - len(unit[end:].lstrip(_SYMBOLS))
        if wide_end - wide_start > len(core):
            wide = unit[wide_start:wide_end]
            limit = self.lexicon.costs.get(core.lower(), RARE_WORD) + _ODD_CHARACTER * (len(wide) - len(core) - 1)
            words = self._read_odd(wide, limit + _LOOKALIKE, exact=True)
            if len(words) > max(2, len(core)) and (words in self.lexicon.sensitive or core.lower() not in self.lexicon):
                return unit[:wide_start] + cased_like(words, core) + unit[wide_end:]
        if not unit[:start].endswith("@") and (words := self._read_core(core)):
            is_for_model = (
                not self.typos and core.isalpha() and core.isascii() and self.lexicon.is_inner_typo(core.lower())
            )
            if not is_for_model:
                return unit[:start] + cased_like(words, core) + unit[end:]
        return unit

    def _read_core(self, core: str) -> str:
        """Return the lower-case words that a string without punctuation at its ends hides, if any."""
        lexicon, lower = self.lexicon, core.lower().replace("’", "'")
        mixed_case = not core.islower() and _CAMEL_CASE.search(core)
        if lower in lexicon:
            return lower * bool(self.typos and mixed_case and lower in lexicon.sensitive)
        if "_" in core:
            return self._read_snake_case(lower)
        if not (core.isascii() and core.isalpha()) or _STRETCH.search(lower) or (mixed_case and "I" in core[1:]):
            return self._read_odd(core, _new_word_cost(core))
        if len(core) > _LONGEST:
            return ""
        limit = _new_word_cost(core)
        best = self.best(lower, limit)
        for written, meant in _RESPELLINGS.items():
            if written in lower and (word := lower.replace(written, meant)) in lexicon.sensitive:
                best = min(best, Reading(lexicon.sensitive[word] + _SIMILAR_LETTER, word))
        if self._is_sensitive(best.words) or (not mixed_case and best.cost < limit - lexicon.margin):
            return best.words
        return ""

    def _read_snake_case(self, lower: str) -> str:
        """Underscores are dropped from within a word, and become spaces in a phrase. A name in code stays."""
        parts = lower.split("_")
        words = [part for part in parts if len(part) > 2 and part in self.lexicon.costs]
        if all(len(word) < 4 for word in words):
            joined = "".join(self.lexicon.looks.get(letter, letter)[0] for letter in "".join(parts))
            if joined in self.lexicon.sensitive or (joined in self.lexicon.costs and len(parts) > 2):
                return joined
        is_phrase = len(parts) > 4 or sum(map(self.lexicon.sensitive.__contains__, words)) > 1
        if self.splits and is_phrase and all(map(self.lexicon.costs.__contains__, parts)):
            return " ".join(parts)
        return ""

    def _read_odd(self, core: str, limit: float, *, exact: bool = False) -> str:
        """Read a string with digits, symbols, foreign letters or a letter three times in a row."""
        lexicon = self.lexicon
        lower, stretches = _STRETCH.subn(lambda run: run[0] if run[1] == "*" else run[0][:2], core.lower())
        digits = sum(map(str.isdigit, lower))
        if not 1 < len(lower) <= _LONGEST or digits > min(len(lower) - 1, 4) or _QUANTITY.fullmatch(core):
            return ""
        if len(lower) == len(core):
            lower = "".join(char if char in lexicon.looks else char.lower() for char in core)  # capitals look different
        is_code = _CODE.fullmatch(lower.lower()) and (digits > 1 or core.isupper() or lower[0].isdigit())
        is_code = is_code or not _OPERATORS.isdisjoint(lower) or (len(lower) < 4 and "*" in lower)
        is_foreign = _ONE_ALPHABET.fullmatch(core)
        if is_foreign and len(core) < 4:
            return ""
        odd = sum(not char.isalpha() or char > "\u024f" for char in lower)
        if not exact:
            limit += _ODD_CHARACTER * (odd + stretches)
        is_ambiguous = bool(is_code) or len(lower) < 5
        best = Reading(limit, "")
        for rank, (cost, letters) in enumerate(self._spellings(lower, core)):
            if "*" in letters:
                found = [Reading(lexicon.targets[word], word) for word in lexicon.matching(letters)]
            elif letters in lexicon.targets:
                found = [Reading(lexicon.targets[letters], letters)]
                found += [self.best(letters, found[0].cost)] if stretches else []
            elif rank < 2 and not (exact or is_foreign) and (odd or stretches or core.isascii()):
                found = [self.best(letters, min(best.cost, limit - _ODD_CHARACTER * odd * is_ambiguous) - cost)]
                found += [Reading(RARE_WORD, letters)] * (letters in lexicon.rare and letters != lower)
            else:
                continue
            for each in found:
                is_exact = each.words == letters or "*" in letters
                is_doubtful = is_code or is_foreign or (odd and not is_exact and len(letters) < 6)
                if each.words and (not is_doubtful or self._is_sensitive(each.words)):
                    best = min(best, Reading(cost + each.cost, each.words))
        return best.words

    def _spellings(self, lower: str, core: str) -> Iterator[Reading]:
        """Yield the cheapest strings of letters and wildcards that these characters can stand for."""
        beam = [(0.0, "")]
        for char in lower:
            if "a" <= char <= "z":
                beam = [(cost, letters + char) for cost, letters in beam]
            else:
                options = self._letters_for(char)
                beam = sorted((cost + more, letters + new) for cost, letters in beam for more, new in options)[:_BEAM]
        return (Reading(*each) for each in beam if each[1].strip("*"))

    def _letters_for(self, char: str) -> list[tuple[float, str]]:
        letters = self.lexicon.looks.get(char, "")
        if "\xc0" <= char <= "\u024f" and char.isalpha():
            return [(0.0, char.lower()), *((_ACCENT, letter) for letter in letters)]
        options = [(_LOOKALIKE + 0.25 * n, letter) for n, letter in enumerate(letters)]
        if char.isalpha():
            return options or [(0.0, char.lower()), (_WILDCARD + _LOOKALIKE, "*")]
        if char == "*":
            return [(_WILDCARD, "*"), (_DROPPED_SYMBOL, "")]
        if char.isdigit():
            return options or [(0.0, char)]
        return [*options, (_DROPPED_SYMBOL, ""), (_WILDCARD + _DROPPED_SYMBOL, "*")]

    def _split(self, letters: str, limit: float) -> Reading | None:
        """Find the cheapest two or more words that were run together, by Viterbi's algorithm."""
        targets, prefixes = self.lexicon.targets, self.lexicon.prefixes
        best = {0: (-_MISSING_SPACE, "")}
        for start in range(len(letters)):
            if start not in best:
                continue
            so_far, words = best[start]
            for end in range(start + 1, len(letters) + (start > 0)):
                if (word := letters[start:end]) not in prefixes:
                    break
                if word in targets and (len(word) > 2 or targets[word] < 7):
                    cost = so_far + _MISSING_SPACE + targets[word]
                    if cost < best.get(end, (limit,))[0]:
                        best[end] = cost, f"{words} {word}"
        cost, words = best.get(len(letters), (limit, ""))
        return Reading(cost, words.strip()) if words else None

    def _is_sensitive(self, words: str) -> bool:
        return any(word in self.lexicon.sensitive for word in words.split())


def _new_word_cost(word: str) -> float:
    return _NEW_WORD + _NEW_LETTER * len(word) - _NAME_DISCOUNT * word[0].isupper()


def _edit_cost(word: str, written: str) -> float:
    edits = Levenshtein.editops(word, written).as_list()
    if len(edits) == 2 and OSA.distance(word, written) == 1:
        return _SWAP
    cost = 0.0
    for kind, meant, place in edits:
        if kind == "replace":
            cost += _SIMILAR_LETTER if written[place] + word[meant] in _SIMILAR else _OTHER_TYPO
        elif kind == "insert":
            cost += _DOUBLING if _is_doubled(written, place) else _OTHER_TYPO
        elif _is_doubled(word, meant) or word[meant : meant + 2] == "ck":
            cost += _DOUBLING
        else:
            cost += _LOST_VOWEL if word[meant] in _VOWELS else _LOST_CONSONANT
    return cost


def _is_doubled(word: str, place: int) -> bool:
    return word[place] in (word[place - 1 : place], word[place + 1 : place + 2])


def _unstyled(char: str) -> str:
    """Bold, full-width, circled and raised letters, and styled digits, become ASCII. Ligatures, ² and º stay."""
    plain = unicodedata.normalize("NFKC", char)
    if char > "\u24b5" or (char > "\u024f" and plain.isalpha()):
        return plain if len(plain) == 1 and plain.isascii() and plain.isalnum() else char
    return char


def cased_like(words: str, written: str) -> str:
    """Return the words in capitals if most of the written letters are, and otherwise with the same first capital."""
    capitals = sum(map(str.isupper, written))
    if capitals > max(1, sum(map(str.islower, written))):
        return match_case(words, "AA")
    return match_case(words, written[:1])
