"""A tokenizer that reads each listed word as one token, the same in every place and letter case."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from robustemb.errors import RobustembError

if TYPE_CHECKING:
    from tokenizers import Tokenizer

NeuralModel = dict[str, Any]  # the part of tokenizer.json that cuts a word into pieces
Spellings = Mapping[str, list[int]]  # new tokens, and the pieces that each had


def read_words_alike(tokenizer: Tokenizer) -> None:
    """Lower the case and, where a token holds the space before it, give every word one."""
    from tokenizers import Regex, normalizers

    if not tokenizer.pre_tokenizer or len(_split(tokenizer, "a b")) < 2:
        raise RobustembError("This encoder's tokenizer does not split a text into words, so none can be fused.")
    steps = [tokenizer.normalizer] if tokenizer.normalizer else []
    if _split(tokenizer, "B") != _split(tokenizer, "b"):
        steps.insert(0, normalizers.Lowercase())
    if _split(tokenizer, "b")[-1] != _split(tokenizer, "a b")[-1]:
        steps += [normalizers.Strip(right=False), normalizers.Prepend(" ")]
    if _split(tokenizer, "a(b")[-1] != _split(tokenizer, "a b")[-1]:
        steps.append(normalizers.Replace(Regex(r"(?<=[^\s\w'’])(?=\p{L})"), " "))
    if steps:
        tokenizer.normalizer = steps[0] if len(steps) == 1 else normalizers.Sequence(steps)


def token_forms(tokenizer: Tokenizer, words: Iterable[str]) -> dict[str, str]:
    """How each word would stand in the vocabulary (`Ġgood`). Left out are those that the tokenizer splits (`don't`)."""
    return {word: parts[0] for word in words if len(parts := _split(tokenizer, word)) == 1}


def with_tokens(tokenizer: Tokenizer, new: Spellings) -> Tokenizer:
    """A copy whose vocabulary goes on with the `new` tokens, in order."""
    stored = json.loads(tokenizer.to_str())
    _EXTENDERS[stored["model"]["type"]](stored["model"], tokenizer.get_vocab(), new)
    return tokenizer.from_str(json.dumps(stored))


def _extend_wordpiece(model: NeuralModel, known: dict[str, int], new: Spellings) -> None:
    model["vocab"] = known | {token: row for row, token in enumerate(new, len(known))}


def _extend_bpe(model: NeuralModel, known: dict[str, int], new: Spellings) -> None:
    _extend_wordpiece(model, known, new)
    model["ignore_merges"] = True  # a word that is in the vocabulary is taken whole


def _extend_unigram(model: NeuralModel, known: dict[str, int], new: Spellings) -> None:
    """Each new token scores just above its pieces together, so that it wins only where they did."""
    scored = model["vocab"]
    lowest = min(score for _, score in scored)
    scored += [[token, lowest] for token in sorted(known, key=known.__getitem__)[len(scored) :]]
    scored += [[token, sum(scored[piece][1] for piece in old) + 1e-3] for token, old in new.items()]


_EXTENDERS: dict[str, Callable[[NeuralModel, dict[str, int], Spellings], None]] = {
    "WordPiece": _extend_wordpiece,
    "WordLevel": _extend_wordpiece,
    "BPE": _extend_bpe,
    "Unigram": _extend_unigram,
}


def _split(tokenizer: Tokenizer, text: str) -> list[str]:
    """The words of a text, as they are before being cut into pieces."""
    text = tokenizer.normalizer.normalize_str(text) if tokenizer.normalizer else text
    return [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)]
