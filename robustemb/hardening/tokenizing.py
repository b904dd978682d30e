"""Changes to a tokenizer, so that it reads each listed word as one token in any place, case and disguise."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any, TypeAlias

from robustemb.errors import RobustembError

Tokenizer: TypeAlias = Any  # It is a `tokenizers.Tokenizer`, and that library is an extra.

_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\p{Cf}]|(?!\s)\p{Cc}"
_LOOSE_MARKS = r"(?<=[a-zA-Z])\p{Mn}+"
_LATIN_NAME = re.compile(r"LATIN (?:SMALL |CAPITAL )?LETTER (?:SMALL CAPITAL |SCRIPT |DOTLESS )?([A-Z])(?: WITH .*)?$")
_LAST_CHARACTER = 0x1FBFF  # Only ideographs follow.
# An encoder reads a script if this share of its tokens are words in it. English vocabularies hold Greek and Cyrillic
# letters, but fewer such words.
_MIN_SCRIPT_SHARE = 0.005


def normalize_case_and_spacing(tokenizer: Tokenizer) -> None:
    """Make the tokenizer ignore case. Where its tokens hold the space before a word, give every word a space."""
    from tokenizers import AddedToken, Regex, normalizers

    if not tokenizer.pre_tokenizer or len(_pre_tokenize(tokenizer, "a b")) < 2:
        raise RobustembError("This encoder's tokenizer does not split a text into words, so none can be fused.")
    steps = [tokenizer.normalizer] if tokenizer.normalizer else []
    if _pre_tokenize(tokenizer, "B") != _pre_tokenize(tokenizer, "b"):
        steps.insert(0, normalizers.Lowercase())
    num_before_spacing = len(steps)
    if _pre_tokenize(tokenizer, "b")[-1] != _pre_tokenize(tokenizer, "a b")[-1]:
        steps += [normalizers.Strip(right=False), normalizers.Prepend(" ")]
    if _pre_tokenize(tokenizer, "a(b")[-1] != _pre_tokenize(tokenizer, "a b")[-1]:
        steps.append(normalizers.Replace(Regex(r"(?<=[^\s\w'’])(?=\p{L})"), " "))
    if len(steps) > num_before_spacing:
        # An added token would gain these spaces too, and then no longer match right after a word.
        for token in tokenizer.get_added_tokens_decoder().values():
            state: Any = token.__getstate__() | {"normalized": False}
            tokenizer.add_tokens([AddedToken(**state)])
    if steps:
        tokenizer.normalizer = steps[0] if len(steps) == 1 else normalizers.Sequence(steps)


def token_forms(tokenizer: Tokenizer, words: Iterable[str]) -> dict[str, str]:
    """Return how each word would stand in the vocabulary (`Ġgood`), unless the tokenizer splits it (`don't`)."""
    return {word: parts[0] for word in words if len(parts := _pre_tokenize(tokenizer, word)) == 1}


def unknown_id(tokenizer: Tokenizer) -> Any:
    """Return the id that stands for what the tokenizer cannot spell, or None."""
    model = json.loads(tokenizer.to_str())["model"]
    return model.get("unk_id", tokenizer.token_to_id(model.get("unk_token") or ""))


def with_tokens(tokenizer: Tokenizer, new: dict[str, list[int]]) -> Tokenizer:
    """Return a copy whose vocabulary goes on with the `new` tokens, each of which is given with the pieces it had."""
    stored = json.loads(tokenizer.to_str())
    known = tokenizer.get_vocab()
    model = stored["model"]
    if model["type"] == "Unigram":
        # Each new token scores just above its pieces together, so that it wins only where they did.
        scored = model["vocab"]
        lowest = min(score for _, score in scored)
        scored += [[token, lowest] for token in sorted(known, key=known.get)[len(scored) :]]
        scored += [[token, sum(scored[piece][1] for piece in pieces) + 1e-3] for token, pieces in new.items()]
    else:
        model["vocab"] = known | {token: row for row, token in enumerate(new, len(known))}
    if model["type"] == "BPE":
        model["ignore_merges"] = True  # A word that is in the vocabulary is then taken whole.
    return tokenizer.from_str(json.dumps(stored))


def _pre_tokenize(tokenizer: Tokenizer, text: str) -> list[str]:
    """Return the words of a text, as they are before being cut into pieces."""
    text = tokenizer.normalizer.normalize_str(text) if tokenizer.normalizer else text
    return [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)]


def normalize_homoglyphs(tokenizer: Tokenizer) -> None:
    """Make the tokenizer read look-alike, full-width and invisible characters as the text that they pass for.

    Letters of a script that the encoder really reads are changed only beside a Latin letter, and accents stay.
    """
    from tokenizers import Regex
    from tokenizers.normalizers import NFKC, Replace, Sequence

    native = _native_letters(tokenizer)
    # Each maps an ASCII letter to the characters that are read as that letter.
    everywhere: dict[str, str] = defaultdict(str)
    beside_latin: dict[str, str] = defaultdict(str)
    for character, letter in _lookalikes().items():
        if character.lower() not in native:
            everywhere[letter] += character
        elif _script(character) != "LATIN":
            beside_latin[letter] += character
    steps = [Replace(Regex(_INVISIBLE), ""), NFKC()]
    for letter, characters in everywhere.items():
        steps.append(Replace(Regex(f"[{characters}]"), letter))
    for letter, characters in beside_latin.items():
        steps.append(Replace(Regex(f"(?<=[a-zA-Z])[{characters}]|[{characters}](?=[a-zA-Z])"), letter))
    steps.append(Replace(Regex(_LOOSE_MARKS), ""))
    if tokenizer.normalizer:
        steps.append(tokenizer.normalizer)
    tokenizer.normalizer = Sequence(steps)


@cache
def _lookalikes() -> dict[str, str]:
    """Return the letters that are left after NFKC, and the ASCII letter that each passes for."""
    lookalikes = {}
    for character in filter(str.isalpha, map(chr, range(0x80, _LAST_CHARACTER))):
        normalized = unicodedata.normalize("NFKC", character)
        if len(normalized) != 1 or normalized.isascii():
            continue
        if letter := _ascii_lookalike(normalized) or _ascii_lookalike(character):
            # Unicode takes every capital I for an l.
            lookalikes[normalized] = "i" if _ascii_lookalike(normalized.lower()) == "i" else letter
    return lookalikes


def _ascii_lookalike(character: str) -> str:
    """Return the lower-case ASCII letter that a character can be taken for, by Unicode's confusables, if any."""
    from confusable_homoglyphs.confusables import confusables_data

    base = unicodedata.normalize("NFD", character)[0] if len(character) == 1 else " "
    for candidate in (base, *(confusable["c"] for confusable in confusables_data.get(base, ()))):
        if len(candidate) == 1 and (match := _LATIN_NAME.search(unicodedata.name(candidate, ""))):
            return match[1].lower()
    return ""


def _native_letters(tokenizer: Tokenizer) -> set[str]:
    """Return the vocabulary's letters beyond ASCII, of the scripts in which it has words."""
    tokens = tokenizer.decode_batch([[token_id] for token_id in range(tokenizer.get_vocab_size())])
    letters: set[str] = set()
    words_by_script: Counter[str] = Counter()
    for token in tokens:
        word = list(filter(str.isalpha, token.lower()))
        beyond_ascii = {letter for letter in word if not letter.isascii()}
        letters |= beyond_ascii
        if len(word) > 2:
            words_by_script.update(set(map(_script, beyond_ascii)))
    return {letter for letter in letters if words_by_script[_script(letter)] >= _MIN_SCRIPT_SHARE * len(tokens)}


def _script(character: str) -> str:
    """Return the first word of the character's Unicode name, such as LATIN or CYRILLIC."""
    return unicodedata.name(character, "").partition(" ")[0]
