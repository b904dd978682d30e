"""Reading one *unit*, with no look at its neighbours: a run of letters, digits and the marks that can be in a word.

`read_unit` removes one layer of a disguise after another, and stops as soon as the unit is a known word or a number.
Take `(Fr33!)`, written with a zero-width space after the F.

1. `_remove_invisible` writes styled letters as plain ones and drops invisible characters, which leaves `(Fr33!)`.
2. `_read_with_punctuation` sets `(` and `!)` aside. It first tries them as part of the word, as in `(f)ree` or `$ale`.
3. `_hidden_words` asks `symbols.search` what `Fr33` hides, and accepts `free` if that saves enough.
4. `copy_case` gives back the capital, and the punctuation returns: `(Free!)`.

Costs are in nats, as in `spelling.py`.
"""

import re
import unicodedata

import regex

from robustemb.normalizer.spelling import MAX_WORD_LENGTH, STRETCH, Speller, has_usual_case, new_word_cost
from robustemb.normalizer.symbols import COMMON_WORD, NUMBER, ODD, ODD_CHARACTER, RARE_WORD, search
from robustemb.text import match_case

_SYMBOLS = "@$€£¢¥§*+|¡©®°(\u00d7"  # These can stand for a letter, even at the end of a word.
_EMOJI_MARKS = "\ufe0e\ufe0f\u200d"
PUNCTUATION = _SYMBOLS + _EMOJI_MARKS + "!'’\u2018_#%™℠)[]{}"

_NEW_PLURAL = 12.5  # This is the cost of a known word with an s added, such as dicts.
_SENSITIVE_MARGIN = 3.0  # A correction to sensitive words may save this much less than the lexicon's margin.

_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\p{M}]+")
_STYLED = regex.compile(r"[\u02b0-\u02ff\u1d2c-\u1d6a\u2102-\u2149\u24b6-\u24ea\uff10-\uff5a\U0001d400-\U0001f149]")
_LATIN = regex.compile(r"\p{Latin}")
_TRADEMARK = re.compile(r"[™℠®](?<=\w\w.)(?!\w)")
_BRACKETED = re.compile(r"(?!\(s\)\W*$)[(\[{]([^\W\d_]{1,3})[)\]}]")  # This passes over friend(s).
_CALL = re.compile(r"\W*\w+[(\[]\w+[)\]]\W*$")
_CLITIC = re.compile(r"(?i)['’\u2018](?:s|d|m|t|ll|re|ve)$")
_TRAILING_SYMBOLS = re.compile(f"(?:!?[{re.escape(_SYMBOLS)}])*")
_SPACED = re.compile(r"[^\W_]([_*|+])[^\W_](?:\1[^\W_])+")
_CAMEL_CASE = re.compile(r"[a-z][A-Z]")
_UNDERSCORES = re.compile(r"(?<=[^\W_])_+(?=[^\W_])")
_BESIDE_NUMBER = re.compile(r"^[A-Za-z]{2,}(?=[\d£$€])|(?<=\d)[A-Za-z]{3,}$")


def read_unit(unit: str, speller: Speller) -> str:
    """Return the unit with its disguise undone, or as it is."""
    word = unit.rstrip("!").removesuffix("'s")
    if word.isascii() and word.lower() in speller.lexicon and has_usual_case(word):
        return unit
    if not word.isalpha() and (amount := word.lstrip("£€$")).isascii() and NUMBER.fullmatch(amount):
        return _insert_spaces(unit, speller)
    if unit.isascii():
        return _read_with_punctuation(unit, speller)
    composed = unicodedata.normalize("NFC", unit) if len(unit) <= MAX_WORD_LENGTH else unit
    reading = " ".join(_read_with_punctuation(part, speller) for part in _remove_invisible(composed, speller))
    return unit if reading == composed else reading


def copy_case(words: str, written: str) -> str:
    """Return the words in capitals if most of the written letters are, and otherwise with the same first capital."""
    if sum(map(str.isupper, written)) > max(1, sum(map(str.islower, written))):
        return match_case(words, "AA")
    return match_case(words, written[:1])


def _remove_invisible(unit: str, speller: Speller) -> list[str]:
    """Write styled letters as plain ones, and drop invisible characters and stray accents from Latin words.

    The result has several parts if the invisible characters stood for the spaces between words.
    """
    lexicon = speller.lexicon
    body = unit.lstrip(_EMOJI_MARKS)
    lead = unit.removesuffix(body)  # These marks belong to the emoji before the unit.
    plain = _STYLED.sub(_remove_style, body)
    without_trademark = _TRADEMARK.sub("", plain)
    if lexicon.is_eager or body.islower() or without_trademark.lower().rstrip("!") in lexicon.sensitive:
        plain = without_trademark
    if not _LATIN.search(plain):  # Other scripts need their marks and joiners.
        return [lead + plain]
    parts = _INVISIBLE.split(plain)
    word_count = sum(len(part) > 2 and part.lower() in lexicon.costs for part in parts)
    if speller.splits and 2 * word_count > len(parts) and "".join(parts).lower() not in lexicon:
        return (lead + " ".join(parts)).split()
    return [lead + "".join(parts)]


def _remove_style(match: regex.Match[str]) -> str:
    plain = unicodedata.normalize("NFKC", match[0])
    return plain if len(plain) == 1 and plain.isascii() and plain.isalnum() else match[0]


