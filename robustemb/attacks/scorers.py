"""Scores many versions of one text: by writing each one out, or by editing the words that one of our models reads."""

import re
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache

import numpy as np

from robustemb.attacks.edit_space import DELETED, EditSpace, Swaps
from robustemb.embeddings import Ints
from robustemb.inference import Classifier
from robustemb.inference.wrappers import Answers, ModelWrapper
from robustemb.models.base import Logits
from robustemb.text import Preprocessor, Text
from robustemb.text.preprocessor import NO_TRUNCATION
from robustemb.threats import AttackedText, Slot

Words = tuple[str, ...]
Scorer = Callable[[Swaps], Answers]

_REMEMBERED = 1 << 19  # strings whose reading is kept
_ATTACHED = re.compile(r"[^\s<>]*")


class Victim:
    """A model under attack, of which nothing is known but its answers."""

    def __init__(self, wrapper: ModelWrapper) -> None:
        self.wrapper = wrapper

    @staticmethod
    def of(wrapper: ModelWrapper) -> "Victim":
        """Return the quickest kind of target for this model."""
        if isinstance(wrapper, Classifier):
            return WordLevelVictim(wrapper)
        return Victim(wrapper)

    def attacked_text(self, text: Text) -> AttackedText:
        """Return the text with what a threat may know of the model."""
        return AttackedText(text, Preprocessor(self.wrapper.max_tokens or NO_TRUNCATION))

    def unknown_share(self, words: list[str]) -> float | None:
        """Return the share of these words that the model ignores, or None if that is not known."""
        return None

    def scorer(self, space: EditSpace) -> Scorer:
        """Return a function that answers queries about one text."""

        def write_out(swaps: Swaps) -> Answers:
            texts = (space.render(choice) for part in swaps.in_parts(len(space.slots)) for choice in part)
            return self.wrapper.answer(texts, approximate=True)

        return write_out


class WordLevelVictim(Victim):
    """One of our own models, whose words can be edited without reading the whole text again."""

    def __init__(self, wrapper: Classifier) -> None:
        super().__init__(wrapper)
        self.model, self.preprocessor = wrapper.model, wrapper.model.preprocessor
        self.read = lru_cache(_REMEMBERED)(self._read)

    def attacked_text(self, text: Text) -> AttackedText:
        return AttackedText(text, self.preprocessor, self._typo_key)

    def unknown_share(self, words: list[str]) -> float | None:
        unknown = {word for word in set(words) if not any(map(self.model.word_key, self.read(word)))}
        return sum(word in unknown for word in words) / len(words) if words else None

    def scorer(self, space: EditSpace) -> Scorer:
        return WordLevelScorer(self, space)

    def _read(self, written: str) -> Words:
        """Return the words that the model makes of a string, when nothing stands around it."""
        tokens = self.preprocessor.tokens(self.wrapper.normalize([written])[0])
        return tuple(map(self.preprocessor.word, tokens.body + tokens.joined))

    def _typo_key(self, word: str) -> Hashable:
        """Return a key by which a threat drops the typos that the model reads alike.

        To ask a normalizer that corrects typos about each of a word's hundreds would take most of an attack's time,
        so behind one, all typos count as different.
        """
        if self.wrapper.normalizer and self.wrapper.normalizer.typos:
            return word.lower()
        return self.model.word_key(self.preprocessor.word(word.replace("’", "'").lower()))


