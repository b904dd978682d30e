"""Reading a word in which letters are repeated, or symbols, digits and other scripts stand for them.

`search` looks for words that cost less than leaving the string as it is, in four steps. Take `c@$h`.

1. Each *odd* character, which is any but a Latin letter, makes the string less likely as it stands. The two here raise
   the limit that a reading must stay under by twice `ODD_CHARACTER`.
2. A beam search lists the cheapest *spellings*. An odd character is a letter that it looks like, is dropped, or is a
   wildcard for any letter. That gives `cash` at a cost of 2, `csh` at 4, `c*sh` at 6, and so on.
3. Each spelling is looked up, and the word's own cost is added. The two likeliest may also hold a typo.
4. The cheapest reading under the limit wins. Where the string may well be innocent, as the code `B12` or a Russian word
   is, only a sensitive word is accepted.

Costs are in nats, as in `spelling.py`.
"""

import re
from collections.abc import Iterator
from math import inf

import regex

from robustemb.normalizer.lexicon import Lexicon
from robustemb.normalizer.spelling import MAX_WORD_LENGTH, STRETCH, Reading, Speller

ODD_CHARACTER = 3.0  # Each odd character costs this much in a string that is left as it is.
COMMON_WORD = 9.0  # A word that costs less than this is common.
RARE_WORD = 15.0  # This is the cost of a word whose frequency is unknown.

# These are the costs of reading one character in another way.
_LOOKALIKE = 1.0
_WILDCARD = 2.0
_DROPPED_SYMBOL = 3.0
_ACCENT = 3.0

_MAX_LETTERS = 200  # A longer run of letters is neither corrected nor split.
_BEAM_WIDTH = 16
_FIRST_UNSPACED_SCRIPT = "\u0e00"  # From Thai on, a script's letters may stand right beside a Latin word.

ODD = re.compile(r"[^a-z\xc0-\u024f\u1e00-\u1eff]")
_ACCENTED = re.compile(r"[\xc0-\u024f\u1e00-\u1eff]")
_PARTS = re.compile("[a-z]+|.")
_ANY_LETTER = regex.compile(r"\p{Alphabetic}")

