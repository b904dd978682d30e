"""The Latin letter that a character looks like."""

import re
import unicodedata

_LATIN_NAME = re.compile(r"LATIN (?:SMALL |CAPITAL )?LETTER (?:SMALL CAPITAL |SCRIPT |DOTLESS )?([A-Z])(?: WITH .*)?$")


def passes_for(character: str) -> str:
    """The lower-case ASCII letter that a character can be taken for, if any."""
    from confusable_homoglyphs.confusables import confusables_data

    base = unicodedata.normalize("NFD", character)[0] if len(character) == 1 else " "
    for each in (base, *(twin["c"] for twin in confusables_data.get(base, ()))):
        if len(each) == 1 and (named := _LATIN_NAME.search(unicodedata.name(each, ""))):
            return named[1].lower()
    return ""
