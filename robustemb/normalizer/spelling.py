"""Reading one disguised word by a noisy channel.

A string is read as the words that minimise their own cost plus that of the edits, if this is cheaper than taking it for
a new word. Costs are in nats. Saved normalizers depend on them, so a change needs a new format version.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

import regex
from rapidfuzz.distance import OSA, Levenshtein

from robustemb.normalizer.lexicon import Lexicon
from robustemb.text import match_case

Reading = tuple[float, str]  # a cost, and words in lower case

# The costs of edits
_LOOKALIKE, _WILDCARD, _DROPPED_SYMBOL, _ACCENT, _MISSING_SPACE = 1.0, 2.0, 3.0, 3.0, 3.0
_DOUBLING, _SIMILAR_LETTER, _LOST_VOWEL, _SWAP, _LOST_CONSONANT, _OTHER_TYPO = 2.5, 3.5, 3.5, 4.0, 5.5, 7.0
_FIRST_LETTER = 1.5  # people seldom get it wrong
_DOUBLED_RARE_WORD = 21.0  # with the word's own cost. Many names differ in one doubled letter
_SIMILAR = {"zs", "vu", "kc", "ck", "qk", "qg", "yi", "iy", "li", "il"}  # as written, then as meant
_RESPELLINGS = {"ph": "f", "vv": "w", "rn": "m", "x": "ck", "k": "c", "z": "s"}
_RESPELT, _OTHER_SOUNDS = re.compile("^(?:ph|vv|k|z)|z$"), re.compile("ph|vv|rn|x")

# The costs of leaving a string as it is
_NEW_WORD, _NEW_LETTER, _ODD_CHARACTER, _NAME_DISCOUNT, _RARE_WORD = 12.0, 1.0, 3.0, 2.0, 15.0

_SENSITIVE_MARGIN = 3.0  # so much of a lexicon's margin does not apply to sensitive words

_LONGEST, _LONGEST_RUN, _BEAM, _COMMON_WORD = 40, 200, 16, 9.0
_UNSPACED_SCRIPTS = "\u0e00"  # Thai comes first. These stand right beside Latin words
_SYMBOLS = "@$€£¢¥§*+|¡©®°(\u00d7"
_EMOJI_MARKS = "\ufe0e\ufe0f\u200d"
PUNCTUATION = _SYMBOLS + _EMOJI_MARKS + "!'’\u2018_#%™℠)[]{}"
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\p{M}]+")
_STYLED = regex.compile(r"[\u02b0-\u02ff\u1d2c-\u1d6a\u2102-\u2149\u24b6-\u24ea\uff10-\uff5a\U0001d400-\U0001f149]")
_TRADEMARK = re.compile(r"[™℠®](?<=\w\w.)(?!\w)")
_SPACED = re.compile(r"[^\W_]([_*|+])[^\W_](?:\1[^\W_])+")
_BRACKETED = re.compile(r"(?!\(s\)\W*$)[(\[{]([^\W\d_]{1,3})[)\]}]")  # but not friend(s)
_CALL = re.compile(r"[\[\]{})]")  # brackets that stand for no letter
_BESIDE_NUMBER = re.compile(r"^[A-Za-z]{2,}(?=[\d£$€])|(?<=\d)[A-Za-z]{3,}$")
_PARTING = re.compile(r"(?<=[^\W_])_+(?=[^\W_])")
_CLITIC = re.compile(r"(?i)['’\u2018](?:s|d|m|t|ll|re|ve)$")
_STRETCH = re.compile(r"([^\d*])\1\1+")
_DOUBLED = re.compile(r"(.)\1")
_CAMEL_CASE = re.compile(r"[a-z][A-Z]")
_ODD = re.compile(r"[^a-z\xc0-\u024f\u1e00-\u1eff]")
_ACCENTED = re.compile(r"[\xc0-\u024f\u1e00-\u1eff]")
_PARTS = re.compile("[a-z]+|.")
_LETTER = regex.compile(r"\p{Alphabetic}")
_LATIN = regex.compile(r"\p{Latin}")

# Strings that hide no word, and strings that are likelier to be innocent than to hide an ordinary one
_NUMBER = re.compile(
    r"(?i)\d+(?:st|nd|rd|th|ft|in|[ap]m|lbs?|[kmg]?[bglms]|[dkptx]|[hy]rs?)|\d+°.|.\+.|.*(?:2|\d{5}).*|[\d!-@_£€]*",
    re.ASCII,
)
_CODE = re.compile(
    r"\d+[A-Za-z]+|[A-Za-z]+\d\d+|[A-Z\d]*\d[A-Z\d]?|[A-Z][a-z]+\d|\w+[+(]\w*|.*[#%'’\u2018].*|.*\+\+|.\*.?"
)
_FOREIGN = regex.compile(
    r"[\u0400-\u045f]+|\p{Greek}+|[\u0530-\u139f]+|(?=.*[ơư\u1ea4-\u1eb7\u1ebe-\u1ec7\u1ed0-\u1ef1]).{1,4}"
)


@dataclass(frozen=True)
class Speller:
    """Reads a run of letters, digits and the symbols that can stand for letters, with no look at its neighbours."""

    lexicon: Lexicon
    typos: bool = True
    splits: bool = True

    def read(self, unit: str) -> str:
        """Return the string with its disguise undone, or as it is."""
        word = unit.rstrip("!").removesuffix("'s")
        if word.isascii() and word.lower() in self.lexicon and (word[1:].islower() or word.isupper()):
            return unit
        if not word.isalpha() and (amount := word.lstrip("£€")).isascii() and _NUMBER.fullmatch(amount.lstrip("$")):
            return self._read_parts(unit)
        if unit.isascii():
            return self._read_visible(unit)
        composed = unicodedata.normalize("NFC", unit) if len(unit) <= _LONGEST else unit
        reading = " ".join(map(self._read_visible, self._visible(composed)))
        return unit if reading == composed else reading

    def search(self, word: str, limit: float, *, exact: bool = False) -> Reading:
        """Return the likeliest other words for a string, if any, and how much cheaper they are than `limit`.

        With `exact`, each character stands for one letter.
        """
        lower, stretches = _STRETCH.subn(lambda run: run[0][:2], word.lower())
        limit += _ODD_CHARACTER * stretches
        if word.isascii() and word.isalpha() and 1 < len(lower) <= _LONGEST_RUN:
            cost, words = self._correct(lower, limit, stretched=stretches > 0)
            return limit - cost, words
        if not 1 < len(lower) <= _LONGEST or _NUMBER.fullmatch(word) or _CALL.search(word) or not _LETTER.search(word):
            return 0.0, ""
        if not stretches:  # a capital can look like another letter than its lower case does
            lower = "".join([char if char in self.lexicon.looks else char.lower() for char in word])
        odd, accents = len(_ODD.findall(lower)), len(_ACCENTED.findall(lower))
        is_code, is_foreign = _CODE.fullmatch(word), not word.isascii() and _FOREIGN.fullmatch(word)
        is_numbered = len(lower) > 5 and lower.rstrip("0123456789") in self.lexicon.costs  # as in Power5
        is_name = accents == 1 and not (odd or stretches or word.islower())

        # Symbols explain a reading that they spell exactly, but make no typo in a short word or a code likelier.
        typo_limit = 0.0
        if (
            (odd or stretches or self.lexicon.is_eager)
            and len(lower) >= odd * (7 if is_code else 2.5)
            and not (exact or is_foreign or "_" in word)
        ):
            typo_limit = limit + _LOOKALIKE + _ODD_CHARACTER * odd * (len(lower) > 3 and not is_code)
        if not exact:
            limit += _ODD_CHARACTER * (odd + max(0, accents - 1))
        best = limit, ""
        for cost, letters, price, words in self._decodings(lower, typo_limit, stretched=stretches > 0):
            is_guess = "*" in letters and "*" not in word
            if (exact and len(letters) < len(lower)) or ((is_guess or is_foreign) and len(letters) < 4):
                continue
            is_long = len(words) > 4 and price < _COMMON_WORD + 2 * (len(words) - 4)
            is_common = words == letters and (is_long or (word.islower() and price < _COMMON_WORD and len(words) > 2))
            is_short_typo = odd and len(letters) < 6 and letters.isalpha() and words != letters
            if (
                (is_code and not is_common)
                or is_numbered
                or is_foreign
                or is_name
                or is_guess
                or is_short_typo
                or "**" in letters
            ):
                # The shorter a doubtful string is, the more of a reason there must be to disguise the word.
                cheapest = min(self.lexicon.sensitive.get(each, 99) for each in words.split())
                if cheapest >= 5.5 + len(letters) or (is_guess and is_foreign):
                    continue
            best = min(best, (cost + price, words))
        return limit - best[0], best[1]

    def is_plain(self, word: str) -> bool:
        """Return whether a string shows no sign of a disguise, so that a typo in it may be left to a model."""
        lower = word.lower()
        if not (word.isascii() and word.isalpha()) or _STRETCH.search(lower):
            return False
        respelt = _RESPELT.sub(lambda found: _RESPELLINGS[found[0]], lower)
        return respelt == lower or respelt not in self.lexicon.costs

    def _decodings(self, word: str, typo_limit: float, *, stretched: bool) -> Iterator[tuple[float, str, float, str]]:
        """Yield letters that the characters can stand for, and words that those can be, each after its cost."""
        lexicon = self.lexicon
        corrections = 2  # only the likeliest spellings may hold a typo too
        for cost, letters in self._spellings(word):
            for each in lexicon.matching(letters):
                yield cost, letters, lexicon.targets[each], each
            if letters in lexicon.rare and len(letters) >= max(4, len(word)) and _ODD.search(word):
                yield cost, letters, _RARE_WORD, letters
            corrections -= letters.isascii()
            may_hold_typo = typo_limit and corrections >= 0 and letters.isascii() and letters.isalpha()
            if may_hold_typo and (stretched or letters not in lexicon.targets):
                price, words = self._correct(letters, typo_limit - cost)
                if words:
                    yield cost, letters, price, words

    def _visible(self, unit: str) -> list[str]:
        """Write styled letters as plain ones, and drop invisible characters and stray accents from Latin words."""
        body = unit.lstrip(_EMOJI_MARKS)
        lead = unit[: len(unit) - len(body)]
        plain = _STYLED.sub(_unstyled, body)
        if (
            self.lexicon.is_eager
            or body.islower()
            or _TRADEMARK.sub("", body.lower()).rstrip("!") in self.lexicon.sensitive
        ):
            plain = _TRADEMARK.sub("", plain)
        parts = _INVISIBLE.split(plain)
        if not _LATIN.search(plain):  # other scripts need their marks and joiners
            return [lead + plain]
        words = sum(len(part) > 2 and part.lower() in self.lexicon.costs for part in parts)
        if self.splits and 2 * words > len(parts) and "".join(parts).lower() not in self.lexicon:
            return (lead + " ".join(parts)).split()
        return [lead + "".join(parts)]

    def _read_visible(self, unit: str) -> str:
        if not unit.isalpha() and (bare := _BRACKETED.sub(r"\1", unit)) != unit:
            word = bare.strip(PUNCTUATION).lower()
            is_likely = word in self.lexicon.sensitive or all(len(each) == 1 for each in _BRACKETED.findall(unit))
            if is_likely and len(word) > 2 and word in self.lexicon.costs and word != unit.strip(PUNCTUATION).lower():
                return bare
        start = len(unit) - len(unit.lstrip(PUNCTUATION))
        core = unit[start:].rstrip(PUNCTUATION)
        if not core.isalpha():
            core = _CLITIC.sub("", core)
        before, after = unit[:start], unit[start + len(core) :]
        if not core or before.endswith(("#", "_")):
            return unit
        if (before or after) and (reading := self._read_with_symbols(before, core, after)):
            return reading
        if before.endswith("@"):
            return unit
        if not (words := self._read_word(core)):
            return before + self._read_parts(core) + after
        if not self.typos and self.is_plain(core) and self.lexicon.is_inner_typo(core.lower()):
            return unit
        return before + cased_like(words, core) + after

    def _read_parts(self, unit: str) -> str:
        """Part the words that underscores or a number hold together, if the lexicon is eager."""
        if not (self.lexicon.is_eager and self.splits) or unit.isalpha() or unit.lower() in self.lexicon:
            return unit
        if len(parts := _PARTING.split(unit)) > 1:
            return " ".join(self.read(part) for part in parts if part.strip("_"))
        found = _BESIDE_NUMBER.search(unit)
        if not found or found[0].lower() not in self.lexicon.costs:
            return unit
        return " ".join(filter(None, [unit[: found.start()], found[0], unit[found.end() :]]))

    def _read_with_symbols(self, before: str, core: str, after: str) -> str:
        """Return the reading in which the symbols at a word's ends are letters too, as in $ale, if it is likely."""
        lead, trail, costs = before.rstrip(_SYMBOLS + "!"), after.lstrip(_SYMBOLS), self.lexicon.costs
        if before.startswith("(") and (")" in after or (before == "(" and core.lower() in self.lexicon)):
            lead = lead or "("
        word = before.removeprefix(lead) + core + after.removesuffix(trail)
        if word == core or word[0] == word[-1] == "*":
            return ""
        limit = max(_COMMON_WORD, costs.get(core.lower(), _RARE_WORD)) + _ODD_CHARACTER * (len(word) - len(core)) - 2
        _, words = self.search(word, limit, exact=True)
        is_common = costs.get(words, 99) < _COMMON_WORD and not ("*" in word and core.lower() in costs)
        is_odd = (len(word) > len(core) + 1 and "*" not in word) or (len(core) > 3 and core.lower() not in costs)
        is_likely = words in self.lexicon.sensitive or is_common or is_odd
        return lead + cased_like(words, core) + trail if is_likely and len(words) > max(2, len(core)) else ""

    def _read_word(self, word: str) -> str:
        """Return the words that a string without punctuation at its ends hides, if any."""
        lexicon, lower = self.lexicon, word.lower()
        is_camel_case = word != lower and _CAMEL_CASE.search(word)
        if lower in lexicon:
            return lower if is_camel_case and lower in lexicon.sensitive else ""
        if is_camel_case and (with_l := (word[0] + word[1:].replace("I", "l")).lower()) in lexicon.targets:
            return with_l
        if (
            len(word) < _LONGEST
            and _SPACED.fullmatch(word)
            and (words := self.read(word[::2]).lower()) in lexicon.costs
        ):
            return words
        parts = lower.replace("!", "_").split("_")
        if len(parts) > 1 and all(part in lexicon for part in parts):
            is_phrase = len(parts) > 4 or sum(part in lexicon.sensitive for part in parts) + lexicon.has_labels > 1
            if is_phrase and self.splits and "!" not in word and "".join(parts) not in lexicon.targets:
                return " ".join(parts)
            if all(part in lexicon.costs for part in parts) and max(map(len, parts)) > 3:
                return ""  # a name in source code, or the end of a sentence
        saving, words = self.search(word, new_word_cost(word) - min(0, lexicon.margin) * bool(_ACCENTED.search(word)))
        if not words or lexicon.is_eager or _ODD.search(lower) or _STRETCH.search(lower):
            return words
        sensitive = [each in lexicon.sensitive for each in words.split()]
        if all(sensitive) or (any(sensitive) and lexicon.has_labels):
            return words if saving > lexicon.margin - _SENSITIVE_MARGIN else ""
        return words if saving > lexicon.margin and not is_camel_case else ""

    def _correct(self, letters: str, limit: float, *, stretched: bool = False) -> Reading:
        """Find the cheapest words of which plain letters are a misspelling, or that were run together."""
        lexicon, targets, best = self.lexicon, self.lexicon.targets, (limit, "")
        words = list(lexicon.sounding_like(letters))
        if self.typos and len(letters) > 2:
            words += lexicon.one_edit_from(letters)
        # A short string is one edit from many words, and an ordinary word is seldom disguised.
        shortness = max(0, 5 - len(letters))
        doubt = 0.5 + 3 * max(0, shortness - 1)
        for word in words:
            cost = targets[word] if word in lexicon.sensitive else max(targets[word], 6) + doubt
            if word == letters:
                best = min(best, (targets[word], word)) if stretched else best
            elif len(word) > 1 and cost + _DOUBLING * OSA.distance(word, letters) < best[0]:
                best = min(best, (cost + _edit_cost(word, letters, _OTHER_TYPO + shortness), word))
        for written in _OTHER_SOUNDS.findall(letters)[:3]:
            respelt = letters.replace(written, _RESPELLINGS[written])
            for word in lexicon.sounding_like(respelt):
                if targets[word] + _SIMILAR_LETTER + _DOUBLING * OSA.distance(word, respelt) < best[0]:
                    best = min(best, (targets[word] + _SIMILAR_LETTER + _edit_cost(word, respelt, 99), word))
        for doubled in _DOUBLED.finditer(letters) if best[0] > _DOUBLED_RARE_WORD else ():
            if (word := letters[: doubled.start()] + letters[doubled.start() + 1 :]) in lexicon.rare:
                best = _DOUBLED_RARE_WORD, word
        if self.splits and len(letters) > 5 - 2 * lexicon.is_eager:
            return self._split(letters, best)
        return best

    def _split(self, letters: str, best: Reading) -> Reading:
        """Return two or more words that were run together, by Viterbi's algorithm, if they are cheaper than `best`."""
        targets, prefixes = self.lexicon.targets, self.lexicon.prefixes
        paths = {0: (-_MISSING_SPACE, "")}
        if not best[1]:
            # Few new words are very long.
            paths[0] = -_MISSING_SPACE - 2 * max(0, len(letters) - 14) + min(0, self.lexicon.margin), ""
        for start in range(len(letters)):
            for end in range(start + 1, len(letters) + (start > 0)) if start in paths else ():
                if (word := letters[start:end]) not in prefixes:
                    break
                if word in targets and (len(word) > 2 or targets[word] < 7 + 3 * self.lexicon.is_eager):
                    cost, words = paths[start]
                    cost += _MISSING_SPACE * (1 + (len(word) == 1)) + targets[word]
                    if cost < paths.get(end, best)[0]:
                        paths[end] = cost, f"{words} {word}".lstrip()
        return paths.get(len(letters), best)

    def _spellings(self, word: str) -> list[Reading]:
        """Return the cheapest strings of letters and wildcards that these characters can stand for."""
        beam = [(0.0, "")]
        for part in _PARTS.findall(word):
            options = [(0.0, part)] if "a" <= part[0] <= "z" else self._letters_for(part)
            beam = sorted([(cost + more, letters + new) for cost, letters in beam for more, new in options])[:_BEAM]
        if len(beam) == _BEAM and not word.isascii():  # it is full of accents that were kept
            likeliest = "".join([self.lexicon.looks.get(char, char)[0] for char in word])
            beam.append((beam[-1][0], likeliest))
        return [(cost, letters) for cost, letters in beam if letters.strip("*")]

    def _letters_for(self, part: str) -> list[Reading]:
        letters = self.lexicon.looks.get(part, "")
        if not _ODD.match(part):
            return [(0.0, part.lower()), *((_ACCENT, letter) for letter in letters)]
        options = [(_LOOKALIKE + n / 4, letter) for n, letter in enumerate(letters)]
        if part.isalpha():  # a foreign letter that the table lacks may be any letter
            return options or [(0.0, part.lower()), *[(_WILDCARD + _LOOKALIKE, "*")] * (part < _UNSPACED_SCRIPTS)]
        if part.isdigit() or part == "(":
            return options or [(0.0, part)]
        return [*options, (_DROPPED_SYMBOL - (part == "_"), ""), (_WILDCARD + _DROPPED_SYMBOL * (part != "*"), "*")]


