"""Reading one unit, with no look at its neighbours: a run of letters, digits and the marks that can be in a word."""

import re
import unicodedata

import regex

from robustemb.normalizer.spelling import MAX_WORD_LENGTH, STRETCH, Speller, has_usual_case, new_word_cost
from robustemb.normalizer.symbols import COMMON_WORD, NUMBER, ODD, ODD_CHARACTER, RARE_WORD, search
from robustemb.text import match_case

_SYMBOLS = "@$€£¢¥§*+|¡©®°(\u00d7"  # These can stand for a letter, even at the end of a word.
_EMOJI_MARKS = "\ufe0e\ufe0f\u200d"
PUNCTUATION = _SYMBOLS + _EMOJI_MARKS + "!'’\u2018_#%™℠)[]{}"

_NEW_PLURAL = 12.5  # the cost of a known word with an s, such as dicts
_SENSITIVE_MARGIN = 3.0  # so much of a lexicon's margin does not apply to sensitive words

_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\p{M}]+")
_STYLED = regex.compile(r"[\u02b0-\u02ff\u1d2c-\u1d6a\u2102-\u2149\u24b6-\u24ea\uff10-\uff5a\U0001d400-\U0001f149]")
_LATIN = regex.compile(r"\p{Latin}")
_TRADEMARK = re.compile(r"[™℠®](?<=\w\w.)(?!\w)")
_BRACKETED = re.compile(r"(?!\(s\)\W*$)[(\[{]([^\W\d_]{1,3})[)\]}]")  # but not friend(s)
_CALL = re.compile(r"\W*\w+[(\[]\w+[)\]]\W*$")
_CLITIC = re.compile(r"(?i)['’\u2018](?:s|d|m|t|ll|re|ve)$")
_LAST_LETTERS = re.compile(f"(?:!?[{re.escape(_SYMBOLS)}])*")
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
        return _parted(unit, speller)
    if unit.isascii():
        return _read_visible(unit, speller)
    composed = unicodedata.normalize("NFC", unit) if len(unit) <= MAX_WORD_LENGTH else unit
    reading = " ".join(_read_visible(part, speller) for part in _visible(composed, speller))
    return unit if reading == composed else reading


def cased_like(words: str, written: str) -> str:
    """Return the words in capitals if most of the written letters are, and otherwise with the same first capital."""
    if sum(map(str.isupper, written)) > max(1, sum(map(str.islower, written))):
        return match_case(words, "AA")
    return match_case(words, written[:1])


def _visible(unit: str, speller: Speller) -> list[str]:
    """Write styled letters as plain ones, and drop invisible characters and stray accents from Latin words."""
    lexicon, body = speller.lexicon, unit.lstrip(_EMOJI_MARKS)
    lead, plain = unit.removesuffix(body), _STYLED.sub(_unstyled, body)
    unmarked = _TRADEMARK.sub("", plain)
    if lexicon.is_eager or body.islower() or unmarked.lower().rstrip("!") in lexicon.sensitive:
        plain = unmarked
    if not _LATIN.search(plain):  # other scripts need their marks and joiners
        return [lead + plain]
    parts = _INVISIBLE.split(plain)
    words = sum(len(part) > 2 and part.lower() in lexicon.costs for part in parts)
    if speller.splits and 2 * words > len(parts) and "".join(parts).lower() not in lexicon:
        return (lead + " ".join(parts)).split()
    return [lead + "".join(parts)]


def _unstyled(found: regex.Match[str]) -> str:
    plain = unicodedata.normalize("NFKC", found[0])
    return plain if len(plain) == 1 and plain.isascii() and plain.isalnum() else found[0]


def _read_visible(unit: str, speller: Speller) -> str:
    """Set the punctuation at a unit's ends aside, unless it is part of the word."""
    if unit.isalnum():
        return _read_word(unit, speller)
    if bare := _without_brackets(unit, speller):
        return bare
    core = _CLITIC.sub("", unit.strip(PUNCTUATION))
    before = unit.removesuffix(unit.lstrip(PUNCTUATION))
    after = unit[len(before) + len(core) :]
    if not core or before.endswith(("#", "_")) or ("(" in core and ")" in after):
        return unit
    if reading := _with_symbols(before, core, after, speller):
        return reading
    return unit if before.endswith("@") else before + _read_word(core, speller) + after


