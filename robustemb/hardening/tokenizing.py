"""Changes to a tokenizer, so that it reads each listed word as one token in any place, case and disguise."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any, TypeAlias

from robustemb.errors import RobustembError

Tokenizer: TypeAlias = Any  # That of the library `tokenizers`, which is an extra.

_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\p{Cf}]|(?!\s)\p{Cc}"
_LOOSE_MARKS = r"(?<=[a-zA-Z])\p{Mn}+"
_LATIN_NAME = re.compile(r"LATIN (?:SMALL |CAPITAL )?LETTER (?:SMALL CAPITAL |SCRIPT |DOTLESS )?([A-Z])(?: WITH .*)?$")
_LAST_CHARACTER = 0x1FBFF  # Only ideographs follow.
_SCRIPT_SHARE = 0.005  # English vocabularies hold Greek and Cyrillic letters, but a smaller share of such words.


def normalize_case_and_spacing(tokenizer: Tokenizer) -> None:
    """Lower the case and, where a token holds the space before it, give every word one."""
    from tokenizers import AddedToken, Regex, normalizers

    if not tokenizer.pre_tokenizer or len(_split(tokenizer, "a b")) < 2:
        raise RobustembError("This encoder's tokenizer does not split a text into words, so none can be fused.")
    steps = [tokenizer.normalizer] if tokenizer.normalizer else []
    if _split(tokenizer, "B") != _split(tokenizer, "b"):
        steps.insert(0, normalizers.Lowercase())
    unspaced = len(steps)
    if _split(tokenizer, "b")[-1] != _split(tokenizer, "a b")[-1]:
        steps += [normalizers.Strip(right=False), normalizers.Prepend(" ")]
    if _split(tokenizer, "a(b")[-1] != _split(tokenizer, "a b")[-1]:
        steps.append(normalizers.Replace(Regex(r"(?<=[^\s\w'’])(?=\p{L})"), " "))
    if len(steps) > unspaced:
        # An added token would gain these spaces too, and then no longer match right after a word.
        for token in tokenizer.get_added_tokens_decoder().values():
            state: Any = token.__getstate__() | {"normalized": False}
            tokenizer.add_tokens([AddedToken(**state)])
    if steps:
        tokenizer.normalizer = steps[0] if len(steps) == 1 else normalizers.Sequence(steps)


def token_forms(tokenizer: Tokenizer, words: Iterable[str]) -> dict[str, str]:
    """Return how each word would stand in the vocabulary (`Ġgood`), unless the tokenizer splits it (`don't`)."""
    return {word: parts[0] for word in words if len(parts := _split(tokenizer, word)) == 1}


def unknown_id(tokenizer: Tokenizer) -> Any:
    """Return the id that stands for what the tokenizer cannot spell, or None."""
    model = json.loads(tokenizer.to_str())["model"]
    return model.get("unk_id", tokenizer.token_to_id(model.get("unk_token") or ""))


def with_tokens(tokenizer: Tokenizer, new: dict[str, list[int]]) -> Tokenizer:
    """Return a copy whose vocabulary goes on with the `new` tokens, each of which is given with the pieces it had."""
    stored, known = json.loads(tokenizer.to_str()), tokenizer.get_vocab()
    model = stored["model"]
    if model["type"] == "Unigram":
        # Each new token scores just above its pieces together, so that it wins only where they did.
        scored = model["vocab"]
        lowest = min(score for _, score in scored)
        scored += [[token, lowest] for token in sorted(known, key=known.get)[len(scored) :]]
        scored += [[token, sum(scored[piece][1] for piece in old) + 1e-3] for token, old in new.items()]
    else:
        model["vocab"] = known | {token: row for row, token in enumerate(new, len(known))}
    if model["type"] == "BPE":
        model["ignore_merges"] = True  # A word that is in the vocabulary is then taken whole.
    return tokenizer.from_str(json.dumps(stored))


def _split(tokenizer: Tokenizer, text: str) -> list[str]:
    """Return the words of a text, as they are before being cut into pieces."""
    text = tokenizer.normalizer.normalize_str(text) if tokenizer.normalizer else text
    return [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)]


def normalize_homoglyphs(tokenizer: Tokenizer) -> None:
    """Make the tokenizer read look-alike, full-width and invisible characters as the text that they pass for.

    Letters of a script that the encoder really reads are changed only beside a Latin letter, and accents stay.
    """
    from tokenizers import Regex
    from tokenizers.normalizers import NFKC, Replace, Sequence

    native, always, mixed = _native_letters(tokenizer), defaultdict[str, str](str), defaultdict[str, str](str)
    for character, letter in _lookalikes().items():
        if character.lower() not in native:
            always[letter] += character
        elif _script(character) != "LATIN":
            mixed[letter] += character
    rules = [(f"[{each}]", letter) for letter, each in always.items()]
    rules += [(f"(?<=[a-zA-Z])[{each}]|[{each}](?=[a-zA-Z])", letter) for letter, each in mixed.items()]
    folds = [Replace(Regex(pattern), letter) for pattern, letter in [*rules, (_LOOSE_MARKS, "")]]
    own = [tokenizer.normalizer] if tokenizer.normalizer else []
    tokenizer.normalizer = Sequence([Replace(Regex(_INVISIBLE), ""), NFKC(), *folds, *own])


@cache
def _lookalikes() -> dict[str, str]:
    """Return the letters that are left after NFKC, and the ASCII letter that each passes for."""
    found = {}
    for character in filter(str.isalpha, map(chr, range(0x80, _LAST_CHARACTER))):
        plain = unicodedata.normalize("NFKC", character)
        if len(plain) == 1 and not plain.isascii() and (letter := _passes_for(plain) or _passes_for(character)):
            # Unicode takes every capital I for an l.
            found[plain] = "i" if _passes_for(plain.lower()) == "i" else letter
    return found


def _passes_for(character: str) -> str:
    """Return the lower-case ASCII letter that a character can be taken for, by Unicode's confusables, if any."""
    from confusable_homoglyphs.confusables import confusables_data

    base = unicodedata.normalize("NFD", character)[0] if len(character) == 1 else " "
    for each in (base, *(twin["c"] for twin in confusables_data.get(base, ()))):
        if len(each) == 1 and (named := _LATIN_NAME.search(unicodedata.name(each, ""))):
            return named[1].lower()
    return ""


def _native_letters(tokenizer: Tokenizer) -> set[str]:
    """Return the vocabulary's letters beyond ASCII, of the scripts in which it has words."""
    tokens = [token.lower() for token in tokenizer.decode_batch([[row] for row in range(tokenizer.get_vocab_size())])]
    foreign = [[each for each in token if each.isalpha()] for token in tokens if not token.isascii()]
    words = Counter(
        script for each in foreign if len(each) > 2 for script in {_script(c) for c in each if not c.isascii()}
    )
    return {c for each in foreign for c in each if words[_script(c)] >= _SCRIPT_SHARE * len(tokens)}


def _script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]