class WordLevelScorer:
    """Reads each option only once, and lets the model score a swap of one word without reading the others again.

    The text is cut into *pieces*: the slots, and what lies between them. A *variant* of a piece is the words that the
    model reads there, and a *version* of the text is one variant of each piece. An option is read with the punctuation
    that touches it, and with its neighbours only if it runs them together. That only guides the search, since a success
    is confirmed on the final string.

    Attributes:
        variants: All the pieces' variants. Variant 0 fills a text that has no other word, and variant 1 is empty.
        original: The version that is the text as written.
        pieces: Each slot's piece. A slot's value k stands for the variant `original[piece] + k`.
        joins: For each variant, the pieces before and after that it takes in, or -1. It is shaped [2, variants].
    """

    def __init__(self, victim: WordLevelVictim, space: EditSpace) -> None:
        self.read, self.body, self.max_tokens = victim.read, space.attacked_text.body, victim.preprocessor.max_tokens
        text = space.attacked_text.text
        premise = () if isinstance(text, str) else self.read(text[0])[: self.max_tokens // 2]
        self.variants: list[Words] = [("",), (), premise]
        self._original, self.pieces = [2], np.empty(len(space.slots), np.int64)
        joins = self._cut(space.slots)

        self.original, self.lengths = np.array(self._original), np.fromiter(map(len, self.variants), np.int64)
        self.starts = self.lengths.cumsum() - self.lengths
        self.joins, self.has_joins = np.full((2, len(self.variants)), -1), bool(joins)
        for side, variant, slot in joins:
            self.joins[side, variant] = self.pieces[slot]
        self.one_word = (self.lengths == 1) & (self.joins < 0).all(axis=0)
        self.scorer = victim.model.scorer([word for variant in self.variants for word in variant], len(premise))
        self.classes = len(victim.wrapper.labels)

    def __call__(self, swaps: Swaps) -> Answers:
        choices, owners, slots, values = swaps
        versions, pieces = self._versions(choices), self.pieces[slots]
        old, new = versions[owners, pieces], self.original[pieces] + values
        ends = self.lengths[versions].cumsum(axis=1)
        positions = ends[owners, pieces] - 1
        one_for_one = (old != new) & self.one_word[old] & self.one_word[new] & (positions < self.max_tokens)
        logits = np.empty((len(slots), self.classes))
        if one_for_one.any():
            for rows, texts in self._by_length(versions):
                if (at := np.flatnonzero(one_for_one & (ends[owners, -1] == ends[rows[0], -1]))).size:
                    places = rows.searchsorted(owners[at]), positions[at]
                    logits[at] = self.scorer.swaps(texts, *places, self.starts[new[at]])
        if not one_for_one.all():
            parts = swaps.take(~one_for_one).in_parts(1 + ends.max())
            logits[~one_for_one] = np.concatenate([self._logits(part) for part in parts])
        return Answers.of(logits)

    def _logits(self, choices: Ints) -> Logits:
        logits = np.empty((len(choices), self.classes))
        for rows, texts in self._by_length(self._versions(choices)):
            logits[rows] = self.scorer.texts(texts)
        return logits

    def _versions(self, choices: Ints) -> Ints:
        versions = np.tile(self.original, (len(choices), 1))
        versions[:, self.pieces] += choices
        if self.has_joins:
            joined = self.joins[:, versions]
            versions[np.nonzero(joined >= 0)[1], joined[joined >= 0]] = 1
        return versions

    def _by_length(self, versions: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Yield the rows of the versions that have one length, and their words shaped [rows, positions]."""
        totals = self.lengths[versions].sum(axis=1)
        for total in set(totals.tolist()):
            rows = np.flatnonzero(totals == total)
            variants = versions[rows].ravel() if total else np.zeros_like(rows)
            lengths = self.lengths[variants]
            words = (self.starts[variants] - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())
            yield rows, np.ascontiguousarray(words.reshape(len(rows), -1)[:, : self.max_tokens])

    def _cut(self, slots: list[Slot]) -> list[tuple[int, int, int]]:
        """Add all the pieces. Return the side, the variant and the slot, wherever a variant takes in a neighbour."""
        body, read, done, joins = self.body, self.read, 0, []
        order = sorted(range(len(slots)), key=lambda n: slots[n][:2])
        for previous, n, following in zip([None, *order], order, [*order[1:], None], strict=False):
            start, end, options = slots[n]
            before = after = ""
            if start < end:
                limit = None if following is None else slots[following].start
                before, after = _attached(body[done:start][::-1])[::-1], _attached(body[end:limit])
            head, tail = read(before), read(after)
            variants = [read(before + option + after) for option in ("", body[start:end], *options)]
            variants.insert(1, (*head, "", *tail))
            # Punctuation that all the variants share is no part of the slot, so that most swaps stay one word for one.
            inner = [each[len(head) : len(each) - len(tail)] for each in variants]
            if variants != [head + each + tail for each in inner] or body[start:end].isspace():
                inner, head, tail = variants, (), ()
            self._add_fixed(read(body[done : start - len(before)]) + head)
            self.pieces[n], own = len(self._original), len(self.variants) - DELETED
            self._original.append(own)
            self.variants += inner
            self._add_fixed(tail)
            done = end + len(after)

            if body[start:end].isspace():  # Without the space, the words on both sides may be read as one.
                sides = enumerate([previous, following])
                touching = {side: k for side, k in sides if k is not None and {start, end} & {*slots[k][:2]}}
                left = body[slots[touching[0]].start : start] if 0 in touching else before
                right = body[end : slots[touching[1]].end] if 1 in touching else after
                for variant, option in enumerate(options, own + 1):
                    self.variants[variant] = self.variants[own]
                    if (words := read(left + option + right)) != read(left + body[start:end] + right):
                        self.variants[variant] = words
                        joins += [(side, variant, k) for side, k in touching.items()]
        self._add_fixed(read(body[done:]))
        return joins

    def _add_fixed(self, words: Words) -> None:
        if words:
            self._original.append(len(self.variants))
            self.variants.append(words)


def _attached(text: str) -> str:
    return _ATTACHED.match(text)[0]  # type: ignore[index]
