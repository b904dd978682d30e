"""Reading a word in which letters are repeated, or symbols, digits and other scripts stand for them."""

import re
from collections.abc import Iterator

import regex

from robustemb.normalizer.lexicon import Lexicon
from robustemb.normalizer.spelling import MAX_WORD_LENGTH, STRETCH, Reading, Speller

ODD_CHARACTER = 3.0  # the cost of each, in a string that is left as it is
COMMON_WORD, RARE_WORD = 9.0, 15.0
_LOOKALIKE, _WILDCARD, _DROPPED_SYMBOL, _ACCENT = 1.0, 2.0, 3.0, 3.0

_MAX_RUN_LENGTH, _BEAM = 200, 16
_UNSPACED_SCRIPTS = "\u0e00"  # Thai comes first. These stand right beside Latin words

ODD = re.compile(r"[^a-z\xc0-\u024f\u1e00-\u1eff]")
_ACCENTED = re.compile(r"[\xc0-\u024f\u1e00-\u1eff]")
_PARTS = re.compile("[a-z]+|.")
_LETTER = regex.compile(r"\p{Alphabetic}")

# Strings that hide no word
NUMBER = re.compile(
    r"""
    \d+(?:st|nd|rd|th|ft|in|[ap]m|lbs?|[kmg]?[bglms]|[dkptx]|[hy]rs?|°.)  # an amount and its unit
    | .*(?:2|\d{5}).*  # no letter looks like a 2
    | [\d!-@_£€]* | .\+.
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_BRACKET = re.compile(r"[\[\]{})]")

# Strings that are likelier to be innocent than to hide an ordinary word
_CODE = re.compile(
    r"""
    \d+[A-Za-z]+ | [A-Za-z]+\d\d+ | [A-Z\d]*\d[A-Z\d]? | [A-Z][a-z]+\d  # 4ever, utf16, B12, Web3
    | \w+[+(]\w* | .*\+\+ | .\*.? | .*[#%'’\u2018].*
    """,
    re.VERBOSE,
)
_FOREIGN = regex.compile(
    r"[\u0400-\u045f]+|\p{Greek}+|[\u0530-\u139f]+|(?=.*[ơư\u1ea4-\u1eb7\u1ebe-\u1ec7\u1ed0-\u1ef1]).{1,4}"
)


def search(word: str, limit: float, speller: Speller, *, exact: bool = False) -> Reading:
    """Return the likeliest other words for a string, if any, after how much cheaper they are than `limit`.

    With `exact`, each character stands for one letter.
    """
    lexicon, lower, stretches = speller.lexicon, word.lower(), 0
    if STRETCH.search(lower):
        lower, stretches = STRETCH.subn(r"\1\1", lower)
        limit += ODD_CHARACTER * stretches
    if word.isascii() and word.isalpha() and 1 < len(lower) <= _MAX_RUN_LENGTH:
        cost, words = speller.correct(lower, limit)
        if stretches and lower in lexicon.targets:
            cost, words = min((cost, words), (lexicon.targets[lower], lower))
        return limit - cost, words
    if (
        not 1 < len(lower) <= MAX_WORD_LENGTH
        or NUMBER.fullmatch(word)
        or _BRACKET.search(word)
        or not _LETTER.search(word)
    ):
        return 0.0, ""
    if not stretches:  # a capital can look like another letter than its lower case does
        lower = "".join([char if char in lexicon.looks else char.lower() for char in word])
    odd, accents = len(ODD.findall(lower)), len(_ACCENTED.findall(lower))
    is_code, is_foreign = _CODE.fullmatch(word), _FOREIGN.fullmatch(word)
    is_name = accents == 1 and not (odd or stretches or word.islower())
    is_numbered = len(lower) > 5 and lower.rstrip("0123456789") in lexicon.costs  # as in Power5
    if accents and lexicon.is_eager:
        limit -= lexicon.margin

    # Symbols explain a reading that they spell exactly, but make no typo in a short word or a code likelier.
    typo_limit = 0.0
    has_letters = len(lower) >= odd * (7 if is_code else 2.5)
    if (
        has_letters
        and (odd or stretches or lexicon.is_eager)
        and not (exact or is_foreign or "_" in word or "(" in word)
    ):
        typo_limit = limit + _LOOKALIKE + ODD_CHARACTER * odd * (len(lower) > 3 and not is_code)
    if not exact:
        limit += ODD_CHARACTER * (odd + max(0, accents - 1))

    for cost, letters, words in sorted(_decodings(lower, typo_limit, speller, stretched=stretches > 0)):
        if cost >= limit:
            break
        is_guess = "*" in letters and "*" not in word
        if exact and len(letters) < len(lower):
            continue
        if (is_guess and is_foreign) or ((is_guess or is_foreign) and len(letters) < 4):
            continue
        is_short_typo = odd and len(letters) < 6 and letters.isalpha() and words != letters
        is_likely_code = is_code and not (words == letters and _outweighs_code(letters, word, lexicon))
        doubts = is_likely_code, is_numbered, is_foreign, is_name, is_guess, is_short_typo, "**" in letters
        # The shorter a doubtful string is, the more of a reason there must be to disguise the word.
        if not any(doubts) or min(lexicon.sensitive.get(each, 99) for each in words.split()) < 5.5 + len(letters):
            return limit - cost, words
    return 0.0, ""


def _outweighs_code(letters: str, written: str, lexicon: Lexicon) -> bool:
    """Return whether a word is too common or too long for a code to spell it by chance."""
    cost = lexicon.targets.get(letters, RARE_WORD)
    if len(letters) > 4:
        return cost < COMMON_WORD + 2 * (len(letters) - 4)
    return cost < COMMON_WORD and len(letters) > 2 and written.islower()


def _decodings(word: str, typo_limit: float, speller: Speller, *, stretched: bool) -> Iterator[tuple[float, str, str]]:
    """Yield a cost, letters that the characters can stand for, and words that those letters can be."""
    lexicon, corrections = speller.lexicon, 2  # only the likeliest spellings may hold a typo too
    for cost, letters in _spellings(word, lexicon):
        for each in lexicon.matching(letters):
            yield cost + lexicon.targets[each], letters, each
        if letters in lexicon.rare and len(letters) >= max(4, len(word)) and ODD.search(word):
            yield cost + RARE_WORD, letters, letters
        corrections -= letters.isascii()
        may_hold_typo = typo_limit and corrections >= 0 and letters.isascii() and letters.isalpha()
        if may_hold_typo and (stretched or letters not in lexicon.targets):
            price, words = speller.correct(letters, typo_limit - cost)
            if words:
                yield cost + price, letters, words


def _spellings(word: str, lexicon: Lexicon) -> list[Reading]:
    """Return the cheapest strings of letters and wildcards that these characters can stand for."""
    beam = [(0.0, "")]
    for part in _PARTS.findall(word):
        options = [(0.0, part)] if "a" <= part[0] <= "z" else _letters_for(part, lexicon.looks.get(part, ""))
        beam = sorted([(cost + more, letters + new) for cost, letters in beam for more, new in options])[:_BEAM]
    if len(beam) == _BEAM and not word.isascii():  # it is full of accents that were kept
        beam.append((beam[-1][0], "".join([lexicon.looks.get(char, char)[0] for char in word])))
    return [(cost, letters) for cost, letters in beam if letters.strip("*")]


def _letters_for(char: str, looks: str) -> list[Reading]:
    if not ODD.match(char):
        return [(0.0, char.lower()), *((_ACCENT, letter) for letter in looks)]
    options = [(_LOOKALIKE + n / 4, letter) for n, letter in enumerate(looks)]
    if not (char.isalnum() or char == "("):
        return [*options, (_DROPPED_SYMBOL - (char == "_"), ""), (_WILDCARD + _DROPPED_SYMBOL * (char != "*"), "*")]
    if not looks and char.isalpha() and char < _UNSPACED_SCRIPTS:  # a letter that the table lacks may be any letter
        return [(0.0, char.lower()), (_WILDCARD + _LOOKALIKE, "*")]
    return options or [(0.0, char.lower())]