# Strings that match these patterns hide no word.
NUMBER = re.compile(
    r"""
    \d+(?:st|nd|rd|th|ft|in|[ap]m|lbs?|[kmg]?[bglms]|[dkptx]|[hy]rs?|°.)  # an amount and its unit
    | .*(?:2|\d{5}).*  # no letter looks like a 2
    | [\d!-@_£€]* | .\+.
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_BRACKET = re.compile(r"[\[\]{})]")

# Strings that match these patterns are likelier to be innocent than to hide an ordinary word.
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


def search(word: str, limit: float, speller: Speller, *, exact: bool = False) -> tuple[float, str]:
    """Return how much the likeliest other reading of a string saves, and its words, which are "" if there is none.

    Args:
        word: The string as it was written.
        limit: The cost of leaving the string as it is, before its odd and repeated characters are counted.
        speller: The speller, with its lexicon.
        exact: Whether each character must stand for one letter. Odd characters then do not raise the limit.
    """
    lexicon = speller.lexicon
    lower, stretches = STRETCH.subn(r"\1\1", word.lower())
    limit += ODD_CHARACTER * stretches
    if word.isascii() and word.isalpha() and 1 < len(lower) <= _MAX_LETTERS:
        cost, words = speller.correct(lower, limit)
        if stretches and lower in lexicon.targets:
            cost, words = min((cost, words), (lexicon.targets[lower], lower))
        return limit - cost, words
    if (
        not 1 < len(lower) <= MAX_WORD_LENGTH
        or NUMBER.fullmatch(word)
        or _BRACKET.search(word)
        or not _ANY_LETTER.search(word)
    ):
        return 0.0, ""
    if not stretches:  # A capital can look like another letter than its lower case does.
        lower = "".join([char if char in lexicon.looks else char.lower() for char in word])
    odd = len(ODD.findall(lower))
    accents = len(_ACCENTED.findall(lower))
    is_code = _CODE.fullmatch(word)
    is_foreign = _FOREIGN.fullmatch(word)
    is_name = accents == 1 and not (odd or stretches or word.islower())
    is_numbered = len(lower) > 5 and lower.rstrip("0123456789") in lexicon.costs  # Power5 is an example.
    if accents and lexicon.is_eager:
        limit -= lexicon.margin

    # A reading with a typo has a limit of its own, which symbols do not raise in a short word or a code.
    typo_limit = 0.0
    is_mostly_letters = len(lower) >= odd * (7 if is_code else 2.5)
    forbids_typos = exact or is_foreign or "_" in word or "(" in word
    if is_mostly_letters and (odd or stretches or lexicon.is_eager) and not forbids_typos:
        typo_limit = limit + _LOOKALIKE
        if len(lower) > 3 and not is_code:
            typo_limit += ODD_CHARACTER * odd
    if not exact:
        limit += ODD_CHARACTER * (odd + max(0, accents - 1))

    for cost, letters, words in sorted(_decodings(lower, typo_limit, speller, stretched=stretches > 0)):
        if cost >= limit:
            break
        is_guess = "*" in letters and "*" not in word  # A symbol was taken for any letter.
        if exact and len(letters) < len(lower):
            continue
        if (is_guess and is_foreign) or ((is_guess or is_foreign) and len(letters) < 4):
            continue
        is_short_typo = odd and len(letters) < 6 and letters.isalpha() and words != letters
        is_likely_code = is_code and not (words == letters and _outweighs_code(letters, word, lexicon))
        may_be_innocent = (
            is_likely_code or is_numbered or is_foreign or is_name or is_guess or is_short_typo or "**" in letters
        )
        # The shorter such a string is, the more sensitive one of its words must be.
        if not may_be_innocent or any(lexicon.sensitive.get(part, inf) < 5.5 + len(letters) for part in words.split()):
            return limit - cost, words
    return 0.0, ""


def _outweighs_code(letters: str, written: str, lexicon: Lexicon) -> bool:
    """Return whether a word is too common or too long for a code to spell it by chance."""
    cost = lexicon.targets.get(letters, RARE_WORD)
    if len(letters) > 4:
        return cost < COMMON_WORD + 2 * (len(letters) - 4)
    return cost < COMMON_WORD and len(letters) > 2 and written.islower()


def _decodings(word: str, typo_limit: float, speller: Speller, *, stretched: bool) -> Iterator[tuple[float, str, str]]:
    """Yield the cost, the spelling and the words of each reading. The two likeliest spellings may hold a typo."""
    lexicon = speller.lexicon
    ascii_spellings = 0
    for cost, letters in _spellings(word, lexicon):
        for match in lexicon.matching(letters):
            yield cost + lexicon.targets[match], letters, match
        if letters in lexicon.rare and len(letters) >= max(4, len(word)) and ODD.search(word):
            yield cost + RARE_WORD, letters, letters
        ascii_spellings += letters.isascii()
        may_hold_typo = typo_limit and ascii_spellings <= 2 and letters.isascii() and letters.isalpha()
        if may_hold_typo and (stretched or letters not in lexicon.targets):
            correction_cost, words = speller.correct(letters, typo_limit - cost)
            if words:
                yield cost + correction_cost, letters, words


def _spellings(word: str, lexicon: Lexicon) -> list[Reading]:
    """Return the cheapest strings of letters and wildcards that these characters can stand for."""
    beam = [(0.0, "")]
    for part in _PARTS.findall(word):
        options = [(0.0, part)] if "a" <= part[0] <= "z" else _letters_for(part, lexicon.looks.get(part, ""))
        longer = [(cost + option_cost, letters + option) for cost, letters in beam for option_cost, option in options]
        beam = sorted(longer)[:_BEAM_WIDTH]
    if len(beam) == _BEAM_WIDTH and not word.isascii():
        # Spellings that keep some accents may fill the beam, so the one that keeps none is added.
        beam.append((beam[-1][0], "".join([lexicon.looks.get(char, char)[0] for char in word])))
    return [(cost, letters) for cost, letters in beam if letters.strip("*")]


def _letters_for(char: str, looks: str) -> list[Reading]:
    """Return each way to read one character, with its cost. "" drops the character, and `*` is any letter."""
    if not ODD.match(char):
        return [(0.0, char.lower()), *((_ACCENT, letter) for letter in looks)]
    options = [(_LOOKALIKE + rank / 4, letter) for rank, letter in enumerate(looks)]
    if not (char.isalnum() or char == "("):
        drop_cost = _DROPPED_SYMBOL - 1 if char == "_" else _DROPPED_SYMBOL
        wildcard_cost = _WILDCARD if char == "*" else _WILDCARD + _DROPPED_SYMBOL
        return [*options, (drop_cost, ""), (wildcard_cost, "*")]
    if not looks and char.isalpha() and char < _FIRST_UNSPACED_SCRIPT:  # A letter that `looks` lacks may be any.
        return [(0.0, char.lower()), (_WILDCARD + _LOOKALIKE, "*")]
    return options or [(0.0, char.lower())]