def _without_brackets(unit: str, speller: Speller) -> str:
    """Return the reading of a word like (f)ree, if it is one."""
    bare, lexicon = _BRACKETED.sub(r"\1", unit), speller.lexicon
    word = bare.strip(PUNCTUATION).lower()
    if len(word) < 3 or word not in lexicon.costs or word == unit.strip(PUNCTUATION).lower():
        return ""
    is_doubtful = any(len(each) > 1 for each in _BRACKETED.findall(unit)) or _CALL.match(unit)  # (re)write, cos(t)
    return "" if is_doubtful and word not in lexicon.sensitive else bare


def _with_symbols(before: str, core: str, after: str, speller: Speller) -> str:
    """Return the reading in which the symbols at a word's ends are letters too, as in $ale, if it is likely."""
    lexicon, lower = speller.lexicon, core.lower()
    lead, trail = before.rstrip(_SYMBOLS + "!"), _LAST_LETTERS.sub("", after, count=1)
    if before.startswith("(") and (")" in after or (before == "(" and lower in lexicon)):
        lead = lead or "("
    word = before.removeprefix(lead) + core + after.removesuffix(trail)
    if word == core or word[0] == word[-1] == "*":
        return ""
    symbols, is_known = len(word) - len(core), lower in lexicon.costs
    limit = max(COMMON_WORD, lexicon.costs.get(lower, RARE_WORD)) + ODD_CHARACTER * symbols - 2
    _, words = search(word, limit, speller, exact=True)
    is_common = lexicon.costs.get(words, 99) < COMMON_WORD and not ("*" in word and is_known)
    is_odd = (symbols > 1 and "*" not in word) or (len(core) > 3 and not is_known)
    if len(words) > max(2, len(core)) and (words in lexicon.sensitive or is_common or is_odd):
        return lead + cased_like(words, core) + trail
    return ""


def _read_word(word: str, speller: Speller) -> str:
    """Return the reading of a string that has no punctuation at its ends."""
    if not (words := _hidden_words(word, speller)):
        return _parted(word, speller)
    if not speller.typos and speller.is_plain(word) and speller.lexicon.is_inner_typo(word.lower()):
        return word
    return cased_like(words, word)


def _hidden_words(word: str, speller: Speller) -> str:
    """Return the lower-case words that a string hides, if any."""
    lexicon, lower = speller.lexicon, word.lower()
    is_camel_case = word != lower and _CAMEL_CASE.search(word)
    if lower in lexicon:
        return lower if is_camel_case and lower in lexicon.sensitive else ""
    if is_camel_case and (with_l := (word[0] + word[1:].replace("I", "l")).lower()) in lexicon.targets:
        return with_l
    if not word.isalnum() and (words := _separated(word, speller)) is not None:
        return words
    is_plural = lower.endswith("s") and lower[:-1] in lexicon and word.isalpha()
    saving, words = search(word, _NEW_PLURAL if is_plural else new_word_cost(word), speller)
    if not words or lexicon.is_eager or ODD.search(lower) or STRETCH.search(lower):
        return words
    sensitive = [each in lexicon.sensitive for each in words.split()]
    if any(sensitive) and lexicon.has_labels:
        return words
    if all(sensitive):
        return words if saving > lexicon.margin - _SENSITIVE_MARGIN else ""
    return words if saving > lexicon.margin and not is_camel_case else ""


def _separated(word: str, speller: Speller) -> str | None:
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


def _parted(unit: str, speller: Speller) -> str:
    """Part the words that underscores or a number hold together, if the lexicon is eager."""
    lexicon = speller.lexicon
    if not (lexicon.is_eager and speller.splits) or unit.isalpha() or unit.lower() in lexicon:
        return unit
    if len(parts := _UNDERSCORES.split(unit)) > 1:
        return " ".join(read_unit(part, speller) for part in parts)
    found = _BESIDE_NUMBER.search(unit)
    if not found or found[0].lower() not in lexicon.costs:
        return unit
    return f"{unit[: found.start()]} {found[0]} {unit[found.end() :]}".strip()