def _read_with_punctuation(unit: str, speller: Speller) -> str:
    """Return a unit's reading. The punctuation at its ends stays, unless it is part of the word."""
    if unit.isalnum():
        return _read_word(unit, speller)
    if reading := _read_bracketed(unit, speller):
        return reading
    core = _CLITIC.sub("", unit.strip(PUNCTUATION))
    before = unit.removesuffix(unit.lstrip(PUNCTUATION))
    after = unit[len(before) + len(core) :]
    if not core or before.endswith(("#", "_")) or ("(" in core and ")" in after):
        return unit
    if reading := _read_end_symbols(before, core, after, speller):
        return reading
    return unit if before.endswith("@") else before + _read_word(core, speller) + after


def _read_bracketed(unit: str, speller: Speller) -> str:
    """Return the reading of a word like (f)ree, or "" if the unit is no such word."""
    lexicon = speller.lexicon
    bare = _BRACKETED.sub(r"\1", unit)
    word = bare.strip(PUNCTUATION).lower()
    if len(word) < 3 or word not in lexicon.costs or word == unit.strip(PUNCTUATION).lower():
        return ""
    # Brackets have ordinary uses too, as in (re)write and cos(t).
    may_be_innocent = any(len(letters) > 1 for letters in _BRACKETED.findall(unit)) or _CALL.match(unit)
    return "" if may_be_innocent and word not in lexicon.sensitive else bare


def _read_end_symbols(before: str, core: str, after: str, speller: Speller) -> str:
    """Return the reading in which the symbols at a word's ends are letters, as in $ale, or "" if it is unlikely."""
    lexicon = speller.lexicon
    lower = core.lower()
    # `lead` and `trail` remain punctuation, and all between them is read as the word.
    lead = before.rstrip(_SYMBOLS + "!")
    trail = _TRAILING_SYMBOLS.sub("", after, count=1)
    if before.startswith("(") and (")" in after or (before == "(" and lower in lexicon)):
        lead = lead or "("
    word = before.removeprefix(lead) + core + after.removesuffix(trail)
    if word == core or word[0] == word[-1] == "*":
        return ""
    symbol_count = len(word) - len(core)
    is_known = lower in lexicon.costs
    limit = max(COMMON_WORD, lexicon.costs.get(lower, RARE_WORD)) + ODD_CHARACTER * symbol_count - 2
    _, words = search(word, limit, speller, exact=True)
    is_common = lexicon.costs.get(words, RARE_WORD) < COMMON_WORD and not ("*" in word and is_known)
    looks_disguised = (symbol_count > 1 and "*" not in word) or (len(core) > 3 and not is_known)
    if len(words) > max(2, len(core)) and (words in lexicon.sensitive or is_common or looks_disguised):
        return lead + copy_case(words, core) + trail
    return ""


def _read_word(word: str, speller: Speller) -> str:
    """Return the reading of a string that has no punctuation at its ends."""
    if not (words := _hidden_words(word, speller)):
        return _insert_spaces(word, speller)
    if not speller.typos and speller.is_plain(word) and speller.lexicon.is_inner_typo(word.lower()):
        return word  # The model's own speller corrects it.
    return copy_case(words, word)


def _hidden_words(word: str, speller: Speller) -> str:
    """Return the lower-case words that a string hides, or "" if it hides none."""
    lexicon = speller.lexicon
    lower = word.lower()
    is_camel_case = word != lower and _CAMEL_CASE.search(word)
    if lower in lexicon:
        return lower if is_camel_case and lower in lexicon.sensitive else ""
    if is_camel_case and (with_l := (word[0] + word[1:].replace("I", "l")).lower()) in lexicon.targets:
        return with_l  # A capital I stood for an l, as in mobiIe.
    if not word.isalnum() and (words := _read_separated(word, speller)) is not None:
        return words
    is_plural = lower.endswith("s") and lower[:-1] in lexicon and word.isalpha()
    saving, words = search(word, _NEW_PLURAL if is_plural else new_word_cost(word), speller)
    if not words or lexicon.is_eager or ODD.search(lower) or STRETCH.search(lower):
        return words

    # Nothing but its spelling speaks against the string, so it may be a new word, and a correction must save enough.
    sensitive = [part in lexicon.sensitive for part in words.split()]
    if any(sensitive) and lexicon.has_labels:
        return words
    if all(sensitive):
        return words if saving > lexicon.margin - _SENSITIVE_MARGIN else ""
    return words if saving > lexicon.margin and not is_camel_case else ""


def _read_separated(word: str, speller: Speller) -> str | None:
    """Read f_r_e_e and free_cash. Return "" for a name in source code, and None for any other string."""
    lexicon = speller.lexicon
    if len(word) < MAX_WORD_LENGTH and _SPACED.fullmatch(word):
        letters = read_unit(word[::2], speller).lower()
        if letters in lexicon.costs:
            return letters
    parts = word.lower().replace("!", "_").split("_")
    if not all(part in lexicon for part in parts):
        return None
    is_phrase = len(parts) > 4 or sum(part in lexicon.sensitive for part in parts) + lexicon.has_labels > 1
    if is_phrase and speller.splits and "!" not in word and "".join(parts) not in lexicon.targets:
        return " ".join(parts)
    return "" if all(part in lexicon.costs for part in parts) and max(map(len, parts)) > 3 else None


def _insert_spaces(unit: str, speller: Speller) -> str:
    """Put spaces between words that underscores or a number hold together, if the lexicon is eager."""
    lexicon = speller.lexicon
    if not (lexicon.is_eager and speller.splits) or unit.isalpha() or unit.lower() in lexicon:
        return unit
    if len(parts := _UNDERSCORES.split(unit)) > 1:
        return " ".join(read_unit(part, speller) for part in parts)
    word = _BESIDE_NUMBER.search(unit)
    if not word or word[0].lower() not in lexicon.costs:
        return unit
    return f"{unit[: word.start()]} {word[0]} {unit[word.end() :]}".strip()
