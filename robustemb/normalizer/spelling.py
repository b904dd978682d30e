"""Reading plain letters as the words of which they are a misspelling, or that were run together.

This is a noisy channel: a string is read as the words that minimise their own cost plus that of the edits. Costs are in
nats. Saved normalizers depend on those of this package, so a change needs a new format version.
"""

import re
from dataclasses import dataclass

from rapidfuzz.distance import OSA, Levenshtein

from robustemb.normalizer.lexicon import Lexicon

Reading = tuple[float, str]  # A reading is a cost, and one or more lower-case words.

MAX_WORD_LENGTH = 40  # No symbols are decoded in a string of more characters than this.
STRETCH = re.compile(r"([^\d*])\1\1+")  # This finds a character that comes three or more times, as in freeee.

# These are the costs of edits.
_DOUBLING = 2.5
_SIMILAR_LETTER = 3.5
_LOST_VOWEL = 3.5
_SWAP = 4.0
_LOST_CONSONANT = 5.5
_OTHER_TYPO = 7.0
_FIRST_LETTER = 1.5  # This is added if the first letter differs.
_MISSING_SPACE = 3.0

_NEW_WORD = 12.0  # A word that the lexicon lacks costs this much, and 1 more for each letter.
_NAME_DISCOUNT = 2.0  # It costs this much less if it has a capital.
_DOUBLED_RARE_WORD = 21.0  # A rare word with a doubled letter costs much, since many names differ in just that.
_LONG_WORD = 14  # Few new words have more letters than this, so a longer string is likelier to be several words.

_SIMILAR = {"zs", "vu", "kc", "ck", "qk", "qg", "yi", "iy", "li", "il"}  # Each is the written and the meant letter.
_RESPELLINGS = {"ph": "f", "vv": "w", "rn": "m", "x": "ck", "k": "c", "z": "s"}
_DOUBLED = re.compile(r"(.)\1")
_OTHER_SOUND = re.compile("ph|vv|rn|x")
_RESPELT_END = re.compile("^(?:ph|vv|k|z)|z$")


@dataclass(frozen=True)
class Speller:
    """Corrects lower-case letters.

    Attributes:
        lexicon: The words that it knows.
        typos: Whether any one edit is corrected, or only those that keep a word's sound.
        splits: Whether a string may be read as several words.
    """

    lexicon: Lexicon
    typos: bool = True
    splits: bool = True

    def correct(self, letters: str, limit: float) -> Reading:
        """Return the cheapest other words for these letters, or `limit` and no words."""
        lexicon = self.lexicon
        words = lexicon.sounding_like(letters)
        if self.typos and len(letters) > 2:
            words += lexicon.one_edit_from(letters)
        best = self._nearest(letters, words, 0.0, (limit, ""))
        for written in _OTHER_SOUND.findall(letters)[:3]:
            respelt = letters.replace(written, _RESPELLINGS[written])
            best = self._nearest(respelt, lexicon.sounding_like(respelt), _SIMILAR_LETTER, best)
        if best[0] > _DOUBLED_RARE_WORD:
            for doubled in _DOUBLED.finditer(letters):
                word = letters[: doubled.start()] + letters[doubled.start() + 1 :]
                if word in lexicon.rare:
                    best = _DOUBLED_RARE_WORD, word
        if self.splits and len(letters) > (3 if lexicon.is_eager else 5):
            return self._split(letters, best)
        return best

    def is_plain(self, word: str) -> bool:
        """Return whether a string shows no sign of a disguise, so that a typo in it may be left to a model."""
        lower = word.lower()
        if not (word.isascii() and word.isalpha() and has_usual_case(word)) or STRETCH.search(lower):
            return False
        respelt = _RESPELT_END.sub(lambda match: _RESPELLINGS[match[0]], lower)
        return respelt == lower or respelt not in self.lexicon.costs

    def _nearest(self, letters: str, words: tuple[str, ...], respelling_cost: float, best: Reading) -> Reading:
        """Return the cheapest of these words as a correction of the letters, or `best` if that is cheaper.

        A short string is one edit from many words, and an ordinary word is seldom disguised. Both cost extra.
        """
        costs, sensitive = self.lexicon.costs, self.lexicon.sensitive
        shortness = max(0, 5 - len(letters))
        ordinary_penalty = 0.5 + 3 * max(0, shortness - 1)
        for word in words:
            cost = respelling_cost + (sensitive.get(word) or max(costs[word], 6) + ordinary_penalty)
            lower_bound = cost + _DOUBLING * OSA.distance(word, letters)
            if lower_bound < best[0] and (respelling_cost or word != letters) and len(word) > 1:
                best = min(best, (cost + _edit_cost(word, letters, _OTHER_TYPO + shortness), word))
        return best

    def _split(self, letters: str, best: Reading) -> Reading:
        """Return two or more words that were run together, by Viterbi's algorithm, if they are cheaper than `best`."""
        targets, prefixes = self.lexicon.targets, self.lexicon.prefixes
        max_short_word_cost = 10 if self.lexicon.is_eager else 7
        bonus = 0 if best[1] else 2 * max(0, len(letters) - _LONG_WORD) - min(0, self.lexicon.margin)
        paths = {0: (-_MISSING_SPACE - bonus, "")}  # This holds the cheapest reading of each prefix, by its length.
        for start in range(len(letters)):
            if start not in paths:
                continue
            path_cost, words = paths[start]
            for end in range(start + 1, len(letters) + (start > 0)):  # The first word cannot be the whole string.
                if (word := letters[start:end]) not in prefixes:
                    break
                if word in targets and (len(word) > 2 or targets[word] < max_short_word_cost):
                    cost = path_cost + _MISSING_SPACE * (1 + (len(word) == 1)) + targets[word]
                    if cost < paths.get(end, best)[0]:
                        paths[end] = cost, f"{words} {word}".lstrip()
        return paths.get(len(letters), best)


def new_word_cost(word: str) -> float:
    """Return the cost of taking a string for a word that the lexicon lacks. A capital makes it a likely name."""
    return _NEW_WORD + min(len(word), MAX_WORD_LENGTH) - _NAME_DISCOUNT * word[0].isupper()


def has_usual_case(word: str) -> bool:
    """Return whether a word is in lower case, in capitals, or capitalized."""
    return word[1:].islower() or word.isupper() or len(word) == 1


def _edit_cost(word: str, written: str, typo_cost: float) -> float:
    """Return the cost of the edits that turn a word into what was written."""
    edits = Levenshtein.editops(word, written)
    if len(edits) == 2 and OSA.distance(word, written) == 1:
        return _SWAP
    cost = _FIRST_LETTER * (word[0] != written[0] and written[0] + word[0] not in _SIMILAR)
    similar_cost = _SIMILAR_LETTER
    for kind, word_index, written_index, *_ in edits.as_list():
        if kind == "replace" and written[written_index] + word[word_index] in _SIMILAR:
            cost += similar_cost
            similar_cost = _DOUBLING  # Whoever respells one letter is likely to respell more.
        elif kind == "replace":
            cost += typo_cost
        elif kind == "insert":
            cost += _DOUBLING if _is_doubled(written, written_index) else typo_cost
        elif _is_doubled(word, word_index) or word.startswith("ck", word_index):
            cost += _DOUBLING
        else:
            cost += _LOST_VOWEL if word[word_index] in "aeiouy" else _LOST_CONSONANT
    return cost


def _is_doubled(word: str, index: int) -> bool:
    return word[index] * 2 in word[max(0, index - 1) : index + 2]