def new_word_cost(word: str) -> float:
    """Return the cost of taking a string for a word that the lexicon lacks. A capital makes it a likely name."""
    return _NEW_WORD + _NEW_LETTER * min(len(word), _LONGEST) - _NAME_DISCOUNT * word[0].isupper()


def cased_like(words: str, written: str) -> str:
    """Return the words in capitals if most of the written letters are, and otherwise with the same first capital."""
    if sum(map(str.isupper, written)) > max(1, sum(map(str.islower, written))):
        return match_case(words, "AA")
    return match_case(words, written[:1])


def _edit_cost(word: str, written: str, other_typo: float) -> float:
    edits = Levenshtein.editops(word, written).as_list()
    if len(edits) == 2 and OSA.distance(word, written) == 1:
        return _SWAP
    cost = _FIRST_LETTER * (word[0] != written[0] and written[0] + word[0] not in _SIMILAR)
    similar = _SIMILAR_LETTER
    for kind, meant, place in edits:
        if kind == "replace" and written[place] + word[meant] in _SIMILAR:
            cost, similar = cost + similar, _DOUBLING  # whoever respells one letter is likely to respell more
        elif kind == "replace":
            cost += other_typo
        elif kind == "insert":
            cost += _DOUBLING if written[place] * 2 in written[max(0, place - 1) : place + 2] else other_typo
        elif word[meant] * 2 in word[max(0, meant - 1) : meant + 2] or word.startswith("ck", meant):
            cost += _DOUBLING
        else:
            cost += _LOST_VOWEL if word[meant] in "aeiouy" else _LOST_CONSONANT
    return cost


def _unstyled(found: regex.Match[str]) -> str:
    plain = unicodedata.normalize("NFKC", found[0])
    return plain if len(plain) == 1 and plain.isascii() and plain.isalnum() else found[0]
