"""Every attacked version of a text, by the manual's rules. It shares no code with the threats, and cuts nothing."""

import re
import unicodedata
from itertools import groupby, product
from string import ascii_lowercase


def is_letter(character):
    return unicodedata.category(character)[0] in "LM"


def parts(text, joiners=""):
    """Cut a text into words and what lies between them. A joiner between two word characters is part of the word."""

    def in_word(n):
        return 0 <= n < len(text) and (is_letter(text[n]) or text[n].isdigit() or text[n] == "_")

    inside = [in_word(n) or (text[n] in joiners and in_word(n - 1) and in_word(n + 1)) for n in range(len(text))]
    for fixed in re.finditer(r"<br />|\S*(?:@|www\.)\S*", text):
        inside[fixed.start() : fixed.end()] = [False] * len(fixed[0])
    runs = groupby(zip(inside, text, strict=True), key=lambda pair: pair[0])
    return [(is_word, "".join(character for _, character in run)) for is_word, run in runs]


def every(text, options, joiners=""):
    choices = [[part, *options(part)] if is_word else [part] for is_word, part in parts(text, joiners)]
    return list(dict.fromkeys(map("".join, product(*choices))))


def with_swaps(text, table):
    def swaps(written):
        word, ending = re.fullmatch(r"(.*?)(['’][sS])?", written).groups("")
        case = str.upper if word.isupper() and len(word) > 1 else str.capitalize if word[0].isupper() else str
        return [case(new) + ending for new in table.get(word.lower(), [])]

    return every(text, swaps, "'’")


def slips(word):
    if word == "br" or not any(character.isalpha() for character in word):
        return
    keys = {*ascii_lowercase, *filter(is_letter, word.lower())}
    keys = sorted({key.upper() for key in keys} if word.isupper() else keys)
    for n in range(1, len(word)):
        before, here, after = word[:n], word[n], word[n + 1 :]
        yield from (before + key + here + after for key in keys)
        if after and here not in "-'’":
            yield from (before + key + after for key in ["", *keys])
            if after[1:] and after[0] not in "-'’":
                yield before + after[0] + here + after[1:]


def with_typos(text):
    return every(text, slips, "-'’")


def with_one_edit(text, anything):
    """Replace, delete or insert one word."""
    cut = parts(text)
    strings = [part for _, part in cut]
    found = [f"{text} {new}" for new in anything]
    for n in (n for n, (is_word, _) in enumerate(cut) if is_word):
        before, after = "".join(strings[:n]), "".join(strings[n + 1 :])
        found += [before + new + after for new in ["", *anything]]
        found += [f"{before}{new} {strings[n]}{after}" for new in anything]
    return found


def with_padding(text, additions):
    return [f"{before} {text} {after}" for before in additions for after in additions]


def then(*attackers):
    """Return the attacker who lets each of these edit what those before it have left."""

    def attack(text):
        versions = {text}
        for attacker in attackers:
            versions |= {new for old in versions for new in attacker(old)}
        return sorted(versions)

    return attack
